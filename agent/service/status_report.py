"""This module builds what `status` and the page show. It reads only the store, so it works without the daemon."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec.structs import replace

from agent.config import Config
from agent.config.staleness import stale_after, stale_reason
from agent.engine.target_view import TargetView
from agent.records import LabResult, Reason
from agent.reports.formatting import limits
from agent.reports.status import overview as shown
from agent.reports.status.overview import Overview, PageState, TargetState, Vitals
from agent.reports.status.phrases import URGENT_ALARMS
from agent.service.control.control_client import daemon_running
from agent.service.monitoring.fault_state import tag_fault_starts
from agent.service.monitoring.reported_problems import ONLY_WHILE_RUNNING
from agent.service.result_tags.analyser_drift import DRIFT_STATE, Drifts
from agent.store.rows import Snapshot, SourceHealth
from agent.store.store_reader import StoreReader, exists, missing_store_message

_RECENT_BINS = 480  # that a target's small trend covers
_RECENT_STEPS = 24  # points in that trend
_STOPPED = Reason("daemon_stopped", "The daemon is not running.")
_NO_ESTIMATE = Reason("no_estimate", "The daemon has made no estimate of this target yet.")


def read_status(config: Config, *, within_daemon: bool = False) -> Overview:
    """Return the gateway's status. The daemon itself passes `within_daemon`, and so does not probe its own socket."""
    now = config.clock.now()
    running = within_daemon or daemon_running(config.plant.data_dir)
    blank = Overview(
        plant=config.plant.name,
        timezone=config.plant.zone.key,
        time=_as_datetime(now),
        daemon="running" if running else "stopped",
        ok=running and not config.targets,
        simulated=config.clock.simulated,
        targets={name: _unknown_target(config, name, running) for name in config.targets},
        sources=dict.fromkeys(config.sources, shown.SourceState("unknown")),
    )
    if not exists(config.plant.data_dir):
        loss = missing_store_message(config.plant.data_dir)
        return replace(blank, problems=(loss,), problem_counts={"store_lost": 1}) if loss else blank
    with StoreReader(config.plant.data_dir) as reader:
        snapshot = reader.snapshot()
        return _with_snapshot(blank, config, reader, snapshot) if snapshot else blank


def _with_snapshot(blank: Overview, config: Config, reader: StoreReader, snapshot: Snapshot) -> Overview:
    """Fill in a blank overview from the last snapshot that the service stored."""
    now = blank.time.timestamp()
    running = blank.daemon == "running"
    live = running and not stale_reason(now - snapshot.time, stale_after(config))
    # The vitals are what only a running daemon knows: its next redesign, its present job, and the scans it missed.
    vitals = (reader.load_state("daemon", Vitals) if running else None) or Vitals()
    page = (reader.load_state("page", PageState) if running and config.web.enabled else None) or PageState()
    targets = {name: replace(state, design=_last_design(reader, name)) for name, state in blank.targets.items()}
    for name in targets.keys() & snapshot.targets.keys():
        state = _with_track_record(targets[name], snapshot.targets[name], _recent_trend(config, reader, name, now))
        targets[name] = _with_estimate(state, config, snapshot.targets[name], now, running)
    for name, drifts in (reader.load_state(DRIFT_STATE, Drifts) or {}).items():
        if drifts and name in targets:
            targets[name] = replace(targets[name], analyser_drift=drifts[-1].offset)
    healths = {name: health for name, health in snapshot.sources.items() if live and name in config.sources}
    faults = [snapshot.targets[name].tag_faults for name in targets if live and name in snapshot.targets]
    faults += [health.faults for health in healths.values()]
    bad_tags = {tag: why for each in faults for tag, why in each.items()}
    disk = snapshot.disk
    alarms = sorted(snapshot.alarms if live else (), key=lambda alarm: (alarm.code not in URGENT_ALARMS, -alarm.time))
    problems = [problem for problem in disk.problems if running or problem.code not in ONLY_WHILE_RUNNING]
    delivering = all(problem.code != "output_down" for problem in problems)
    return replace(
        blank,
        daemon="stalled" if running and not live else blank.daemon,
        ok=live and delivering and all(target.status != "bad" for target in targets.values()),
        page=page.url,
        targets=targets,
        alarms=tuple(
            shown.ActiveAlarm(each.code, each.subject, _as_datetime(each.true_time), each.text) for each in alarms
        ),
        sources=blank.sources
        | {name: _source_state(each, vitals.missed.get(name, 0)) for name, each in healths.items()},
        bad_tags=bad_tags,
        bad_since={tag: _as_datetime(start) for tag, start in tag_fault_starts(reader).items() if tag in bad_tags},
        designer=_designer_state(targets.values(), vitals),
        disk=shown.DiskState(disk.used, disk.cap, disk.free, disk.low, _as_optional_datetime(disk.last_backup)),
        problems=tuple(problem.text for problem in problems),
        problem_counts=dict(Counter(problem.code for problem in problems)),
    )


def _unknown_target(config: Config, name: str, running: bool) -> TargetState:
    target = config.targets[name]
    why = _NO_ESTIMATE if running else _STOPPED
    return TargetState(
        units=target.units, status="bad", reasons=(why,), spec=limits(target.spec), lead=float(target.lead)
    )


def _with_track_record(state: TargetState, view: TargetView, recent: tuple[float | None, ...]) -> TargetState:
    """Add what the target has learned and how it has scored, which holds even while the daemon is stopped."""
    copied_fields = "learned scored rmse last_lab_rmse coverage beats_last_lab models bundles sister front neurons"
    return replace(
        state,
        recent=recent,
        last_result=_result_summary(view.last_result) if view.last_result else None,
        held=tuple(map(_result_summary, view.held)),
        **{name: getattr(view, name) for name in copied_fields.split()},
    )


def _with_estimate(state: TargetState, config: Config, view: TargetView, now: float, running: bool) -> TargetState:
    """Add the latest estimate. Its value is left out if it is bad or stale, or if the daemon is stopped."""
    estimate = view.estimate
    if estimate is None:
        return state
    age = now - estimate.time
    state = replace(state, time=_as_datetime(estimate.time), age=round(age, 1), spec=limits(estimate.spec))
    if not running:
        return state
    if stale := stale_reason(age, stale_after(config)):
        return replace(state, reasons=(stale,))
    suspect_since = {tag: _as_datetime(since) for tag, since in view.suspect_since.items()}
    state = replace(state, status=estimate.status, reasons=estimate.reasons, suspect_since=suspect_since)
    if estimate.status == "bad":
        return state
    return replace(
        state,
        estimate=estimate.value,
        lower=estimate.lower,
        upper=estimate.upper,
        forecast=estimate.forecast,
        out_of_spec=estimate.out_of_spec,
        influences=view.influences,
    )


def _recent_trend(config: Config, reader: StoreReader, target: str, now: float) -> tuple[float | None, ...]:
    """Return the mean estimate in each of the recent steps, oldest first, or None where there is none."""
    span = _RECENT_BINS * config.plant.bin
    steps: list[list[float]] = [[] for _ in range(_RECENT_STEPS)]
    for point in reader.trend(target, now - span, now).points:
        if point.value is not None and now - span <= point.time < now:
            steps_ago = min(int((now - point.time) / span * _RECENT_STEPS), _RECENT_STEPS - 1)
            steps[-1 - steps_ago].append(point.value)
    return tuple(sum(values) / len(values) if values else None for values in steps)


def _source_state(health: SourceHealth, missed: int) -> shown.SourceState:
    since = _as_datetime(health.since)
    return shown.SourceState("down" if health.down else "up", health.down, since, health.tags, health.bad, missed)


def _last_design(reader: StoreReader, target: str) -> shown.DesignRun | None:
    for run in reader.runs(1, ("design", target)):
        return shown.DesignRun(target, _as_datetime(run.started), run.ended - run.started, run.outcome, run.detail)
    return None


def _designer_state(targets: Iterable[TargetState], vitals: Vitals) -> shown.DesignerState:
    last = max((each.design for each in targets if each.design), key=lambda run: run.started, default=None)
    return shown.DesignerState(last, _as_optional_datetime(vitals.next_redesign), vitals.job)


def _result_summary(result: LabResult) -> shown.LabResultSummary:
    return shown.LabResultSummary(
        result.value, result.qualifier, _as_datetime(result.sampled_at), _as_datetime(result.reported_at)
    )


def _as_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _as_optional_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else _as_datetime(seconds)
