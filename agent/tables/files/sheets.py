"""This module opens every kind of file in one form: as sheets of CSV text that can be read more than once."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from agent.errors import InputError
from agent.tables.files import workbooks
from agent.tables.files.csv_rows import Row, detect_separator, read_row_chunks, split_lines, split_rows
from agent.tables.files.parquet import ConvertedParquet, is_parquet
from agent.tables.files.table_sources import NamedFrame, TableSource
from agent.tables.files.text_encoding import GUESSED_ENCODINGS, detect_encoding, is_binary
from agent.tables.read_options import ReadOptions

# A sheet's head is its first rows, from which its layout is inferred. A wide sheet has fewer of them.
_HEAD_FIRST_ROWS = 30
_HEAD_FURTHER_ROWS = 300
_HEAD_FURTHER_CELLS = 30_000
_HEAD_LENGTH = 500_000  # characters
_FIRST_LINE_OF_FRAME = 2  # the one under its header


class NoTableError(InputError):
    """A sheet holds no table of the wanted kind, as a workbook's sheet of notes does not."""


@dataclass(frozen=True)
class Sheet:
    """A sheet is a CSV file, or a worksheet, a Parquet file or a data frame that has been converted to CSV text."""

    name: str  # for messages
    title: str  # the file's stem, or the worksheet's own name
    separator: str
    chunks: Callable[[], Iterator[str]]  # yields the text from its start, in whole rows that each end with \n
    head: list[Row]  # the first rows that are not empty
    size: int  # in bytes, roughly, for progress
    in_workbook: bool = False
    assumed_encoding: str = ""  # in words for the user; empty if the bytes prove the encoding
    is_frame: bool = False

    def location(self, line: int) -> str:
        """Name a line for a message. A frame's rows are counted from 0, without the header."""
        return f"{self.name}, {self.row_name(line)}"

    def row_name(self, line: int) -> str:
        """Name a file's line, or the row of a frame that it stands for."""
        return f"row {line - _FIRST_LINE_OF_FRAME}" if self.is_frame else f"line {line}"

    def rows(self, start: int = 1, strip: bool = True) -> Iterator[Row]:
        """Yield the rows that are not empty, from line `start` on. `strip` removes the spaces around cells."""
        lines = (line for chunk in self.chunks() for line in split_lines(chunk))
        for line, cells in split_rows(lines, self.separator, self.name, strip=strip):
            if line >= start and any(cells):
                yield line, cells


def open_sheets(paths: Sequence[TableSource], options: ReadOptions) -> Iterator[Sheet]:
    """Yield the sheets of these files or frames. A folder stands for the files in it."""
    for path in paths:
        if isinstance(path, NamedFrame):
            yield _open_frame(path)
            continue
        files = _files_in(path) if path.is_dir() else [path]
        for file in files:
            if not file.exists():
                raise InputError(f"{file}: there is no such file.")
            if not file.is_file():
                raise InputError(f"{file}: this is not an ordinary file.")
            if workbooks.is_workbook(file):
                yield from _open_workbook(file, options.sheet)
            elif is_parquet(file):
                yield _open_parquet(file)
            elif is_binary(file):
                raise InputError(
                    f"{file}: this is a binary file, and neither a workbook nor Parquet. "
                    "Unpack it if it is compressed, or else export its data as CSV."
                )
            else:
                yield _open_text_file(file, options.encoding)


def name_files(paths: Sequence[TableSource]) -> str:
    """Name the first few files, for a message that is about them all."""
    return ", ".join(map(str, paths[:3]))


def _files_in(folder: Path) -> list[Path]:
    """List a folder's files, but for hidden ones and a spreadsheet's lock files."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and path.name[0] not in ".~")
    if not files:
        raise InputError(f"{folder}: this folder holds no files.")
    return files


def _open_workbook(path: Path, wanted_sheet: str | None) -> Iterator[Sheet]:
    for title, chunks in workbooks.read_worksheets(path, wanted_sheet):
        name = f'{path}, sheet "{title}"'
        head = _read_head(next(chunks(), ""), ",", name)
        yield Sheet(name, title, ",", chunks, head, size=2 * path.stat().st_size, in_workbook=True)


def _open_parquet(path: Path) -> Sheet:
    chunks = ConvertedParquet(path).chunks
    head = _read_head(next(chunks(), ""), ",", str(path))
    return Sheet(str(path), path.stem, ",", chunks, head, size=4 * path.stat().st_size)


def _open_frame(source: NamedFrame) -> Sheet:
    from agent.tables.files.frame_text import FrameText  # It loads polars.

    text = FrameText(source)
    head = _read_head(next(text.chunks(_HEAD_FIRST_ROWS + _HEAD_FURTHER_ROWS)), ",", source.name)
    return Sheet(source.name, source.name, ",", text.chunks, head, size=text.size, is_frame=True)


def _open_text_file(path: Path, named_encoding: str | None) -> Sheet:
    encoding = named_encoding or detect_encoding(path)
    assumed = named_encoding or ""
    if not named_encoding and encoding in GUESSED_ENCODINGS:
        assumed = f"{GUESSED_ENCODINGS[encoding]}, which is a guess"
    chunks = partial(read_row_chunks, path, encoding)
    beginning = ""
    for chunk in chunks():
        beginning += chunk
        if len(beginning) > _HEAD_LENGTH:
            break
    separator = detect_separator(beginning[:_HEAD_LENGTH])
    head = _read_head(beginning, separator, str(path))
    return Sheet(str(path), path.stem, separator, chunks, head, size=path.stat().st_size, assumed_encoding=assumed)


def _read_head(text: str, separator: str, sheet_name: str) -> list[Row]:
    rows = ((line, cells) for line, cells in split_rows(split_lines(text), separator, sheet_name) if any(cells))
    head = list(itertools.islice(rows, _HEAD_FIRST_ROWS))
    widest = max((len(cells) for _, cells in head), default=1)
    further_rows = min(_HEAD_FURTHER_ROWS, _HEAD_FURTHER_CELLS // widest)
    return head + list(itertools.islice(rows, further_rows))
