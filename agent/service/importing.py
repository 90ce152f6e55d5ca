"""The command's side of an import: it reads, bins and compresses, and sends the writer short batches."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from agent.clock import local
from agent.config import Config
from agent.engine.reasons import listed
from agent.errors import InputError, PlantgateError
from agent.records import Array, LabResult, Readings
from agent.service import requests
from agent.service.bins import BinPlan, measured_tags
from agent.service.carriers import Carriers
from agent.service.checks import CLOCKS_DIFFER, check_result, lab_names
from agent.service.client import Session, session
from agent.service.naming import matched, named_results
from agent.signals.bins import Binner
from agent.store.blocks import block_of
from agent.store.facts import Block, Columns
from agent.store.layouts import Layouts
from agent.store.reader import Reader
from agent.store.series import Series

BLOCK_VALUES, BLOCK_ROWS = 100_000, 8640
BATCH_BYTES = 1_500_000
READING_SHARE = 0.7  # of the progress bar


class Recorded(Protocol):
    @property
    def tags(self) -> tuple[str, ...]: ...
    @property
    def period(self) -> float: ...
    @property
    def first(self) -> float: ...
    @property
    def last(self) -> float: ...
    def blocks(self) -> Iterator[Readings]: ...


@dataclass
class Imported:
    tags: tuple[str, ...] = ()
    new: int = 0  # readings
    known: int = 0
    results: requests.Tally = field(default_factory=requests.Tally)
    left_out: list[str] = field(default_factory=list)  # names in the files that are not in the config
    absent: list[str] = field(default_factory=list)  # tags that a target needs, and the files lack


def import_history(
    config: Config,
    table: Recorded | None,
    results: Sequence[LabResult],
    who: str,
    names: Mapping[str, str] | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Imported:
    """All or nothing. What is stored already stays, so twice is the same as once. `names` maps the files' to ours."""
    names = names or {}
    if unknown := sorted(set(names.values()) - {*measured_tags(config), *lab_names(config)}):
        raise InputError(f"--map: the config has no tag or target {listed(unknown)} that a file can give.")
    results, left_out = named_results(config, list(results), names)
    for result in results:
        check_result(result, config, config.clock.now())
    loader = _Loader(config, table, names, Imported(left_out=left_out)) if table else None
    imported = loader.imported if loader else Imported(left_out=left_out)
    with session(config) as service:
        number = service.handle(requests.BeginImport(who, listed(imported.tags)))
        try:
            for batch in _batches(loader.blocks(progress) if loader else ()):
                service.handle(requests.ImportBlocks(number, batch))
            results += loader.carried if loader else []
            imported.results = service.handle(requests.FinishImport(number, results, who))
        except BaseException as error:
            if isinstance(error, Exception):  # an interrupt may have cut a frame in two; the next start cleans up
                with suppress(PlantgateError):
                    service.handle(requests.DropImport(number))
            raise
        _pair_all(service, progress)
    return imported


class _Loader:
    def __init__(self, config: Config, table: Recorded, names: Mapping[str, str], imported: Imported) -> None:
        if table.last > (now := config.clock.now()) + CLOCKS_DIFFER:
            last, here = (local(time, config.plant.zone) for time in (table.last, now))
            raise InputError(f"The readings go on until {last}, and it is only {here}. Check --timezone and --dates.")
        measured = measured_tags(config)
        found = matched(table.tags, measured, dict(_aliased(config, table.tags)) | dict(names))
        if not found:
            raise InputError(
                f"No column is a tag. The files have {listed(table.tags)}, and the config has "
                f"{listed(measured) or 'none'}. Pass --map COLUMN=TAG, or give each tag its `aliases`."
            )
        self._config, self._table, self._plan = config, table, BinPlan(config)
        self._columns = [column for column, name in enumerate(table.tags) if name in found]
        self.carried: list[LabResult] = []
        self.imported = imported
        imported.tags = tuple(found[table.tags[column]] for column in self._columns)
        imported.left_out += [name for name in table.tags if name not in found]
        imported.absent = sorted(set(self._plan.inputs) - set(imported.tags))

    def blocks(self, progress: Callable[[float], None]) -> Iterator[Block]:
        table, tags, width = self._table, self.imported.tags, self._config.plant.bin
        binner, carriers = Binner({tag: self._config.tags[tag] for tag in tags}, width), Carriers(self._config)
        for read in table.blocks():
            if not len(read.times):
                continue
            readings = Readings(
                read.times, tags, read.values if len(tags) == len(table.tags) else read.values[:, self._columns]
            )
            known = self._known(Columns(tags), read.times)
            good = ~np.isnan(readings.values)
            self.imported.new += int(np.count_nonzero(good & ~known))
            self.imported.known += int(np.count_nonzero(good & known))
            self.carried += carriers.results(readings, table.period, known)
            yield from _packed(Columns(tags), read.times, readings.values, known)
            binner.add(readings)
            yield from self._packed_bins(binner.close(math.floor(read.times[-1] / width) * width))
            progress(READING_SHARE * (read.times[-1] - table.first) / max(table.last - table.first, 1))
        yield from self._packed_bins(binner.close(table.last))

    def _packed_bins(self, bins: Readings) -> Iterator[Block]:
        for columns, values in self._plan.split(bins) if len(bins.times) else ():
            yield from _packed(columns, bins.times, values, self._known(columns, bins.times))

    def _known(self, columns: Columns, times: Array) -> Array:
        # A reader that stayed open would keep the writer's log from being emptied.
        with Reader(self._config.plant.data_dir) as reader:
            return Series(reader.connection, Layouts(reader.connection), columns.tags, columns.binned).known(times)


def _aliased(config: Config, columns: Sequence[str]) -> Iterator[tuple[str, str]]:
    return ((column, tag) for column, tag in zip(columns, config.tags_for(columns), strict=True) if column != tag)


def _packed(columns: Columns, times: Array, values: Array, known: Array) -> Iterator[Block]:
    """The rows that have something new, without what is known."""
    if known.any():
        values = np.where(known, np.nan, values)
    if not (new := ~np.isnan(values).all(axis=1)).all():
        times, values = times[new], values[new]
    rows = max(10, min(BLOCK_ROWS, BLOCK_VALUES // len(columns.tags)))
    for start in range(0, len(times), rows):
        yield block_of(columns, times[start : start + rows], values[start : start + rows])


def _batches(blocks: Iterable[Block]) -> Iterator[list[Block]]:
    batch, size = [], 0
    for block in blocks:
        batch.append(block)
        if (size := size + len(block.content)) >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _pair_all(service: Session, progress: Callable[[float], None]) -> None:
    most = 1
    while waiting := service.handle(requests.PairSome()):
        most = max(most, waiting)
        progress(1 - (1 - READING_SHARE) * waiting / most)
