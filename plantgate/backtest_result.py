"""This module defines what `plantgate.backtest` returns."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from agent.backtest.backtest_task import BacktestOutput
from agent.backtest.output_files import estimates_table
from agent.backtest.output_folders import output_folders, save_output
from agent.cli.option_wording import in_argument_words
from agent.reports.accuracy import error_metrics
from agent.reports.backtest.bundle_verdicts import bundle_verdicts, without_bundles
from agent.reports.backtest.findings import BacktestFindings
from agent.reports.backtest.report import render
from agent.reports.backtest.scoring import select_scored
from agent.reports.backtest.verdict import Verdict, verdict
from agent.tables.files.table_sources import FrameKind
from agent.text import join_names
from plantgate.backtest_keywords import FilePath
from plantgate.data_frames import Frame, build_frame

Row = dict[str, object]

# Every other column of each frame is a float.
_ESTIMATE_TYPES: dict[str, type] = {
    "sampled_at": datetime,
    "status": str,
    "reasons": str,
    "lab_use": str,
    "scored": int,
    "qualifier": str,
}
_SCORE_TYPES: dict[str, type] = {"model": str, "count": int}
_BUNDLE_TYPES: dict[str, type] = {
    "bundle": str,
    "improves": bool,
    "count": int,
    "rmse_with": float,
    "rmse_without": float,
    "rmse_alone": float,
    "answer": str,
}
# The report has a frame of its own, so that its styles and the notebook's stay apart.
_NOTEBOOK_FRAME = '<iframe sandbox srcdoc="{}" style="width: 100%; height: 720px; border: 0"></iframe>'


class BacktestResult:
    """This holds a backtest's estimates, scores and verdict. A notebook shows it as the report.

    Of several targets, `result["free_lime"]` gives one alone.
    """

    def __init__(self, outputs: Sequence[BacktestOutput], frames: FrameKind) -> None:
        self._outputs = {output.findings.target: output for output in outputs}
        self._frames = frames

    @property
    def targets(self) -> list[str]:
        """List the names of the targets."""
        return list(self._outputs)

    @property
    def estimates(self) -> Frame:
        """Give a row for each lab result, with the columns of `estimates.csv`, after `target` if there are several.

        `lab` is always a number. If any result is a limit such as <0.1, a last column, `qualifier`, has its sign.
        """
        return self._frame(_estimate_rows, _ESTIMATE_TYPES)

    @property
    def scores(self) -> Frame:
        """Give the error of the published `estimate`, and of each model and baseline, as the report counts it."""
        return self._frame(_score_rows, _SCORE_TYPES)

    @property
    def bundles(self) -> Frame:
        """Give a row for each bundle: whether it `improves` the blend, and the errors that say so.

        Bundles are not among the `scores`, since they estimate only the results after their training.
        """
        return self._frame(_bundle_rows, _BUNDLE_TYPES)

    @property
    def verdict(self) -> Verdict:
        """Say whether the estimates are worth having. For several targets, it `works` only if each one's does."""
        verdicts = {findings.target: _reworded_verdict(findings) for findings in self._findings}
        if len(verdicts) == 1:
            return verdicts[self.targets[0]]
        return Verdict(
            works=all(each.works for each in verdicts.values()),
            headline="\n".join(f"{target}: {each.headline}" for target, each in verdicts.items()),
            sentences=tuple(f"{target}: {text}" for target, each in verdicts.items() for text in each.sentences),
        )

    @property
    def notes(self) -> list[str]:
        """List what was assumed in reading the tables, and what was left out of them."""
        return list(dict.fromkeys(in_argument_words(note) for findings in self._findings for note in findings.notes))

    def save(self, folder: FilePath) -> None:
        """Write the command's files: in this folder, or for several targets in a folder each inside it."""
        folders = output_folders(self.targets, Path(folder))
        for output, own_folder in zip(self._outputs.values(), folders, strict=True):
            save_output(output, own_folder)

    def __getitem__(self, target: str) -> "BacktestResult":
        if target not in self._outputs:
            raise KeyError(f"There is no target {target!r}. The targets are {join_names(self.targets)}.")
        return BacktestResult([self._outputs[target]], self._frames)

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def __len__(self) -> int:
        return len(self._outputs)

    def __repr__(self) -> str:
        return "\n".join(f"{target}: {self[target].verdict.headline}" for target in self.targets)

    def _repr_html_(self) -> str:
        return "\n".join(_NOTEBOOK_FRAME.format(html.escape(_reworded_report(each))) for each in self._findings)

    @property
    def _findings(self) -> list[BacktestFindings]:
        return [output.findings for output in self._outputs.values()]

    def _frame(self, rows_of: Callable[[BacktestFindings], list[Row]], column_types: dict[str, type]) -> Frame:
        rows: list[Row] = []
        for findings in self._findings:
            label: Row = {"target": findings.target} if len(self._outputs) > 1 else {}
            rows += [label | row for row in rows_of(findings)]
        known_types = {"target": str, **column_types} if len(self._outputs) > 1 else column_types
        types = {name: known_types.get(name, float) for row in rows for name in row}
        return build_frame(self._frames, types or known_types, rows)


def _estimate_rows(findings: BacktestFindings) -> list[Row]:
    """Give the rows of estimates.csv, with each limit split into its number and its sign."""
    header, table = estimates_table(findings)
    rows: list[Row] = []
    for outcome, cells in zip(findings.outcomes, table, strict=True):
        row: Row = dict(zip(header, cells, strict=True))
        row["lab"] = outcome.result.value
        if outcome.result.qualifier:
            row["qualifier"] = outcome.result.qualifier
        rows.append(row)
    return rows


def _score_rows(findings: BacktestFindings) -> list[Row]:
    scored = without_bundles(findings, select_scored(findings))
    estimates_by_model = {"estimate": scored.estimates, **scored.models}
    return [{"model": name, **asdict(error_metrics(scored.lab, values))} for name, values in estimates_by_model.items()]


def _bundle_rows(findings: BacktestFindings) -> list[Row]:
    return [
        {
            "bundle": each.name,
            "improves": each.improves,
            "count": each.results,
            "rmse_with": each.rmse_with,
            "rmse_without": each.rmse_without,
            "rmse_alone": each.rmse_alone,
            "answer": each.answer,
        }
        for each in bundle_verdicts(findings, select_scored(findings))
    ]


def _reworded_verdict(findings: BacktestFindings) -> Verdict:
    answer = verdict(findings, select_scored(findings))
    return Verdict(answer.works, answer.headline, tuple(map(in_argument_words, answer.sentences)))


def _reworded_report(findings: BacktestFindings) -> str:
    """Render the report, with keywords in the place of options in the text of its body."""
    head, separator, body = render(findings).partition("</head>")
    return head + separator + re.sub(r"(?<=>)[^<]+", lambda text: in_argument_words(text[0]), body)
