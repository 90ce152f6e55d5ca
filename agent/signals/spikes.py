"""Finds readings that leap away for one scan, judging each by earlier readings alone."""

import numpy as np

from agent.records import Array
from agent.signals.columns import quantiles

MEMORY = 500  # rows that say what is usual
WARM_UP = 20
CHUNK = 4096
USUAL_JUMPS = 4  # a leap is this many times the 90th percentile of jumps: nine deviations of white noise


class SpikeFilter:
    """A spike is far from both readings before it, and outside the tag's recent band.

    So a true step loses its first reading only: the second is near the first.
    """

    def __init__(self, columns: int) -> None:
        self._past = np.empty((0, columns), np.float32)
        self._rows_to_refresh = WARM_UP
        self._leap = self._low = self._high = np.full(columns, np.nan)

    def find(self, values: Array, slow: Array) -> Array:
        """Which of these readings are spikes. `slow` marks the rows that are a bin or more after the one before."""
        spikes = np.zeros(values.shape, bool)
        start = 0
        while start < len(values):
            rows = slice(start, start + (CHUNK if len(self._past) == MEMORY else self._rows_to_refresh))
            joined = np.concatenate((self._past, values[rows]), dtype=np.float32)
            count = len(joined) - len(self._past)
            if len(self._past) >= WARM_UP:
                spikes[rows] = self._judge(joined[-count - 2 :], slow[rows])
            self._past = joined[-MEMORY:]
            self._rows_to_refresh -= count
            if self._rows_to_refresh <= 0:
                self._refresh()
            start += count
        return spikes

    def _judge(self, values: Array, slow: Array) -> Array:
        newest, last, earlier = values[2:], values[1:-1], values[:-2]
        leaps = np.fmin(abs(newest - last), abs(newest - earlier)) > self._leap
        spikes: Array = leaps & ((newest < self._low) | (newest > self._high))
        if spikes.any():
            spikes &= ~((last - earlier) * np.sign(newest - last) > abs(newest - last) / 3)  # already on its way
            # After a restart the band is that of the stop, and says nothing of how the tag now moves.
            rows, columns = spikes.nonzero()
            before = np.stack((last[rows, columns], earlier[rows, columns]))
            away = np.fmax(self._low[columns] - before.max(axis=0), before.min(axis=0) - self._high[columns])
            spikes[rows, columns] = ~(abs(newest[rows, columns] - before[0]) < away / 20)
            # Between slow rows the process itself can leap, and then it takes several tags with it.
            together = leaps.sum(axis=1) >= max(2, 0.25 * values.shape[1])
            spikes[slow & together] = False
        return spikes

    def _refresh(self) -> None:
        jumps = abs(np.diff(self._past, axis=0))
        moves = np.where(jumps > 0, jumps, np.nan)
        restless = (jumps > 0).sum(axis=0) >= np.maximum(0.1 * (jumps >= 0).sum(axis=0), 5)
        low, level, high = quantiles(self._past, (0.03, 0.5, 0.97))
        # A set point or a switch has no usual jump: only a leap of more than its whole size is suspect.
        leap = np.maximum(USUAL_JUMPS * quantiles(moves, (0.9,))[0], (high - low) / 2)
        self._leap = np.where(restless, leap, np.maximum(abs(level), 1))
        self._low, self._high = low - (high - low) / 2, high + (high - low) / 2
        self._rows_to_refresh = max(WARM_UP, len(self._past) // 5)
