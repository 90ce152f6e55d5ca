"""The online kernel machine: f(x) = Σ αᵢ k(x, xᵢ), with (K + I/γ) α = y kept solved as samples come and go."""

from collections.abc import Callable

import numpy as np

from agent.models.kelm.factor import Factor
from agent.records import Array

Kernel = Callable[[Array, Array], Array]  # points (n, width) and (m, width), to (n, m)


class Machine:
    """Holds at most `memory` samples. Forgetting a tenth costs little more than forgetting one, so it does that."""

    def __init__(self, kernel: Kernel, points: Array, values: Array, noises: Array, memory: int) -> None:
        """`noises` is 1/γ for each sample."""
        self._kernel, self._memory = kernel, memory
        self.points, self.values = points[-memory:].copy(), values[-memory:].copy()
        matrix = kernel(self.points, self.points)
        matrix[np.diag_indices_from(matrix)] += noises[-memory:]
        self._factor = Factor(matrix)
        self._forwarded = self._factor.forward(self.values)
        self.weights = self._factor.backward(self._forwarded)

    def learn(self, points: Array, values: Array, noises: Array) -> None:
        for point, value, noise in zip(points, values, noises, strict=True):
            if len(self.values) >= self._memory:
                self.forget(max(1, self._memory // 10))
            self._append(point, value, noise)
        self.weights = self._factor.backward(self._forwarded)

    def forget(self, count: int) -> None:
        """Forget the oldest samples, though not all of them."""
        self._factor.forget(count)
        self.points, self.values = self.points[count:], self.values[count:]
        self._forwarded = self._factor.forward(self.values)
        self.weights = self._factor.backward(self._forwarded)

    def predict(self, points: Array) -> Array:
        means: Array = self._kernel(points, self.points) @ self.weights
        return means

    def _append(self, point: Array, value: float, noise: float) -> None:
        self.points, self.values = np.vstack([self.points, point]), np.append(self.values, value)
        column = self._kernel(point[None], self.points)[0]
        forwarded = self._factor.forward(column[:-1])
        row = forwarded / self._factor.pivots
        self._factor.append(forwarded, max(column[-1] - row @ forwarded, 0.0) + noise)
        self._forwarded = np.append(self._forwarded, value - row @ self._forwarded)
