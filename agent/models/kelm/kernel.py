"""The tuned kernel: three terms on the scaled features, and three on the time sampled."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from agent.records import Array

LEVEL = 1.0  # the prior variance of the target's level, and again of each regime's bias
NOISE_FLOOR = 1e-5  # keeps the matrix positive definite when samples repeat
_FADED = 50.0  # e⁻⁵⁰ is as good as nothing, and exponentials that underflow are five times slower
# The columns of a point. The scaled features follow.
TIME, REGIME, DOUBT, SQUARE, FEATURES = range(5)


class Pairs(NamedTuple):
    """All that the kernel needs of two points. The arrays broadcast to one shape."""

    product: Array  # x · x′
    left: Array  # x · x
    right: Array  # x′ · x′
    apart: Array  # |t − t′|, in usual lab intervals
    together: Array  # whether they share a regime
    doubt: Array  # the product of the deviations that their gaps add

    @classmethod
    def of(cls, left: Array, right: Array) -> "Pairs":
        return cls(
            left[:, FEATURES:] @ right[:, FEATURES:].T,
            left[:, SQUARE, None],
            right[:, SQUARE],
            abs(left[:, TIME, None] - right[:, TIME]),
            left[:, REGIME, None] == right[:, REGIME],
            left[:, DOUBT, None] * right[:, DOUBT],
        )


class Kernel(Struct, frozen=True):
    """Variances are those of the standardised target, and times are in usual lab intervals."""

    linear: float
    hinged: float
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
        return Terms(self, Pairs.of(left, right)).total

    def noises(self, points: Array) -> Array:
        noises: Array = self.noise + NOISE_FLOOR + points[:, DOUBT] ** 2 / 2
        return noises

    def variances(self, points: Array) -> Array:
        """Of a lab value at each point, before any is known."""
        steady = 2 * LEVEL + self.hinged + self.local + self.quick + self.slow + self.smooth + self.noise + NOISE_FLOOR
        variances: Array = steady + (self.linear + self.hinged) * points[:, SQUARE] + points[:, DOUBT] ** 2
        return variances


class Terms:
    """The kernel's value, with the parts that its slopes are made from."""

    def __init__(self, kernel: Kernel, pairs: Pairs) -> None:
        product, left, right, apart, together, doubt = pairs
        # Arc-cosine kernel of order 1: an endless layer of rectifiers, which bends and yet extrapolates in lines.
        lifted = product + 1
        area = np.sqrt(np.maximum((left + 1) * (right + 1) - lifted * lifted, 0))
        self.hinge_area = kernel.hinged / np.pi * area
        self.hinge_slope = kernel.hinged / np.pi * (np.pi / 2 + np.arctan(lifted / (area + 1e-100)))
        self.hinged = self.hinge_area + self.hinge_slope * lifted
        # The paper's exponential kernel, fading with time: what held at one operating point need not hold for ever.
        self.distance = np.sqrt(np.maximum(left + right - 2 * product, 0))
        self.local = kernel.local * _faded(apart * (1 / kernel.local_time) + self.distance)
        # Drift. What a dead sensor hides changes slowly too, so half of the doubt counts here and half as noise.
        fading = _faded(apart * (1 / kernel.quick_time)) * together
        self.quick = kernel.quick * fading
        self.hidden = doubt / 2 * fading
        self.slow = kernel.slow * _faded(apart * (1 / kernel.slow_time)) * together
        self.smooth_age = np.minimum(apart * (1 / kernel.smooth_time), _FADED)
        self.smooth_decay = kernel.smooth * np.exp(-self.smooth_age) * together
        self.smooth = self.smooth_decay * (1 + self.smooth_age)
        drift = self.quick + self.hidden + self.slow + self.smooth + LEVEL * together
        self.total: Array = LEVEL + kernel.linear * product + self.hinged + self.local + drift


def _faded(ages: Array) -> Array:
    faded: Array = np.exp(-np.minimum(ages, _FADED))
    return faded
