"""This module is the covariance function of the tuned COS-MKELM, an online kernel regression.

It is a sum of terms on the features and on time:

    linear    x · x′
    arccos    the arc-cosine kernel of order 1 (Cho and Saul, 2009)
    local     exp(−‖x − x′‖ − |t − t′| / τ), an exponential kernel that fades with time
    quick     exp(−|t − t′| / τ) within a regime: drift over a few lab intervals
    slow      the same, over dozens of them
    smooth    the Matérn 3/2 kernel on time, within a regime

The kernel takes *points*: rows that hold a sample's time, regime and scaled features, in the columns named below.
"""

from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from agent.records import Array

LEVEL_VARIANCE = 1.0  # the prior variance of the target's level, and again of each regime's bias
NOISE_FLOOR = 1e-5  # keeps the matrix positive definite when samples repeat
_MAX_EXPONENT = 30.0  # e⁻³⁰ is as good as nothing, and exponentials that underflow are five times slower

# The columns of a point.
TIME = 0  # when sampled, in usual lab intervals
REGIME = 1
GAP_DEVIATION = 2  # the standard deviation that imputed features add to the target
SQUARED_NORM = 3  # of the scaled features
FEATURES = 4  # the first of the scaled features


def as_points(times: Array, regimes: Array, features: Array) -> Array:
    """Lay out samples as points with no gap deviation. `times` are in lab intervals, and `features` is (n, any)."""
    points = np.zeros((len(times), FEATURES + features.shape[1]))
    points[:, TIME] = times
    points[:, REGIME] = regimes
    points[:, SQUARED_NORM] = np.vecdot(features, features)
    points[:, FEATURES:] = features
    return points


class PointPairs(NamedTuple):
    """These are all that the kernel needs to know of pairs of points. The arrays broadcast to one shape."""

    product: Array  # x · x′
    left_square: Array  # x · x
    right_square: Array  # x′ · x′
    time_apart: Array  # |t − t′|
    same_regime: Array  # 1 or 0
    gap_covariance: Array  # the product of their gap deviations

    @classmethod
    def between(cls, left: Array, right: Array) -> "PointPairs":
        """Pair each of n points with each of m points, giving arrays that broadcast to (n, m)."""
        return cls(
            product=left[:, FEATURES:] @ right[:, FEATURES:].T,
            left_square=left[:, SQUARED_NORM, None],
            right_square=right[:, SQUARED_NORM],
            time_apart=abs(left[:, TIME, None] - right[:, TIME]),
            same_regime=(left[:, REGIME, None] == right[:, REGIME]).astype(np.float64),
            gap_covariance=left[:, GAP_DEVIATION, None] * right[:, GAP_DEVIATION],
        )


class Kernel(Struct, frozen=True):
    """This is the kernel with its hyperparameters: each term's variance, and its time constant τ if it has one.

    Variances are those of the standardised target, and times are in usual lab intervals.
    """

    linear: float
    arccos: float = field(name="hinged")  # its key in stored recipes
    local: float
    local_time: float
    quick: float
    quick_time: float
    slow: float
    slow_time: float
    smooth: float
    smooth_time: float
    noise: float

    def __call__(self, left: Array, right: Array) -> Array:
        """Return the (n, m) covariances of n points with m points, without noise."""
        return KernelTerms(self, PointPairs.between(left, right)).total

    def noise_variances(self, points: Array) -> Array:
        """Return the noise variance of a lab result at each point, (n,)."""
        variances: Array = self.noise + NOISE_FLOOR + points[:, GAP_DEVIATION] ** 2 / 2
        return variances

    def prior_variances(self, points: Array) -> Array:
        """Return the variance of a lab result at each point before any is learned, noise included, (n,)."""
        stationary = 2 * LEVEL_VARIANCE + self.arccos + self.local + self.quick + self.slow + self.smooth
        constant = stationary + self.noise + NOISE_FLOOR
        from_features = (self.linear + self.arccos) * points[:, SQUARED_NORM]
        variances: Array = constant + from_features + points[:, GAP_DEVIATION] ** 2
        return variances


class KernelTerms:
    """This evaluates the kernel on pairs of points, and keeps the parts that its derivatives are made from."""

    def __init__(self, kernel: Kernel, pairs: PointPairs) -> None:
        self.pairs = pairs
        product, left_square, right_square, time_apart, same_regime, gap_covariance = pairs

        # This is an infinitely wide layer of ReLU units, which can curve and yet extrapolates in straight lines.
        # With a 1 appended to x and x′, and φ the angle between them, it is (‖x‖‖x′‖ sin φ + (π − φ) x · x′) / π.
        product_with_bias = product + 1
        area = _root((left_square + 1) * (right_square + 1) - product_with_bias * product_with_bias)
        # `area` is ‖x‖‖x′‖ sin φ, and `arccos_slope` is the factor of x · x′.
        self.arccos_area = kernel.arccos / np.pi * area
        self.arccos_slope = kernel.arccos / np.pi * (np.pi / 2 + np.arctan(product_with_bias / (area + 1e-20)))
        self.arccos = self.arccos_area + self.arccos_slope * product_with_bias

        # The paper's exponential kernel fades here, as what was true of an operating point need not stay true.
        self.distance = _root(left_square + right_square - 2 * product)
        self.local = kernel.local * _decay(time_apart * (-1 / kernel.local_time) - self.distance)

        quick_decay = _decay(time_apart * (-1 / kernel.quick_time)) * same_regime
        self.quick = kernel.quick * quick_decay
        # What a dead sensor hides changes slowly too, so half of a gap's variance is drift and half is noise.
        self.gap_drift = 0.5 * gap_covariance * quick_decay
        self.slow = kernel.slow * _decay(time_apart * (-1 / kernel.slow_time)) * same_regime
        self.smooth_age = (time_apart * (1 / kernel.smooth_time)).clip(0, _MAX_EXPONENT)
        self.smooth_decay = kernel.smooth * np.exp(-self.smooth_age) * same_regime
        self.smooth = self.smooth_decay * (1 + self.smooth_age)

        drift = self.quick + self.gap_drift + self.slow + self.smooth + LEVEL_VARIANCE * same_regime
        self.total: Array = LEVEL_VARIANCE + kernel.linear * product + self.arccos + self.local + drift


def _root(squares: Array) -> Array:
    """Return the square roots, in place. Rounding can leave a square just below zero."""
    roots: Array = np.sqrt(abs(squares), out=squares)
    return roots


def _decay(exponents: Array) -> Array:
    """Return the exponentials of negative exponents, in place."""
    decay: Array = np.exp(exponents.clip(-_MAX_EXPONENT, 0, out=exponents), out=exponents)
    return decay
