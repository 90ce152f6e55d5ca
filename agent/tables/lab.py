"""The lab's files as results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

from agent.records import LabResult
from agent.tables.options import DEFAULT_LAB_DELAY, ReadOptions
from agent.tables.rows import read_rows
from agent.tables.typed import parse_time


@dataclass(frozen=True)
class LabTable:
    results: list[LabResult]
    notes: list[str]


def read_lab(paths: Sequence[Path], options: ReadOptions) -> LabTable:
    zone = ZoneInfo(options.lab_timezone or options.timezone or "UTC")
    results = []
    for row in (row for path in paths for row in read_rows(path)):
        sampled = parse_time(row.pop("sampled_at"), zone, 0)
        reported = parse_time(row.pop("reported_at"), zone, 0) if "reported_at" in row else sampled + DEFAULT_LAB_DELAY
        results += [LabResult(name, float(text), sampled, reported) for name, text in row.items() if text]
    return LabTable(sorted(results, key=lambda result: result.sampled_at), [])
