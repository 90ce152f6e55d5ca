"""This module passes each scan to the store and to the engine, and keeps track of each source's health."""

import itertools

import numpy as np
from msgspec import Struct

from agent.config import Config
from agent.records import Readings, Reason, Scan, ScanLayout
from agent.service.monitoring.scan_rates import ScanRates
from agent.service.writer import Writer
from agent.store.queries import StoreQueries
from agent.store.rows import ColumnLayout, SourceHealth

FAULTS_SHOWN = 100  # bad tags of one source that the snapshot names
_SOURCE_STATES = "source_states"  # the name under which each source's last change is saved


class _SourceChange(Struct, frozen=True):
    """This says when a source last went down or came up."""

    is_down: bool
    since: float


class ScanRecorder:
    """This records scans, and remembers each source's latest one."""

    def __init__(self, store: StoreQueries) -> None:
        self._rates = ScanRates()
        self._health_changed = False
        self._columns: dict[str, tuple[ScanLayout, float, ColumnLayout]] = {}  # a cache, by source
        self._latest: dict[str, Scan] = {}  # by source
        self._states = store.load_state(_SOURCE_STATES, dict[str, _SourceChange]) or {}
        self._unread_since: dict[str, dict[str, float]] = {}  # by source and bad tag, the first scan that failed

    @property
    def health_changed(self) -> bool:
        """This is true if a source or its number of bad tags has changed since `mark_health_saved` was called."""
        return self._health_changed

    def mark_health_saved(self) -> None:
        self._health_changed = False

    def record(self, writer: Writer, scan: Scan) -> None:
        """Queue a scan in the store, and give its readings to the engine."""
        last = self._latest.get(scan.source)
        self._health_changed |= last is None or (last.down, len(last.faults)) != (scan.down, len(scan.faults))
        self._latest[scan.source] = scan
        self._note_starts(writer, scan)
        self._rates.add_scan(scan)
        readings = Readings(np.array([scan.time]), scan.layout.tags, scan.values[None])
        if writer.is_clock_set(scan.time) and scan.layout.tags and not scan.down:
            writer.store.queue_scan(self._columns_of(writer.config, scan), scan.time, scan.raw)
        writer.engine.add_readings(readings)  # last, so that the scan is stored whatever the engine makes of it

    def apply_config(self, config: Config) -> None:
        """Forget the sources that the config no longer has."""
        self._latest = {name: scan for name, scan in self._latest.items() if name in config.sources}
        self._states = {name: state for name, state in self._states.items() if name in config.sources}
        self._unread_since = {name: self._unread_since.get(name, {}) for name in self._latest}
        self._rates.forget_unscanned(config)

    def problems(self, config: Config, time: float) -> list[Reason]:
        """List the sources whose scans have stopped, or are often missed."""
        return list(self._rates.problems(config, time))

    def health(self) -> dict[str, SourceHealth]:
        """Describe each source as of its latest scan."""
        return {name: _health(scan, self._states[name].since) for name, scan in self._latest.items()}

    def unread_since(self) -> dict[str, float]:
        """Give the time of the first failed scan of each tag that `health` names as bad."""
        return {tag: since for tags in self._unread_since.values() for tag, since in tags.items()}

    def _note_starts(self, writer: Writer, scan: Scan) -> None:
        """Note since when the source is up or down, which outlasts a restart, and since when each tag is bad."""
        state = self._states.get(scan.source)
        if state is None or state.is_down != bool(scan.down) or state.since > scan.time:
            self._states = self._states | {scan.source: _SourceChange(bool(scan.down), scan.time)}
            writer.store.queue_state(_SOURCE_STATES, self._states)
        earlier = self._unread_since.get(scan.source, {})
        named = itertools.islice(scan.faults, FAULTS_SHOWN)
        self._unread_since[scan.source] = {tag: earlier.get(tag, scan.time) for tag in named}

    def _columns_of(self, config: Config, scan: Scan) -> ColumnLayout:
        """Return the layout in which a source's scans are stored."""
        layout = scan.layout
        source = config.sources.get(scan.source)
        step = float(source.every) if source and source.aligns_with(config.plant.bin) else 0.0
        known = self._columns.get(scan.source)
        if known is None or known[0] is not layout or known[1] != step:
            scaled = (layout.scales != 1).any() or layout.offsets.any()
            scaling = (tuple(layout.scales.tolist()), tuple(layout.offsets.tolist())) if scaled else ((), ())
            known = self._columns[scan.source] = (
                layout,
                step,
                ColumnLayout(layout.tags, False, step, layout.types, *scaling),
            )
        return known[2]


def _health(scan: Scan, since: float) -> SourceHealth:
    count = len(scan.layout.tags)
    faults = dict(itertools.islice(scan.faults.items(), FAULTS_SHOWN))
    return SourceHealth(scan.time, since, scan.down, count, count if scan.down else len(scan.faults), faults)
