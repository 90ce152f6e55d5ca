"""This module turns a kernel machine's output, which is on a warped scale, into a prediction in plant units."""

import numpy as np

from agent.models.contract import Prediction
from agent.models.kelm.kernel_machine import KernelMachine
from agent.models.kelm.warp import Warp
from agent.records import Array

_RECENT_RESULTS = 50  # whose median predictive variance stands in where none is computed

# How far a prediction may go beyond the learned values, as a share of their range.
_MARGIN = 1.0
_WARPED_MARGIN = 0.1  # less, because undoing a warp extrapolates exponentially


class WarpedOutput:
    """This holds the usual predictive variance and the bounds of a prediction, as the machine now stands."""

    def __init__(self, warp: Warp, machine: KernelMachine) -> None:
        self._warp = warp
        recent = np.sort(machine.factor.pivots[-_RECENT_RESULTS:])
        self._usual_variance = float(recent[len(recent) // 2])
        low = machine.values.min()
        high = machine.values.max()
        margin = (high - low) * (_MARGIN if warp.width is None else _WARPED_MARGIN)
        self._lowest = low - margin
        self._highest = high + margin

    def prediction(self, means: Array, variances: Array | None = None) -> Prediction:
        """Bound the means and undo the warp. The prediction has a deviation only if `variances` are given."""
        used_variances = self._usual_variance if variances is None else variances
        bounded = means.clip(self._lowest, self._highest)
        mean, deviation = self._warp.backward(bounded, used_variances)
        extrapolated = None if (bounded == means).all() else self._warp.backward(means, used_variances)[0]
        return Prediction(mean, None if variances is None else deviation, extrapolated)
