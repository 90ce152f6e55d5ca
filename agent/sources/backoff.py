"""When a source that is down is tried again."""

import math

from agent.clock import Clock
from agent.config import Config
from agent.records import Reason, Scan

LONGEST_REST = 30.0  # plant seconds
_LINE_SHARE = 0.05  # of a shared line's time, the most that waiting for a dead unit should take


class Backoff:
    """After each failure in a row a source rests for more periods: 0, 1, 3, 7 and so on."""

    def __init__(self, name: str, config: Config, clock: Clock) -> None:
        source = config.sources[name]
        others = [other for key, other in config.sources.items() if key != name and not other.is_opcua]
        neighbours = [other.every for other in others if other.endpoint == source.endpoint]
        self._harmless = clock.real(min(neighbours, default=math.inf)) / 2  # a wait that costs them no scan
        self._period, self._longest = clock.real(source.every), int(LONGEST_REST / source.every)
        self._rest = self._left = 0
        self._reason: Reason | None = None

    def resting(self) -> Reason | None:
        """Called once a period. Why the source is down, if it is not to be tried in this one."""
        self._left -= 1
        return self._reason if self._left >= 0 else None

    def after(self, scan: Scan) -> Scan:
        rest = 2 * self._rest + 1 if scan.down and self._reason else 0
        if scan.down and scan.took > self._harmless:
            rest = max(rest, int(scan.took / _LINE_SHARE / self._period))
        self._rest = self._left = min(rest, self._longest)
        self._reason = scan.down
        return scan
