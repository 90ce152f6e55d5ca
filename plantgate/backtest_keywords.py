"""This module declares the keywords of `plantgate.backtest` for type checkers and editors.

The command's own options check them. A test makes sure that this list and those options agree.
"""

import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Literal, TypeAlias, TypedDict
from zoneinfo import ZoneInfo

from agent.tables.files.table_sources import Tables
from agent.tables.read_options import DateOrder

FilePath: TypeAlias = str | os.PathLike[str]
TimeSpan: TypeAlias = str | timedelta  # text has a unit, as in "30min"
Names: TypeAlias = str | Iterable[str]


class BacktestKeywords(TypedDict, total=False):
    """Each keyword is the option of `plantgate backtest` that has its name."""

    target: Names
    input: Names
    lab_input: Names
    estimate_input: Names
    running: str
    grade: str
    lead: TimeSpan
    spec: tuple[float, float]
    preset: Literal["tuned", "paper"]
    bundle: FilePath | Iterable[FilePath]
    sister: FilePath
    sister_process: Tables
    sister_lab: Tables
    sister_target: str
    config: FilePath
    store: bool
    jobs: int

    # These say how to read the tables.
    timezone: str | ZoneInfo
    lab_timezone: str | ZoneInfo
    dates: DateOrder
    lab_dates: DateOrder
    decimal: Literal["point", "comma"]
    encoding: str
    lab_encoding: str
    sheet: str
    column: Mapping[str, str]
    max_hold: TimeSpan
    point: str
    approved: Names
    zeros: Literal["results", "untested"]
    lab_delay: TimeSpan
