"""This module makes sure that a dump overwrites nothing but an earlier dump.

A dump's files look like any other plain export, so a hidden file beside them lists the checksums of what was written.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from agent.atomic_write import atomic_path, write_atomically
from agent.errors import InputError

HISTORY_FILES = ("process.csv", "lab.csv")
ESTIMATE_FILES = ("estimates.csv", "results.csv")
_CHECKSUM_FILE = ".plantgate-dump"


@contextmanager
def dump_files(folder: Path, force: bool, names: Sequence[str] = HISTORY_FILES) -> Iterator[list[Path]]:
    """Yield a path to write for each name. The files get their names once all are whole."""
    earlier = _earlier_checksums(folder, replaced=() if force else names)
    with ExitStack() as renames:
        partials = [renames.enter_context(atomic_path(folder / name)) for name in names]
        yield partials
        # The earlier files stay listed, as a kill before the renames would leave them in place.
        checksums = [*earlier, *map(_checksum, partials)]
        write_atomically(folder / _CHECKSUM_FILE, b"\n".join(checksums) + b"\n")


def _earlier_checksums(folder: Path, replaced: Sequence[str]) -> list[bytes]:
    """Give the checksums of the files that are just as a dump wrote them, and refuse to have any other `replaced`."""
    record = folder / _CHECKSUM_FILE
    listed = record.read_bytes().split() if record.exists() else []
    found = []
    for path in filter(Path.exists, (folder / name for name in (*HISTORY_FILES, *ESTIMATE_FILES))):
        if listed and (checksum := _checksum(path)) in listed:
            found.append(checksum)
        elif path.name in replaced:
            raise InputError(
                f"{path} exists, and is not an earlier dump, or has been edited since. "
                "Give another --out, or pass --force to replace it."
            )
    return found


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()
