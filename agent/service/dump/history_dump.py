"""This module writes the stored history as `process.csv` and `lab.csv`, without what should not be learned from."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from agent.atomic_write import explain_write_errors, provisional_folder
from agent.clock import iso
from agent.config import Config
from agent.engine.inputs.stops import RunningRule
from agent.engine.lab.ledger import RESULTS_IN_LEDGER
from agent.errors import InputError
from agent.records import Array, Pairing, Readings
from agent.service.dump.dump_folder import dump_files
from agent.service.input_checks import lab_names, takes_results
from agent.service.stored_bins import BinPlan, blank_out_of_range, load_estimate_inputs, measured_tags
from agent.service.stored_history import stored_readings
from agent.signals.columns import select_columns
from agent.signals.estimate_input import EstimateInput
from agent.signals.operating_range import OperatingRange
from agent.store.rows import LabRow
from agent.store.store_reader import StoreReader
from agent.tables.files.csv_writer import write_csv
from agent.tables.files.readings_csv import write_readings
from agent.text import join_names

# This maps the code of a result's reason to the words under which the summary counts it as left out.
_LEFT_OUT_AS = {"stopped": "in stops", "settling": "in stops", "excluded": "in excluded spans", "censored": "limits"}


@dataclass(frozen=True)
class DumpOptions:
    """These are the options of `plantgate dump`."""

    start: float = -math.inf
    end: float = math.inf
    tags: tuple[str, ...] = ()  # none: all that are measured or carry estimates
    bins: bool = False  # write bins in place of scans
    everything: bool = False  # leave out nothing but withdrawn results
    force: bool = False  # replace files that are not an earlier dump


@dataclass
class DumpSummary:
    """This counts what a dump wrote, and what it left out by reason."""

    rows: int = 0
    results: int = 0
    bad_readings: int = 0
    rows_left_out: Counter[str] = field(default_factory=Counter)
    results_left_out: Counter[str] = field(default_factory=Counter)


def dump(
    config: Config, folder: Path, options: DumpOptions, progress: Callable[[float], None] = lambda _: None
) -> DumpSummary:
    """Write both files into the folder. `progress` is called with the fraction that is done."""
    with explain_write_errors(folder), provisional_folder(folder), dump_files(folder, options.force) as paths:
        process_path, lab_path = paths
        return _write_files(config, process_path, lab_path, options, progress)


def _write_files(
    config: Config, process_path: Path, lab_path: Path, options: DumpOptions, progress: Callable[[float], None]
) -> DumpSummary:
    summary = DumpSummary()
    tags, estimate_tags = _choose_tags(config, options.tags)
    with StoreReader(config.plant.data_dir) as reader:
        bins = reader.series(tags, binned=True)
        span = options.start, options.end
        blocks = bins.blocks(*span) if options.bins else stored_readings(reader, config, tags, *span)
        first, last = next(iter(bins.spans(*span, apart=math.inf)), (0, 0))
        row_filter = None if options.everything else _RowFilter(reader, config, summary)

        def filtered_blocks() -> Iterator[Readings]:
            for block in blocks:
                progress(min(1, max(0, block.times[0] - first) / max(min(last, options.end) - first, 1)))
                block = row_filter.apply(block) if row_filter else block
                block = _with_estimate_columns(block, estimate_tags, config, reader)
                summary.rows += len(block.times)
                yield replace(block, values=block.values.astype(np.float32)) if options.bins else block

        write_readings(process_path, (*tags, *estimate_tags), filtered_blocks())
        rows = [row for row in reader.results(None, *span) if takes_results(config, row.result.target)]
    summary.results_left_out.update(why for row in rows if (why := _why_left_out(row, options.everything)))
    rows = [row for row in rows if not _why_left_out(row, options.everything)]
    summary.results = len(rows)
    _write_lab(lab_path, lab_names(config), rows)
    return summary


def _choose_tags(config: Config, named: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the measured tags to write, and those that carry a target's estimates. With none named, all are."""
    measured = measured_tags(config)
    of_estimates = tuple(name for name, tag in config.tags.items() if tag.estimates_of)
    if not named:
        return measured, of_estimates
    if unknown := sorted(set(named) - {*measured, *of_estimates}):
        raise InputError(
            f"--tag: {join_names(unknown)} is not stored. Name a tag that is neither a formula nor the lab's."
        )
    if set(named) <= set(of_estimates):
        raise InputError("--tag: estimates are written at the times of readings. Name a tag that is read as well.")
    distinct = dict.fromkeys(named)
    return tuple(tag for tag in distinct if tag in measured), tuple(tag for tag in distinct if tag in of_estimates)


def _with_estimate_columns(block: Readings, tags: Sequence[str], config: Config, reader: StoreReader) -> Readings:
    """Add a column for each of these related tags, with the published estimate that applied at each row's time."""
    if not tags or not len(block.times):
        return block
    inputs = {tag: EstimateInput(config.tags[tag].refresh, config.plant.bin) for tag in tags}
    load_estimate_inputs(inputs, config, reader, block.times[0], block.times[-1])
    columns = [estimate_input.at(block.times) for estimate_input in inputs.values()]
    return Readings(block.times, (*block.tags, *tags), np.column_stack([block.values, *columns]))


class _RowFilter:
    """This drops the rows that are of no use to any target: those in a stop or in an excluded span."""

    def __init__(self, reader: StoreReader, config: Config, summary: DumpSummary) -> None:
        self._reader = reader
        self._config = config
        self._summary = summary
        self._plan = BinPlan(config)
        self._bins = reader.series(self._plan.inputs, binned=True)
        self._excluded = [row.event for row in reader.events() if row.event.kind == "exclude"]
        self._operating_ranges = {}
        for name, target in config.targets.items():
            pairings = [] if target.running else reader.newest_pairings(name, RESULTS_IN_LEDGER, 0)
            learned = _newest_bins([one for one in pairings if one.use == "learned"], target.inputs)
            in_stops = _newest_bins([one for one in pairings if one.in_stop], target.inputs)
            if operating_range := OperatingRange.learned(learned, in_stops):
                self._operating_ranges[name] = operating_range

    def apply(self, block: Readings) -> Readings:
        """Return the block without its useless rows and its readings out of range, and count both."""
        times = block.times
        width = self._config.plant.bin
        bins = self._plan.read(self._reader, self._bins, times[0] - width, times[-1] + width)
        excluded = np.full(len(times), bool(self._config.targets))
        unused = excluded.copy()
        for name in self._config.targets:
            spans = self._in_excluded_spans(name, times)
            excluded &= spans
            stopped_bins = np.ceil(bins.times[self._in_stop(name, bins)] / width)
            unused &= spans | np.isin(np.ceil(times / width), stopped_bins)
        self._summary.rows_left_out += {
            "in excluded spans": int(excluded.sum()),
            "in stops": int((unused & ~excluded).sum()),
        }
        values = block.values[~unused]
        blank_out_of_range(values, (self._config.tags[tag] for tag in block.tags))
        self._summary.bad_readings += int(np.isnan(values).sum())
        return Readings(times[~unused], block.tags, values)

    def _in_excluded_spans(self, target: str, times: Array) -> Array:
        inside = np.zeros(len(times), bool)
        for event in self._excluded:
            if event.target in (None, target):
                inside[times.searchsorted(event.start) : times.searchsorted(event.end, "right")] = True
        return inside

    def _in_stop(self, name: str, bins: Readings) -> Array:
        """Mark the bins in which a target's process was stopped, by its `running` formula or else its learned range."""
        target = self._config.targets[name]
        if target.running:
            stopped: Array = RunningRule(target)(bins.tags, bins.values) == 0
            return stopped
        if name in self._operating_ranges and len(bins.times):
            return self._operating_ranges[name].stopped(select_columns(bins.values, bins.tags, target.inputs))
        return np.zeros(len(bins.times), bool)


def _newest_bins(pairings: Sequence[Pairing], inputs: Sequence[str]) -> Array:
    """Return the newest bin of each pairing's window, with the shape (pairings, inputs)."""
    rows = [select_columns(one.window.values[-1:], one.window.tags, inputs) for one in pairings]
    return np.array(rows).reshape(-1, len(inputs))


def _why_left_out(row: LabRow, everything: bool) -> str | None:
    """Say why a result is left out of the dump, or return None if it goes in."""
    if row.result.state == "withdrawn":
        return "withdrawn"
    if everything:
        return None
    if row.use == "held":
        return "held"
    return _LEFT_OUT_AS.get(row.reason.code) if row.reason else None


def _write_lab(path: Path, names: Sequence[str], rows: Sequence[LabRow]) -> None:
    """Write one row for each sample, with a column for each name. `sampled_from` is there only for composites."""
    samples: dict[tuple[float, float, float | None], dict[str, object]] = {}
    for result in (row.result for row in rows):
        sample = samples.setdefault((result.sampled_at, result.reported_at, result.sampled_from), {})
        sample[result.target] = f"{result.qualifier}{result.value!r}" if result.qualifier else result.value
    time_columns = 3 if any(start is not None for _, _, start in samples) else 2
    write_csv(
        path,
        [*("sampled_at", "reported_at", "sampled_from")[:time_columns], *names],
        (
            [*(None if time is None else iso(time) for time in times[:time_columns]), *map(values.get, names)]
            for times, values in samples.items()
        ),
    )
