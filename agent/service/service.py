"""The engine and the store behind one door. It is synchronous, and one thread drives it."""

import logging
import sqlite3
import time as real_time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import BinaryIO, Self

import numpy as np
from msgspec import structs

from agent.config import Config
from agent.engine.alarms import Annunciator
from agent.engine.engine import Engine
from agent.engine.jobs import Candidate, Job, Kind
from agent.errors import InputError, PlantgateError
from agent.records import Alarm, Estimate, LabResult, Readings, Reason, Scan
from agent.service import pairing
from agent.service.backup_schedule import BackupSchedule
from agent.service.carriers import Carriers
from agent.service.gateway import Gateway
from agent.service.handling import answer
from agent.service.intake import Intake
from agent.service.lab_folder import LabFolder
from agent.service.outlook import Outlook
from agent.service.requests import AddResults, Reply, Request
from agent.service.starting import STEP_BACK, follow_config, open_gateway, recovered
from agent.store.facts import JobRun, Snapshot
from agent.store.format import FAULTS, is_damage
from agent.store.home import take_lock

log = logging.getLogger(__name__)

SCANS_WAIT, NEWS_WAITS = 3.5, 0.9  # real seconds from one commit to the next
LOCK_PATIENCE = 3.0  # a command may be standing in for the daemon
CLOCK_SET = 1577836800  # the start of 2020: a real clock that reads less has lost its time
NOT_STORED = Reason("not_stored", "Readings and estimates are not being stored: the disk is full or failing.")
CLOCK_UNSET = Reason("not_stored", "Readings and estimates are not being stored: the computer's clock is not set.")


@dataclass
class News:
    """What there is to publish."""

    estimates: list[Estimate] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)


class Service:
    """A full disk or a damaged store never stops the estimates: only `handle` and `reload` raise."""

    snapshot: Snapshot  # replaced, never changed, so any thread may read it

    def __init__(self, config: Config, lock: BinaryIO) -> None:
        with ExitStack() as on_failure:
            self._lock = on_failure.enter_context(lock)
            self._gateway = open_gateway(config)
            on_failure.callback(lambda: self._gateway.store.close())
            self._intake, self._backups = Intake(), BackupSchedule()
            self._carriers, self._folder = Carriers(config), LabFolder()
            self._carried: list[LabResult] = []
            self._news = News()
            self._job_engines: dict[str, Engine] = {}
            self._storing, self._urgent, self._busy = True, True, True
            self._committed_at = -np.inf
            self._outlook = Outlook(self._gateway)
            with self._surviving():
                self._catch_up()
            self._review()
            on_failure.pop_all()

    @classmethod
    def open(cls, config: Config) -> Self:
        return cls(config, take_lock(config.plant.data_dir, LOCK_PATIENCE))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            with self._surviving():
                self._commit()
            self._gateway.store.close()

    @property
    def config(self) -> Config:
        return self._gateway.config

    @property
    def engine(self) -> Engine:
        return self._gateway.engine

    def scan(self, scan: Scan) -> None:
        self._intake.take(self._gateway, scan, stored=self._is_set(scan.time))
        if self._carriers and scan.source in self.config.sources and self._is_set(scan.time):
            readings = Readings(np.array([scan.time]), scan.layout.tags, scan.values[None])
            self._carried += self._carriers.results(readings, self.config.sources[scan.source].every)

    def advance(self, time: float) -> None:
        """Closes the bins and estimates each target."""
        with self._surviving():
            self._follow_clock(time)
        gateway, is_set = self._gateway, self._is_set(time)
        if gateway.time is not None and time <= gateway.time:
            return
        gateway.store.ran += min(time - (gateway.time or time), STEP_BACK * self.config.plant.bin)
        gateway.time = time
        gateway.engine.advance(time)
        estimates = gateway.collect(keep_bins=is_set)
        if is_set:
            gateway.store.pending.estimates += estimates
            gateway.store.pending.kept |= {"ran": gateway.store.ran, "advanced": time}
        if why := self._why_not_stored():
            estimates = [structs.replace(one, reasons=(*one.reasons, why)) for one in estimates]
        self._news.estimates += estimates
        self._outlook.estimates |= {estimate.target: estimate for estimate in estimates}
        self._review()

    def housekeep(self) -> bool:
        """One short step of whatever is due. True if there is more."""
        waited = real_time.monotonic() - self._committed_at
        if self._busy or waited >= (NEWS_WAITS if self._urgent or self._intake.changed else SCANS_WAIT):
            self._busy = False
            with self._surviving():
                self._commit()
                self._busy = self._catch_up() or self._gateway.store.tidy()
                self._backups.tend(self._gateway)
        if self._carried and self._storing:
            carried, self._carried = self._carried, []
            try:
                self.handle(AddResults(carried, "the control system"))
            except PlantgateError as error:
                log.warning("A lab result that came on a tag is not stored. %s", error)
        self._folder.tend(self.config, self.handle)
        return self._busy

    def drain(self) -> News:
        news, self._news = self._news, News()
        return news

    def keep(self, name: str, record: object) -> None:
        """With the next commit, for `Reader.kept`."""
        self._gateway.store.pending.kept[name] = record
        self._urgent = True

    def handle(self, request: Request[Reply]) -> Reply:
        with self._refusing():
            reply = answer(self._gateway, request)
        if request.changes:
            self._gateway.collect()
            self._review()
            with self._surviving():
                self._commit()
                self._busy = self._storing
        return reply

    def reload(self, config: Config) -> None:
        earlier = self._gateway
        if (config.plant.data_dir, config.simulation) != (self.config.plant.data_dir, self.config.simulation):
            raise InputError("plant.data_dir and [simulation] cannot change in a reload. Restart the daemon.")
        with self._refusing():
            earlier.store.change(lambda: None)
            follow_config(earlier.store, config)
            gateway = Gateway(config, earlier.store, earlier.time)
            gateway.start_engine(earlier)
        if (config.targets, config.tags) != (earlier.config.targets, earlier.config.tags):
            self._carriers = Carriers(config)
        self._gateway, self._busy = gateway, True
        self._intake.keep_only(set(config.sources))
        self._outlook.annunciator = Annunciator(config.alarms, self._outlook.annunciator.active)
        self._review()

    def jobs_due(self) -> list[tuple[Kind, str]]:
        """None for a target whose history is still being paired."""
        with self._surviving():
            return [job for job in self.engine.jobs_due() if not pairing.is_behind(self._gateway, job[1])]
        return []

    def job(self, kind: Kind, target: str, seed: int) -> Job | None:
        self._job_engines[target] = self.engine
        return self.engine.job(kind, target, seed) if target in self.config.targets else None

    def take(self, candidate: Candidate) -> bool:
        """False if it is dropped, as its data was revised or the engine started anew while it ran."""
        taken = self._job_engines.get(candidate.target) is self.engine and self.engine.take(candidate)
        if taken:
            self._gateway.collect()
            self._review()
        return taken

    def record_run(self, run: JobRun) -> None:
        self._gateway.store.pending.runs.append(run)
        self._urgent = True

    def last_run(self, kind: str, target: str) -> JobRun | None:
        store = self._gateway.store
        runs = [run for run in reversed(store.pending.runs) if (run.kind, run.target) == (kind, target)]
        with self._surviving():
            runs += store.runs(1, (kind, target))
        return runs[0] if runs else None

    def _follow_clock(self, time: float) -> None:
        """After a step back the bins just before now are not the latest, so the window starts empty."""
        gateway, step = self._gateway, STEP_BACK * self.config.plant.bin
        before = gateway.engine.binner.closed_until if gateway.time is None else gateway.time
        if time < before - step or (gateway.lacks_bins and gateway.time is not None and time > before + step):
            gateway.time = time - self.config.plant.bin
            with self._surviving():
                self._commit()
            self._gateway.start_engine(self._gateway if time > before else None, with_bins=time > before)

    def _catch_up(self) -> bool:
        if paired := self._storing and pairing.pair_some(self._gateway):
            self._review()
            self._commit()
        return paired

    def _review(self) -> None:
        self._news.alarms += self._outlook.review(self._gateway, self._intake, self._storing)
        self._urgent = True
        with self._surviving():
            self._take_snapshot()

    def _take_snapshot(self) -> None:
        problems = list(filter(None, (self._why_not_stored(), self._backups.problem, self._folder.problem)))
        self.snapshot = self._outlook.snapshot(self._gateway, self._intake, problems)
        self._gateway.store.pending.kept["snapshot"] = self.snapshot

    def _commit(self) -> None:
        if self._intake.changed:
            self._take_snapshot()
        self._committed_at, self._urgent, self._intake.changed = real_time.monotonic(), False, False
        self._note_storing(self._gateway.store.commit(), "the disk is full")

    def _note_storing(self, storing: bool, why: str) -> None:
        if storing != self._storing:
            self._storing, self._intake.changed = storing, True
            if storing:
                log.info("Readings and estimates are being stored again")
            else:
                log.error("Readings and estimates are not being stored: %s. The estimates go on", why)

    def _is_set(self, time: float) -> bool:
        return time >= CLOCK_SET or self.config.simulation is not None

    def _why_not_stored(self) -> Reason | None:
        return NOT_STORED if not self._storing else None if self._is_set(self._gateway.now()) else CLOCK_UNSET

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except (*FAULTS, OSError) as error:
            self._survive(error)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (*FAULTS, OSError) as error:
            self._survive(error)
            hint = "It has been replaced from a backup" if is_damage(error) else "Free some room on the disk"
            raise PlantgateError(f"The store failed: {error}. {hint}, then do this again: twice is safe.") from None

    def _survive(self, error: Exception) -> None:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
            raise error  # our own mistake, and no fault of the disk
        if is_damage(error):
            self._gateway.store.close()
            self._gateway = recovered(self.config, str(error), self._gateway.time)
            self._intake.changed = True
        else:
            self._note_storing(False, str(error))
