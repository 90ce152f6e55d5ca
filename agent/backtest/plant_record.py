"""This module defines a plant's recorded history as a backtest takes it, and the settings that may be overridden."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from agent.clock import format_duration
from agent.config import Config
from agent.config.related_targets import upstream_targets
from agent.records import Event, LabResult, Readings
from agent.store.sisters import StoredSister
from agent.tables.read_options import ReadOptions


@dataclass(frozen=True)
class TargetOverrides:
    """These are the target's settings that the command line gives. Each overrides the config's setting of that name."""

    inputs: tuple[str, ...] | None = None
    running: str | None = None
    spec: tuple[float, float] | None = None
    lead: float | None = None
    window: int | None = None
    grade: str | None = None
    preset: str | None = None
    lab_inputs: tuple[str, ...] = ()  # lab columns that are inputs, not targets
    estimate_inputs: tuple[str, ...] = ()  # targets whose estimates are inputs of the others


@dataclass(frozen=True)
class PlantRecord:
    """A plant record holds the readings and the lab results of one target, with a config for that target alone."""

    config: Config  # with the one target, and only the tags that it needs
    target: str
    blocks: Callable[[], Iterator[Readings]]  # each call reads the readings again from the start
    results: list[LabResult]  # the target's, in the order sampled
    lab_tag_results: list[LabResult]
    events: Sequence[Event] = ()
    notes: Sequence[str] = ()
    given_config: Config = field(default_factory=Config)  # the user's own, with its sources and addresses
    read_options: ReadOptions = field(default_factory=ReadOptions)
    lab_units: str = ""  # the target's, if its lab file states them
    related_config: Config = field(default_factory=Config)  # with the target, all that it draws on, and their tags
    related_results: Sequence[LabResult] = ()  # those that the targets upstream of it need
    sister: StoredSister | None = None  # what the target starts from
    leaks: Sequence[str] = ()  # the notes which say that something gives the target's results away

    @property
    def all_notes(self) -> list[str]:
        """List the notes on how the files were read, and add one on the bin width and the window's length."""
        width = self.config.plant.bin
        steps = self.config.targets[self.target].window
        reach = format_duration(width * steps)
        notes = [*self.notes, f"Each bin is {format_duration(width)}, and each estimate looks back {reach} at most."]
        for tag, name in upstream_targets(self.config.targets[self.target], self.config.tags).items():
            notes.append(f"The input {tag} is the estimate of {name}, which is replayed first.")
        return notes
