"""This module writes the history as CSV, newest first, in pieces that are short enough not to hold up the page."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from agent.clock import iso
from agent.config import Config
from agent.store.lab.result_search import FoundResult
from agent.store.store_reader import StoreReader
from agent.tables.files.csv_writer import csv_text
from agent.web.history.history_search import Cursor, HistorySearch, format_cursor
from agent.web.history.history_tables import estimate_of

ROWS_PER_PIECE = 1000
RESULT_COLUMNS = (
    *("id", "target", "sampled_at", "use", "reason", "out_of_spec", "estimate", "replayed_estimate"),
    *("revision", "current", "value", "qualifier", "state", "sampled_from", "reported_at"),
    *("who", "entered_at", "origin", "comment"),
)
PERIOD_COLUMNS = ("kind", "code", "subject", "start", "end", "seconds", "text")


class CsvPiece(NamedTuple):
    """A piece is some lines of a file, and the search for the lines that follow, if any do."""

    text: str
    rest: HistorySearch | None


def results_piece(search: HistorySearch, config: Config) -> CsvPiece:
    """Write a line for each revision of the next lab results."""
    with StoreReader(config.plant.data_dir) as reader:
        page = search.results(reader, config, ROWS_PER_PIECE)
        rows = [row for found in page.rows for row in _revision_rows(reader, found)]
    return CsvPiece(csv_text(rows), _rest(search, page.older))


def periods_piece(search: HistorySearch, config: Config) -> CsvPiece:
    """Write a line for each of the next alarms and faults. One that still lasts has no end."""
    with StoreReader(config.plant.data_dir) as reader:
        page = search.periods(reader, config, ROWS_PER_PIECE)
    rows = []
    for period in page.rows:
        ending = (None, None) if period.end is None else (iso(period.end), round(period.end - period.start))
        rows.append((period.kind, period.code, period.subject, iso(period.start), *ending, period.text))
    return CsvPiece(csv_text(rows), _rest(search, page.older))


def _revision_rows(reader: StoreReader, found: FoundResult) -> Iterator[tuple[object, ...]]:
    """Yield a result's revisions, oldest first. Each line begins with the result as it now stands."""
    row = found.row
    estimate, is_replayed = estimate_of(found)
    standing = (
        row.id,
        row.result.target,
        iso(row.result.sampled_at),
        row.effective_use,
        row.reason.text if row.reason else None,
        int(found.is_out_of_spec),
        None if is_replayed else estimate,
        estimate if is_replayed else None,
    )
    revisions = reader.revisions(row.id)
    for number, revision in enumerate(revisions, start=1):
        result = revision.result
        yield (
            *standing,
            number,
            int(number == len(revisions)),
            result.value,
            result.qualifier,
            result.state,
            None if result.sampled_from is None else iso(result.sampled_from),
            iso(result.reported_at),
            revision.who,
            iso(revision.at),
            revision.origin,
            result.comment,
        )


def _rest(search: HistorySearch, older: Cursor | None) -> HistorySearch | None:
    return None if older is None else replace(search, before=format_cursor(older))
