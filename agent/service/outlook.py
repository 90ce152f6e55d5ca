"""Sums up how things stand, for `status` and the page, and raises and clears the alarms."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from agent.config import Config
from agent.engine.alarms import Annunciator
from agent.engine.view import TargetView
from agent.records import Alarm, Estimate, Reason
from agent.service.gateway import Gateway
from agent.service.intake import Intake
from agent.store.facts import Disk, Snapshot

log = logging.getLogger(__name__)
RECOVERY_SHOWN = 7 * 86400


class Outlook:
    def __init__(self, gateway: Gateway) -> None:
        earlier = gateway.store.snapshot()
        views = earlier.targets.values() if earlier else ()
        self.estimates: dict[str, Estimate | None] = {view.name: view.estimate for view in views}
        self._annunciator = Annunciator(gateway.config.alarms, earlier.alarms if earlier else ())
        self._views: dict[str, TargetView] = {}

    def follow(self, config: Config) -> None:
        self._annunciator = Annunciator(config.alarms, self._annunciator.active)

    def review(self, gateway: Gateway, intake: Intake, storing: bool) -> list[Alarm]:
        """Looks at every target again. Alarms change only while the daemon runs."""
        self._views = {
            name: replace(gateway.engine.view(name), estimate=self.estimates.get(name))
            for name in gateway.config.targets
        }
        gateway.unreviewed = False
        if gateway.time is None:
            return []
        free = gateway.store.space.free if storing else 0
        alarms = self._annunciator.check(gateway.time, self._views.values(), intake.down(), free)
        for alarm in alarms:
            level, word = (logging.WARNING, "Alarm") if alarm.active else (logging.INFO, "Cleared")
            log.log(level, "%s: %s", word, alarm.text)
        gateway.store.pending.alarms += alarms
        return alarms

    def snapshot(self, gateway: Gateway, intake: Intake, problems: Sequence[Reason]) -> Snapshot:
        store, space = gateway.store, gateway.store.space
        last_backup, recovery = store.kept("last_backup", float), store.kept("recovered", tuple[float, str])
        problems = [*problems, *(Reason("bundle_unfit", text) for text in gateway.unfit_bundles.values())]
        if recovery and gateway.store.ran < recovery[0] + RECOVERY_SHOWN:
            problems.append(Reason("recovered", recovery[1]))
        disk = Disk(
            space.used, int(space.settings.max_size), space.free, space.total, space.low(), last_backup, (*problems,)
        )
        time, active = gateway.time or gateway.now(), tuple(self._annunciator.active)
        return Snapshot(time, self._views, intake.health(), disk, active, gateway.values)
