"""This module finds copies of the lab's own results: in a tag, as a table that joins the two has, or in a sister."""

from collections.abc import Sequence

import numpy as np

from agent.records import Array, LabResult, Readings

_FEWEST_VALUES = 5  # different ones, since a few may agree by chance
_SHARE_THAT_AGREES = 0.9
_RUN = 12  # results in a row, which no two plants share by chance


def copies_of_results(readings: Readings, inputs: Sequence[str], results: Sequence[LabResult]) -> list[str]:
    """List each input whose newest reading, at nearly every time sampled, is that sample's very result."""
    times = readings.times
    within = [result for result in results if len(times) and times[0] <= result.sampled_at <= times[-1]]
    values = np.array([result.value for result in within])
    if len(np.unique(values)) < _FEWEST_VALUES:
        return []
    rows = np.searchsorted(times, [result.sampled_at for result in within], side="right") - 1
    shares = np.isclose(readings.values[rows], values[:, None], rtol=1e-6, atol=0).mean(axis=0)
    agreeing = [tag for tag, share in zip(readings.tags, shares, strict=True) if share >= _SHARE_THAT_AGREES]
    return [tag for tag in agreeing if tag in inputs]


def share_a_run(results: Sequence[LabResult], values: Array) -> bool:
    """Tell whether these values, which are in the order sampled, repeat a long and varied run of the results."""
    own_values = [result.value for result in results]
    return not _varied_runs(own_values).isdisjoint(_varied_runs(values.tolist()))


def _varied_runs(values: Sequence[float]) -> set[tuple[float, ...]]:
    runs = (tuple(values[first : first + _RUN]) for first in range(len(values) - _RUN + 1))
    return {run for run in runs if len(set(run)) >= _FEWEST_VALUES}


def copy_warning(tag: str, target: str) -> str:
    """Word the note on an input that equals a target's results."""
    return (
        f"The input {tag} equals the result of {target} at the time sampled. A copy of the lab's results "
        "gives them away, so that no score can be trusted. Remove it, or choose the others with --input."
    )
