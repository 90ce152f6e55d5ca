"""The log: a line for each change of state, on standard error, in the form that the journal reads."""

import logging
import os
import sys
import time
from collections.abc import Iterable

from agent.errors import printable
from agent.records import Estimate

log = logging.getLogger(__name__)

_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}


class _Lines(logging.Formatter):
    """Names and reasons come from devices and people: none of them may start a line or steer a terminal."""

    def __init__(self, journal: bool) -> None:
        super().__init__()
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        if self._journal:
            prefix = f"<{_PRIORITIES.get(record.levelno, 7)}>"
        else:
            prefix = f"{time.strftime('%Y-%m-%dT%H:%M:%SZ', time.gmtime(record.created))} {record.levelname.lower()}: "
        trace = self.formatException(record.exc_info).splitlines() if record.exc_info else []
        return "\n".join(prefix + printable(line) for line in (record.getMessage(), *trace))


def start_logging() -> None:
    stream = os.fstat(sys.stderr.fileno())
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines(journal=os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"))
    logging.basicConfig(level=logging.ERROR, handlers=[handler])
    logging.getLogger("agent").setLevel(logging.INFO)
    logging.captureWarnings(True)


class StatusLog:
    def __init__(self) -> None:
        self._last: dict[str, tuple[str, str]] = {}

    def note(self, estimates: Iterable[Estimate]) -> None:
        """A line when a target's status, or its gravest reason, changes."""
        for estimate in estimates:
            code, text = (estimate.reasons[0].code, f": {estimate.reasons[0].text}") if estimate.reasons else ("", "")
            if self._last.get(estimate.target) != (estimate.status, code):
                self._last[estimate.target] = estimate.status, code
                level = logging.WARNING if estimate.status == "bad" else logging.INFO
                log.log(level, "%s is %s%s", estimate.target, estimate.status, text)
