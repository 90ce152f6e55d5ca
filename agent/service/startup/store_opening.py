"""This module opens the store for writing, and goes back to a backup if it is damaged.

Each function takes `start`, which loads the engine from the open store. Damage often shows only when that reads it.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from agent.config import Config
from agent.errors import PlantgateError
from agent.service.config_changes.renames import apply_renames
from agent.service.config_changes.tag_edits import apply_tag_edits
from agent.service.outdated_windows import forget_undone_imports, mark_windows_with_lab_inputs
from agent.service.startup import store_repair
from agent.store.database.error_causes import cause_of, explain_error
from agent.store.database.file_format import STORE_ERRORS, connect, is_damage
from agent.store.disk.paths import ballast_path, database_path
from agent.store.queries import StoreQueries
from agent.store.sisters import TAG_UNITS
from agent.store.store import Store

Start = Callable[[Store], None]


def open_store(config: Config, start: Start) -> None:
    """Start on the store, or on a backup if it is damaged or missing. Any other fault refuses the start."""
    data_dir = config.plant.data_dir
    with _refusing(data_dir):
        notice = store_repair.repair_files(data_dir)
        try:
            _open_making_room(config, notice, start)
            return
        except STORE_ERRORS as error:
            damage = _damage_behind(error, data_dir)
            if damage is None:
                raise
    open_from_backup(config, damage, start)


def open_from_backup(config: Config, damage: str, start: Start) -> None:
    """Start on the newest sound backup. The damaged store must be closed."""
    with _refusing(config.plant.data_dir):
        notice = store_repair.replace_damaged(config.plant.data_dir, damage)
        _open_making_room(config, notice, start)


def reopen(config: Config, start: Start) -> None:
    """Start on a store that was sound a moment ago, and has just been closed."""
    with _refusing(config.plant.data_dir):
        _open_making_room(config, None, start)


def apply_config_to_store(store: Store, config: Config) -> None:
    """Make the store follow the config's limits, renames and edits of tags."""
    store.space.settings = config.storage
    apply_renames(store, config)
    apply_tag_edits(store, config)
    units = {name: tag.units for name, tag in config.tags.items() if tag.units}
    if units != (store.load_state(TAG_UNITS, dict[str, str]) or {}):
        store.queue_state(TAG_UNITS, units)


@contextmanager
def _refusing(data_dir: Path) -> Iterator[None]:
    """Turn a fault of the store into a refusal that names its cause."""
    try:
        yield
    except (*STORE_ERRORS, OSError) as error:
        raise PlantgateError(f"{database_path(data_dir)} cannot be opened: {explain_error(error)}") from None


def _damage_behind(error: Exception, data_dir: Path) -> str | None:
    """Say what is damaged, if anything is. An error that damage could have caused has the whole store checked."""
    if is_damage(error):
        return str(error)
    if cause_of(error) not in ("record", "mistake"):
        return None
    with closing(connect(database_path(data_dir), "ro")) as connection:
        return StoreQueries(connection).find_damage()


def _open_making_room(config: Config, notice: str | None, start: Start) -> None:
    """Open the store. If the disk is full, delete the ballast file to make room, and try again.

    On some file systems a full disk shows as a file that cannot be opened.
    """
    ballast = ballast_path(config.plant.data_dir)
    try:
        _open(config, notice, start)
        return
    except (*STORE_ERRORS, OSError) as error:
        if cause_of(error) not in ("disk", "access") or not ballast.exists():
            raise
    ballast.unlink()
    _open(config, notice, start)


def _open(config: Config, notice: str | None, start: Start) -> None:
    """Open the store, finish whatever a crash or a restore left undone, and call `start`."""
    with ExitStack() as on_failure:
        store = Store(config.plant.data_dir, config.storage, config.clock.simulated)
        on_failure.callback(store.close)
        if notice:
            store_repair.record_notice(config.plant.data_dir, store, notice)
        store.transaction(store.imports.drop_unfinished)
        apply_config_to_store(store, config)
        store.transaction(lambda: forget_undone_imports(store, config))
        store.transaction(lambda: mark_windows_with_lab_inputs(store, config, store.take_replayed_results()))
        store.snapshot()  # damage to it must be met here, where it can be mended
        start(store)
        on_failure.pop_all()
