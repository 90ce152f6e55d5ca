"""This module writes CSV files that a spreadsheet shows as they were written."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from agent.atomic_write import atomic_path
from agent.tables.cells.escaping import escape_cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table, with None and NaN as empty cells. The file appears whole or not at all."""
    # Excel takes a file without a byte-order mark to be in the local code page.
    encoding = "utf-8" if all(name.isascii() for name in header) else "utf-8-sig"
    with atomic_path(path) as partial, partial.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(escape_cell, header))
        writer.writerows([_to_cell(value) for value in row] for row in rows)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Give the lines that `write_csv` would write for these rows."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_to_cell, row) for row in rows)
    return text.getvalue()


def _to_cell(value: object) -> object:
    if isinstance(value, str):
        return escape_cell(value)
    is_nan = value != value
    return None if is_nan else value
