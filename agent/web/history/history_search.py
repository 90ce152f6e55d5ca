"""This module reads from a request's query what is sought in the history, and finds it a page at a time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar, cast, get_args

from agent.config import Config
from agent.errors import InputError
from agent.store.lab.result_search import FoundResult, ResultFilter, ResultKind
from agent.store.periods import PeriodFilter
from agent.store.queries import StoreQueries
from agent.store.rows import Period, PeriodKind
from agent.web.specs import specs_by_grade
from agent.web.trend.address import day_span

T = TypeVar("T")
Cursor = tuple[float, int]  # a row's time and id

# These map each value of the parameter `show` to its label.
RESULT_KINDS = {
    "out_of_spec": "out of specification",
    "held": "held for review",
    "unlearned": "not learned",
    "withdrawn": "withdrawn",
    "revised": "changed since entered",
}
PERIOD_KINDS = {"alarm": "alarms", "fault": "faults", "lasting": "still active"}
NEWEST: Cursor = (math.inf, 0)
MAX_TEXT_LENGTH = 200
_MAX_ID = 2**63 - 1


@dataclass(frozen=True)
class HistoryPage(Generic[T]):
    """A page has rows, newest first, and the cursors that lead to the pages on either side, if there are any."""

    rows: list[T]
    newer: Cursor | None
    older: Cursor | None


@dataclass(frozen=True)
class HistorySearch:
    """This holds the parameters of a search, as they were written. An empty one was left out."""

    of: str = ""
    show: str = ""
    since: str = ""
    until: str = ""
    text: str = ""
    before: str = ""
    after: str = ""

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> "HistorySearch":
        search = cls(*(query.get(name, "") for name in ("of", "show", "since", "until", "text", "before", "after")))
        if len(search.text) > MAX_TEXT_LENGTH:
            raise InputError(f"Search for at most {MAX_TEXT_LENGTH} characters.")
        return search

    def results(self, store: StoreQueries, config: Config, count: int) -> HistoryPage[FoundResult]:
        """Find up to `count` lab results."""
        self._check_kind(RESULT_KINDS)
        kind = cast(ResultKind, self.show) if self.show else None
        specs = {name: specs_by_grade(target) for name, target in config.targets.items() if self.of in ("", name)}
        wanted = ResultFilter(*self._span(config), self.of, kind, self.text.strip(), specs)
        found = store.result_search.search(wanted, self._cursor(), not self.after, count + 1)
        return self._page([((each.row.result.sampled_at, each.row.id), each) for each in found], count)

    def periods(self, store: StoreQueries, config: Config, count: int) -> HistoryPage[Period]:
        """Find up to `count` alarms and faults."""
        self._check_kind(PERIOD_KINDS)
        kind = cast(PeriodKind, self.show) if self.show in get_args(PeriodKind) else None
        wanted = PeriodFilter(*self._span(config), kind, self.show == "lasting", self.text.strip())
        found = store.periods.search(wanted, self._cursor(), not self.after, count + 1)
        return self._page([((period.start, number), period) for number, period in found], count)

    def _check_kind(self, kinds: Mapping[str, str]) -> None:
        if self.show and self.show not in kinds:
            raise InputError(f"show: {self.show!r} is not one of {', '.join(kinds)}.")

    def _span(self, config: Config) -> tuple[float, float]:
        start, _ = day_span("since", self.since, config.plant.zone)
        _, end = day_span("until", self.until, config.plant.zone)
        if start >= end:
            raise InputError("The first date must not be after the last.")
        return start, end

    def _cursor(self) -> Cursor:
        text = self.after or self.before
        return parse_cursor(text) if text else NEWEST

    def _page(self, found: list[tuple[Cursor, T]], count: int) -> HistoryPage[T]:
        """Make a page of the rows found going away from the cursor. One beyond `count` shows that more follow."""
        has_more = len(found) > count
        shown = found[:count][::-1] if self.after else found[:count]
        has_newer = has_more if self.after else bool(self.before)
        has_older = bool(self.after) or has_more
        newest, oldest = (shown[0][0], shown[-1][0]) if shown else (self._cursor(), self._cursor())
        return HistoryPage([row for _, row in shown], newest if has_newer else None, oldest if has_older else None)


def format_cursor(cursor: Cursor) -> str:
    return f"{cursor[0]!r}_{cursor[1]}"


def parse_cursor(text: str) -> Cursor:
    """Undo `format_cursor`, or raise InputError."""
    time, _, number = text.partition("_")
    try:
        cursor = float(time), int(number)
    except ValueError:
        cursor = math.nan, 0
    if math.isnan(cursor[0]) or not 0 <= cursor[1] <= _MAX_ID:
        raise InputError("This address names no page of the history. Press Search to start from the newest.")
    return cursor
