"""Which tags matter, and at what delay: how steeply the fitted model follows each feature."""

import numpy as np

from agent.models.contract import Examples
from agent.models.kelm.kernel import FEATURES, SQUARE, Pairs, Terms
from agent.models.kelm.member import Recipe
from agent.records import Array


def relevance(recipe: Recipe, examples: Examples) -> Array:
    """(steps, tags), oldest step first, summing to 1. A span's share is spread evenly over its bins."""
    _, steps, tags = examples.inputs.windows.shape
    widths = np.diff(recipe.features.edges)
    by_bin = np.repeat(_squared_slopes(recipe, examples) / widths[:, None], widths, axis=0)
    shares = np.zeros((steps, tags))
    shares[steps - len(by_bin) :, recipe.features.tags] = by_bin[::-1]
    return shares / shares.sum() if shares.any() else np.full(shares.shape, 1 / shares.size)


def _squared_slopes(recipe: Recipe, examples: Examples) -> Array:
    """(spans, tags): the mean over the examples of (∂f/∂x)², with x in deviations."""
    machine = recipe.machine(examples, len(examples))
    points, weights = machine.points, machine.weights
    terms, scaled = Terms(recipe.kernel, Pairs.of(points, points)), points[:, FEATURES:]
    nearness = terms.local / (terms.distance + 1e-6)
    towards_others = (recipe.kernel.linear + terms.hinge_slope + nearness) * weights @ scaled
    outwards = terms.hinge_area @ weights / (points[:, SQUARE] + 1) - nearness @ weights
    slopes = (towards_others + outwards[:, None] * scaled).reshape(len(points), *recipe.scales.shape)
    squared: Array = ((recipe.mixing.T @ slopes * recipe.scales) ** 2).mean(axis=0)
    return squared
