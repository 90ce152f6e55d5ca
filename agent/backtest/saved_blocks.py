"""This module puts blocks of readings in a temporary file, from which several processes read them in bounded memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from agent.child_process import read_frame, write_frame
from agent.packing import pack, unpack
from agent.records import Readings
from agent.tables.files.temporary_files import temporary_folder_full


class SavedBlocks:
    """This stands in for a record's `blocks`, and can be pickled. Each call reads the file again from its start."""

    def __init__(self, blocks: Iterable[Readings], path: Path) -> None:
        self._path = path
        try:
            with path.open("wb") as file:
                for block in blocks:
                    write_frame(file, pack(block))
        except OSError:
            raise temporary_folder_full() from None

    def __call__(self) -> Iterator[Readings]:
        with self._path.open("rb") as file:
            while content := read_frame(file):
                yield unpack(content, Readings)
