"""This module reduces windows to the few features that an RBF network is designed on.

A *cell* is one tag's mean over one span of bins. Each feature is a linear combination of standardised cells.
"""

import numpy as np
from msgspec import Struct, field

from agent.models.contract import Examples
from agent.models.lab_bias import LabBiasFilter
from agent.models.rbf.rbf_network import solve_damped
from agent.models.ridge import best_ridge
from agent.records import Array
from agent.signals.columns import moments
from agent.signals.lags import edges_within, span_means

MAX_FEATURES = 10
_MAX_CELLS = 160
_CLIP = 5  # standard deviations
_MIN_COMPONENT_VARIANCE = 0.003  # as a share of the first principal component's
_BIAS_GAINS = (0.03, 0.1, 0.2, 0.35, 0.55, 0.8)
_RIDGES = np.logspace(-4, 2, 13)
_FREEDOM_COST = 1.4  # in generalised cross-validation, which otherwise tends to overfit


class FeatureProjection(Struct, frozen=True, omit_defaults=True):
    """This fitted transformer projects windows onto features that lie roughly within [0, 1]."""

    shape: tuple[int, int]  # of a window: (steps, tags)
    edges: tuple[int, ...]  # of the spans, in bins back from the newest
    cells: Array  # those used, as indices into (spans, tags) flattened
    means: Array  # (cells,)
    deviations: Array  # (cells,)
    # A `name` below is the field's key in stored recipes, which cannot change.
    loadings: Array = field(name="mixture")  # (cells, features)
    clip: float = _CLIP  # of a cell, in standard deviations

    def transform(self, windows: Array) -> Array:
        """Return (n, features) for windows (n, steps, tags). A gap takes its cell's mean."""
        return 0.5 + self.centred(windows)

    def centred(self, windows: Array) -> Array:
        """Return the same features, but about zero."""
        cells = _cell_means(windows, self.edges)[:, self.cells]
        features: Array = _standardise(cells, self.means, self.deviations, self.clip) @ self.loadings
        return features


def paper_projection(examples: Examples) -> FeatureProjection:
    """Return the paper's features: each tag's newest bin, with its least and greatest values at 0 and 1."""
    _, steps, tags = examples.inputs.windows.shape
    cells = _cell_means(examples.inputs.windows, (0, 1))
    filled = np.where(np.isnan(cells), moments(cells)[0], cells)
    extent = np.ptp(filled, axis=0)
    midrange = filled.min(axis=0) + extent / 2
    return FeatureProjection((steps, tags), (0, 1), np.arange(tags), midrange, extent + (extent == 0), np.eye(tags))


def relevant_projection(examples: Examples, relevance: Array | None) -> tuple[FeatureProjection, float]:
    """Return features of the most relevant cells, and the gain of the lab bias that suits them.

    The first feature is a ridge regression's estimate from all those cells, so no tag is lost by being left out of
    the rest. The rest are the principal components of the cells, each cell scaled by its relevance.
    """
    _, steps, tags = examples.inputs.windows.shape
    edges = edges_within(steps)
    cells = _cell_means(examples.inputs.windows, edges)
    means, deviations = moments(cells)
    deviations[deviations <= 1e-6 * abs(means)] = np.inf  # a cell that never varied counts for nothing when it does
    standardised = _standardise(cells, means, deviations)
    values = (examples.values - examples.values.mean()) / (examples.values.std() or 1)

    if relevance is None:
        shares = (values @ standardised / len(values)) ** 2 + 0.02  # the squared correlation, with a floor
    else:
        shares = np.add.reduceat(relevance[::-1][: edges[-1]], edges[:-1], axis=0).ravel()
    selected = np.argsort(-shares * standardised.any(axis=0), kind="stable")[:_MAX_CELLS]
    scales = np.sqrt(shares[selected] / (shares[selected].sum() or 1))
    scaled = standardised[:, selected] * scales

    # Samples that all bear one time have no order, and so no drift to follow.
    gains = _BIAS_GAINS if np.ptp(examples.inputs.times) else (0.0,)
    fits = {gain: _ridge_fit(scaled, values, LabBiasFilter(examples.inputs.regimes, gain)) for gain in gains}
    best_gain = min(fits, key=lambda gain: fits[gain][1])
    loadings = scales[:, None] * _directions(scaled, fits[best_gain][0])
    projection = FeatureProjection((steps, tags), edges, selected, means[selected], deviations[selected], loadings)
    return projection, best_gain


def _cell_means(windows: Array, edges: tuple[int, ...]) -> Array:
    return span_means(windows, edges).reshape(len(windows), (len(edges) - 1) * windows.shape[2])


def _ridge_fit(cells: Array, values: Array, bias_filter: LabBiasFilter) -> tuple[Array, float]:
    """Fit a ridge regression to the innovations. Return its coefficients and its cross-validation score."""
    rows = bias_filter.innovations(cells.T)
    targets = bias_filter.innovations(values)
    ridge, score = best_ridge(rows.T, targets, _RIDGES * np.sqrt(len(values)), _FREEDOM_COST)
    return solve_damped(rows @ rows.T, rows @ targets, ridge), score


def principal_axes(scaled: Array, most: int) -> Array:
    """Return (cells, axes) for (n, cells): as many axes as vary and n affords, scaled to give the first variance 1."""
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    useful = (variances > _MIN_COMPONENT_VARIANCE * variances[-1]).sum()
    affordable = min(most, len(scaled) // 8 + 1)
    count = int(np.clip(useful, 1, affordable))
    principal: Array = axes[:, ::-1][:, :count] / np.sqrt(max(variances[-1], 1e-12))
    return principal


def _directions(scaled: Array, coefficients: Array) -> Array:
    """Return (cells, features): the regression's direction, and then the principal axes of the cells."""
    principal = principal_axes(scaled, MAX_FEATURES - 1)
    regression = coefficients / ((scaled @ coefficients).std() or 1)
    directions: Array = np.column_stack([regression, principal])
    return directions / 4  # so that two standard deviations each way span [0, 1]


def _standardise(cells: Array, means: Array, deviations: Array, clip: float = _CLIP) -> Array:
    standardised = (cells - means) / deviations
    return np.where(np.isnan(standardised), 0, standardised.clip(-clip, clip))
