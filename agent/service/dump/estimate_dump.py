"""This module writes the rows behind `plantgate report`: the published estimates, and the lab results with theirs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agent.atomic_write import explain_write_errors
from agent.clock import iso
from agent.config import Config
from agent.engine.target_view import LAST_LAB
from agent.records import Estimate
from agent.service.dump.dump_folder import ESTIMATE_FILES, dump_files
from agent.service.performance.published_estimates import EstimateState, stored_estimates
from agent.service.performance.sampled_results import SampledResult, read_results
from agent.service.performance.sensor_figures import FAULT_CODES, faulty_tags
from agent.store.queries import StoreQueries
from agent.store.store_reader import StoreReader
from agent.tables.files.csv_writer import write_csv

_ESTIMATE_COLUMNS = ("estimate", "lower", "upper", "status", "reasons", "last_lab")
_SPEC_COLUMNS = ("spec_low", "spec_high")
_RESULT_COLUMNS = ("sampled_at", "target", "lab", "qualifier", "sampled_from", "reported_at", "grade", "lab_use")


@dataclass(frozen=True)
class EstimateDumpSummary:
    """This counts what a dump of estimates wrote, and says what it lacks."""

    estimates: int
    results: int
    has_unreadable: bool  # some stored estimates cannot be read
    pruned_until: float | None  # None if none of the span's estimates have been pruned


def dump_estimates(config: Config, folder: Path, start: float, end: float, force: bool) -> EstimateDumpSummary:
    """Write estimates.csv and results.csv into a folder that exists."""
    with (
        explain_write_errors(folder),
        dump_files(folder, force, ESTIMATE_FILES) as paths,
        StoreReader(config.plant.data_dir) as store,
    ):
        estimates_path, results_path = paths
        estimates = _write_estimates(estimates_path, store, config, start, end)
        results = _write_results(results_path, store, config, start, end)
        pruned_until = store.estimates_pruned_until if start < store.estimates_pruned_until else None
        return EstimateDumpSummary(estimates, results, store.estimate_read_error is not None, pruned_until)


def _write_estimates(path: Path, store: StoreQueries, config: Config, start: float, end: float) -> int:
    """Write a row for each published estimate of the span, one target after another. Return how many there are."""
    count = 0

    def rows() -> Iterator[list[object]]:
        nonlocal count
        for name in config.targets:
            for estimate in stored_estimates(store, name, start, end):
                count += 1
                tags = faulty_tags(EstimateState(estimate.status, estimate.reasons, estimate.suspects), config.tags)
                faults = ("; ".join(tags[code]) for code in FAULT_CODES)
                further = (*estimate.spec, estimate.out_of_spec, estimate.forecast)
                yield [iso(estimate.time), name, *_estimate_cells(estimate), *further, *faults]

    header = ["time", "target", *_ESTIMATE_COLUMNS, *_SPEC_COLUMNS, "out_of_spec", "forecast", *FAULT_CODES]
    write_csv(path, header, rows())
    return count


def _write_results(path: Path, store: StoreQueries, config: Config, start: float, end: float) -> int:
    """Write a row for each lab result of the span, whatever became of it. Return how many there are."""
    results = [
        each for name, target in config.targets.items() for each in read_results(store, name, target, start, end)
    ]
    write_csv(path, [*_RESULT_COLUMNS, *_SPEC_COLUMNS, *_ESTIMATE_COLUMNS, "scored"], map(_result_row, results))
    return len(results)


def _result_row(sampled: SampledResult) -> list[object]:
    result = sampled.result
    return [
        iso(result.sampled_at),
        result.target,
        result.value,
        result.qualifier,
        None if result.sampled_from is None else iso(result.sampled_from),
        iso(result.reported_at),
        sampled.grade,
        sampled.reason.code if sampled.reason and sampled.use == "unlearned" else sampled.use,
        *sampled.spec,
        *_estimate_cells(sampled.estimate),
        int(sampled.why_not_scored is None),
    ]


def _estimate_cells(estimate: Estimate | None) -> list[object]:
    if estimate is None:
        return [None] * len(_ESTIMATE_COLUMNS)
    codes = " ".join(reason.code for reason in estimate.reasons)
    return [estimate.value, estimate.lower, estimate.upper, estimate.status, codes, estimate.models.get(LAST_LAB)]
