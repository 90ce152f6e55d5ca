"""This module loads a plant's recorded history, from files, data frames or a store."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from msgspec import structs

from agent.backtest.copied_results import copies_of_results, copy_warning
from agent.backtest.plant_record import PlantRecord, TargetOverrides
from agent.backtest.record_building import build_records
from agent.clock import iso
from agent.config import Config
from agent.config.tags import LAB, Tag
from agent.errors import InputError
from agent.records import Readings
from agent.service.composites import with_composite_span
from agent.service.name_matching import match_lab_names, with_config_defaults
from agent.tables.files.table_sources import Tables, table_sources
from agent.tables.read_options import ReadOptions
from agent.text import join_names

if TYPE_CHECKING:
    from agent.tables.lab.lab_reader import LabTable
    from agent.tables.process.process_reader import ProcessTable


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
    for record in build_records(config, overrides, wanted, tags, process.period, blocks, results):
        _check_overlap(record, process)
        with_spans = [with_composite_span(result, record.config) for result in record.results]
        related = [with_composite_span(result, record.related_config) for result in record.related_results]
        copied = copies_of_results(first_block, list(record.config.tags), record.results)
        leaks = [copy_warning(tag, record.target) for tag in copied]
        all_notes = [*leaks, *notes]
        records.append(replace(record, results=with_spans, related_results=related, notes=all_notes, leaks=leaks))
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
    records = build_records(config, overrides, targets, stored.tags, stored.period, stored.blocks, results)
    return [replace(record, events=stored.events, given_config=config) for record in records]
