"""This module holds the writer: the only owner of the open store and of the engine, which it keeps in step."""

import logging
import math
from collections.abc import Sequence
from typing import Literal

from agent.config import Config
from agent.engine.engine import Amendment, Engine
from agent.engine.target_view import TargetView
from agent.records import Estimate, LabResult, Pairing, Readings, Reason
from agent.service.config_changes.renames import orphan_problems
from agent.service.startup import store_opening, store_repair
from agent.service.startup.engine_loading import LoadedEngine, faults_key, load_bundles, load_engine, load_sister
from agent.service.stored_bins import BinPlan
from agent.signals.binner import Binner
from agent.store.rows import Role
from agent.store.store import Store

log = logging.getLogger(__name__)

ClockStep = Literal["back", "forward"]

CLOCK_STEP_BINS = 2  # a shorter step of the clock is waited out
CLOCK_SET_AFTER = 1577836800  # the start of 2020: a real clock that reads less has lost its time
PUT_BACK = "store_put_back"  # the code of that problem, and the name under which its notice is saved


class Writer:
    """The writer owns the config, the store and the engine, and is the only one that replaces any of them.

    A reload, a recovery or a step of the clock may replace them, so others ask for them each time.
    What flows in by itself is queued in the store for the next commit. What a user changes is one `store.transaction`.
    A fault of the store is raised, and `FaultRecovery` decides what to do about it.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._time: float | None = None
        self._latest_values: dict[str, float] = {}
        self._has_new_pairings = False
        store_opening.open_store(config, self._start_on)

    @property
    def config(self) -> Config:
        return self._config

    @property
    def store(self) -> Store:
        return self._store

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def time(self) -> float | None:
        """This is the time of the last estimates. It is None before the first, and so always in a command."""
        return self._time

    @property
    def latest_values(self) -> dict[str, float]:
        """These are the values of the targets' tags in the newest bin."""
        return self._latest_values

    @property
    def has_new_pairings(self) -> bool:
        """This is true if results have been paired since `view_targets` was last called."""
        return self._has_new_pairings

    def now(self) -> float:
        """Return the plant time, but never one before the last estimates."""
        return max(self._config.clock.now(), self._time or -math.inf)

    def is_clock_set(self, time: float) -> bool:
        """Tell whether a time is plausible. Nothing is stored under one that is not."""
        return time >= CLOCK_SET_AFTER or self._config.simulation is not None

    def read_bins(self, start: float, end: float) -> Readings:
        """Read from the store the bins that the targets need."""
        return self._plan.read(self._store, self._store.series(self._plan.inputs, binned=True), start, end)

    def view_targets(self) -> dict[str, TargetView]:
        """Return the present state of each target."""
        views = {name: self._engine.view(name) for name in self._config.targets}
        self._has_new_pairings = False
        return views

    def why_bundle_unfit(self, target: str, role: Role) -> str | None:
        """Say why an installed bundle is not in use, or return None if it is, or if there is none."""
        return self._unfit_bundles.get(target, {}).get(role)

    def bundle_problems(self) -> list[Reason]:
        """List the installed bundles that cannot be used."""
        return [Reason("bundle_unfit", why) for roles in self._unfit_bundles.values() for why in roles.values()]

    def sister_problems(self) -> list[Reason]:
        """List the sisters that cannot be used."""
        return [Reason("sister_unfit", why) for why in self._unfit_sisters.values() if why]

    def orphan_problems(self) -> list[Reason]:
        """List the histories that a rename seems to have left behind."""
        return list(self._orphan_problems)

    def advance(self, time: float, amend: Amendment) -> list[Estimate]:
        """Close the bins up to `time`, and estimate each target. `amend` changes each estimate before it is stored."""
        store = self._store
        store.running_time += min(time - (self._time or time), CLOCK_STEP_BINS * self._config.plant.bin)
        self._time = time
        self._engine.advance(time, amend)
        is_stored = self.is_clock_set(time)
        estimates = self.queue_engine_changes(with_bins=is_stored)
        if is_stored:
            store.queue_estimates(estimates)
            store.queue_state("ran", store.running_time)
            store.queue_state("advanced", time)
        return estimates

    def estimate_again(self, amend: Amendment) -> list[Estimate]:
        """Make the last estimates again, from what the engine knows now. They are not stored."""
        return [] if self._time is None else self._engine.estimate(self._time, amend)

    def add_pairings(self, pairings: Sequence[Pairing], results: Sequence[LabResult]) -> None:
        """Give the engine these pairings, and take their results off the store's backlog with the next commit."""
        self._engine.add_results(pairings)
        self.queue_engine_changes()
        self._has_new_pairings = True
        self._store.queue_paired_results(results)

    def queue_engine_changes(self, with_bins: bool = True) -> list[Estimate]:
        """Queue in the store all that the engine has changed, except its estimates, which are returned."""
        store = self._store
        changes = self._engine.drain()
        for bins in changes.bins:
            if with_bins:
                self._queue_bins(bins)
            newest = dict(zip(bins.tags, bins.values[-1].tolist(), strict=True))
            tags = (tag for tag in self._engine.tags if tag in self._config.tags)
            self._latest_values = {tag: newest[tag] for tag in tags if not math.isnan(newest[tag])}
        store.queue_pairings(changes.pairings)
        store.queue_recipes(changes.recipes)
        for target, saved in changes.faults.items():
            store.queue_state(faults_key(target), saved)
        for target, bundle in changes.promotions:
            log.info("%s: bundle %s has beaten the one that served, and takes its place", target, bundle)
            store.queue_promotion(target, bundle, self.now())
        return changes.estimates

    def reload_bundles(self, target: str) -> None:
        """Give the engine the bundles that the store now has for a target."""
        self._unfit_bundles[target] = load_bundles(self._engine, self._config, self._store, target)
        self.queue_engine_changes()  # the stored results may promote a shadow bundle at once
        self._store.flush()

    def reload_sister(self, target: str) -> None:
        """Give the engine the sister that the store now has for a target, or none."""
        self._unfit_sisters[target] = load_sister(self._engine, self._config, self._store, target)

    def restart_engine(self) -> None:
        """Load the engine again from the store, which must be committed. The open bin goes on."""
        self._restart_engine(with_bins=True, binner=self._engine.binner)

    def apply_config(self, config: Config) -> None:
        """Change to a new config, with a new engine. If that fails, the present ones stay."""
        self._store.flush()
        store_opening.apply_config_to_store(self._store, config)
        same_bins = (config.bin_columns(), config.plant.bin) == (self._config.bin_columns(), self._config.plant.bin)
        unchanged_tags = {tag for tag in self._latest_values if config.tags.get(tag) == self._config.tags[tag]}
        latest_values = {tag: self._latest_values[tag] for tag in unchanged_tags}
        self._switch_to(config, self._store, with_bins=True, binner=self._engine.binner if same_bins else None)
        self._latest_values = latest_values

    def clock_step(self, time: float) -> ClockStep | None:
        """Say which way the clock has jumped to reach `time`, if the engine must be restarted for it."""
        tolerance = CLOCK_STEP_BINS * self._config.plant.bin
        before = self._engine.binner.closed_until if self._time is None else self._time
        if time < before - tolerance:
            return "back"
        if self._lacks_bins and self._time is not None and time > before + tolerance:
            return "forward"
        return None

    def follow_clock_step(self, time: float, step: ClockStep) -> None:
        """Restart the engine at the bin before `time`. The store must be committed.

        After a step back, the stored bins just before now are not the latest, so the windows start empty.
        A later step forward may have put the clock right, so the stored bins are loaded again.
        """
        self._time = time - self._config.plant.bin
        if step == "back":
            self._restart_engine(with_bins=False, binner=None)
        else:
            self.restart_engine()

    def replace_damaged_store(self, damage: str) -> None:
        """Set the store aside, and go on from the newest sound backup."""
        self._store.close()
        store_opening.open_from_backup(self._config, damage, self._start_on)

    def put_store_back(self) -> None:
        """Go on from a copy of the open store, whose file has been deleted or replaced."""
        notice = store_repair.put_back(self._config.plant.data_dir, self._store)
        store_opening.reopen(self._config, self._start_on)
        self._store.queue_state(PUT_BACK, (self._store.running_time, notice))
        self._store.flush()

    def close(self) -> None:
        """Close the store, without committing it."""
        self._store.close()

    def _queue_bins(self, bins: Readings) -> None:
        for layout, values in self._plan.split(bins):
            for time, row in zip(bins.times, values, strict=True):
                self._store.queue_bin(layout, time, row)

    def _start_on(self, store: Store) -> None:
        """Take a store that has just been opened, and load the engine from it."""
        # If the clock is behind what is stored, the bins just before now are not the latest.
        last_estimates = store.load_state("advanced", float) or 0
        is_behind = self.now() < last_estimates - CLOCK_STEP_BINS * self._config.plant.bin
        self._switch_to(self._config, store, with_bins=not is_behind, binner=None)

    def _switch_to(self, config: Config, store: Store, with_bins: bool, binner: Binner | None) -> None:
        """Replace all of the writer's state. Whatever can fail is done before anything is replaced."""
        orphans = orphan_problems(store)
        loaded = load_engine(config, store, self._time or config.clock.now(), with_bins, binner)
        _mark_outdated_windows(store, loaded.outdated_results)
        self._config = config
        self._store = store
        self._plan = BinPlan(config)
        self._orphan_problems = orphans
        self._latest_values = {}
        self._has_new_pairings = False
        self._use_engine(loaded, with_bins)

    def _restart_engine(self, with_bins: bool, binner: Binner | None) -> None:
        loaded = load_engine(self._config, self._store, self._time or self.now(), with_bins, binner)
        self._use_engine(loaded, with_bins)
        _mark_outdated_windows(self._store, loaded.outdated_results)

    def _use_engine(self, loaded: LoadedEngine, with_bins: bool) -> None:
        self._engine = loaded.engine
        self._unfit_bundles = loaded.unfit_bundles
        self._unfit_sisters = loaded.unfit_sisters
        self._lacks_bins = not with_bins


def _mark_outdated_windows(store: Store, results: Sequence[LabResult]) -> None:
    """Have these results' windows cut again, unless the disk is too full to record that."""
    if results and not store.space.exhausted():
        store.transaction(lambda: store.request_windows_for(results))
