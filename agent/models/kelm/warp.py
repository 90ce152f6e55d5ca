"""The scale on which a model sees the target."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from agent.records import Array

_FENCE = 10  # times the distance from the median that three values in four stay within


class Warp(Struct, frozen=True):
    """Standardises, then bends by asinh((u − knee) / width): a logarithm far above the knee, and straight near it.

    Unlike a logarithm it takes any value. It is shifted and stretched to leave the mean where it was, with slope 1.
    """

    centre: float
    spread: float
    knee: float = 0.0  # standardised, like the width
    width: float | None = None  # None: not bent

    @classmethod
    def of(cls, values: Array) -> Self:
        median = np.median(values)
        reach = _FENCE * np.quantile(abs(values - median), 0.75, method="lower") or np.inf
        fenced = values.clip(median - reach, median + reach)
        centre = float(fenced.mean())
        spread = max(float(fenced.std()), 1e-6 * abs(centre)) or 1e-6
        return cls(centre, spread)

    def forward(self, values: Array) -> Array:
        standard = (values - self.centre) / self.spread
        if self.width is None:
            return standard
        bent: Array = self._stretch * (np.arcsinh((standard - self.knee) / self.width) + self._shift)
        return bent

    def backward(self, means: Array, variances: Array | float) -> tuple[Array, Array]:
        """The mean and deviation, in plant units, of what is normal on this scale."""
        deviations = np.sqrt(variances)
        if self.width is not None:
            angles = (means / self._stretch - self._shift).clip(-30, 30)
            means = self.knee + self.width * np.sinh(angles) * np.exp(np.minimum(variances / self._stretch**2, 1) / 2)
            deviations = deviations * self.width * np.cosh(angles) / self._stretch
        return self.centre + self.spread * means, self.spread * deviations

    def cost(self, values: Array, pull: Array) -> tuple[float, float, float]:
        """The −log Jacobian; and the slopes, by knee and log width, of that plus `pull` · forward(values)."""
        if self.width is None:
            return 0.0, 0.0, 0.0
        knee, width, stretch = self.knee, self.width, self._stretch
        offsets = (values - self.centre) / self.spread - knee
        radii = np.hypot(offsets, width)
        by_stretch = (pull @ self.forward(values) - len(values)) / stretch**2
        by_knee = by_stretch * knee + pull @ (1 - stretch / radii) - (offsets / radii**2).sum()
        by_width = by_stretch * width**2 - pull @ (stretch * offsets / radii + knee) + (width**2 / radii**2).sum()
        return float(np.log(radii / stretch).sum()), float(by_knee), float(by_width)

    @property
    def _stretch(self) -> float:
        return math.hypot(self.knee, self.width or 1)

    @property
    def _shift(self) -> float:
        return math.asinh(self.knee / (self.width or 1))
