"""This module opens the store to read it. Importing it imports neither NumPy nor sqlite-utils."""

from pathlib import Path
from types import TracebackType
from typing import Self

from agent.errors import PlantgateError
from agent.store.database.error_causes import explain_error
from agent.store.database.file_format import STORE_ERRORS, connect, format_of, is_damage
from agent.store.disk.paths import data_dir_error, database_path, store_is_lost
from agent.store.queries import StoreQueries

_RESTORE_HINT = "`plantgate restore` goes back to a backup."


class StoreReader(StoreQueries):
    """A reader sees the store, or the backup at `path`, as it was at one moment.

    Use it as a context manager, which closes it and turns the database's errors into plain messages.
    A store of format 1 is read as it is. Only the page needs more, and the daemon has migrated the store by then.
    """

    def __init__(self, data_dir: Path, path: Path | None = None, if_damaged: str = _RESTORE_HINT) -> None:
        """`if_damaged` is the sentence that says what to do about damage."""
        self._if_damaged = if_damaged
        self.path = path or database_path(data_dir)
        if path is None and not exists(data_dir):
            none_yet = f"{data_dir} has no store yet. `plantgate run` or `plantgate import` makes one."
            raise PlantgateError(missing_store_message(data_dir) or none_yet)
        try:
            super().__init__(connect(self.path, "ro"))
        except STORE_ERRORS as error:
            raise self._plain_error(error) from None
        try:
            self._connection.execute("begin")
            format_of(self._connection, self.path)
        except (*STORE_ERRORS, PlantgateError) as error:
            self.__exit__(None, error, None)
            raise

    def refresh(self) -> None:
        """Move on to the store as it is now. This also lets the writer empty its write-ahead log."""
        self._connection.execute("commit")
        self._connection.execute("begin")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> None:
        self._connection.close()
        if isinstance(error, STORE_ERRORS):
            raise self._plain_error(error) from None

    def _plain_error(self, error: BaseException) -> PlantgateError:
        if is_damage(error):
            return PlantgateError(f"{self.path} is damaged ({error}). {self._if_damaged}")
        return PlantgateError(f"{self.path} cannot be read: {explain_error(error)}")


def exists(data_dir: Path) -> bool:
    """Tell whether a data directory has a store."""
    try:
        return database_path(data_dir).exists()
    except OSError as error:
        raise data_dir_error(data_dir, error) from None


def has_had_store(data_dir: Path) -> bool:
    """Tell a new directory from one with a store, even a lost one, which a `Reader` then reports."""
    return exists(data_dir) or store_is_lost(data_dir)


def missing_store_message(data_dir: Path) -> str | None:
    """Say that the store is missing, if the directory has had one."""
    if not store_is_lost(data_dir):
        return None
    return (
        f"{database_path(data_dir)} is missing. Put it back, or give a backup to `plantgate restore`. "
        "Otherwise the next start goes on from an interrupted restore, the newest scheduled backup or an empty store."
    )
