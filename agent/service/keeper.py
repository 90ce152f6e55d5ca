"""Keeps a gateway going through a full disk, a damaged store and a clock that steps."""

import logging
import math
import sqlite3
import time as real_time
from collections.abc import Iterator
from contextlib import contextmanager

from agent.errors import PlantgateError
from agent.records import Reason
from agent.service.gateway import STEP_BACK, Gateway
from agent.service.starting import recovered
from agent.store.format import FAULTS, is_damage

log = logging.getLogger(__name__)

CLOCK_SET = 1577836800  # the start of 2020: a real clock that reads less has lost its time
DISK_FULL = Reason("not_stored", "Readings and estimates are not being stored: the disk is full or failing.")
CLOCK_UNSET = Reason("not_stored", "Readings and estimates are not being stored: the computer's clock is not set.")


class Keeper:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway  # replaced by a reload or a recovery
        self.storing = True
        self.committed_at = -math.inf

    def commit(self) -> None:
        self.committed_at = real_time.monotonic()
        with self.surviving():
            self._note_storing(self.gateway.store.commit(), "the disk is full")

    def is_set(self, time: float) -> bool:
        return time >= CLOCK_SET or self.gateway.config.simulation is not None

    def why_not_stored(self) -> Reason | None:
        if not self.storing:
            return DISK_FULL
        return None if self.gateway.time is None or self.is_set(self.gateway.time) else CLOCK_UNSET

    def follow_clock(self, time: float) -> None:
        """After a step back the bins just before now are not the latest, so the window starts empty."""
        gateway, width = self.gateway, self.gateway.config.plant.bin
        before = gateway.engine.binner.closed_until if gateway.time is None else gateway.time
        back = time < before - STEP_BACK * width
        if back or (gateway.lacks_bins and gateway.time is not None and time > before + STEP_BACK * width):
            self.commit()
            self.gateway.time = time - width
            with self.surviving():
                self.gateway.start_engine(None if back else self.gateway, with_bins=not back)

    @contextmanager
    def surviving(self) -> Iterator[None]:
        """A fault of the store ends the block, and nothing else."""
        try:
            yield
        except (*FAULTS, OSError) as error:
            self._survive(error)

    @contextmanager
    def refusing(self) -> Iterator[None]:
        """And it is told to whoever asked."""
        try:
            yield
        except (*FAULTS, OSError) as error:
            self._survive(error)
            hint = (
                "It has been replaced from a backup. Do" if is_damage(error) else "Free some room on the disk, and do"
            )
            raise PlantgateError(f"The store failed: {error}. {hint} this again: twice is safe.") from None

    def _survive(self, error: Exception) -> None:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
            raise error  # our own mistake, and no fault of the disk
        if is_damage(error):
            self.gateway.store.close()
            self.gateway = recovered(self.gateway.config, str(error), self.gateway.time)
        else:
            self._note_storing(False, str(error))

    def _note_storing(self, storing: bool, why: str) -> None:
        if storing and not self.storing:
            log.info("Readings and estimates are being stored again")
        elif self.storing and not storing:
            log.error("Readings and estimates are not being stored: %s. The estimates go on", why)
        self.storing = storing
