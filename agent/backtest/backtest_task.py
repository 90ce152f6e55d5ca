"""This module defines the backtest of one target as a task, which can run in this process or in another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from agent.backtest.draft_config import draft_text
from agent.backtest.plant_record import PlantRecord
from agent.backtest.replay import fit_record_to_bundle, replay
from agent.errors import InputError
from agent.models.bundle import Bundle, read_bundle_file
from agent.reports.backtest.findings import BacktestFindings
from agent.text import join_names


@dataclass(frozen=True)
class BacktestOutput:
    """This is all that the backtest of one target gives. It can be pickled."""

    findings: BacktestFindings
    draft: str  # the text of a config for what was tried


@dataclass(frozen=True)
class BacktestTask:
    """A task holds all that the backtest of one target needs. It can be pickled if the record's blocks can."""

    record: PlantRecord
    bundle_content: bytes | None = None  # of a bundle that has passed its checks

    def run(self, progress: Callable[[float], None]) -> BacktestOutput:
        """Replay the record. `progress` is called with the fraction of the lab results that is done."""
        bundle = Bundle(self.bundle_content) if self.bundle_content else None
        return BacktestOutput(replay(self.record, bundle, progress), draft_text(self.record))


def plan_tasks(records: Sequence[PlantRecord], bundle_path: Path | None) -> list[BacktestTask]:
    """Make a task for each record. Of several targets, the bundle goes to the one that it was trained for."""
    if bundle_path is None:
        return [BacktestTask(record) for record in records]
    content = read_bundle_file(bundle_path)
    bundle = Bundle.open(content, str(bundle_path))
    targets = [record.target for record in records]
    served = targets[0] if len(targets) == 1 else bundle.manifest.target
    if served not in targets:
        raise InputError(f"{bundle_path}: it estimates {served}, which is none of the targets {join_names(targets)}.")
    return [
        BacktestTask(fit_record_to_bundle(bundle, record, str(bundle_path)), content)
        if record.target == served
        else BacktestTask(record)
        for record in records
    ]
