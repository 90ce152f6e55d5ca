"""Workbooks' sheets as CSV text, so that everything after this reads one form."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from agent.errors import InputError
from agent.tables.numbers import EITHER_MARK
from agent.tables.text import CHUNK_BYTES, tidied

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

MAX_UNPACKED = 1_000_000_000
_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (_ZIP, _XLS)


def sheets(path: Path, wanted: str | None) -> list[tuple[str, Callable[[], Iterator[str]]]]:
    """Each visible sheet's name, and a function that gives its text."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    with _opened(path) as workbook:
        tabs = [tab for tab in workbook.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    names = [tab.name for tab in tabs if (tab.name == wanted if wanted else tab.visible == SheetVisibleEnum.Visible)]
    if not names:
        raise InputError(f"{path}: pass --sheet with one of its sheets: {', '.join(tab.name for tab in tabs)}.")
    return [(name, partial(_chunks, path, name)) for name in names]


@contextmanager
def _opened(path: Path) -> Iterator["CalamineWorkbook"]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
                    raise InputError(f"{path}: a workbook may unpack to {MAX_UNPACKED // 10**9} GB. Save it as CSV.")
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            yield workbook
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: this cannot be read as a workbook ({error}). Save it again, or as CSV.") from None


def _chunks(path: Path, name: str) -> Iterator[str]:
    with _opened(path) as workbook:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in sheet.iter_rows() if sheet.start else ():
        writer.writerow(map(_cell, row))
        if text.tell() > CHUNK_BYTES:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        return f"{text}0" if EITHER_MARK.fullmatch(text) else text
    if isinstance(value, timedelta):
        return "24:00" if value == timedelta(1) else str(value)
    return tidied(str(value)).replace("\n", " ").replace("\r", "")
