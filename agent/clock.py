"""This module gives the plant's time, and formats times and durations.

Every time in the program is a float of seconds since 1970 in UTC.
"""

import time
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

Span = tuple[float, float]  # its start and its end

# Each unit has its symbol, its length in seconds, and the shortest duration that is shown in it.
_DURATION_UNITS = (
    ("d", 86400, 2 * 86400),
    ("h", 3600, 90 * 60),
    ("min", 60, 60),
)


@dataclass(frozen=True)
class Clock:
    """A clock tells plant time, which in a simulation may run faster than real time.

    It reads `start` at the real time `anchor`, and runs `speed` times as fast. The default is the real clock.
    Processes that are given the same three numbers agree on the time.
    """

    speed: float = 1.0
    start: float = 0.0
    anchor: float = 0.0

    @property
    def simulated(self) -> bool:
        return self.speed != 1 or self.start != self.anchor

    def now(self) -> float:
        return self.start + (time.time() - self.anchor) * self.speed

    def monotonic(self) -> float:
        """Return plant seconds from an arbitrary origin, which do not jump when the system clock is set."""
        return time.monotonic() * self.speed

    def real_seconds(self, seconds: float) -> float:
        """Convert a duration in plant seconds to real seconds."""
        return seconds / self.speed


def iso(moment: float) -> str:
    """Format a time as ISO 8601 in UTC, as it is in every file that the program writes."""
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")


def format_local(moment: float, zone: tzinfo) -> str:
    """Format a time for people to read, as the minute on the plant's wall clock.

    A minute that came twice, as the clocks went back, has its offset.
    """
    local = datetime.fromtimestamp(moment, zone)
    came_twice = local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset()
    return local.isoformat(" ", "minutes") if came_twice else local.strftime("%Y-%m-%d %H:%M")


def format_duration(seconds: float) -> str:
    """Round a duration for people to read, as in `40 s`, `12 min`, `2.5 h` or `3 d`."""
    for symbol, length, shortest in _DURATION_UNITS:
        if abs(seconds) >= shortest:
            count = seconds / length
            decimals = 1 if abs(count) < 10 else 0
            return f"{round(count, decimals):g} {symbol}"
    return f"{round(seconds, 1):g} s"
