"""This module turns windows in plant units into features: each tag's standardised mean over each span of bins."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec import Struct, field

from agent.models.contract import Inputs
from agent.models.kelm.imputation import GaussianImputer
from agent.records import Array
from agent.signals.columns import moments
from agent.signals.lags import span_means

CLIP = 10  # standard deviations. A real upset goes well past 5, and is when the estimate matters most
_MIN_OBSERVATIONS = 3  # of a feature, for it to be used
_FLOAT32_ROUNDING = 1e-7  # relative


class SpanFeatures(Struct, frozen=True):
    """This fitted transformer averages windows over spans, standardises the means, and imputes those missing."""

    tags: Array  # which columns of a window are used
    edges: tuple[int, ...]  # of the spans, in bins back from the newest
    centre: Array  # (spans, tags)
    gain: Array  # (spans, tags) 1 / standard deviation; zero for a feature that never moved, or was hardly seen
    # A `name` below is the field's key in stored recipes, which cannot change.
    imputer: GaussianImputer = field(name="filler")

    @classmethod
    def fit(cls, windows: Array, tags: Array, edges: Sequence[int]) -> Self:
        """Learn the scaling and the imputer from windows of shape (n, steps, all tags)."""
        means = span_means(windows, edges)[..., tags]
        centre, gain = centre_and_gain(means)
        return cls(tags, tuple(edges), centre, gain, GaussianImputer.fit((means - centre) * gain))

    def same_layout(self, other: "SpanFeatures") -> bool:
        """Tell whether both use the same tags and the same spans."""
        return self.edges == other.edges and np.array_equal(self.tags, other.tags)

    def of(self, inputs: Inputs) -> tuple[Array, Array | None]:
        """Return what `transform` gives, which is worked out once for all the models that have these features."""
        key = self.edges, self.tags.tobytes(), self.centre.tobytes(), self.gain.tobytes()
        if key not in inputs.features:
            inputs.features[key] = self.transform(inputs.windows)
        shared: tuple[Array, Array | None] = inputs.features[key]
        return shared

    def transform(self, windows: Array) -> tuple[Array, Array | None]:
        """Return the features and the variance of their imputation, both (n, spans, tags).

        The variance is None if nothing is missing.
        """
        if not len(self.tags):
            return np.empty((len(windows), *self.gain.shape)), None
        means = span_means(windows, self.edges).take(self.tags, axis=2)
        features = np.minimum(np.maximum((means - self.centre) * self.gain, -CLIP), CLIP)
        if not np.isnan(features.sum()):
            return features, None
        features[:, self.gain == 0] = 0
        has_gaps = np.isnan(features).any(axis=(1, 2))
        variances = np.zeros(features.shape)
        if has_gaps.any():
            features[has_gaps], variances[has_gaps] = self.imputer.impute(features[has_gaps])
        return features, variances


def centre_and_gain(columns: Array) -> tuple[Array, Array]:
    """Return what standardises `columns` along its first axis, as `(columns − centre) × gain`. NaN is ignored."""
    centre, deviation = moments(columns)
    counts = (~np.isnan(columns)).sum(axis=0)
    varies = (deviation > _FLOAT32_ROUNDING * abs(centre)) & (counts >= _MIN_OBSERVATIONS)
    return centre, np.divide(1, deviation, out=np.zeros(deviation.shape), where=varies)
