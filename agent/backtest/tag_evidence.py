"""This module tests which tags the lab results show to matter, by cross-validated permutation importance.

A fitted model gives every tag some relevance, even one that is pure noise. A tag matters only if the model estimates
results that it was not fitted to clearly worse when that tag's readings are exchanged for those of other samples.
"""

from dataclasses import replace

import numpy as np

from agent.models.contract import Examples, Inputs, Model
from agent.records import Array

MAX_TESTED_RESULTS = 400  # the latest are enough
_MAX_TESTED_TAGS = 20
_MIN_RESULTS = 40
_FOLDS = 4
_BATCHES = 20
_SHIFTS = (0.3, 0.5, 0.7)  # how far round the record a tag's readings are moved, as shares of its length
_MIN_T = 3.0  # standard errors by which the error must rise
_MIN_BATCH_T = 1.73  # Student's t, one-sided at 95%, with 19 degrees of freedom
_MIN_SHARE = 0.015  # of the relevance


def supported_tags(model: Model, examples: Examples, shares: Array) -> list[int]:
    """Return the columns of the tags that clearly help the model. Only those with the greatest `shares` are tested."""
    count = len(examples)
    if count < _MIN_RESULTS:
        return []
    strongest = np.argsort(-shares, kind="stable")[:_MAX_TESTED_TAGS].tolist()
    columns = [column for column in strongest if shares[column] >= _MIN_SHARE]
    errors = np.zeros(count)
    permuted_errors = np.zeros((len(columns), count))
    for fold in np.array_split(np.arange(count), _FOLDS):
        model.fit(examples[np.setdiff1d(np.arange(count), fold)])
        unseen = examples[fold]
        errors[fold] = _absolute_errors(model, unseen.inputs, unseen.values)
        for row, column in enumerate(columns):
            windows = unseen.inputs.windows.copy()
            for shift in _SHIFTS:
                windows[:, :, column] = examples.inputs.windows[(fold + int(shift * count)) % count, :, column]
                permuted = replace(unseen.inputs, windows=windows)
                permuted_errors[row, fold] += _absolute_errors(model, permuted, unseen.values) / len(_SHIFTS)

    rises = permuted_errors - errors  # (tags, results)
    # The errors are autocorrelated, so a rise must also show in the means of consecutive batches.
    batch_means = np.column_stack([batch.mean(axis=1) for batch in np.array_split(rises, _BATCHES, axis=1)])
    is_clear = _is_above_zero(rises, _MIN_T) & _is_above_zero(batch_means, _MIN_BATCH_T)
    return [column for column, clear in zip(columns, is_clear, strict=True) if clear]


def _is_above_zero(samples: Array, critical_t: float) -> Array:
    """Make a one-sided t-test of each row's mean."""
    standard_errors = samples.std(axis=1, ddof=1) / np.sqrt(samples.shape[1])
    is_above: Array = samples.mean(axis=1) > critical_t * standard_errors
    return is_above


def _absolute_errors(model: Model, inputs: Inputs, values: Array) -> Array:
    """Return how far each error lies from the errors' median, since a lab bias says nothing of any tag."""
    prediction = model.predict(inputs)
    errors = (prediction.mean if prediction else 0.0) - values
    distances: Array = np.abs(errors - np.median(errors))
    return distances
