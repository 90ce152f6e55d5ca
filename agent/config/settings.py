"""This module defines the whole config, and runs every table's checks on it."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from msgspec import field

from agent.clock import Clock
from agent.config.addresses import Listener, port_clashes
from agent.config.alarms import AlarmSettings
from agent.config.formula import formulas_of, look_backs, with_formula_inputs
from agent.config.lab import LabSettings
from agent.config.mistakes import Mistakes, count_mistakes, in_table, range_mistakes, zone_mistakes
from agent.config.notify import Route, route_mistakes
from agent.config.outputs.catalog import Outputs
from agent.config.outputs.controller import controller_point_mistakes
from agent.config.related_targets import related_target_mistakes
from agent.config.sources.source import Source
from agent.config.sources.source_checks import source_mistakes
from agent.config.storage import StorageSettings
from agent.config.tag_checks import tag_mistakes
from agent.config.tags import Tag
from agent.config.target_checks import derived_tag_mistakes, look_back_mistakes, target_mistakes
from agent.config.targets import DesignerSettings, Target
from agent.config.values import ConfigTable, Duration, Finite, parse_time_zone
from agent.config.web import WebSettings

MAX_TARGETS = 100
MAX_SPAN = 100_000  # bins
MIN_SPEED = 0.001  # of a simulation, in plant seconds for each real second
MAX_SPEED = 100_000
_LATEST_TIME = 2e11  # Unix seconds in the year 8307: dates end soon after

_SourceType = TypeVar("_SourceType", bound=Source)


class PlantSettings(ConfigTable, frozen=True):
    """The `[plant]` table holds what applies to the whole gateway."""

    name: str = "plant"
    timezone: str | None = None
    data_dir: Path = Path("/var/lib/plantgate")
    bin: Duration = Duration(60)
    tag_lists: tuple[Path, ...] = ()  # spreadsheets with a row for each further tag

    @property
    def zone(self) -> ZoneInfo:
        """Return the zone in which times are shown."""
        return self.stated_zone or parse_time_zone("UTC")

    @property
    def stated_zone(self) -> ZoneInfo | None:
        """Return the zone in which times without an offset are read. With none, they are refused."""
        return None if self.timezone is None else parse_time_zone(self.timezone)

    def bin_for(self, period: float) -> Duration:
        """Return the bin width for data that has one row each `period` seconds.

        It is our own bin, or the multiple of it that covers a longer period, so that bundles still fit.
        """
        return Duration(self.bin * max(1, math.ceil(period / self.bin - 0.1)))


class SimulationSettings(ConfigTable, frozen=True):
    """The `[simulation]` table runs the daemon on the simulator's clock. `plantgate simulate` writes it."""

    speed: Finite
    start: Finite
    anchor: Finite


class Config(ConfigTable, frozen=True):
    """A config is the whole file. Each source and each of its tags has the settings type of its protocol."""

    plant: PlantSettings = field(default_factory=PlantSettings)
    sources: dict[str, Source] = {}
    tags: dict[str, Tag] = {}
    targets: dict[str, Target] = {}
    designer: DesignerSettings = field(default_factory=DesignerSettings)
    outputs: Outputs = field(default_factory=Outputs)
    storage: StorageSettings = field(default_factory=StorageSettings)
    lab: LabSettings = field(default_factory=LabSettings)
    web: WebSettings = field(default_factory=WebSettings)
    alarms: AlarmSettings = field(default_factory=AlarmSettings)
    notify: dict[str, Route] = {}
    simulation: SimulationSettings | None = None

    def source_as(self, name: str, kind: type[_SourceType]) -> _SourceType:
        """Return a source whose protocol the caller knows, as that protocol's settings type."""
        source = self.sources[name]
        assert isinstance(source, kind)
        return source

    def resolve_aliases(self, columns: Sequence[str]) -> tuple[str, ...]:
        """Return a file's column names, with each alias replaced by its tag's name."""
        tag_of_alias = {alias: name for name, tag in self.tags.items() for alias in tag.aliases}
        return tuple(column if column in self.tags else tag_of_alias.get(column, column) for column in columns)

    def with_formula_inputs(self, tags: Iterable[str]) -> set[str]:
        """Return these tags, and every tag that their formulas use, directly or through other formulas."""
        return with_formula_inputs(tags, self.tags)

    def bin_columns(self, targets: Iterable[Target] | None = None) -> dict[str, Tag]:
        """Return all that has a column in the bins, or only what these targets need: tags, and then `running` rules."""
        tags = self.tags
        if targets is None:
            targets = self.targets.values()
        else:
            targets = list(targets)
            needed = self.with_formula_inputs(tag for target in targets for tag in target.tags)
            tags = {name: tag for name, tag in tags.items() if name in needed}
        return tags | {column: Tag(formula=column) for target in targets if (column := target.running_column)}

    def look_back(self, target: Target) -> float:
        """Return the seconds of earlier bins that are enough to work out a target's formulas and its rule."""
        return max(look_backs(formulas_of(self.bin_columns([target])), self.plant.bin).values(), default=0.0)

    @property
    def summary(self) -> str:
        """Say how many sources, tags and targets there are."""
        return f"sources {len(self.sources)}, tags {len(self.tags)}, targets {len(self.targets)}"

    @property
    def clock(self) -> Clock:
        """Return the plant's clock, which is the real one unless this is a simulation."""
        if self.simulation:
            return Clock(self.simulation.speed, self.simulation.start, self.simulation.anchor)
        return Clock()


def config_mistakes(config: Config) -> Mistakes:
    """Find each key whose value has the right type, but is out of range or disagrees with another key."""
    if config.plant.timezone is not None:
        yield from zone_mistakes("plant.timezone", config.plant.timezone)
    durations = {
        "plant.bin": config.plant.bin,
        "designer.every": config.designer.every,
        "designer.budget": config.designer.budget,
    }
    for key, seconds in durations.items():
        if seconds < 1:
            yield key, 'it must be at least "1s"'
    yield from count_mistakes("targets", len(config.targets), MAX_TARGETS)
    if config.simulation:
        yield from range_mistakes("simulation.speed", config.simulation.speed, MIN_SPEED, MAX_SPEED)
        if not -_LATEST_TIME / 4 < config.clock.now() < _LATEST_TIME:
            yield "simulation", "this clock shows no date. Run `plantgate simulate` again, or remove the table"
    yield from source_mistakes(config.sources)
    yield from tag_mistakes(config.tags, config.sources)
    yield from derived_tag_mistakes(config.tags)
    yield from target_mistakes(config.targets, config.tags)
    yield from related_target_mistakes(config.targets, config.tags)
    yield from _span_mistakes(config)
    yield from look_back_mistakes(config.tags, config.targets, config.plant.bin)
    yield from in_table("outputs", config.outputs.mistakes(config.targets, config.plant.bin))
    yield from controller_point_mistakes(config.outputs.controllers, config.sources, config.tags, config.targets)
    yield from in_table("storage", config.storage.mistakes())
    yield from in_table("lab", config.lab.mistakes())
    yield from in_table("web", config.web.mistakes())
    yield from in_table("alarms", config.alarms.mistakes())
    yield from route_mistakes(config.notify, config.alarms)
    yield from port_clashes(_listeners(config))


def _listeners(config: Config) -> dict[str, Listener]:
    """Return everything that opens a port, by the name of its table."""
    listeners: dict[str, Listener] = {"web": config.web} if config.web.enabled else {}
    for name, output in config.outputs.by_name().items():
        if output.listener:
            listeners[f"outputs.{name}"] = output.listener
    return listeners


def _span_mistakes(config: Config) -> Mistakes:
    """Check the durations over which the engine keeps every bin in memory."""
    longest = MAX_SPAN * max(config.plant.bin, 1)
    for name, target in config.targets.items():
        for key, seconds in (("settle", target.settle), ("lead", target.lead)):
            if seconds > longest:
                yield f"targets.{name}.{key}", f"it may span at most {MAX_SPAN:,} bins. Shorten it, or raise plant.bin"
