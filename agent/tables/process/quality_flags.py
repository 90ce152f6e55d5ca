"""This module recognises the columns of quality flags in a historian's table, and tells good flags from bad."""

import re
from collections import Counter

from agent.tables.cells import vocabulary
from agent.tables.cells.number_formats import to_number, to_reading
from agent.tables.process.chunks import column_texts, read_chunks
from agent.tables.structure.sheet_table import Column, SheetTable

_USUAL_GOOD_CODES = ("128", "192")
# These are iFIX's percentage, and the codes that are good in PROFIBUS PA (from 128) and in OPC DA (from 192).
_GOOD_CODES = {100, *range(128, 220)}


def has_quality_values(column: Column) -> bool:
    """Tell whether a column's cells look like quality flags: a usual code for good, or words for good and bad."""
    if _has_hexadecimal_flags(column):
        return True
    if column.has_numbers:
        return column.most_cells(lambda cell: cell in _USUAL_GOOD_CODES)
    flags = {vocabulary.normalise(cell) for cell in column.sample}
    return any(vocabulary.GOOD_QUALITY_PATTERN.match(flag) or flag.startswith("bad") for flag in flags)


def is_quality_column(column: Column, previous: Column | None) -> bool:
    """Recognise flags in a wide table, by a heading and cells that both suggest it, or by cells that leave no doubt."""
    named_after_previous = previous is not None and column.normalised_name.startswith(previous.normalised_name)
    if vocabulary.QUALITY_HEADING_PATTERN.search(column.normalised_name):
        return has_quality_values(column) or (named_after_previous and not column.sample)
    if _has_hexadecimal_flags(column):
        return True
    if column.has_numbers:
        # A setpoint or an output is named after its tag too, and may well stand at 128.
        is_marked = "192" in column.sample or column.normalised_name.endswith(("q", "qc", "qual", "flag", "code"))
        return named_after_previous and is_marked and has_quality_values(column)
    return not column.is_named_as("comment") and column.most_cells(lambda cell: cell.lower().startswith("good"))


def owner_index(flag: Column, value_columns: dict[int, Column]) -> int:
    """Give the index of the column that a flag is for: the one that it is named after, or else the one before it."""
    previous = value_columns.get(flag.index - 1)
    if previous and previous.normalised_name in flag.normalised_name:
        return previous.index
    namesakes = (
        column
        for column in value_columns.values()
        if column.normalised_name and flag.normalised_name.startswith(column.normalised_name)
    )
    owner = max(namesakes, key=lambda column: len(column.normalised_name), default=None)
    return owner.index if owner else flag.index - 1


def _has_hexadecimal_flags(column: Column) -> bool:
    """Tell whether most cells are OPC DA's code for good, in hexadecimal, which no reading is written in."""
    return column.most_cells(lambda cell: re.fullmatch("0x0*[cC]0", cell) is not None)


def _to_code(flag: str) -> float | None:
    """Parse a flag that is a number, in decimal or in hexadecimal."""
    return int(flag, 16) if re.fullmatch("0x[0-9a-fA-F]+", flag) else to_number(flag, "point")


class QualityClassifier:
    """This tells whether a flag in one table means good, and remembers what 0 and 1 mean in each column."""

    def __init__(self, table: SheetTable) -> None:
        self._table = table
        self._good_binary_codes: dict[int, set[int]] = {}  # by the column's index

    def is_good(self, flag: str, column: Column) -> bool:
        """Tell whether a flag means that its reading is good. An empty flag does."""
        if column.normalised_name == "questionable":
            return not to_reading(flag, "point")
        code = _to_code(flag)
        if code is None:
            return not flag or vocabulary.GOOD_QUALITY_PATTERN.match(vocabulary.normalise(flag)) is not None
        if code not in (0, 1):
            return code in _GOOD_CODES
        if column.index not in self._good_binary_codes:
            self._good_binary_codes[column.index] = self._infer_good_binary_codes(column)
        return code in self._good_binary_codes[column.index]

    def _infer_good_binary_codes(self, column: Column) -> set[int]:
        """Find which of 0 and 1 means good in a column. Neither does if it has one of the other codes for good.

        Zero is good in OPC UA and PI, but bad in OPC DA and WinCC. Most readings are good, so the commoner wins.
        """
        if column.normalised_name in ("validity", "isgood"):
            return {1}
        counts: Counter[float | None] = Counter()
        for chunk in read_chunks(self._table):
            flags = column_texts(chunk.parse([column]), column).drop_nulls()
            for flag, count in flags.value_counts().iter_rows():
                counts[_to_code(flag)] += count
            if _GOOD_CODES & counts.keys():
                return set()
        return {0 if counts[0] > counts[1] else 1}
