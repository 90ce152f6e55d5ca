"""Finds the lone values that all the others contradict. They get so much noise that they teach next to nothing."""

import numpy as np

from agent.models.kelm.factor import Factor
from agent.records import Array

_MOST = 0.05  # of the values. More than that is a model that does not fit, and the next tuning's business


def added_noises(factor: Factor, values: Array, wild: float) -> Array:
    """What to add to each value's noise, so that no lone one lies more than `wild` deviations from the others' view.

    Left out, value i would be missed by αᵢ / E⁻¹ᵢᵢ, with variance 1 / E⁻¹ᵢᵢ.
    """
    added, surprises = np.zeros(len(values)), factor.forward(values)
    if (surprises**2 <= wild**2 * factor.pivots).all():
        return added
    inverse, weights, lone = factor.inverse(), factor.backward(surprises), np.ones(len(values), bool)
    for _ in range(1 + int(_MOST * len(values))):
        squares = lone * weights**2 / inverse.diagonal()
        worst = int(squares.argmax())
        if squares[worst] <= wild**2:
            break
        column = inverse[worst].copy()
        added[worst] = (squares[worst] / wild**2 - 1) / column[worst]
        # A wild value makes its neighbours look wild too, so its pull goes before the next is judged.
        share = column / (column[worst] + 1 / added[worst])
        weights -= share * weights[worst]
        inverse -= np.outer(share, column)
        lone[max(worst - 1, 0) : worst + 2] = False
        inverse[worst, worst] = column[worst]  # never read again, but it must stay above zero
    return added
