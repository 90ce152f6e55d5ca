"""This module holds the service, through which the daemon, the commands and the page all drive a gateway."""

import logging
import math
from collections.abc import Callable, Collection, Container, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import BinaryIO, Self, TypeVar

from msgspec import structs

from agent.clock import format_duration, format_local
from agent.config import Config
from agent.engine.engine import Engine
from agent.engine.jobs import Candidate, Job, JobKind
from agent.engine.reasons import with_doubt
from agent.errors import InputError, printable
from agent.records import Alarm, Estimate, Reason, Scan
from agent.service import pairing_backlog
from agent.service.fault_recovery import FaultRecovery
from agent.service.handlers.dispatch import answer
from agent.service.lab_inbox.inbox import LabInbox
from agent.service.monitoring.estimate_reasons import FORMULA_CHANGED, rebuilding_targets
from agent.service.monitoring.fault_log import PlantState
from agent.service.monitoring.lab_time_shifts import LabTimeChecker
from agent.service.monitoring.old_results import is_about_old_result
from agent.service.monitoring.reported_problems import Losses, ReportedProblems
from agent.service.monitoring.status_monitor import StatusMonitor
from agent.service.monitoring.suspect_inputs import SUSPECT, with_suspects
from agent.service.requests import CorrectResult, MarkResult, Reply, Request
from agent.service.result_tags.tag_results import TagResults
from agent.service.scan_recorder import ScanRecorder
from agent.service.scheduled_backups import ScheduledBackups
from agent.service.trends.input_summariser import InputSummariser
from agent.service.writer import CLOCK_STEP_BINS, Writer
from agent.store.disk.paths import take_writer_lock
from agent.store.rows import JobRun, Snapshot

T = TypeVar("T")
log = logging.getLogger(__name__)

COMMIT_EVERY = 3.5  # real seconds, while only scans are waiting
COMMIT_STATUS_EVERY = 0.9  # real seconds, while something that `status` shows is waiting
LOCK_TIMEOUT = 5.0  # real seconds to wait for the store's lock, which a command may hold
_READINGS_LOST = Reason(
    "readings_lost",
    "Readings or estimates were lost while the store could not be written. `plantgate import` fills gaps.",
)


@dataclass
class Updates:
    """These are the new estimates and the changes of alarms that have yet to be published."""

    estimates: list[Estimate] = field(default_factory=list)
    alarms: list[Alarm] = field(default_factory=list)


class Service:
    """The service takes in scans, bin edges and requests, and has the writer and its other parts act on them in order.

    It is synchronous, and only one thread may call it. A fault of the store never stops the estimates: only `handle`
    and `reload` raise one.
    """

    snapshot: Snapshot  # replaced, never changed, so any thread may read it

    def __init__(self, config: Config, lock: BinaryIO) -> None:
        with ExitStack() as on_failure:
            self._lock = on_failure.enter_context(lock)
            self._writer = Writer(config)
            on_failure.callback(self._writer.close)
            store = self._writer.store
            self._recovery = FaultRecovery(self._writer)
            self._scans = ScanRecorder(store)
            self._backups = ScheduledBackups()
            self._lab_inbox = LabInbox(config.plant.data_dir)
            self._lab_source_problems: dict[str, Reason | None] = {}
            self._tag_results = TagResults(self._writer, self._recovery)
            self._monitor = StatusMonitor(config, store)
            self._problems = ReportedProblems(store.load_state("losses", Losses) or {})
            self._lab_times = LabTimeChecker(store)
            self._input_summariser = InputSummariser()
            self._updates = Updates()
            # This is called with the active alarms and those that have changed. What it saves is committed with them.
            self.on_alarms_checked: Callable[[Collection[Alarm], Collection[Alarm]], None] = lambda *_: None
            self._has_more_work = True  # housekeeping should not wait for the next commit
            self._last_problems: list[Reason] = []  # as the alarms last saw them
            self._rebuilding: list[str] = []  # the targets whose models have yet to follow a changed formula
            with self._recovery.suppressing_faults():
                pairing_backlog.pair_next_batch(self._writer)  # a crash may have left a correction unpaired
            self._refresh_status()
            self._recovery.commit()
            on_failure.pop_all()

    @classmethod
    def open(cls, config: Config) -> Self:
        """Take the store's lock, and start the service on it."""
        return cls(config, take_writer_lock(config.plant.data_dir, LOCK_TIMEOUT))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def close(self) -> None:
        """Store what is waiting, close the store, and release its lock."""
        with self._lock, ExitStack() as cleanup:
            cleanup.callback(self._writer.close)
            self._tag_results.store_waiting(self.handle)
            self._tag_results.save_state()
            if self._writer.has_new_pairings:
                self._refresh_status()
            self._recovery.commit()
            if not self._recovery.is_storing and self._writer.store.has_queued_scans:
                self.report_loss(_READINGS_LOST)
                self._take_snapshot()
                self._recovery.commit()  # a full disk still takes this small record

    @property
    def config(self) -> Config:
        return self._writer.config

    @property
    def engine(self) -> Engine:
        return self._writer.engine

    def add_scan(self, scan: Scan) -> None:
        """Record one scan of a source."""
        self._scans.record(self._writer, scan)
        self._tag_results.add_scan(scan)

    def advance(self, time: float) -> None:
        """Close the bins up to `time`, estimate each target, and check the alarms."""
        self._report_step_back(time)
        if step := self._writer.clock_step(time):
            self._recovery.commit()
            with self._recovery.suppressing_faults():
                self._writer.follow_clock_step(time, step)
        if self._writer.time is None or time > self._writer.time:
            self._find_rebuilding()
            estimates = self._with_storage_note(self._writer.advance(time, amend=self._amend_estimate))
            self._report_overflow()
            self._updates.estimates += estimates
            self._monitor.add_estimates(estimates)
            self._refresh_status()

    def housekeep(self) -> bool:
        """Take one short step of whatever is due, such as a commit or a lab file. Return True if there is more."""
        status_changed = self._scans.health_changed or self._writer.store.has_queued_state
        commit_every = COMMIT_STATUS_EVERY if status_changed else COMMIT_EVERY
        if self._has_more_work or self._recovery.seconds_since_commit >= commit_every:
            self._commit_and_maintain()
        self._tag_results.store_waiting(self.handle)
        self._tag_results.measure_drifts()
        self._lab_inbox.poll(self.config, self.handle)
        checking_times = False
        with self._recovery.suppressing_faults():
            checking_times = not self._has_more_work and self._lab_times.step(self._writer)
        if self._current_problems() != self._last_problems:
            self._refresh_status()
        return self._has_more_work or checking_times

    def start_backup_if_due(self) -> float:
        """Start a scheduled backup if one is due, and return the seconds of running time until it is due next."""
        with self._recovery.suppressing_faults():
            if self._backups.seconds_until_due(self._writer.store, self.config) <= 0:
                self._recovery.commit()
                self._backups.start(self._writer.store, self.config, self._writer.now())
            return self._backups.seconds_until_due(self._writer.store, self.config)
        return math.inf

    def take_updates(self) -> Updates:
        """Return what there is to publish since the last call."""
        updates = self._updates
        self._updates = Updates()
        return updates

    def save_record(self, name: str, record: object) -> None:
        """Save a small named record with the next commit. `StoreReader.load_state` reads it."""
        self._writer.store.queue_state(name, record)

    def load_record(self, name: str, kind: type[T]) -> T | None:
        """Read what `save_record` saved under this name, as of the last commit."""
        with self._recovery.explaining_faults():
            return self._writer.store.load_state(name, kind)

    def is_about_old_result(self, alarm: Alarm) -> bool:
        """Tell whether an alarm is about a lab result from the past. If the store cannot say, it counts as new."""
        with self._recovery.suppressing_faults():
            return is_about_old_result(alarm, self._monitor.views, self._writer.store)
        return False

    def set_fault(self, key: str, fault: Reason | None) -> None:
        """Show a problem until this is called with the same key and None."""
        self._problems.set_fault(key, fault)

    def report_loss(self, loss: Reason) -> None:
        """Show for a day, across restarts, that something was lost."""
        if loss not in self._problems.current(self._writer.store.running_time):
            log.warning("%s", printable(loss.text))
        self._problems.add_loss(loss, self._writer.store.running_time)
        self.save_record("losses", self._problems.losses)

    def set_outputs_down(self, outputs: Mapping[str, str]) -> None:
        """Say which outputs cannot deliver, and why."""
        self._problems.set_outputs_down(outputs)

    def set_lab_source_problem(self, name: str, problem: Reason | None) -> None:
        """Say what is wrong with a lab source, or with None that nothing is."""
        self._lab_source_problems[name] = problem

    def with_writer(self, work: Callable[[Writer], T]) -> T:
        """Do a short piece of work on the writer, such as a step of storing a lab source's reply."""
        with self._recovery.explaining_faults():
            return work(self._writer)

    def handle(self, request: Request[Reply]) -> Reply:
        """Carry out a user's request, and return its reply."""
        with self._recovery.explaining_faults():
            reply = answer(self._writer, request)
        if isinstance(request, CorrectResult | MarkResult):
            self._lab_inbox.clear_disagreements(request.id)
        if request.changes:
            self._tag_results.outdate_drifts()
            self._revise_status()
            self._recovery.commit()
            self._has_more_work = True
        return reply

    def reload(self, config: Config) -> None:
        """Change to a new config. If that fails, the present one stays."""
        if (config.plant.data_dir, config.simulation) != (self.config.plant.data_dir, self.config.simulation):
            raise InputError("plant.data_dir and [simulation] cannot change in a reload. Restart the daemon.")
        self._tag_results.store_waiting(self.handle)  # under the names that they were found by
        with self._recovery.explaining_faults():
            self._writer.apply_config(config)
        self._has_more_work = True
        self._scans.apply_config(config)
        self._tag_results.follow_config()
        self._monitor.apply_config(config)
        # The routes and the page are opened afresh and failed jobs run again, if the new config still has them.
        for code in ("config_refused", "notify_down", "page_down", "job_failed"):
            self._problems.clear_faults(code)
        self._revise_status()

    def commit(self) -> None:
        """Commit what is waiting, with a fresh snapshot if one can be taken."""
        try:
            self._take_snapshot()
        finally:
            self._recovery.commit()

    def rebuild_engine(self) -> None:
        """Start the engine again from the store, after an error that may have left it half-way through a change."""
        with self._recovery.suppressing_faults():
            self._writer.store.flush()
            self._writer.restart_engine()

    def jobs_due(self) -> list[tuple[JobKind, str]]:
        """List the slow jobs that are due, except those of a target whose history is still being paired."""
        with self._recovery.suppressing_faults():
            return [job for job in self.engine.jobs_due() if not pairing_backlog.is_behind(self._writer, job[1])]
        return []

    def ready_for(self, kind: JobKind, targets: Container[str]) -> list[str]:
        """Pick those of the targets that have enough lab results for this kind of job."""
        return [name for name, one in self.engine.estimators.items() if name in targets and one.jobs.is_ready_for(kind)]

    def create_job(self, kind: JobKind, target: str, seed: int) -> Job | None:
        """Gather the data for a slow job, or return None if the target has too few results or no longer exists."""
        return self.engine.job(kind, target, seed) if target in self.config.targets else None

    def apply_candidate(self, candidate: Candidate) -> bool:
        """Apply what a job has found, or return False if its lab results were revised while it ran.

        The caller must drop a candidate whose job was created by an `engine` that has since been replaced.
        """
        is_applied = self.engine.apply_candidate(candidate)
        if is_applied:
            self._refresh_status()
        return is_applied

    def record_run(self, run: JobRun) -> None:
        """Store how a slow job ended."""
        self._writer.store.queue_run(run)
        self._has_more_work = True

    def last_run(self, kind: str, target: str) -> JobRun | None:
        """Return the target's latest run of this kind, even one that is not committed yet."""
        store = self._writer.store
        runs = store.queued_runs(kind, target)
        with self._recovery.suppressing_faults():
            runs += store.runs(1, (kind, target))
        return runs[0] if runs else None

    def _amend_estimate(self, estimate: Estimate) -> Estimate:
        """Add to an estimate what only the service knows: its own doubts, and times on the plant's clock."""
        target = estimate.target
        if any(reason.code == SUSPECT for reason in estimate.reasons):
            estimate = with_suspects(estimate, self.engine.view(target).suspect_since, self.config)
        if target in self._rebuilding:
            estimate = with_doubt(estimate, FORMULA_CHANGED)
        return with_doubt(estimate, self._lab_times.reason_for(target, self.config))

    def _with_storage_note(self, estimates: list[Estimate]) -> list[Estimate]:
        why = self._recovery.why_not_stored()
        return [structs.replace(one, reasons=(*one.reasons, why)) for one in estimates] if why else estimates

    def _find_rebuilding(self) -> None:
        with self._recovery.suppressing_faults():
            self._rebuilding = rebuilding_targets(self._writer)

    def _revise_status(self) -> None:
        """Show a change at once, by making the present estimates again. The outputs follow at the next bin."""
        self._find_rebuilding()
        estimates = self._writer.estimate_again(amend=self._amend_estimate)
        self._monitor.add_estimates(self._with_storage_note(estimates))
        self._refresh_status()

    def _report_step_back(self, time: float) -> None:
        """Report a clock that has gone back, since the readings stored first hide those of the repeated span."""
        before = self._writer.time
        if before is not None and time < before - CLOCK_STEP_BINS * self.config.plant.bin:
            when = format_local(before, self.config.plant.zone)
            step = f"The clock stepped back by {format_duration(before - time)} at {when}."
            loss = "Earlier readings hide the new ones that have the same times. Give the PC a time server."
            self.report_loss(Reason("clock_stepped", f"{step} {loss}"))

    def _report_overflow(self) -> None:
        """Report it if more has waited for the disk than memory holds, so that the oldest is being dropped."""
        if self._writer.store.queue_overflowed:
            self.report_loss(_READINGS_LOST)

    def _commit_and_maintain(self) -> None:
        """Commit, and then pair one batch of results, or else take one step of pruning, compaction or summarising."""
        if self._scans.health_changed:
            self._take_snapshot()
        self._recovery.commit()
        self._has_more_work = False
        with self._recovery.suppressing_faults():
            self._has_more_work = self._recovery.is_storing and pairing_backlog.pair_next_batch(self._writer)
            if self._writer.has_new_pairings and not self._has_more_work:
                self._refresh_status()
        with self._recovery.suppressing_faults():  # a result that cannot be paired must not stop pruning and backups
            self._has_more_work = self._has_more_work or self._writer.store.maintain()
            self._has_more_work = self._has_more_work or self._input_summariser.step(self._writer)
            self._backups.poll(self._writer.store, self.config, self._writer.now())

    def _refresh_status(self) -> None:
        """Look at every target again, update the alarms, and take a new snapshot."""
        self._tag_results.forget_entered()
        self._tag_results.save_state()
        self._last_problems = self._current_problems()
        self._monitor.set_views(self._writer.view_targets())
        if self._writer.time is not None:  # alarms change only while the daemon runs
            self._check_alarms(self._writer.time)
        self._writer.queue_engine_changes()
        self._take_snapshot()

    def _check_alarms(self, time: float) -> None:
        free_bytes = self._writer.store.space.free if self._recovery.disk_works else 0
        scans = self._scans
        plant = PlantState(
            time, self.config, self._monitor.views, scans.health(), scans.unread_since(), self.engine.recent_bins
        )
        alarms = self._monitor.check_alarms(
            plant, self._writer.store, free_bytes, self._last_problems, self._problems.outputs_down
        )
        self._updates.alarms += alarms
        self.on_alarms_checked(self._monitor.active_alarms, alarms)

    def _current_problems(self) -> list[Reason]:
        """Gather every problem. Whatever is listed here is in `status` and `doctor`, and is an alarm and a metric."""
        found: list[Reason | None] = []
        found += self._writer.bundle_problems()
        found += self._writer.sister_problems()
        found += self._monitor.model_problems()
        found += self._writer.orphan_problems()
        with self._recovery.suppressing_faults():
            found += self._recovery.repair_problems()
        found += [self._recovery.why_not_stored(), *self._recovery.problems(), self._backups.problem]
        found += self._lab_inbox.problems
        found += [self._lab_source_problems.get(name) for name in self.config.lab.sources]
        found += self._tag_results.problems
        if self._writer.time is not None:
            found += self._scans.problems(self.config, self._writer.time)
        found += [self._lab_times.reason_for(target, self.config) for target in self.config.targets]
        found += self._problems.current(self._writer.store.running_time)
        return [problem for problem in found if problem]

    def _take_snapshot(self) -> None:
        problems = self._current_problems()
        with self._recovery.suppressing_faults():
            writer = self._writer
            time = writer.time or writer.now()
            self.snapshot = self._monitor.snapshot(
                time, writer.store, self._scans.health(), writer.latest_values, problems
            )
            self._scans.mark_health_saved()
            self.save_record("snapshot", self.snapshot)
