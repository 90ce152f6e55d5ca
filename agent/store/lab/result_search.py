"""This module searches the lab results, by the short rows of the table `result_index`."""

import math
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from agent.records import Spec, side_of_spec
from agent.store import search_terms
from agent.store.lab import result_rows
from agent.store.rows import LabRow
from agent.store.trends import lab_peaks
from agent.store.trends.lab_peaks import SpecsByGrade

ResultKind = Literal["out_of_spec", "held", "unlearned", "withdrawn", "revised"]


@dataclass(frozen=True)
class ResultFilter:
    """A filter chooses the results sampled in a span, of the name, the kind and the text if those are given."""

    start: float = -math.inf
    end: float = math.inf
    name: str = ""  # of a target or a lab tag
    kind: ResultKind | None = None
    text: str = ""  # a part of the author or the comment of any revision, in any case
    specs: Mapping[str, SpecsByGrade] = field(default_factory=dict)  # today's, by target


@dataclass(frozen=True)
class FoundResult:
    """This is a lab result that a search has found."""

    row: LabRow
    spec: Spec  # the limits that applied to its sample
    replayed: float | None  # its estimate, if a replay of imported history has given it one

    @property
    def is_out_of_spec(self) -> bool:
        return self.row.effective_use != "withdrawn" and self.row.result.side_of(self.spec) != 0


class ResultSearch:
    """This class finds lab results in the order sampled, a page at a time."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def search(self, wanted: ResultFilter, cursor: tuple[float, int], backwards: bool, limit: int) -> list[FoundResult]:
        """List the results that come next after a time sampled and an id, going backwards in time or forwards."""
        parameters: dict[str, object] = {"name": wanted.name, "kind": wanted.kind, "text": wanted.text.casefold()}
        query = self._query(wanted, backwards, parameters)
        found: list[FoundResult] = []
        for start, end in search_terms.spans_to_search(self._candidate_weeks(wanted), backwards):
            bounds = search_terms.page_bounds(cursor, backwards, max(start, wanted.start), min(end, wanted.end))
            parameters |= zip(("after_time", "after_id", "before_time", "before_id"), bounds, strict=True)
            rows = self._connection.execute(query, parameters | {"limit": limit - len(found)}).fetchall()
            found += [
                FoundResult(self._read_row(number), (low, high), replayed) for number, low, high, replayed in rows
            ]
            if len(found) == limit:
                break
        return found

    def _query(self, wanted: ResultFilter, backwards: bool, parameters: dict[str, object]) -> str:
        """Give the SQL that selects each wanted result's id, limits and replayed estimate."""
        low = _limit_in_sql(wanted.specs, "spec_low", 0, parameters)
        high = _limit_in_sql(wanted.specs, "spec_high", 1, parameters)
        conditions = [
            "(sampled_at, result) > (:after_time, :after_id)",
            "(sampled_at, result) < (:before_time, :before_id)",
        ]
        if wanted.text:
            conditions.append("instr(words, :text)")
        if wanted.name:
            conditions.append("target = :name")
        if wanted.kind == "out_of_spec":
            self._connection.create_function("side_of_spec", 4, _side_in_sql, deterministic=True)
            # The comparisons spare most rows the slow call.
            conditions.append(f"(value <= {low} or value >= {high}) and side_of_spec(value, qualifier, {low}, {high})")
        elif wanted.kind == "revised":
            conditions.append("revisions > 1")
        elif wanted.kind:
            conditions.append("use = :kind")
        direction = "desc" if backwards else "asc"
        return (
            f"select result, {low}, {high}, (select value from replayed_estimates where result = result_index.result) "
            f"from result_index where {' and '.join(conditions)} "
            f"order by sampled_at {direction}, result {direction} limit :limit"
        )

    def _candidate_weeks(self, wanted: ResultFilter) -> Iterator[set[int]]:
        """Yield, for the text and for the kind, the weeks in which a result can match it."""
        if wanted.text:
            yield search_terms.weeks_with(self._connection, "result_words", wanted.text.casefold())
        if wanted.kind == "out_of_spec":
            yield {
                search_terms.week_of(point.time)
                for target, by_grade in wanted.specs.items()
                for point in lab_peaks.peaks_of_all_weeks(self._connection, target)
                if side_of_spec(point.value, point.qualifier, point.spec_among(by_grade))
            }
        elif wanted.kind:
            yield search_terms.weeks_with(self._connection, "result_kind", wanted.kind)

    def _read_row(self, number: int) -> LabRow:
        return result_rows.select_rows(self._connection, "results.id = ?", number)[0]


def _limit_in_sql(specs: Mapping[str, SpecsByGrade], column: str, side: int, parameters: dict[str, object]) -> str:
    """Give the SQL of one limit of a result's specification, and add what it refers to to the parameters."""

    def bind(value: object) -> str:
        name = f"p{len(parameters)}"
        parameters[name] = value
        return f":{name}"

    cases = [f"when has_spec then {column}"]
    for target, by_grade in specs.items():
        for grade in sorted(by_grade, key=lambda grade: grade is None):
            of_grade = "" if grade is None else f" and grade = {bind(grade)}"
            cases.append(f"when target = {bind(target)}{of_grade} then {bind(by_grade[grade][side])}")
    return f"(case {' '.join(cases)} end)"


def _side_in_sql(value: float, qualifier: str, low: float | None, high: float | None) -> int:
    return side_of_spec(value, qualifier, (low, high))
