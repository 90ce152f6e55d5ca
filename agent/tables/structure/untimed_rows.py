"""This module deals with the rows that have no readable time.

A few are harmless, such as a footer. Many mean that data is being misread, and the table is refused.
"""

import re

from agent.errors import InputError
from agent.tables.cells.time_formats import hint_for_bad_time, to_datetime
from agent.tables.read_options import DateOrder
from agent.tables.structure.sheet_table import SheetTable, quote_cell
from agent.tables.structure.timestamp_columns import TimestampColumns
from agent.text import pluralise

_MAX_FOOTER_ROWS = 10
_TOLERATED_SHARE = 0.05  # of the rows that have a time
_COMMENT = re.compile("#[a-z ]")  # In capitals, #N/A is a spreadsheet's error in a row of data.


class UntimedRows:
    """This counts one table's rows that have no readable time, and remembers the first for the message."""

    def __init__(self, table: SheetTable, order: DateOrder, order_option: str) -> None:
        self._table = table
        self._order = order
        self._order_option = order_option  # the command-line option that sets the order
        self._count = 0
        self._comments = 0
        self._first_example = ""
        self._hint = ""

    def add(self, line: int, cells: list[str], timestamp: TimestampColumns) -> None:
        """Count a doubtful row, unless it is empty, repeats the header, or has a time after all.

        Raise InputError if the row is malformed, or if its date is valid only in the other order.
        """
        if not any(cells):
            return
        table = self._table
        table.check_row(line, cells, timestamp.date)
        cells = table.pad_row(cells)
        text = timestamp.text(cells)
        if to_datetime(text, self._order):
            return
        other_order: DateOrder = "month-first" if self._order == "day-first" else "day-first"
        if to_datetime(text, other_order):
            raise InputError(
                f'{table.location(line)}: "{text}" is not {self._order}, as the other dates were taken '
                f"to be. Mend it, or pass {self._order_option} {other_order}."
            )
        if cells[: len(table.header)] == table.header:
            return
        if _COMMENT.match(cells[0]):
            self._comments += 1
            return
        self._count += 1
        if not self._hint and self._count <= _MAX_FOOTER_ROWS:
            self._hint = hint_for_bad_time(text)
        if not self._first_example:
            shown = text or next(filter(None, cells))
            self._first_example = f"{table.sheet.row_name(line)}: {quote_cell(shown)}"

    def finish(self, timed_rows: int) -> list[str]:
        """Return notes on the rows that were left out, or refuse the table if they are too many."""
        notes = [f"left out {pluralise(self._comments, 'line')} of comment"] if self._comments else []
        if not self._count:
            return notes
        rows = pluralise(self._count, "row")
        if not timed_rows or self._count > max(_MAX_FOOTER_ROWS, _TOLERATED_SHARE * timed_rows):
            hint = self._hint or "Write them like 2026-04-03 14:00:00."
            raise InputError(
                f"{self._table.sheet.name}, {self._first_example} is not a date and time, "
                f"which leaves {rows} without one. {hint}"
            )
        note = f"left out {rows} without a time, first at {self._first_example}. {self._hint}"
        return [*notes, note.rstrip(". ")]
