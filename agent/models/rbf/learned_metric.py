"""This module gives an RBF network the scales, delays and drift that a tuning of COS-MKELM has learned.

It takes only hyperparameters and directions. No estimate of the kernel model is an input of the network.
"""

import numpy as np
from msgspec import structs

from agent.models.contract import Examples
from agent.models.kelm.cos_mkelm import KelmRecipe
from agent.models.kelm.relevance import gradients
from agent.models.kelm.span_features import CLIP
from agent.models.rbf.linear_path import LinearPath
from agent.models.rbf.projection import MAX_FEATURES, FeatureProjection, principal_axes
from agent.records import Array

_MAX_LINEAR_FEATURES = 40
# A few neurons follow less of the kernel's local term than the kernel does. These shares of it count as error.
_LOCAL_AS_DRIFT = 0.3
_LOCAL_AS_NOISE = 0.1


def linear_path(kelm: KelmRecipe, examples: Examples) -> LinearPath:
    """Return a linear path on the principal axes of the kernel's scaled features, with the kernel's drift."""
    kernel = kelm.kernel
    scaled = _scaled_features(kelm, examples)
    axes = np.linalg.svd(scaled, full_matrices=False).Vh[:_MAX_LINEAR_FEATURES].T
    slope_variance = kernel.linear + kernel.arccos / 2 + kernel.local / 4  # The curved terms have slopes too.
    local = kernel.local * min(1.0, float(np.sqrt(scaled.var(axis=0).sum())))
    straight = structs.replace(
        kernel,
        linear=1.0,
        arccos=0.0,
        local=0.0,
        quick=kernel.quick + _LOCAL_AS_DRIFT * local,
        noise=kernel.noise + _LOCAL_AS_NOISE * local,
    )
    features = _projection(kelm, examples, axes * np.sqrt(slope_variance))
    return LinearPath(features, straight, kelm.warp, kelm.lab_interval)


def active_projection(kelm: KelmRecipe, examples: Examples) -> FeatureProjection:
    """Return the neurons' features: the directions in which both the tags and the fitted target move most.

    Distances are measured by the square root of the gradients' mean outer product, as in an active subspace.
    """
    _, strengths, directions = np.linalg.svd(gradients(kelm, examples), full_matrices=False)
    metric = directions.T * np.sqrt(strengths / (strengths[0] or 1))
    axes = principal_axes(_scaled_features(kelm, examples) @ metric, MAX_FEATURES)
    return _projection(kelm, examples, metric @ axes / 4)  # so that two standard deviations each way span [0, 1]


def _scaled_features(kelm: KelmRecipe, examples: Examples) -> Array:
    return kelm.scale(kelm.features.of(examples.inputs)[0]).reshape(len(examples), -1)


def _projection(kelm: KelmRecipe, examples: Examples, axes: Array) -> FeatureProjection:
    """Return the projection of windows onto axes, (spans × tags, features), of the kernel's scaled features."""
    _, steps, all_tags = examples.inputs.windows.shape
    spans, tags = kelm.scales.shape
    unmixed = np.tensordot(kelm.span_mixing.T, axes.reshape(spans, tags, -1), axes=1)
    loadings = (unmixed * kelm.scales[:, :, None]).reshape(axes.shape)
    cells = (np.arange(spans)[:, None] * all_tags + kelm.features.tags).ravel()
    gains = kelm.features.gain.ravel()
    deviations = np.divide(1, gains, out=np.full(len(gains), np.inf), where=gains > 0)
    means = kelm.features.centre.ravel()
    return FeatureProjection((steps, all_tags), kelm.features.edges, cells, means, deviations, loadings, CLIP)
