"""This module opens the one writing connection. It creates the database, or migrates it, where that is needed."""

import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path

from agent.store.database.file_format import APPLICATION_ID, FORMAT, StoreDamaged, check_kind, connect, format_of
from agent.store.database.small_tables import SIMULATED, SmallTables, load_state
from agent.store.disk.disk_space import PAGE_BYTES, WAL_BYTES
from agent.store.disk.paths import database_path, open_shared


def open_database(data_dir: Path, simulated: bool) -> sqlite3.Connection:
    """Open the store for writing in WAL mode. Refuse one that is foreign, newer, or of the wrong kind of data."""
    path = database_path(data_dir)
    if not path.exists():
        _create(path, simulated)
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(closing(connect(path, "rw")))
        version = format_of(connection, path)
        if not version:
            raise StoreDamaged("the file is empty")
        check_kind(bool(load_state(connection, SIMULATED, bool)), simulated, path)
        connection.executescript(f"""
            pragma journal_mode = wal;
            pragma synchronous = full;
            pragma wal_autocheckpoint = {WAL_BYTES // PAGE_BYTES};
            pragma journal_size_limit = {WAL_BYTES};
            pragma secure_delete = off;
        """)
        if version < FORMAT:
            _migrate(connection, version)
        on_failure.pop_all()
    return connection


def _create(path: Path, simulated: bool) -> None:
    """Build an empty store under another name first, so that a store is either whole or absent.

    An empty file under the store's name is therefore known to be damage.
    """
    partial = path.with_suffix(".new")
    for leftover in (*path.parent.glob(f"{partial.name}*"), *path.parent.glob(f"{path.name}-*")):
        leftover.unlink()
    open_shared(partial).close()  # SQLite gives its other files this one's owner and mode
    with closing(connect(partial, "rw")) as connection:
        connection.execute(f"pragma page_size = {PAGE_BYTES}")
        connection.execute("pragma auto_vacuum = incremental")
        connection.execute(f"pragma application_id = {APPLICATION_ID}")
        _migrate(connection, 0)
        SmallTables(connection).save_state({SIMULATED: simulated})
    partial.replace(path)


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    """Apply the migrations that a database of this format lacks, all or none."""
    # These are imported late, so that a command that imports the store but opens none starts fast.
    from sqlite_utils import Database

    from agent.store.database.schema import migrations
    from agent.store.format_2_filling import fill_new_tables

    with Database(connection, execute_plugins=False).atomic() as db:
        migrations.apply(db)
        if version == 1:
            fill_new_tables(connection)
