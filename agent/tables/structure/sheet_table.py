"""This module defines a table on a sheet, and its columns, each with a sample of cells that shows what it holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from agent.errors import InputError
from agent.tables.cells import vocabulary
from agent.tables.cells.number_formats import split_qualifier, to_number, to_reading
from agent.tables.cells.time_formats import is_datetime, is_time_of_day
from agent.tables.files.csv_rows import Row
from agent.tables.files.sheets import NoTableError, Sheet
from agent.tables.read_options import NO_COLUMN, ReadOptions
from agent.text import join_names

MAX_QUOTED_LENGTH = 60  # characters of a cell that a message shows
_MAX_QUOTED_NAMES = 12
_MAX_NAME_LENGTH = 256  # characters; names often differ only at their ends, so any real one is quoted whole
_CELLS_TESTED = 40


@dataclass(frozen=True)
class Column:
    """A column has a heading, and a sample of cells from which to tell its role."""

    index: int  # from 0
    name: str
    unit: str  # from the row of units, if there is one
    sample: list[str]  # its first cells that are not empty

    @cached_property
    def normalised_name(self) -> str:
        return vocabulary.normalise(self.name)

    @property
    def label(self) -> str:
        """Give the name by which messages and options know the column, even if it has no heading."""
        return self.name or f"column {self.index + 1}"

    def is_named_as(self, role: str) -> bool:
        """Tell whether the heading is a usual one for this role, such as "tag" or "unit"."""
        return self.normalised_name in vocabulary.HEADINGS_BY_ROLE[role]

    def most_cells(self, test: Callable[[str], object]) -> bool:
        """Tell whether over half of the first cells pass the test."""
        cells = self.sample[:_CELLS_TESTED]
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    @property
    def has_dates(self) -> bool:
        return self.most_cells(is_datetime)

    @property
    def has_times_of_day(self) -> bool:
        return self.most_cells(is_time_of_day)

    @cached_property
    def has_numbers(self) -> bool:
        """Tell whether any cell of the sample is a number, a limit such as <0.1, or the state of a switch."""
        return any(to_reading(split_qualifier(cell)[0], "point") is not None for cell in self.sample)


@dataclass(frozen=True)
class SheetTable:
    """This is the table that was found on a sheet, below any titles."""

    sheet: Sheet
    columns: list[Column]
    header: list[str]  # the cells of the header, as they are written
    first_line: int  # of the first row of data
    sample: list[Row]  # the first rows of data
    notes: list[str] = field(default_factory=list)  # on how its cells were rewritten

    def location(self, line: int) -> str:
        """Name a line of the sheet, for a message."""
        return self.sheet.location(line)

    def pad_row(self, cells: list[str]) -> list[str]:
        """Add empty cells to a row that is shorter than the header."""
        return cells + [""] * (len(self.columns) - len(cells))

    def sample_numbers(self, column: Column) -> list[tuple[list[str], float]]:
        """List the first rows that have a number in this column, each with that number. A comma counts as a point."""
        rows = (self.pad_row(cells) for _, cells in self.sample)
        numbers = ((cells, to_number(cells[column.index].replace(",", "."), "point")) for cells in rows)
        return [(cells, number) for cells, number in numbers if number is not None]

    def chosen_column(self, role: str, options: ReadOptions) -> Column | None:
        """Find the column that the user has named for this role, if any. A match in the same case is preferred."""
        name = options.columns.get(role)
        if name is None or name == NO_COLUMN:
            return None
        for fold in (str, str.casefold):
            for column in self.columns:
                if fold(column.label) == fold(name.strip()):
                    return column
        raise NoTableError(f'{self.sheet.name}: there is no column "{name}". It has {quote_names(self.columns)}.')

    def check_row(self, line: int, cells: Sequence[str], date_column: Column) -> None:
        """Refuse a row that is the header of a different table, or a row of data that is wider than the header."""
        if date_column.name and date_column.name in cells:
            filled = [cell for cell in cells if cell]
            if 2 * len(filled) > len(self.header) and filled != [name for name in self.header if name]:
                raise InputError(f"{self.location(line)}: another table starts here. Save each table as its own file.")
        elif any(cells[len(self.columns) :]) and any(map(is_datetime, cells)):
            raise self.too_wide_error(line)

    def ambiguous_role_error(self, role: str, candidates: Sequence[Column]) -> InputError:
        """Make the error that asks the user which of these columns plays the role."""
        names = quote_names(candidates)
        return InputError(f"{self.sheet.name}: pass --column {role}=NAME to say which of {names} it is.")

    def too_wide_error(self, line: int) -> InputError:
        """Make the error for a row that has more cells than the header."""
        hint = f'Put quotes around any cell that holds a "{self.sheet.separator}"'
        return InputError(f"{self.location(line)}: this row has more cells than the header. {hint}.")


def filled_cells(rows: list[Row], index: int) -> list[str]:
    """List one column's cells that are not empty."""
    return [cells[index] for _, cells in rows if index < len(cells) and cells[index]]


def quote_cell(text: str) -> str:
    """Put text from a file in quotes for a message, cut to a readable length."""
    return f'"{text[:MAX_QUOTED_LENGTH]}"'


def quote_names(items: Iterable[Column | str]) -> str:
    """List the first few names or columns in quotes, for a message."""
    names = (item if isinstance(item, str) else item.label for item in items)
    return join_names([f'"{name[:_MAX_NAME_LENGTH]}"' for name in names], most=_MAX_QUOTED_NAMES)
