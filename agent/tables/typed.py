"""Times and lab results as people type them."""

from datetime import datetime, tzinfo
from typing import Literal


def parse_time(text: str, zone: tzinfo, now: float) -> float:
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def parse_result(text: str) -> tuple[float, Literal["", "<", ">"]]:
    return float(text.lstrip("<>")), "<" if text.startswith("<") else ">" if text.startswith(">") else ""
