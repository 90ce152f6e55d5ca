"""This module saves backtests: one target's files go in the output folder, and several get a folder each."""

import re
from collections.abc import Sequence
from pathlib import Path

from agent.backtest.backtest_task import BacktestOutput
from agent.backtest.draft_config import write_draft
from agent.backtest.output_files import write_results
from agent.reports import signatures

DRAFT_NAME = "plantgate.toml"
_LONGEST_NAME = 60  # characters
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def output_folders(targets: Sequence[str], out: Path) -> list[Path]:
    """Return each target's folder, and refuse any in which a user's own file would be overwritten."""
    folders = [out] if len(targets) == 1 else [out / name for name in _folder_names(targets)]
    for folder in folders:
        signatures.check_replaceable(folder / "estimates.csv", signatures.ESTIMATES)
        signatures.check_replaceable(folder / "report.html", signatures.REPORT)
    return folders


def save_output(output: BacktestOutput, folder: Path) -> bool:
    """Write one target's files. Return False if the draft config is not written, as an edited one is there."""
    folder.mkdir(parents=True, exist_ok=True)
    write_results(output.findings, folder)
    return write_draft(output.draft, folder / DRAFT_NAME)


def _folder_names(targets: Sequence[str]) -> list[str]:
    """Make a name for each target that any file system takes, and that differs from the others in more than case."""
    names: list[str] = []
    for target in targets:
        stem = re.sub(r"[^\w-]+", "_", target)[:_LONGEST_NAME].strip("_-") or "target"
        name = stem
        number = 1
        while _WINDOWS_DEVICE.fullmatch(name) or name.casefold() in map(str.casefold, names):
            number += 1
            name = f"{stem}_{number}"
        names.append(name)
    return names
