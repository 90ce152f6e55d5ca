"""This module makes the regressors of a response: each column's means over spans of bins, and products of columns."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from agent.records import Array
from agent.signals.columns import moments
from agent.signals.lags import span_means

_SPAN_EDGES = (0, 1 / 36, 1 / 9, 2 / 9, 4 / 9, 7 / 9, 1)  # as shares of the window, back from its newest step
_OLDEST_SPAN_WEIGHTS = (3 / 5, 2 / 5)  # of the two oldest spans, in their joint mean
_PRODUCT_SPANS = 4  # the newest, over which a product is averaged
_MAX_PRODUCTS = 40

# The prior variances of the regression's weights, as multiples of the noise variance.
_SETTING_VARIANCE = 25.0
_OTHER_VARIANCE = 4.0
_PRODUCT_VARIANCE = 0.25


class FeatureSubset(NamedTuple):
    """These are the features that one regression uses, with the matrices that interpret its weights."""

    selection: Array  # (own features, all features)
    to_effects: Array  # (effects, own features) sums weights into each column's effect, and then each product's
    to_oldest_effects: Array  # (settings, own features) likewise, into the oldest span's part of a setting's effect
    means: Array  # of the columns that it uses
    pairs: Array  # (2, products) the columns of each product


class ResponseFeatures:
    """This fitted transformer gives every feature that a response may use.

    Each is scaled so that its weight's prior variance equals the noise variance.
    """

    def __init__(self, windows: Array, conditions: slice) -> None:
        """`windows` is (n, steps, columns). The columns before the slice `conditions` are the settings."""
        settings = conditions.start
        self._settings = settings
        self._means, deviations = moments(windows.reshape(-1, windows.shape[2]))
        gains = 1 / np.where(deviations > 1e-6 * np.abs(self._means), deviations, np.inf)
        self._scales = gains * np.sqrt(np.where(np.arange(len(gains)) < settings, _SETTING_VARIANCE, _OTHER_VARIANCE))
        # Each setting is multiplied by the settings, and by as many of the first conditions as the limit allows.
        partners = min(conditions.stop, max(settings, _MAX_PRODUCTS // max(settings, 1)))
        self._pairs = np.array(np.triu_indices(settings, m=partners))
        self._product_scales = gains[self._pairs].prod(axis=0) * np.sqrt(_PRODUCT_VARIANCE)
        self._span_count = len(_edges(windows.shape[1])) - 1

    def transform(self, windows: Array) -> Array:
        """Return (n, columns × spans + products)."""
        spans = filled_span_means(windows, self._means) - self._means
        products = spans[:, :_PRODUCT_SPANS, self._pairs].prod(axis=2).mean(axis=1) * self._product_scales
        return np.hstack([(spans * self._scales).swapaxes(1, 2).reshape(len(windows), -1), products])

    def subset(self, columns: int, with_products: bool = False, oldest_apart: bool = False) -> FeatureSubset:
        """Select the features of the first so many columns.

        The two oldest spans are merged unless `oldest_apart`. Apart, they add noise, but show whether an effect ends.
        """
        spans = np.eye(self._span_count)
        oldest = np.zeros(self._span_count)
        # A window too short to have every span was chosen for a plant that responds at once.
        if self._span_count == len(_SPAN_EDGES) - 1:
            if oldest_apart:
                oldest[-1] = 1
            else:
                spans[-2, -2:] = _OLDEST_SPAN_WEIGHTS
                spans = spans[:-1]
                oldest = oldest[:-1]
        products = np.eye(len(self._product_scales))
        if not with_products:
            products = products[:0]
        scales = np.diag(self._scales[:columns])
        return FeatureSubset(
            selection=block_diag(np.kron(np.eye(columns, len(self._scales)), spans), products),
            to_effects=block_diag(scales.repeat(len(spans), axis=1), np.diag(products @ self._product_scales)),
            to_oldest_effects=np.pad(np.kron(scales[: self._settings], oldest), ((0, 0), (0, len(products)))),
            means=self._means[:columns],
            pairs=self._pairs[:, : len(products)],
        )


def filled_span_means(windows: Array, fallback: Array) -> Array:
    """Return (n, spans, columns), newest span first. A gap takes the mean of its tag's other spans, or `fallback`."""
    spans = span_means(windows, _edges(windows.shape[1]))
    means = span_means(spans, (0, spans.shape[1]))
    return np.where(np.isfinite(spans), spans, np.where(np.isfinite(means), means, fallback))


def _edges(steps: int) -> tuple[int, ...]:
    return tuple(dict.fromkeys(int(np.ceil(share * steps)) for share in _SPAN_EDGES))
