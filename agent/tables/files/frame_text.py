"""This module converts a pandas or polars data frame to CSV text, so that it is read and checked as a file is."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import polars as pl

from agent.tables.cells.number_formats import AMBIGUOUS_NUMBER, unambiguous_text
from agent.tables.files.table_sources import NamedFrame
from agent.tables.files.text_encoding import remove_invisible

_CHUNK_CELLS = 400_000


class FrameText:
    """This gives a data frame as CSV text, a chunk at a time. Each row of the frame is one line."""

    def __init__(self, source: NamedFrame) -> None:
        if source.kind == "pandas":
            self._headings, columns = _pandas_columns(source.frame, source.index_heading)
        else:
            frame = source.frame.lazy().collect()
            self._headings = frame.columns
            columns = frame.get_columns()
        # The columns are named by position, since pandas allows a heading twice.
        self._frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})

    @property
    def size(self) -> int:
        """Give the frame's size in bytes, roughly."""
        return int(self._frame.estimated_size())

    def chunks(self, most_rows: int | None = None) -> Iterator[str]:
        """Yield the header and the rows, in chunks of whole rows."""
        text = io.StringIO()
        headings = (" ".join(heading.splitlines()) for heading in self._headings)
        csv.writer(text, lineterminator="\n").writerow(headings)
        header = remove_invisible(text.getvalue())
        rows_per_chunk = max(1, _CHUNK_CELLS // max(1, self._frame.width))
        for rows in self._frame.slice(0, most_rows).iter_slices(rows_per_chunk):
            cells = rows.with_columns(cells_for_csv(rows.schema))
            yield header + remove_invisible(cells.write_csv(include_header=False))
            header = ""
        if header:
            yield header


def cells_for_csv(schema: pl.Schema) -> Iterator[pl.Expr]:
    """Yield an expression for each column that must be rewritten before polars writes it as CSV."""
    for position, (name, dtype) in enumerate(schema.items()):
        column = pl.nth(position)
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
            # A column that CSV cannot hold becomes a word, and so is named among those without a number.
            yield pl.lit(dtype.base_type().__name__).alias(name)
        elif dtype.is_float() or dtype.is_decimal():
            # This does to a whole column what `unambiguous_text` does to one number.
            numbers = column.fill_nan(None) if dtype.is_float() else column
            yield numbers.cast(pl.String).str.replace(f"^{AMBIGUOUS_NUMBER.pattern}$", "${0}0")
        elif dtype in (pl.String, pl.Categorical, pl.Enum):
            yield column.cast(pl.String).str.replace_all(r"[\r\n]+", " ")


def _pandas_columns(frame: Any, index_heading: str) -> tuple[list[str], list[pl.Series]]:
    """List a pandas frame's headings and columns. Its index comes first, unless it only numbers the rows."""
    if frame.ndim == 1:
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    headings = []
    columns = []
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        heading = index_heading if name is None else str(name)
        only_numbers_rows = name is None and values.dtype.kind in "iu"
        if not only_numbers_rows and heading not in frame.columns:
            headings.append(heading)
            columns.append(values.to_series())
    for label, column in frame.items():
        parts = label if isinstance(label, tuple) else (label,)
        headings.append(".".join(str(part) for part in parts if part != ""))
        columns.append(column)
    return headings, [_to_polars(column) for column in columns]


def _to_polars(column: Any) -> pl.Series:
    """Convert a pandas column by way of NumPy, since polars' own conversion needs PyArrow."""
    kind = column.dtype.kind
    if kind == "M":
        times = pl.Series(column.to_numpy("datetime64[us]"))  # pandas converts times that have a zone to UTC.
        return times.dt.replace_time_zone("UTC") if column.dt.tz else times
    if kind in "biuf" and not column.hasnans:
        return pl.Series(column.to_numpy())
    if kind in "biuf":
        return pl.Series(column.to_numpy("float32" if column.dtype == "float32" else float, na_value=float("nan")))
    cells = [None if is_empty else _cell_text(cell) for cell, is_empty in zip(column, column.isna(), strict=True)]
    return pl.Series(cells, dtype=pl.String)


def _cell_text(cell: object) -> str:
    """Give the text of a cell in a column of mixed types, such as numbers among limits like <0.1."""
    return unambiguous_text(cell) if isinstance(cell, float) else str(cell)
