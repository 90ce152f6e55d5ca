"""This module measures which tags matter, and at what delay, by the mean squared gradient of the fitted model."""

import numpy as np
from msgspec import structs

from agent.models.contract import Examples
from agent.models.kelm.cos_mkelm import KelmRecipe
from agent.models.kelm.kernel import FEATURES, SQUARED_NORM, KernelTerms, PointPairs
from agent.records import Array

_MEASURED_AT = 200  # the latest results


def relevance(recipe: KelmRecipe, steps: int, tags: int) -> Array:
    """Return each bin's share of the model's sensitivity, (steps, tags), oldest step first, summing to 1.

    A span's share is spread evenly over its bins.
    """
    widths = np.diff(recipe.features.edges)
    by_span = recipe.sensitivity.diagonal(axis1=1, axis2=2).T
    by_bin = np.repeat(by_span / widths[:, None], widths, axis=0)
    shares = np.zeros((steps, tags))
    shares[steps - len(by_bin) :, recipe.features.tags] = by_bin[::-1]
    return shares / shares.sum() if shares.any() else np.full(shares.shape, 1 / shares.size)


def with_measured_sensitivity(recipe: KelmRecipe, examples: Examples) -> KelmRecipe:
    """Return the recipe with the sensitivity of its fit to the examples, in place of the one that the prior expects."""
    if not recipe.scales.size:
        return recipe
    by_scaled = gradients(recipe, examples).reshape(-1, *recipe.scales.shape)
    by_feature = (recipe.span_mixing.T @ by_scaled * recipe.scales).T  # (tags, spans, latest)
    return structs.replace(recipe, sensitivity=by_feature @ by_feature.mT / len(by_scaled))


def gradients(recipe: KelmRecipe, examples: Examples) -> Array:
    """Fit the recipe, and return its gradient by the scaled features at the latest examples, (latest, features)."""
    machine = recipe.fit_machine(examples, len(examples))
    alpha = machine.alpha
    latest = machine.points[-_MEASURED_AT:]
    terms = KernelTerms(recipe.kernel, PointPairs.between(latest, machine.points))
    # The gradient of k(x, x′) by x has a part along x′ and a part along x.
    local_slope = terms.local / (terms.distance + 1e-6)
    along_others = (recipe.kernel.linear + terms.arccos_slope + local_slope) * alpha @ machine.points[:, FEATURES:]
    along_itself = terms.arccos_area @ alpha / (latest[:, SQUARED_NORM] + 1) - local_slope @ alpha
    by_scaled: Array = along_others + along_itself[:, None] * latest[:, FEATURES:]
    return by_scaled
