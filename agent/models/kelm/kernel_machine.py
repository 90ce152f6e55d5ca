"""This module is online kernel ridge regression: f(x) = Σ αᵢ k(x, xᵢ), with (K + I/γ) α = y kept solved.

That is also the posterior mean of a Gaussian process with noise variance 1/γ. In the factorisation LDLᵀ of
K + I/γ, L⁻¹y holds the innovations (each value less its prediction from those before it), and D their variances.
"""

from collections.abc import Callable

import numpy as np

from agent.models.kelm.ldl import LdlFactor
from agent.models.kelm.outliers import outlier_variances
from agent.records import Array

KernelFunction = Callable[[Array, Array], Array]  # from points (n, width) and (m, width) to (n, m)
_BLOCK_ROWS = 32  # of the kernel matrix worked out at once, so that the temporaries stay in the cache
_PREDICTED_ROWS = 16  # worked out at once in a long prediction, for the same reason
_SOLVED_TOGETHER_FROM = 128  # points, for which it pays to unpack the factor


class KernelMachine:
    """This regressor learns one sample at a time, and remembers at most `memory` of them.

    When it is full it forgets the oldest tenth, which costs little more than forgetting one.
    """

    def __init__(
        self,
        kernel: KernelFunction,
        points: Array,
        values: Array,
        noises: Array,
        memory: int,
        outlier_threshold: float = np.inf,
    ) -> None:
        """Fit points (n, width) to values (n,), whose noise variances, 1/γ, are `noises` (n,).

        An isolated value beyond `outlier_threshold` standard deviations gets extra noise: the further, the more.
        """
        self._kernel = kernel
        self._memory = memory
        self._outlier_threshold = outlier_threshold
        self.points = np.array(points[-memory:], order="F")
        self.values = values[-memory:].astype(np.float64)
        self.factor = self._factorise(noises[-memory:])
        extra_noises = outlier_variances(self.factor, self.values, outlier_threshold)
        if extra_noises.any():
            self.factor = self._factorise(noises[-memory:] + extra_noises)
        self.outliers = extra_noises > 0  # among the samples given here; `learn` does not update it
        self._last_extra_noise = float(extra_noises[-1])
        self._last_was_outlier = self._last_extra_noise > 0
        self._innovations = self.factor.forward(self.values)  # the paper's m
        self.alpha = self.factor.backward(self._innovations)

    def learn(self, points: Array, values: Array, noises: Array) -> None:
        """Add these samples, in order."""
        for point, value, noise in zip(points, values, noises, strict=True):
            if len(self.values) >= self._memory:
                self.forget(max(1, self._memory // 10))
            self._append(point, value, noise)
        self.alpha = self.factor.backward(self._innovations)

    def forget(self, count: int) -> None:
        """Forget the oldest `count` samples. At least one must remain."""
        self.factor.forget(count)
        self.points = self.points[count:]
        self.values = self.values[count:]
        self._innovations = self.factor.forward(self.values)
        self.alpha = self.factor.backward(self._innovations)

    def predict(self, points: Array) -> Array:
        """Return the posterior mean at each point, (m,)."""
        means: Array = self._kernel(points, self.points) @ self.alpha
        return means

    def predict_with_explained_variance(self, points: Array) -> tuple[Array, Array]:
        """Return the means, and kᵀE⁻¹k: how much the samples lessen each point's prior variance. Both are (m,)."""
        if len(points) >= _SOLVED_TOGETHER_FROM:
            blocks = np.array_split(points, len(points) // _PREDICTED_ROWS)
            rows = np.concatenate([self._kernel(block, self.points) for block in blocks])
            explained = np.square(self.factor.whiten(rows.T)).sum(axis=0)
        else:
            rows = self._kernel(points, self.points)
            explained = np.array([self.factor.forward(row) ** 2 @ (1 / self.factor.pivots) for row in rows])
        return rows @ self.alpha, explained

    def _factorise(self, noises: Array) -> LdlFactor:
        matrix = np.zeros((len(noises), len(noises)))
        for start in range(0, len(matrix), _BLOCK_ROWS):
            end = start + _BLOCK_ROWS
            matrix[start:end, :end] = self._kernel(self.points[start:end], self.points[:end])
        matrix[np.diag_indices_from(matrix)] += noises
        return LdlFactor(matrix)

    def _append(self, point: Array, value: float, noise: float) -> None:
        points = np.empty((len(self.points) + 1, len(point)), order="F")
        points[:-1] = self.points
        points[-1] = point
        self.points = points
        self.values = np.append(self.values, value)
        column = self._kernel(point[None], self.points)[0]
        forwarded = self.factor.forward(column[:-1])
        innovation, variance = self._innovation(value, forwarded, column[-1], noise)
        is_outlier = innovation**2 > self._outlier_threshold**2 * variance
        extra_noise = 0.0
        if is_outlier and self._last_was_outlier and innovation * self._innovations[-1] > 0:
            # Two in a row on one side are real, and both count in full. No row yet depends on the last pivot.
            self.factor.pivots[-1] = max(self.factor.pivots[-1] - self._last_extra_noise, noise)
            innovation, variance = self._innovation(value, forwarded, column[-1], noise)
        elif is_outlier:
            extra_noise = (innovation / self._outlier_threshold) ** 2 - variance
        self._last_extra_noise = extra_noise
        self._last_was_outlier = is_outlier
        self.factor.append(forwarded, variance + extra_noise)
        self._innovations = np.append(self._innovations, innovation)

    def _innovation(self, value: float, forwarded: Array, prior_variance: float, noise: float) -> tuple[float, float]:
        """Return a new value's innovation and the variance of that: the paper's m and d."""
        row = forwarded / self.factor.pivots
        innovation = float(value - row @ self._innovations)
        variance = max(float(prior_variance - row @ forwarded), 0.0) + noise
        return innovation, variance
