"""This module defines the backtest of one target as a task, which can run in this process or in another."""

from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from agent.backtest.bundles.named_bundles import NamedBundle, fit_record_to_bundles, open_bundles
from agent.backtest.draft_config import draft_text
from agent.backtest.offline_searches import LAG_FROM
from agent.backtest.plant_record import PlantRecord
from agent.backtest.replay import replay
from agent.errors import InputError
from agent.reports.backtest.findings import BacktestFindings
from agent.text import join_names
from agent.worker.search_process import SearchProcess


@dataclass(frozen=True)
class BacktestOutput:
    """This is all that the backtest of one target gives. It can be pickled."""

    findings: BacktestFindings
    draft: str  # the text of a config for what was tried


@dataclass(frozen=True)
class BacktestTask:
    """A task holds all that the backtest of one target needs. It can be pickled if the record's blocks can."""

    record: PlantRecord
    bundles: Sequence[NamedBundle] = ()
    has_spare_core: bool = False  # on which its slow searches can run

    def run(self, progress: Callable[[float], None]) -> BacktestOutput:
        """Replay the record. `progress` is called with the fraction of the lab results that is done."""
        is_worth_a_process = self.has_spare_core and len(self.record.results) > 2 * LAG_FROM
        with closing(SearchProcess()) if is_worth_a_process else nullcontext() as process:
            findings = replay(self.record, self.bundles, progress, process)
        return BacktestOutput(findings, draft_text(self.record))


def plan_tasks(records: Sequence[PlantRecord], bundle_paths: Sequence[Path]) -> list[BacktestTask]:
    """Make a task for each record. Of several targets, each bundle goes to the one that it was trained for."""
    targets = [record.target for record in records]
    bundles: dict[str, list[NamedBundle]] = {target: [] for target in targets}
    for bundle in open_bundles(bundle_paths):
        served = targets[0] if len(targets) == 1 else bundle.manifest.target
        if served not in targets:
            raise InputError(
                f"{bundle.name}: it estimates {served}, which is none of the targets {join_names(targets)}."
            )
        bundles[served].append(bundle)
    return [
        BacktestTask(fit_record_to_bundles(record, bundles[record.target]), bundles[record.target])
        for record in records
    ]
