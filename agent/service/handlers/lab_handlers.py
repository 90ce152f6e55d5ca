"""This module adds, corrects, withdraws and accepts lab results. Each change is stored as a new revision."""

import math
from collections.abc import Callable, Sequence
from datetime import tzinfo

from msgspec.structs import replace

from agent.clock import format_local
from agent.config.tags import lab_input_names
from agent.errors import InputError
from agent.records import LabResult
from agent.service.composites import with_composite_span
from agent.service.handlers.lab_precedence import outcome_of_delivery, rests_on_import
from agent.service.input_checks import check_result, check_text, unknown_result_error
from agent.service.outdated_windows import mark_windows_with_lab_inputs
from agent.service.pairing_backlog import pair_now
from agent.service.requests import AddResult, AddResults, CorrectResult, MarkResult, ResultCounts
from agent.service.result_tags.analyser_drift import is_from_analyser
from agent.service.writer import Writer
from agent.store.journal import JournalEntry
from agent.store.rows import LabRow, Origin

MAX_RESULTS_AT_ONCE = 200_000

ExtraWork = Callable[[Sequence[JournalEntry]], object]  # more work for the same transaction


class DuplicateResult(InputError):
    """The sample has a result already, which is `row`. The `finding` says so without naming a remedy."""

    def __init__(self, row: LabRow, zone: tzinfo) -> None:
        result = row.result
        sampled = format_local(result.sampled_at, zone)
        self.row = row
        self.finding = f"{result.target} has a result for {sampled} already: {result.qualifier}{result.value:g}."
        super().__init__(f"{self.finding} To change it, use `plantgate lab correct {row.id} VALUE`.")


class ChangedMeanwhile(InputError):
    """The result was revised after the sender of a request had read it. It now stands as `row`."""

    def __init__(self, row: LabRow, zone: tzinfo) -> None:
        result = row.result
        self.row = row
        standing = "withdrawn" if result.state == "withdrawn" else f"{result.qualifier}{result.value:g}"
        comment = f', with the comment "{result.comment}"' if result.comment else ""
        change = f"{row.who} changed this result at {format_local(row.at, zone)}"
        super().__init__(f"Nothing was saved: {change}, and it is now {standing}{comment}.")


def add(writer: Writer, request: AddResult) -> LabRow:
    """Store one result, and pair it at once. Refuse another value for a sample that has one."""
    result = _check_and_normalise(writer, with_composite_span(request.result, writer.config))
    row = _result_in_force(writer, result)
    if row is None or is_from_analyser(row, writer.config):
        return _revise(writer, [result], request.who)
    if _measurement(row.result) != _measurement(result):
        raise DuplicateResult(row, writer.config.plant.zone)
    if rests_on_import(writer.store.revisions(row.id)):
        return _revise(writer, [row.result], request.who)
    return row


def correct(writer: Writer, request: CorrectResult) -> LabRow:
    """Change a result's value, time or comment. For a new time, the result at the old one is withdrawn."""
    row = _result_to_change(writer, request)
    old = row.result
    if old.state == "withdrawn":
        raise InputError(f"Result {row.id} is withdrawn. Accept it to bring it back, or enter the right one afresh.")
    new = _with_comment(old, request.comment)
    if request.value is not None or request.sampled_at is not None:
        new = replace(new, state="entered")  # whoever accepted it vouched for the old value
    if request.value is not None:
        new = replace(new, value=request.value, qualifier=request.qualifier)
    if request.sampled_at is None or round(request.sampled_at, 3) == old.sampled_at:
        return _revise(writer, [_check_and_normalise(writer, new)], request.who)
    moved = request.sampled_at - old.sampled_at
    start = None if old.sampled_from is None else old.sampled_from + moved
    reported = max(old.reported_at, request.sampled_at)
    new = _check_and_normalise(
        writer, replace(new, sampled_at=request.sampled_at, sampled_from=start, reported_at=reported)
    )
    other = _result_in_force(writer, new, besides=row.id)
    if other:
        raise DuplicateResult(other, writer.config.plant.zone)
    note = f"Moved to {format_local(new.sampled_at, writer.config.plant.zone)}."
    return _revise(writer, [replace(old, state="withdrawn", comment=note), new], request.who)


def mark(writer: Writer, request: MarkResult) -> LabRow:
    """Withdraw a result, or accept one that is held."""
    row = _result_to_change(writer, request)
    if row.result.state == request.state:
        return row
    marked = _with_comment(replace(row.result, state=request.state), request.comment)
    check_text(marked.comment)
    return _revise(writer, [marked], request.who)


def add_many(writer: Writer, request: AddResults, extra_work: ExtraWork = lambda _: None) -> ResultCounts:
    """Store a batch of results, all or none. A single change is paired at once, and more are left to housekeeping."""
    if len(request.results) > MAX_RESULTS_AT_ONCE:
        raise InputError(
            f"There are {len(request.results):,} results, and the limit is {MAX_RESULTS_AT_ONCE:,}. Split them."
        )
    latest = {
        (one.target, one.sampled_at): one for one in (_check_and_normalise(writer, one) for one in request.results)
    }
    new: list[LabResult] = []
    revised: list[LabResult] = []
    repeated: list[LabResult] = []  # known, but so far only from an import
    overruled: list[int] = []
    for result in latest.values():
        row = writer.store.result_at(result.target, result.sampled_at)
        if row is None:
            if result.state != "withdrawn":
                new.append(result)
            continue
        revisions = writer.store.revisions(row.id)
        outcome = outcome_of_delivery(result, revisions)
        if outcome == "overruled":
            overruled.append(row.id)
        elif outcome == "revised":
            # A cancelled row need not give a value, so the withdrawn result keeps the one that it had.
            cancelled = replace(row.result, state="withdrawn", comment=result.comment)
            revised.append(cancelled if result.state == "withdrawn" else result)
        elif request.origin != "import" and rests_on_import(revisions):
            repeated.append(row.result)
    changed = sorted(new + revised + repeated, key=lambda result: result.sampled_at)
    store_results(writer, changed, request.who, request.origin, extra_work)
    if len(changed) == 1:
        _pair(writer, changed)
    known = len(latest) - len(new) - len(revised) - len(overruled)
    return ResultCounts(len(new), len(revised), known, tuple(overruled))


def _revise(writer: Writer, results: Sequence[LabResult], who: str) -> LabRow:
    """Store and pair a person's revisions, and return the row of the last."""
    store_results(writer, results, who, "person")
    _pair(writer, results)
    row = writer.store.result_at(results[-1].target, results[-1].sampled_at)
    assert row is not None
    return row


def _pair(writer: Writer, results: Sequence[LabResult]) -> None:
    for result in results:
        if result.target in writer.config.targets:
            pair_now(writer, result.target, result.sampled_at)
    writer.store.flush()


def store_results(
    writer: Writer, results: Sequence[LabResult], who: str, origin: Origin, extra_work: ExtraWork = lambda _: None
) -> None:
    """Store each result as a new revision, and hand those that are inputs to the engine."""
    check_text(who)
    config = writer.config
    now = writer.now()
    entries = [JournalEntry(who, now, result, origin=origin) for result in results]
    input_names = set(lab_input_names(config.tags).values())
    inputs = [result for result in results if result.target in input_names]

    def work() -> None:
        writer.store.add_entries(entries)
        mark_windows_with_lab_inputs(writer.store, config, inputs)
        extra_work(entries)

    writer.store.transaction(work)
    writer.engine.add_lab_inputs(inputs)
    if any(result.reported_at < (writer.time or -math.inf) for result in inputs):
        writer.restart_engine()  # its bins hold what was known then


def _check_and_normalise(writer: Writer, result: LabResult) -> LabResult:
    """Check a result, round its time sampled, and keep its time reported between that and now."""
    now = writer.now()
    check_result(result, writer.config, now)
    sampled_at = round(result.sampled_at, 3)
    return replace(result, sampled_at=sampled_at, reported_at=max(min(result.reported_at, now), sampled_at))


def _result_to_change(writer: Writer, request: CorrectResult | MarkResult) -> LabRow:
    """Return the result that a request names, if that is still as its sender saw it."""
    row = writer.store.result(request.id) if 0 < request.id < 2**63 else None  # SQLite refuses a larger integer
    if row is None:
        raise unknown_result_error(request.id)
    if request.version not in (None, row.version):
        raise ChangedMeanwhile(row, writer.config.plant.zone)
    return row


def _with_comment(result: LabResult, comment: str | None) -> LabResult:
    return result if comment is None else replace(result, comment=comment)


def _result_in_force(writer: Writer, result: LabResult, besides: int | None = None) -> LabRow | None:
    """Return the stored result of the same sample, unless it is withdrawn or has the number `besides`.

    People write times to the minute, so 21:27 names the same sample as a `now` within that minute.
    """
    minute = result.sampled_at - result.sampled_at % 60
    rows = writer.store.results(result.target, minute, minute + 59.999)
    for row in sorted(rows, key=lambda row: abs(row.result.sampled_at - result.sampled_at)):
        if row.result.state == "withdrawn" or row.id == besides:
            continue
        if row.result.sampled_at == result.sampled_at:
            return row
        if minute in (row.result.sampled_at, result.sampled_at) and not is_from_analyser(row, writer.config):
            return row
    return None


def _measurement(result: LabResult) -> tuple[object, ...]:
    """Return what two entries of one sample must agree on: the value, and the length of a composite."""
    length = None if result.sampled_from is None else round(result.sampled_at - result.sampled_from, 2)
    return result.value, result.qualifier, length
