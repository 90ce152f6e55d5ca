"""This module is the child process that converts a workbook's sheets to CSV text.

calamine allocates a sheet's whole rectangle at once, and aborts its process if it cannot. One stray cell can make
that rectangle gigabytes, and so can a damaged file. So the work is done here, under a cap on memory.
It writes each `WorkbookPiece` as one frame to its standard output.
"""

import csv
import io
import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct, json

from agent.child_process import limit_this_process, write_frame
from agent.tables.cells.number_formats import unambiguous_text
from agent.tables.files.text_encoding import CHUNK_BYTES, remove_invisible

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

CANNOT_WRITE = 3  # the exit status when there is no room for the text


class WorkbookPiece(Struct, frozen=True):
    """A piece holds some whole rows of a sheet, or the reason why the workbook is refused.

    Each sheet begins with a piece that has no text, so that the parent knows which one the child died on.
    """

    sheet: str = ""
    text: str = ""
    refusal: str = ""


def _convert(path: Path, wanted: str) -> Iterator[WorkbookPiece]:
    """Yield the wanted sheet, or each visible one if none is named."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            tabs = [tab for tab in workbook.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
            if wanted:
                chosen = [tab for tab in tabs if tab.name == wanted]
            else:
                chosen = [tab for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
            if not chosen:
                yield WorkbookPiece(
                    refusal=f"pass --sheet with one of its sheets: {', '.join(tab.name for tab in tabs)}"
                )
            for tab in chosen:
                yield WorkbookPiece(tab.name)
                for text in _csv_chunks(workbook.get_sheet_by_name(tab.name, load_merged_cells=False)):
                    yield WorkbookPiece(tab.name, text)
    except CalamineError as error:
        cause = _cause_of(error, path)
        if "Cell limit exceeded" in cause:
            raise MemoryError from None
        yield WorkbookPiece(refusal=unreadable_message(cause))


def _cause_of(error: Exception, path: Path) -> str:
    """Say what is wrong. Where calamine guesses the format it hides the cause, so ask again by the file's suffix."""
    from python_calamine import CalamineError, CalamineWorkbook

    if "Cannot detect file format" in str(error):
        try:
            CalamineWorkbook.from_path(path).close()
        except CalamineError as cause:
            return str(cause)
    return str(error)


def unreadable_message(error: object) -> str:
    """Give the message with which a damaged workbook is refused."""
    return f"this cannot be read as a workbook ({error}). Save it again, or as CSV"


def _csv_chunks(sheet: "CalamineSheet") -> Iterator[str]:
    """Yield a sheet as CSV text, in chunks of whole rows."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in sheet.iter_rows() if sheet.start else ():
        # A stray cell may lie below a million empty rows, which are not worth formatting.
        writer.writerow(row if row.count("") == len(row) else map(_format_cell, row))
        if text.tell() > CHUNK_BYTES:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return unambiguous_text(value)
    if isinstance(value, timedelta):
        return "24:00" if value == timedelta(1) else str(value)
    return remove_invisible(str(value)).replace("\n", " ").replace("\r", "")


def _main(path: str, wanted: str, memory: str) -> int:
    limit_this_process(data_bytes=int(memory))
    for piece in _convert(Path(path), wanted):
        try:
            with open(sys.stdout.fileno(), "wb", closefd=False) as output:
                write_frame(output, json.encode(piece))
        except OSError:
            return CANNOT_WRITE
    return 0


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
