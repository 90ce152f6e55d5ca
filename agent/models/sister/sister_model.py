"""This module lets a sister's model serve at this plant, whose tags and target may run at other levels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from agent.models.contract import Examples, Inputs, Model, Prediction
from agent.models.sister.levels import Levels
from agent.records import Array
from agent.signals.columns import moments, select_columns

_MOST_FOR_OFFSETS = 64  # results; a power of two


class SisterModel:
    """This model moves windows and lab values to the sister's levels, and moves the sister's predictions back.

    The offsets are measured on this plant's first 1, 2, 4 and so on results, and the inner model is then fitted afresh.
    Unlike other models, it can be fitted to no examples at all.
    """

    reads_tags = True

    def __init__(
        self,
        inner: Model,
        tags: Sequence[str],
        steps: int,
        tag_levels: Levels,
        target_deviation: float,
        own_tags: Sequence[str],
    ) -> None:
        """Wrap a model that takes windows of `steps` bins of `tags`, for a target whose windows have `own_tags`.

        `target_deviation` is the standard deviation of the sister's lab values, or zero if that is not known.
        """
        self.fills_gaps = inner.fills_gaps
        self.seems_alike = True  # whether the levels of the results learned are plausible for a sister
        self._inner = inner
        self._tags = tuple(tags)
        self._steps = steps
        self._tag_levels = tag_levels
        self._target_deviation = target_deviation
        self._own_tags = tuple(own_tags)
        self._first_examples: Examples | None = None  # kept for as long as the offsets will be measured again

    def fit(self, examples: Examples) -> None:
        self._fit_selected(replace(examples, inputs=self._select(examples.inputs)))

    def learn(self, examples: Examples) -> None:
        examples = replace(examples, inputs=self._select(examples.inputs))
        known = self._first_examples
        if known is None:
            self._inner.learn(self._at_sister_levels(examples))
            return
        joined = _join(known, examples)
        if _count_for_offsets(len(joined)) > _count_for_offsets(len(known)):
            self._fit_selected(joined)
        else:
            self._first_examples = joined
            self._inner.learn(self._at_sister_levels(examples))

    def predict(self, inputs: Inputs) -> Prediction | None:
        """Predict at this plant's level. Before any result, abstain unless the tags' levels are plausible."""
        inputs = self._select(inputs)
        tag_offsets = self._tag_offsets
        if self._first_examples is not None and not len(self._first_examples):
            differences = self._tag_differences(inputs.windows)
            if not self._tag_levels.are_plausible(differences):
                return None
            tag_offsets = self._tag_levels.offsets(differences)
        prediction = self._inner.predict(_subtract(inputs, tag_offsets))
        return prediction and Prediction(prediction.mean + self._target_offset, prediction.deviation)

    def _fit_selected(self, examples: Examples) -> None:
        """Measure the offsets, and fit the inner model. The windows already have the sister's shape."""
        self._first_examples = examples if len(examples) < _MOST_FOR_OFFSETS else None
        self._tag_offsets = np.zeros(len(self._tags))
        self._target_offset = 0.0
        self.seems_alike = True
        self._inner.fit(examples[:0])
        if len(examples):
            self._measure_offsets(examples[: _count_for_offsets(len(examples))])
            self._inner.learn(self._at_sister_levels(examples))

    def _measure_offsets(self, examples: Examples) -> None:
        """Compare these examples with the sister's, while the inner model knows the sister alone."""
        tag_differences = self._tag_differences(examples.inputs.windows)
        self._tag_offsets = self._tag_levels.offsets(tag_differences)
        self.seems_alike = self._tag_levels.are_plausible(tag_differences)
        expected = self._inner.predict(_subtract(examples.inputs, self._tag_offsets))
        if expected is None:
            return
        target_levels = Levels(np.median(expected.mean, keepdims=True), np.array([self._target_deviation]))
        target_difference = np.median(examples.values - expected.mean, keepdims=True)
        self._target_offset = float(target_levels.offsets(target_difference)[0])
        self.seems_alike &= target_levels.are_plausible(target_difference)

    def _tag_differences(self, windows: Array) -> Array:
        """Return each tag's mean in these windows, less its mean at the sister. It is NaN for a tag with no reading."""
        bins = windows.reshape(-1, len(self._tags))
        means, _ = moments(bins)
        return np.where(np.isnan(bins).all(axis=0), np.nan, means - self._tag_levels.means)

    def _at_sister_levels(self, examples: Examples) -> Examples:
        inputs = _subtract(examples.inputs, self._tag_offsets)
        return Examples(inputs, examples.values - self._target_offset, examples.reported)

    def _select(self, inputs: Inputs) -> Inputs:
        """Give this plant's windows the sister's tags and length. What they lack becomes a gap."""
        newest = inputs.windows[:, -self._steps :]
        count, steps, tags = newest.shape
        columns = select_columns(newest.reshape(count * steps, tags), self._own_tags, self._tags)
        windows = np.full((count, self._steps, len(self._tags)), np.nan, np.float32)
        windows[:, -steps:] = columns.reshape(count, steps, len(self._tags))
        return replace(inputs, windows=windows)


def _count_for_offsets(results: int) -> int:
    """Return the greatest power of two that is not above the number of results, or zero for none."""
    return min(_MOST_FOR_OFFSETS, (1 << results.bit_length()) // 2)


def _subtract(inputs: Inputs, tag_offsets: Array) -> Inputs:
    return replace(inputs, windows=(inputs.windows - tag_offsets).astype(np.float32))


def _join(first: Examples, second: Examples) -> Examples:
    both = first, second
    inputs = Inputs(
        np.concatenate([each.inputs.windows for each in both]),
        np.concatenate([each.inputs.times for each in both]),
        np.concatenate([each.inputs.regimes for each in both]),
    )
    reported = [each.inputs.times if each.reported is None else each.reported for each in both]
    return Examples(inputs, np.concatenate([each.values for each in both]), np.concatenate(reported))
