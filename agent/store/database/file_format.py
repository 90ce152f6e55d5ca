"""This module connects to a database file, and tells a sound store of this release from anything else."""

import sqlite3
import zlib
from pathlib import Path

import msgspec

from agent.errors import PlantgateError

FORMAT = 2  # the newest that this release knows; it is stored as SQLite's `user_version`
APPLICATION_ID = int.from_bytes(b"PlGt")
# What using a store can raise. `is_damage` and `error_causes.cause_of` tell them apart.
STORE_ERRORS = (sqlite3.DatabaseError, zlib.error, msgspec.DecodeError)


class StoreDamaged(sqlite3.DatabaseError):
    """A checksum has failed, SQLite's integrity check has found a fault, or the file has lost all of its content."""


def sqlite_code(error: BaseException) -> int:
    """Give SQLite's primary result code for an error, or 0 for an error that is not SQLite's."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def is_damage(error: BaseException) -> bool:
    """Tell whether an error is a failed checksum, or SQLite's own report of corruption.

    Nothing else is damage: a record that cannot be decoded may be sound, and come from another release.
    """
    if isinstance(error, StoreDamaged | zlib.error):
        return True
    return sqlite_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def header_is_ours(header: bytes) -> bool:
    """Tell from a file's first bytes whether it is a store or a backup."""
    return header[68:72] == APPLICATION_ID.to_bytes(4)


def connect(path: Path, mode: str) -> sqlite3.Connection:
    """Connect in one of SQLite's modes, `ro` or `rw`. The connection never begins a transaction by itself."""
    # An older SQLite would take a sound store's STRICT tables for damage.
    if sqlite3.sqlite_version_info < (3, 37):
        raise PlantgateError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the store needs 3.37 or later. "
            "Install plantgate with a Python that has a newer one."
        )
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode={mode}", uri=True, isolation_level=None)


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    """Give a store's format, or 0 for an empty file. Refuse one that is newer than this release, or not ours."""
    version: int = connection.execute("pragma user_version").fetchone()[0]
    owner = connection.execute("pragma application_id").fetchone()[0]
    has_content = version or connection.execute("pragma schema_version").fetchone()[0]
    if has_content and (owner != APPLICATION_ID or not version):
        raise PlantgateError(f"{path} is not a plantgate store. Check the path.")
    if version > FORMAT:
        raise PlantgateError(
            f"{path} is from a newer release: it has format {version}, and this release knows up to {FORMAT}. "
            "Install that release again, or `plantgate restore` a backup from before the upgrade."
        )
    return version


def check_kind(marked: bool, simulated: bool, path: Path) -> None:
    """Refuse to mix simulated data with a real plant's. `marked` is the store's kind, `simulated` the config's."""
    if marked != simulated:
        holds = "simulated data" if marked else "a real plant's data"
        article = "no" if marked else "a"
        raise PlantgateError(
            f"{path} holds {holds}, and the config has {article} [simulation] table. Set another plant.data_dir."
        )
