"""This module settles the span of time that a caller asks a gateway about."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self, TypeAlias
from zoneinfo import ZoneInfo

from agent.clock import iso
from agent.errors import InputError
from plantgate.client.connection import Query
from plantgate.moments import Moment, to_seconds

Bound: TypeAlias = Moment | timedelta | None  # a timedelta is an age, and None is no bound


@dataclass(frozen=True)
class TimeSpan:
    """A span includes both its ends, which are seconds since 1970, or infinite."""

    start: float
    end: float
    zone: ZoneInfo  # the plant's

    @classmethod
    def of(cls, since: Bound, until: Bound, zone: ZoneInfo, now: float) -> Self:
        """Take a time without an offset in the plant's zone, and an age from the gateway's own clock."""

        def seconds(bound: Moment | timedelta, argument: str) -> float:
            moment = now - bound.total_seconds() if isinstance(bound, timedelta) else bound
            return to_seconds(moment, zone, argument)

        start = -math.inf if since is None else seconds(since, "since")
        end = math.inf if until is None else seconds(until, "until")
        if start > end:
            raise InputError("`since` must not be after `until`.")
        return cls(start, end, zone)

    @property
    def time_query(self) -> Query:
        """Give the span as the parameters of a request that takes times."""
        return [(name, iso(moment)) for name, moment in self._finite_ends]

    @property
    def date_query(self) -> Query:
        """Give the dates that hold the span, as the parameters of a request that takes only dates."""
        return [(name, str(datetime.fromtimestamp(moment, self.zone).date())) for name, moment in self._finite_ends]

    def overlaps(self, first: str, last: str | None) -> bool:
        """Say whether the span has any of the time between these, which are ISO 8601. None is no end."""
        is_over = last is not None and datetime.fromisoformat(last).timestamp() < self.start
        return not is_over and datetime.fromisoformat(first).timestamp() <= self.end

    @property
    def _finite_ends(self) -> list[tuple[str, float]]:
        return [(name, end) for name, end in (("since", self.start), ("until", self.end)) if math.isfinite(end)]
