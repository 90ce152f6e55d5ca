"""This module converts a Parquet file to CSV text, so that later steps read one form."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

from agent.errors import InputError
from agent.tables.files.csv_rows import read_row_chunks

_SIGNATURE = b"PAR1"


def is_parquet(path: Path) -> bool:
    """Tell a Parquet file by its first bytes, whatever its suffix. Text that starts with them has no control byte."""
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE and any(byte < ord("\t") for byte in file.read(100))


class ConvertedParquet:
    """This keeps a Parquet file's text in a temporary file, which lasts for as long as its sheet is in use."""

    def __init__(self, path: Path) -> None:
        import polars as pl  # Only a Parquet file makes the lab's reader load it.

        from agent.tables.files.frame_text import cells_for_csv

        descriptor, name = tempfile.mkstemp(suffix=".csv")
        os.close(descriptor)
        self._text_path = Path(name)
        weakref.finalize(self, self._text_path.unlink, missing_ok=True)
        try:
            frame = pl.scan_parquet(path, glob=False)
            frame.with_columns(cells_for_csv(frame.collect_schema())).sink_csv(self._text_path)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{path}: this cannot be read as Parquet ({cause}). Export it again, or as CSV.") from None

    def chunks(self) -> Iterator[str]:
        """Yield the text in chunks of whole rows."""
        yield from read_row_chunks(self._text_path, "utf_8")
