"""This module defines and checks the settings of alarms."""

from typing import Literal

from agent.config.mistakes import Mistakes
from agent.config.values import ByteSize, ConfigTable, Duration

# This is the order of the bits in the alarm word. Controllers are wired to them, so add only at the end.
AlarmCode = Literal[
    "likely_out_of_spec",
    "lab_out_of_spec",
    "lab_held",
    "estimate_bad",
    "lab_overdue",
    "no_better_than_baseline",
    "source_down",
    "disk_low",
    "tag_fault",
    "lab_rejected",
    "output_down",
    "data_lost",
    "gateway_fault",
]


class AlarmSettings(ConfigTable, frozen=True):
    """The `[alarms]` table says when alarms are raised and cleared, and which are turned off."""

    delay: Duration = Duration(180)  # how long a condition must last
    chance: float = 0.7  # of being out of specification
    dead_band: float = 0.2  # how far below `chance` it must fall to clear
    disk_free: ByteSize = ByteSize(500 * 10**6)
    off: tuple[AlarmCode, ...] = ()

    def mistakes(self) -> Mistakes:
        if not 0 < self.chance <= 1:
            yield "chance", f"{self.chance:g} is not a chance. Use a number above 0 and at most 1, such as 0.7"
        elif not 0 <= self.dead_band < self.chance:
            yield "dead_band", f"it must be at least 0, and below `chance`, which is {self.chance:g}"
