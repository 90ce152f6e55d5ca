"""This module loads a plant's recorded history, from files or from a store, with the config to replay it under."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from msgspec import structs

from agent.clock import format_duration, iso
from agent.config import Config
from agent.config.settings import MAX_TARGETS, config_mistakes
from agent.config.tags import LAB, Tag
from agent.config.targets import MAX_INPUTS, Target
from agent.errors import InputError
from agent.records import Event, LabResult, Readings
from agent.service.composites import with_composite_span
from agent.service.name_matching import match_lab_names, with_config_defaults
from agent.store.sisters import StoredSister
from agent.tables.files.table_sources import Tables, table_sources
from agent.tables.read_options import ReadOptions
from agent.text import join_names

if TYPE_CHECKING:
    from agent.tables.lab.lab_reader import LabTable
    from agent.tables.process.process_reader import ProcessTable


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
    sister: StoredSister | None = None  # what the target starts from

    @property
    def all_notes(self) -> list[str]:
        """List the notes on how the files were read, and add one on the bin width and the window's length."""
        width = self.config.plant.bin
        steps = self.config.targets[self.target].window
        reach = format_duration(width * steps)
        return [*self.notes, f"Each bin is {format_duration(width)}, and each estimate looks back {reach} at most."]


def load_record(
    process_tables: Tables,
    lab_tables: Tables,
    options: ReadOptions,
    config: Config | None = None,
    overrides: TargetOverrides | None = None,
) -> PlantRecord:
    """Read the record of one target, as `load_records` does. Lab results of several targets are refused."""
    return only_record(load_records(process_tables, lab_tables, options, config, overrides))


def only_record(records: Sequence[PlantRecord]) -> PlantRecord:
    """Return the one record, or ask the user to choose among several."""
    if len(records) > 1:
        targets = join_names([record.target for record in records])
        raise InputError(f"The lab results are of {targets}. Choose one with --target NAME.")
    return records[0]


def load_records(
    process_tables: Tables,
    lab_tables: Tables,
    options: ReadOptions,
    config: Config | None = None,
    overrides: TargetOverrides | None = None,
) -> list[PlantRecord]:
    """Read a record for each target. The readings and the lab results are each a path, a data frame or a list of them.

    Without a config, every tag of the readings is an input.
    """
    from agent.tables.files.encoding_notes import add_notes_to_errors
    from agent.tables.plant_files import read_plant

    config = config or Config()
    overrides = overrides or TargetOverrides()
    options = with_config_defaults(options, config) if config.targets else options
    # Lab inputs and aliases may be in any column of the lab file.
    every_column = overrides.lab_inputs or config.lab.aliases or any(tag.source == LAB for tag in config.tags.values())
    sources = table_sources(process_tables, "process"), table_sources(lab_tables, "lab")
    process, lab = read_plant(*sources, replace(options, targets=()) if every_column else options)
    with add_notes_to_errors([*process.encoding_notes, *lab.encoding_notes]):
        records = _from_tables(process, lab, options, config, overrides)
    return [
        replace(record, given_config=config, read_options=options, lab_units=lab.units.get(record.target, ""))
        for record in records
    ]


def _from_tables(
    process: "ProcessTable", lab: "LabTable", options: ReadOptions, config: Config, overrides: TargetOverrides
) -> list[PlantRecord]:
    """Build the records from the tables that were read, giving their columns the config's names."""
    config_names = match_lab_names(config, list(dict.fromkeys(result.target for result in lab.results)), {})
    results = [structs.replace(result, target=config_names.get(result.target, result.target)) for result in lab.results]
    wanted = [config_names.get(name, name) for name in options.targets]
    tags = config.resolve_aliases(process.tags)
    if not config.targets:
        known = {name: Tag(units=process.units.get(name, "")) for name in tags}
        plant = structs.replace(config.plant, timezone=options.lab_timezone or options.timezone or "UTC")
        config = structs.replace(config, tags=known | config.tags, plant=plant)

    def blocks() -> Iterator[Readings]:
        return (Readings(block.times, tags, block.values) for block in process.blocks())

    records = []
    for record in _build_records(config, overrides, wanted, tags, process.period, blocks, results):
        _check_overlap(record, process)
        with_spans = [with_composite_span(result, record.config) for result in record.results]
        records.append(replace(record, results=with_spans, notes=[*process.notes, *lab.notes]))
    return records


def _check_overlap(record: PlantRecord, process: "ProcessTable") -> None:
    if not any(process.first <= result.sampled_at <= process.last + process.period for result in record.results):
        sampled = f"{iso(record.results[0].sampled_at)} to {iso(record.results[-1].sampled_at)}"
        raise InputError(
            f"{record.target}: the lab results ({sampled}) all lie outside the readings "
            f"({iso(process.first)} to {iso(process.last)}). Export both files for the same period."
        )


def load_stored_records(config: Config, targets: Sequence[str], overrides: TargetOverrides) -> list[PlantRecord]:
    """Read a record for each target from a gateway's store, which may be in use."""
    from agent.service.stored_history import stored_history

    stored = stored_history(config)
    results = [result for result in stored.results if result.state != "withdrawn"]
    records = _build_records(config, overrides, targets, stored.tags, stored.period, stored.blocks, results)
    return [replace(record, events=stored.events, given_config=config) for record in records]


def _build_records(
    config: Config,
    overrides: TargetOverrides,
    wanted: Sequence[str],
    tags: Sequence[str],
    period: float,
    blocks: Callable[[], Iterator[Readings]],
    results: Sequence[LabResult],
) -> list[PlantRecord]:
    """Choose the targets, and build a record for each."""
    columns = list(dict.fromkeys(result.target for result in results))
    if absent := [name for name in overrides.lab_inputs if name not in columns]:
        raise InputError(f"--lab-input: the lab results have no {join_names(absent)}. They have {join_names(columns)}.")
    all_tags = config.tags | {name: Tag(source=LAB) for name in overrides.lab_inputs if name not in config.tags}
    lab_tags = {name for name, tag in all_tags.items() if tag.source == LAB}
    name_of_column = _choose_targets([name for name in columns if name not in lab_tags], wanted, config)
    if overrides.spec and len(name_of_column) > 1:
        raise InputError(
            "--spec is that of one target. Choose one with --target NAME, or give each its own in a config."
        )
    plant = structs.replace(config.plant, bin=config.plant.bin_for(period))
    records = []
    for column, name in name_of_column.items():
        target = _apply_overrides(config.targets.get(name) or Target((*tags, *overrides.lab_inputs)), overrides)
        replay_config = Config(plant, tags=_needed_tags(target, all_tags), targets={name: target})
        _check_replay_config(replay_config, name, tags)
        target_results = [structs.replace(result, target=name) for result in results if result.target == column]
        target_results.sort(key=lambda result: result.sampled_at)
        lab_tag_results = [
            result for result in results if result.target in lab_tags and result.target in replay_config.tags
        ]
        records.append(PlantRecord(replay_config, name, blocks, target_results, lab_tag_results))
    return records


def _check_replay_config(config: Config, name: str, tags: Sequence[str]) -> None:
    """Refuse a target's config if it has a mistake, or needs a tag that the readings lack."""
    if errors := [f"{key.split('.')[-1]}: {hint}." for key, hint in config_mistakes(config)]:
        raise InputError("\n".join(errors))
    measured = [tag for tag, definition in config.tags.items() if not definition.formula and definition.source != LAB]
    if absent := [tag for tag in measured if tag not in tags]:
        raise InputError(
            f"The readings have no {join_names(absent)}, which {name} needs. They have {join_names(tags)}. "
            "Give each tag its column's name under `aliases` in the config."
        )


def _choose_targets(columns: Sequence[str], wanted: Sequence[str], config: Config) -> dict[str, str]:
    """Choose the lab columns to estimate, and give each the name of its target."""
    if absent := [name for name in wanted if name not in columns]:
        raise InputError(f"There are no lab results of {join_names(absent)} to estimate.")
    chosen = list(dict.fromkeys(wanted)) or [name for name in config.targets if name in columns] or list(columns)
    if not chosen:
        raise InputError("There are no lab results to estimate.")
    if len(chosen) > MAX_TARGETS:
        raise InputError(
            f"There are {len(chosen):,} targets, and the limit is {MAX_TARGETS}. Choose with --target NAME."
        )
    unknown = [name for name in chosen if name not in config.targets]
    if not config.targets or not unknown:
        return {name: name for name in chosen}
    if len(chosen) == len(config.targets) == 1:
        return {chosen[0]: next(iter(config.targets))}
    remedy = "Choose one with --target NAME." if len(config.targets) == 1 else "Rename it."
    raise InputError(
        f'The lab column "{unknown[0]}" is none of the targets {join_names(list(config.targets))}. {remedy}'
    )


def _apply_overrides(target: Target, overrides: TargetOverrides) -> Target:
    given = {key: value for key, value in vars(overrides).items() if value is not None and key != "lab_inputs"}
    target = structs.replace(target, adjustable={}, responding=None, lab=None, **given)
    if len(target.inputs) > MAX_INPUTS:
        raise InputError(
            f"There are {len(target.inputs)} tags, and the limit is {MAX_INPUTS}. Choose with --input TAG."
        )
    return target


def _needed_tags(target: Target, tags: dict[str, Tag]) -> dict[str, Tag]:
    """Return the target's tags and those that their formulas use, without their sources and addresses."""
    try:
        needed = set(target.tags)
    except ValueError as error:
        raise InputError(f"--running: {error}.") from None
    if unknown := sorted(needed - set(tags)):
        raise InputError(f"There is no tag {join_names(unknown)}. The tags are {join_names(list(tags))}.")
    needed = Config(tags=tags).with_formula_inputs(needed)
    return {
        name: Tag(LAB if tag.source == LAB else None, tag.formula, tag.units, tag.range, max_age=tag.max_age)
        for name, tag in tags.items()
        if name in needed
    }
