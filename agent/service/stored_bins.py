"""This module lays out bins for the store, and reads them back.

Only measured tags are stored. The others are worked out again on the way back, from the stored bins, lab results and
estimates. So a new formula or related tag has a history, and a corrected lab result leaves no trace.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from agent.config import Config
from agent.config.formula import formulas_of, look_backs
from agent.config.tags import LAB, Tag, lab_input_names
from agent.errors import PlantgateError
from agent.records import Array, Readings
from agent.signals.binner import Binner
from agent.signals.columns import select_columns
from agent.signals.estimate_input import BriefEstimate, EstimateInput
from agent.store.queries import StoreQueries
from agent.store.rows import ColumnLayout
from agent.store.series.series_reader import SeriesReader
from agent.store.store_reader import StoreReader

MAX_BLOCK_TAGS = 500
MAX_REPORT_DELAY = 7 * 86400  # seconds from a sample to its lab result


def measured_tags(config: Config) -> tuple[str, ...]:
    """List the tags that are read from sources or files: all but formulas, lab tags and related tags."""
    return tuple(name for name, tag in config.tags.items() if tag.is_measured)


def lab_tags(config: Config) -> tuple[str, ...]:
    """List the tags whose values are lab results."""
    return tuple(name for name, tag in config.tags.items() if tag.source == LAB)


class BinPlan:
    """This groups the measured tags into blocks.

    The tags that targets need, `inputs`, have a block of their own, so that a restart reads no others.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._needed = config.bin_columns(config.targets.values())
        measured = measured_tags(config)
        self.inputs = tuple(tag for tag in measured if tag in self._needed)
        rest = tuple(tag for tag in measured if tag not in self._needed)
        self._groups = [
            self.inputs,
            *(rest[start : start + MAX_BLOCK_TAGS] for start in range(0, len(rest), MAX_BLOCK_TAGS)),
        ]
        self._splits: dict[tuple[str, ...], list[tuple[ColumnLayout, Array]]] = {}

    def split(self, bins: Readings) -> Iterator[tuple[ColumnLayout, Array]]:
        """Return the layout and the values of each block that these bins go into."""
        if bins.tags not in self._splits:
            self._splits[bins.tags] = list(self._plan_split(bins.tags))
        return ((layout, bins.values[:, columns]) for layout, columns in self._splits[bins.tags])

    def _plan_split(self, tags: tuple[str, ...]) -> Iterator[tuple[ColumnLayout, Array]]:
        """Yield each block's layout, and the columns of its tags among these."""
        column_of = {tag: column for column, tag in enumerate(tags)}
        for group in self._groups:
            present = tuple(tag for tag in group if tag in column_of)
            if present:
                layout = ColumnLayout(present, True, float(self._config.plant.bin))
                yield layout, np.array([column_of[tag] for tag in present])

    def read(self, store: StoreQueries, stored: SeriesReader, start: float, end: float) -> Readings:
        """Read the bins that the targets need, blank what is outside today's ranges, and add the other tags."""
        binner = Binner(self._needed, float(self._config.plant.bin))
        earliest = start - binner.look_back
        bins = stored.between(earliest, end)
        values = select_columns(bins.values.astype(np.float32), bins.tags, binner.tags)
        blank_out_of_range(values, self._needed.values())
        for tag, name in lab_input_names(self._needed).items():
            for row in store.results(name, earliest - self._needed[tag].max_age - MAX_REPORT_DELAY, end):
                binner.add_lab_input(row.result)
        if len(bins.times):
            load_estimate_inputs(binner.estimate_inputs, self._config, store, bins.times[0], bins.times[-1])
        binner.derive(bins.times, values)
        first = bins.times.searchsorted(start)
        return Readings(bins.times[first:], binner.tags, values[first:])


def load_estimate_inputs(
    inputs: Mapping[str, EstimateInput], config: Config, store: StoreQueries, start: float, end: float
) -> None:
    """Give each input, by the name of its tag, the published estimates that it needs for the times in this span."""
    for tag, estimate_input in inputs.items():
        target = config.tags[tag].estimates_of
        assert target
        period = estimate_input.period
        first = (start - estimate_input.max_age) // period * period  # whole periods, to have the first of each
        for estimate in store.estimates(target, first, end):
            estimate_input.put(BriefEstimate.of(estimate))


def recent_bins(config: Config) -> Readings | None:
    """Read the measured bins that formulas look back on from now. Without such formulas or a store, there are none."""
    formulas = formulas_of(config.tags)
    if not (look_back := max(look_backs(formulas, config.plant.bin).values(), default=0)):
        return None
    needed = config.with_formula_inputs(formulas)
    tags = tuple(tag for tag in measured_tags(config) if tag in needed)
    now = config.clock.now()
    try:
        with StoreReader(config.plant.data_dir) as reader:
            bins = reader.series(tags, binned=True).between(now - look_back, now)
    except PlantgateError:
        return None
    blank_out_of_range(bins.values, (config.tags[tag] for tag in tags))
    return bins


def blank_out_of_range(values: Array, tags: Iterable[Tag]) -> None:
    """Set to NaN, in place, each value outside its tag's range. `values` has a column for each tag."""
    low, high = np.array([tag.range or (-np.inf, np.inf) for tag in tags], values.dtype).reshape(-1, 2).T
    values[(values < low) | (values > high)] = np.nan
