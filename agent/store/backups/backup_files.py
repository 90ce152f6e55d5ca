"""This module makes, lists and verifies backups. Making one only reads the store, so the daemon may be running."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from msgspec.msgpack import encode

from agent.atomic_write import atomic_path
from agent.config.storage import StorageSettings
from agent.errors import PlantgateError
from agent.store.backups.partial_backups import backing_up_into, clear_partial_backups
from agent.store.database.file_format import STORE_ERRORS, StoreDamaged, connect, format_of, header_is_ours, is_damage
from agent.store.database.small_tables import ESTIMATES_PRUNED_UNTIL
from agent.store.disk.paths import (
    SCHEDULED_BACKUP_NAME,
    backups_path,
    database_path,
    make_folder,
    share_with_group,
    sync,
)
from agent.store.queries import StoreQueries
from agent.store.trends import trend_rollups

# Backups count towards the cap, so estimates without a bound would have the store pruned to make room for their copies.
_ESTIMATES_SHARE = 0.1  # of `storage.max_size`, in each scheduled backup
_ESTIMATE_OVERHEAD = 60  # bytes of an estimate's row and index entry, beside its record
_WRITE_VERSION_OFFSET = 18  # in SQLite's header; that byte is 2 in WAL mode
_PRAGMAS = ("page_size", "auto_vacuum", "application_id", "user_version")


def list_backups(data_dir: Path) -> list[Path]:
    """List the scheduled backups, oldest first. They are numbered, as a clock can be wrong."""
    return sorted(path for path in backups_path(data_dir).glob("*.db") if SCHEDULED_BACKUP_NAME.fullmatch(path.name))


def is_backup(path: Path) -> bool:
    """Tell by a file's header whether it is a backup: it is ours and, unlike a store, not in WAL mode."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(72)
    return header_is_ours(header) and header[_WRITE_VERSION_OFFSET] == 1


def back_up(data_dir: Path, out: Path, scheduled: StorageSettings | None = None) -> None:
    """Copy the store to `out`, which appears only once it is verified and synced.

    A scheduled backup, which is given the storage settings, leaves out the raw scans: they are nearly all of the size.
    A failure raises one of STORE_ERRORS, or OSError.
    """
    with backing_up_into(out.parent), atomic_path(out) as partial:
        partial.unlink(missing_ok=True)
        partial.touch(0o600, exist_ok=False)
        with closing(connect(partial, "rw")) as copy:
            _copy(database_path(data_dir), copy, scheduled)
        damage = verify(partial)
        if damage:
            raise StoreDamaged(damage)
        sync(partial)
    sync(out.parent)


def back_up_on_schedule(data_dir: Path, settings: StorageSettings, now: float) -> None:
    """Make the next scheduled backup. Keep as many as the settings say, and as fit in a third of the cap."""
    earlier = list_backups(data_dir)
    folder = make_folder(backups_path(data_dir))
    clear_partial_backups(folder)
    if earlier and shutil.disk_usage(folder).free < 2 * earlier[-1].stat().st_size:
        raise PlantgateError("the disk has too little room for it")
    number = int(earlier[-1].name[:6]) + 1 if earlier else 1
    newest = folder / f"{number:06}-{datetime.fromtimestamp(now, UTC):%Y%m%dT%H%MZ}.db"
    back_up(data_dir, newest, scheduled=settings)
    share_with_group(newest)
    fitting = settings.max_size // 3 // newest.stat().st_size
    count = max(1, min(settings.backups, fitting))
    for old in [*earlier, newest][:-count]:
        old.unlink()


def verify(path: Path) -> str | None:
    """Say what is damaged in a backup, if anything is. Any other fault in reading it is raised."""
    try:
        with closing(connect(path, "ro")) as connection:
            if not format_of(connection, path):
                return "it is empty"
            return StoreQueries(connection).find_damage()
    except STORE_ERRORS as error:
        if is_damage(error):
            return str(error)
        raise


def _copy(source: Path, copy: sqlite3.Connection, scheduled: StorageSettings | None) -> None:
    """Copy the store's tables into an empty database, as they are at one moment."""
    copy.execute("attach ? as store", (f"{source.absolute().as_uri()}?mode=ro",))
    copy.execute("pragma main.journal_mode = off")
    copy.execute("pragma main.synchronous = off")
    for pragma in _PRAGMAS:
        (value,) = copy.execute(f"pragma store.{pragma}").fetchone()
        copy.execute(f"pragma main.{pragma} = {value}")
    copy.execute("begin")
    schema = copy.execute("select type, name, sql from store.sqlite_schema where sql is not null").fetchall()
    for _, name, statement in schema:
        if name != "sqlite_sequence":
            copy.execute(statement)
    conditions = {}  # on the rows to copy, by table
    pruned_until = None
    if scheduled:
        conditions["blocks"] = "binned"
        conditions["input_ranges"] = "false"  # the daemon works them out again
        omitted = _newest_omitted_estimate(copy, scheduled)
        if omitted:
            estimate_id, time = omitted
            conditions["estimates"] = f"id > {estimate_id}"
            pruned_until = float(time + trend_rollups.FINEST_STEP)
    tables = [name for kind, name, _ in schema if kind == "table"]
    tables.sort(key=lambda name: name == "sqlite_sequence")  # it comes last, as filling the others changes it
    for name in tables:
        condition = conditions.get(name, "true")
        copy.execute(f'delete from main."{name}"')
        copy.execute(f'insert into main."{name}" select * from store."{name}" where {condition}')
    if pruned_until is not None:
        copy.execute("insert or replace into main.kept values (?, ?)", (ESTIMATES_PRUNED_UNTIL, encode(pruned_until)))
    copy.execute("commit")


def _newest_omitted_estimate(copy: sqlite3.Connection, settings: StorageSettings) -> tuple[int, float] | None:
    """Give the id and time of the newest estimate that a scheduled backup has no room for, or None if all fit."""
    (mean_length,) = copy.execute("select coalesce(avg(length(record)), 0) from store.estimates").fetchone()
    fitting = int(_ESTIMATES_SHARE * settings.max_size / (mean_length + _ESTIMATE_OVERHEAD))
    query = "select id, time from store.estimates order by id desc limit 1 offset ?"
    omitted: tuple[int, float] | None = copy.execute(query, (fitting,)).fetchone()
    return omitted
