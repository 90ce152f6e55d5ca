"""This module measures where a sister's signals usually stand, and how far from that they stand at this plant."""

from typing import Self

import numpy as np
from msgspec import Struct

from agent.records import Array
from agent.signals.columns import moments

_HALF_TAKEN_AT = 3.0  # standard deviations of difference, of which half is taken for an offset
_ALIKE_DEVIATIONS = 4.0
_ALIKE_SHARE_OF_MEAN = 0.5


class Levels(Struct, frozen=True):
    """These are the means and standard deviations of some signals at the sister, each (signals,)."""

    means: Array
    deviations: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        """Measure values of shape (rows, signals), in which NaN is a gap."""
        return cls(*moments(values))

    def offsets(self, differences: Array) -> Array:
        """Return how much of each difference in level is a lasting offset between the plants.

        A plant wanders, so a short stay within the sister's usual range says little, and is shrunk towards zero.
        A difference far beyond that range is taken in full. NaN gives zero.
        """
        differences = np.nan_to_num(differences)
        squares = differences**2
        totals = squares + (_HALF_TAKEN_AT * self.deviations) ** 2
        offsets: Array = differences * np.divide(squares, totals, out=np.zeros(len(totals)), where=totals > 0)
        return offsets

    def are_plausible(self, differences: Array) -> bool:
        """Tell whether most of the known differences are of a size that two plants of one kind could show."""
        limits = np.maximum(_ALIKE_DEVIATIONS * self.deviations, _ALIKE_SHARE_OF_MEAN * abs(self.means))
        plausible = np.count_nonzero(abs(differences) <= limits)
        known = np.count_nonzero(~np.isnan(differences))
        return bool(2 * plausible > known)
