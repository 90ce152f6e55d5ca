"""This module writes files and folders so that a failure leaves nothing half made."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agent.errors import InputError


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, and then rename it to `path`. After an error, the old file stays."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that it appears whole or not at all, and create its folder if that is missing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as partial:
        partial.write_bytes(content)


@contextmanager
def explain_write_errors(folder: Path) -> Iterator[None]:
    """Turn a failure to write in a command's output folder, such as a full disk, into a plain message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror or error}. Give another --out.") from None


@contextmanager
def provisional_folder(folder: Path) -> Iterator[None]:
    """Create an output folder, and remove it again at the end if nothing was put in it.

    It is created before the work begins, so that a wrong path is reported at once.
    """
    created = [each for each in (folder, *folder.parents) if not each.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):  # The folder is not empty.
            for each in created:
                each.rmdir()
