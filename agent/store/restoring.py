"""Puts a backup in the store's place, under the lock. The file that was there is set aside, never deleted."""

import itertools
from contextlib import closing, suppress
from pathlib import Path

from agent.errors import PlantgateError
from agent.store.backups import list_backups, verify
from agent.store.format import connect
from agent.store.home import database_path, make_folder, open_shared, sync


def restore(data_dir: Path, backup: Path | None, why: str) -> Path | None:
    """Gives where the present file went. The next start brings in what the journal has and the backup lacks."""
    path = database_path(data_dir)
    partial = path.with_suffix(".restored")
    partial.unlink(missing_ok=True)
    try:
        if backup:
            open_shared(partial).close()
            with closing(connect(backup, "ro")) as source, closing(connect(partial, "rw")) as copy:
                copy.execute("pragma journal_mode = off")
                source.backup(copy)
            sync(partial)
        aside = _set_aside(path, why)
        if backup:
            partial.replace(path)
        sync(data_dir)
    finally:
        partial.unlink(missing_ok=True)
    return aside


def newest_sound_backup(data_dir: Path) -> Path | None:
    for backup in reversed(list_backups(data_dir)):
        with suppress(PlantgateError):  # one from a newer release
            if verify(backup) is None:
                return backup
    return None


def _set_aside(path: Path, why: str) -> Path | None:
    files = sorted(path.parent.glob(f"{path.name}*"), reverse=True)  # the log first: alone, it would be replayed
    if not files:
        return None
    folders = (make_folder(path.parent / "set-aside") / f"{why}-{number}" for number in itertools.count(1))
    folder = make_folder(next(folder for folder in folders if not folder.exists()))
    for file in files:
        file.replace(folder / file.name)
    sync(folder)
    return folder / path.name
