"""This module raises and clears the alarms, and builds the snapshot that `status` and the page are drawn from."""

import logging
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from agent.config import Config
from agent.engine.alarms import Annunciator
from agent.engine.target_view import TargetView
from agent.errors import printable
from agent.records import Alarm, Estimate, Reason
from agent.service.monitoring.fault_log import FaultLog, PlantState
from agent.store.rows import DiskStatus, Snapshot, SourceHealth
from agent.store.store import Store

log = logging.getLogger(__name__)


class StatusMonitor:
    """This remembers the active faults and alarms, and each target's latest estimate and state."""

    def __init__(self, config: Config, store: Store) -> None:
        last_snapshot = store.snapshot()
        self._faults = FaultLog(store)
        views = last_snapshot.targets.values() if last_snapshot else ()
        self._estimates: dict[str, Estimate | None] = {view.name: view.estimate for view in views}
        self._config = config
        self._annunciator = Annunciator(config.alarms, last_snapshot.alarms if last_snapshot else ())
        self._views: dict[str, TargetView] = {}

    @property
    def active_alarms(self) -> list[Alarm]:
        return self._annunciator.active

    @property
    def views(self) -> Mapping[str, TargetView]:
        """These are the targets as the alarms see them."""
        return self._views

    def apply_config(self, config: Config) -> None:
        """Follow a new config's alarm settings and renames."""
        for name, target in config.targets.items():
            if target.renamed_from and target != self._config.targets.get(name):
                self._estimates.pop(name, None)  # it may be that of the target which had the name before
        self._config = config
        self._annunciator = Annunciator(config.alarms, self._annunciator.active)

    def add_estimates(self, estimates: Sequence[Estimate]) -> None:
        """Remember these as their targets' latest."""
        self._estimates |= {estimate.target: estimate for estimate in estimates}

    def set_views(self, views: Mapping[str, TargetView]) -> None:
        """Take the engine's view of each target, and add its latest estimate."""
        self._views = {name: replace(view, estimate=self._estimates.get(name)) for name, view in views.items()}

    def check_alarms(
        self,
        plant: PlantState,
        store: Store,
        free_bytes: int,
        problems: Sequence[Reason],
        outputs_down: Mapping[str, Reason],
    ) -> list[Alarm]:
        """Queue in the store the faults and alarms that have just begun or ended, and log and return the alarms."""
        self._faults.update(plant, store)
        sources_down = {name: health.down for name, health in plant.sources.items() if health.down}
        faulty_tags = {tag for view in self._views.values() for tag in view.tag_faults}
        alarms = self._annunciator.check(
            plant.time,
            self._views.values(),
            sources_down,
            free_bytes,
            problems=problems,
            outputs_down=outputs_down,
            unread_tags=set(filter(plant.is_unread, faulty_tags)),
            starts=self._faults.alarm_starts(plant),
        )
        store.queue_alarms(alarms)
        for alarm in alarms:
            if alarm.active:
                log.warning("Alarm: %s", alarm.text)
            else:
                log.info("Cleared: %s", alarm.text)
        return alarms

    def snapshot(
        self,
        time: float,
        store: Store,
        sources: dict[str, SourceHealth],
        values: dict[str, float],
        problems: Sequence[Reason],
    ) -> Snapshot:
        """Put together the state of the targets, the sources, the disk and the alarms."""
        space = store.space
        last_backup = store.load_state("last_backup", float)
        cap = int(space.settings.max_size)
        disk = DiskStatus(space.used, cap, space.free, space.total, space.low(), last_backup, tuple(problems))
        return Snapshot(time, self._views, sources, disk, tuple(self._annunciator.active), values)

    def model_problems(self) -> list[Reason]:
        """List the models that have failed, and are left out of their blends."""
        return [
            Reason("model_failed", printable(f"The model {model} of {view.name} is left out of the blend: {error}"))
            for view in self._views.values()
            for model, error in view.failed_models.items()
        ]
