"""The faults that the simulator can be asked for."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from agent.config.values import Duration
from agent.errors import InputError
from agent.records import Array

SERVERS = ("modbus", "opcua")
SERVER_FAULTS = ("off", "silent", "late")
TAG_FAULTS = ("dead", "frozen", "spike", "sentinel", "missing")
SENTINEL = -9999.0


@dataclass(frozen=True)
class Fault:
    """Befalls a server or a tag. Its times are plant seconds from the start."""

    kind: str
    subject: str
    after: float = 0.0
    lasts: float = math.inf

    @classmethod
    def parse(cls, text: str, tags: Collection[str]) -> "Fault":
        """From KIND:SUBJECT, KIND:SUBJECT@AFTER or KIND:SUBJECT@AFTER+LASTS."""
        match = re.fullmatch(r"(\w+):(.+?)(?:@(\d[^@+]*)(?:\+([^@+]+))?)?", text)
        if not match or match[1] not in SERVER_FAULTS + TAG_FAULTS:
            kinds = ", ".join(SERVER_FAULTS + TAG_FAULTS)
            raise InputError(f'--fault "{text}": write it as frozen:feed@2h+30min. The kinds are {kinds}.')
        kind, subject, after, lasts = match.groups()
        if subject not in (subjects := SERVERS if kind in SERVER_FAULTS else tags):
            raise InputError(f'--fault "{text}": "{subject}" is not one of {", ".join(list(subjects)[:20])}.')
        try:
            return cls(kind, subject, Duration.parse(after or "0s"), Duration.parse(lasts) if lasts else math.inf)
        except ValueError as error:
            raise InputError(f'--fault "{text}": {error}.') from None

    def active(self, elapsed: float) -> bool:
        return self.after <= max(elapsed, 0) < self.after + self.lasts


class Instruments:
    """Turns the plant's true row into what faulty instruments show."""

    def __init__(self, tags: Sequence[str], faults: Sequence[Fault]) -> None:
        self._faults = [(tags.index(fault.subject), fault) for fault in faults if fault.kind in TAG_FAULTS]
        self._frozen: dict[Fault, float] = {}

    def show(self, row: Array, elapsed: float) -> tuple[Array, set[int]]:
        """The row, changed in place, and the columns that the device does not have."""
        missing = set()
        for column, fault in self._faults:
            if not fault.active(elapsed):
                continue
            if fault.kind == "missing":
                missing.add(column)
            elif fault.kind == "frozen":
                row[column] = self._frozen.setdefault(fault, row[column])
            else:
                row[column] = {"dead": math.nan, "sentinel": SENTINEL, "spike": 1.5 * row[column]}[fault.kind]
        return row, missing
