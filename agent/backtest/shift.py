"""Notices lab times that are whole hours off, as when a historian writes UTC and the lab local time."""

from collections.abc import Sequence

import numpy as np

from agent.records import Array, LabResult, Readings

HOURS = range(-14, 15)
FEWEST, MOST = 40, 400  # results
CLEARLY = 0.7  # of the error with no shift
FOLDS = 5


def better_shift(bins: Readings, results: Sequence[LabResult], width: float, lead: float) -> str:
    """A sentence, if a quick linear fit is clearly better with the lab's times moved; else nothing."""
    results = results[-MOST:]
    if len(results) < FEWEST:
        return ""
    times = np.array([result.sampled_at for result in results]) - lead
    # Changes from one result to the next: slow drift would fit any shift.
    changes = np.diff([result.value for result in results])
    edges = np.array([0, 1.5 * width, *(edge for edge in (600, 1800, 3600) if edge >= 3 * width)])
    recent = slice(bins.times.searchsorted(times[0] + 3600 * HOURS[0] - edges[-1]), None)
    totals, counts = (
        np.cumsum(np.insert(part, 0, 0, axis=0), axis=0, dtype=np.float64)
        for part in (np.nan_to_num(bins.values[recent]), ~np.isnan(bins.values[recent]))
    )
    errors = {}
    for hours in HOURS:
        rows = bins.times[recent].searchsorted(times[:, None] + 3600 * hours - edges, side="right")
        with np.errstate(invalid="ignore"):
            means = np.diff(totals[rows], axis=1) / np.diff(counts[rows], axis=1)
        errors[hours] = _held_out_error(np.nan_to_num(np.diff(means.reshape(len(times), -1), axis=0)), changes)
    best = min(errors, key=errors.__getitem__)
    if not errors[best] < CLEARLY * min(errors[0], changes.std()):
        return ""
    moved = f"The lab results fit the readings clearly better with their times {abs(best)} h"
    if best > 0:
        return f"{moved} later. Check the zone of each file, and pass --timezone or --lab-timezone."
    return f"{moved} earlier. Unless the process takes that long, check each file's zone: --timezone, --lab-timezone."


def _held_out_error(features: Array, values: Array) -> float:
    features = features / np.maximum(features.std(axis=0), 1e-12)
    errors = []
    for fold in np.array_split(np.arange(len(values)), FOLDS):
        known, answers = np.delete(features, fold, axis=0), np.delete(values, fold)
        ridge = np.eye(features.shape[1]) * max(1, features.shape[1] / 4)
        errors.append(features[fold] @ np.linalg.solve(known.T @ known + ridge, known.T @ answers) - values[fold])
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))
