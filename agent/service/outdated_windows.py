"""This module marks the stored windows that a change to the past has outdated, so that they are cut again.

The marks are made within a transaction. `pairing_backlog` does the cutting later.
"""

from collections.abc import Sequence

from agent.config import Config
from agent.config.tags import lab_input_names
from agent.config.targets import Target
from agent.records import LONGEST_COMPOSITE, LabResult
from agent.store.store import Store


def mark_windows_with_lab_inputs(store: Store, config: Config, results: Sequence[LabResult]) -> None:
    """Mark each window that may contain one of these results as the value of a lab tag or a related tag."""
    for tag, name in lab_input_names(config.tags).items():
        if reported := [result.reported_at for result in results if result.target == name]:
            _mark_windows_with_tag(store, config, tag, reported)


def _mark_windows_with_tag(store: Store, config: Config, tag: str, reported: Sequence[float]) -> None:
    """Mark the windows that may contain a tag's results that were reported at these times."""
    for name, target in config.targets.items():
        if tag in config.with_formula_inputs(target.tags):
            reach = config.tags[tag].max_age + _reach(config, target) + LONGEST_COMPOSITE
            store.request_windows(min(reported), max(reported) + reach, name)


def _reach(config: Config, target: Target) -> float:
    """Return for how many seconds a bin has a part in the windows of later samples."""
    return config.look_back(target) + target.window * config.plant.bin + target.lead


def forget_undone_imports(store: Store, config: Config) -> None:
    """Forget what was learned from each import that a request or the journal has undone."""
    for number in store.imports.being_undone():
        if span := span_reached_by_import(store, config, number):
            start, end = span
            rows = store.results(None, start, end + LONGEST_COMPOSITE)
            reached = [row.id for row in rows if (row.result.sampled_from or row.result.sampled_at) <= end]
            store.delete_windows(reached)
            mark_windows_in_span(store, span)
        store.imports.finish_undo(number)


def span_reached_by_import(store: Store, config: Config, number: int) -> tuple[float, float] | None:
    """Return the span of the sample times whose windows contain any of the import's bins."""
    span = store.imports.span_of_bins(number)
    reach = max((_reach(config, target) for target in config.targets.values()), default=0)
    return span and (span[0], span[1] + reach)


def mark_windows_in_span(store: Store, span: tuple[float, float]) -> None:
    """Mark the windows of the samples in a span, and of later composite samples that may reach back into it."""
    store.request_windows(span[0], span[1] + LONGEST_COMPOSITE)
