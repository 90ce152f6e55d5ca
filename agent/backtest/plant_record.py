"""This module loads a plant's recorded history, from files or from a store, with the config to replay it under."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from msgspec import structs

from agent.backtest.copied_results import copy_warnings
from agent.clock import format_duration, iso
from agent.config import Config
from agent.config.mistakes import Mistakes
from agent.config.related_targets import related_target_mistakes, upstream_targets, with_related_targets
from agent.config.settings import MAX_TARGETS, config_mistakes
from agent.config.tags import LAB, Tag, lab_input_names
from agent.config.targets import MAX_INPUTS, Target
from agent.errors import InputError
from agent.records import Event, LabResult, Readings
from agent.service.composites import with_composite_span
from agent.service.input_checks import lab_names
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

    Without a config, every tag of the readings is an input, unless it bears the name of a target.
    """
    from agent.tables.files.encoding_notes import add_notes_to_errors
    from agent.tables.plant_files import read_plant

    config = config or Config()
    overrides = overrides or TargetOverrides()
    options = with_config_defaults(options, config) if config.targets else options
    # Lab inputs, related targets and aliases may be in any column of the lab file.
    has_lab_inputs = any(tag.source == LAB or tag.related_target for tag in config.tags.values())
    every_column = has_lab_inputs or overrides.lab_inputs or overrides.estimate_inputs or config.lab.aliases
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
    all_tags = config.resolve_aliases(process.tags)
    copies = [] if config.targets else _lab_copies(all_tags, wanted or [each.target for each in results], overrides)
    kept = [position for position, tag in enumerate(all_tags) if tag not in copies]
    tags = tuple(all_tags[position] for position in kept)
    notes = [*process.notes, *lab.notes]
    if copies:
        notes.append(
            f"Left out of the inputs, as the lab has results of that name: {join_names(copies)}. "
            "A copy of the results would give them away. If it is a sensor, rename it or name it with --input."
        )
        if not tags:
            raise InputError("Every tag of the readings is in the lab results too. Choose with --target NAME.")
    if not config.targets:
        known = {name: Tag(units=process.units.get(name, "")) for name in tags}
        plant = structs.replace(config.plant, timezone=options.lab_timezone or options.timezone or "UTC")
        config = structs.replace(config, tags=known | config.tags, plant=plant)

    def blocks() -> Iterator[Readings]:
        for block in process.blocks():
            yield Readings(block.times, tags, block.values[:, kept] if copies else block.values)

    first_block = next(blocks())
    records = []
    for record in _build_records(config, overrides, wanted, tags, process.period, blocks, results):
        _check_overlap(record, process)
        with_spans = [with_composite_span(result, record.config) for result in record.results]
        related = [with_composite_span(result, record.related_config) for result in record.related_results]
        warnings = copy_warnings(first_block, list(record.config.tags), record.results)
        records.append(replace(record, results=with_spans, related_results=related, notes=[*warnings, *notes]))
    return records


def _lab_copies(tags: Sequence[str], targets: Sequence[str], overrides: TargetOverrides) -> list[str]:
    """List the tags that are named as a target or a lab input is, unless they were asked for as inputs.

    A table that joins the lab's results to the readings has each at its time sampled, before it was known.
    """
    lab_columns = {name.casefold() for name in (*targets, *overrides.lab_inputs, *overrides.estimate_inputs)}
    asked_for = {*(overrides.inputs or ()), overrides.grade} - set(overrides.lab_inputs)
    return [tag for tag in tags if tag.casefold() in lab_columns and tag not in asked_for]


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
    for option, names in (("--lab-input", overrides.lab_inputs), ("--estimate-input", overrides.estimate_inputs)):
        if absent := [name for name in names if name not in columns]:
            raise InputError(
                f"{option}: the lab results have no {join_names(absent)}. They have {join_names(columns)}."
            )
    added_tags = _tags_for_overrides(config, overrides, wanted)
    all_tags = config.tags | added_tags
    lab_tags = {name for name, tag in all_tags.items() if tag.source == LAB}
    name_of_column = _choose_targets([name for name in columns if name not in lab_tags], wanted, config)
    if overrides.spec and len(name_of_column) > 1:
        raise InputError(
            "--spec is that of one target. Choose one with --target NAME, or give each its own in a config."
        )
    plant = structs.replace(config.plant, bin=config.plant.bin_for(period))
    targets = {name: _apply_overrides(target, TargetOverrides()) for name, target in config.targets.items()}
    for name in (*name_of_column.values(), *(name for name in overrides.estimate_inputs if name not in targets)):
        target = _apply_overrides(targets.get(name) or Target((*tags, *overrides.lab_inputs)), overrides)
        targets[name] = structs.replace(target, inputs=_with_added_tags(name, target.inputs, added_tags, overrides))
    _raise_mistakes(related_target_mistakes(targets, all_tags))
    records = []
    for column, name in name_of_column.items():
        replay_config = Config(plant, tags=_needed_tags([targets[name]], all_tags), targets={name: targets[name]})
        related_targets = with_related_targets([name], targets, all_tags, estimates_only=False)
        related_config = Config(plant, tags=_needed_tags(related_targets.values(), all_tags), targets=related_targets)
        _check_replay_config(related_config, name, tags, columns)
        target_results = [structs.replace(result, target=name) for result in results if result.target == column]
        target_results.sort(key=lambda result: result.sampled_at)
        lab_tag_results = _results_of(lab_input_names(replay_config.tags).values(), results)
        record = PlantRecord(
            replay_config, name, blocks, target_results, lab_tag_results, related_config=related_config
        )
        if upstream_targets(targets[name], all_tags):
            record = replace(record, related_results=_results_of(lab_names(related_config), results))
        records.append(record)
    return records


def _tags_for_overrides(config: Config, overrides: TargetOverrides, wanted: Sequence[str]) -> dict[str, Tag]:
    """Make the tags that `--lab-input` and `--estimate-input` ask for. A lab input may be a target as well."""
    targets = {*config.targets, *wanted, *overrides.estimate_inputs}
    tags = {
        name: Tag(results_of=name) if name in targets else Tag(source=LAB)
        for name in overrides.lab_inputs
        if name not in config.tags
    }
    return tags | {f"{name}_estimate": Tag(estimates_of=name) for name in overrides.estimate_inputs}


def _with_added_tags(
    name: str, inputs: Sequence[str], added: Mapping[str, Tag], overrides: TargetOverrides
) -> tuple[str, ...]:
    """Give a target the estimates that were asked for, unless it is upstream itself, and never its own results."""
    estimate_tags = [tag for tag, definition in added.items() if definition.estimates_of]
    unwanted = {tag for tag, definition in added.items() if definition.results_of == name}
    if name in overrides.estimate_inputs:
        unwanted.update(estimate_tags)
    return tuple(tag for tag in (*inputs, *(tag for tag in estimate_tags if tag not in inputs)) if tag not in unwanted)


def _results_of(names: Iterable[str], results: Sequence[LabResult]) -> list[LabResult]:
    wanted = set(names)
    return [result for result in results if result.target in wanted]


def _raise_mistakes(mistakes: Mistakes) -> None:
    if errors := [f"{key.split('.')[-1]}: {hint}." for key, hint in mistakes]:
        raise InputError("\n".join(errors))


def _check_replay_config(config: Config, name: str, tags: Sequence[str], lab_columns: Sequence[str]) -> None:
    """Refuse a config if it has a mistake, or if the files lack what this target or one upstream of it needs."""
    _raise_mistakes(config_mistakes(config))
    for replayed, target in with_related_targets([name], config.targets, config.tags, estimates_only=True).items():
        needed = config.bin_columns([target])
        if absent := [tag for tag, definition in needed.items() if definition.is_measured and tag not in tags]:
            raise InputError(
                f"The readings have no {join_names(absent)}, which {replayed} needs. They have {join_names(tags)}. "
                "Give each tag its column's name under `aliases` in the config."
            )
        related = dict.fromkeys(tag.related_target for tag in needed.values())
        if absent := [other for other in related if other and other not in lab_columns]:
            raise InputError(
                f"The lab results have no {join_names(absent)}, which {replayed} needs. "
                f"They have {join_names(lab_columns)}. Export those results too."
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
    given = {
        key: value for key, value in vars(overrides).items() if value is not None and key in Target.__struct_fields__
    }
    target = structs.replace(target, adjustable={}, responding=None, lab=None, **given)
    if len(target.inputs) > MAX_INPUTS:
        raise InputError(
            f"There are {len(target.inputs)} tags, and the limit is {MAX_INPUTS}. Choose with --input TAG."
        )
    return target


def _needed_tags(targets: Iterable[Target], tags: dict[str, Tag]) -> dict[str, Tag]:
    """Return the targets' tags and those that their formulas use, without their sources and addresses."""
    try:
        needed = {tag for target in targets for tag in target.tags}
    except ValueError as error:
        raise InputError(f"--running: {error}.") from None
    if unknown := sorted(needed - set(tags)):
        raise InputError(f"There is no tag {join_names(unknown)}. The tags are {join_names(list(tags))}.")
    needed = Config(tags=tags).with_formula_inputs(needed)
    return {name: _without_address(tag) for name, tag in tags.items() if name in needed}


def _without_address(tag: Tag) -> Tag:
    return Tag(
        source=LAB if tag.source == LAB else None,
        formula=tag.formula,
        results_of=tag.results_of,
        estimates_of=tag.estimates_of,
        refresh=tag.refresh,
        units=tag.units,
        range=tag.range,
        max_age=tag.max_age,
    )
