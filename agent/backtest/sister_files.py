"""This module gives a backtest's records a sister plant, from its store or bundle, or from its two exported files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from click import format_filename
from msgspec import structs

from agent.backtest.copied_results import share_a_run
from agent.backtest.plant_record import PlantRecord
from agent.config import Config
from agent.engine.history_replay import pair_history
from agent.errors import InputError
from agent.models.sister.pooled_model import SisterResults
from agent.packing import unpack
from agent.records import Array, Readings
from agent.service.composites import with_composite_span
from agent.service.name_matching import match_lab_names
from agent.service.sister.sister_checks import common_inputs
from agent.service.sister.sister_notes import describe_taken
from agent.service.sister.sister_reading import choose_target, from_pairings, own_names, read_sister
from agent.store.sisters import StoredSister
from agent.tables.files.table_sources import TableSource
from agent.tables.lab.lab_reader import LabTable
from agent.tables.plant_files import read_plant
from agent.tables.process.process_reader import ProcessTable

_OWN_RESULTS_WARNING = (
    "The sister has lab results of this very plant. It gives them away, so that no score can be trusted. "
    "Choose another plant, or a part of the history that ends before this one begins."
)


@dataclass(frozen=True)
class SisterChoice:
    """This names a backtest's sister: either `path`, or else `process` and `lab`."""

    path: Path | None = None  # a data directory, a store, a backup or a bundle
    process: Sequence[TableSource] = ()
    lab: Sequence[TableSource] = ()
    target: str | None = None  # the target's name at the sister, if it has another


def with_sister(records: Sequence[PlantRecord], choice: SisterChoice) -> list[PlantRecord]:
    """Return the records, each with what it takes from the sister. Several targets are matched by name alone."""
    if choice.target and len(records) > 1:
        raise InputError("--sister-target is that of one target. Choose one with --target NAME.")
    if choice.path is None:
        options = replace(records[0].read_options, targets=())
        process, lab = read_plant(choice.process, choice.lab, options)
    warmed = []
    for record in records:
        config = _with_aliases_and_units(record)
        asked = record.target if len(records) > 1 else choice.target
        if choice.path is None:
            sister = _from_tables(format_filename(str(choice.lab[0])), process, lab, asked, record, config)
            reading_notes = [f"The sister: {note}" for note in (*process.notes, *lab.notes)]
        else:
            sister = read_sister(choice.path, record.target, config, asked)
            reading_notes = []
        notes = [*record.notes, *reading_notes, *describe_taken(sister, record.target, config)]
        is_itself = sister.kind == "results" and share_a_run(record.results, _values_of(sister))
        leaks = [_OWN_RESULTS_WARNING] if is_itself else []
        warmed.append(replace(record, sister=sister, notes=[*notes, *leaks], leaks=[*record.leaks, *leaks]))
    return warmed


def _values_of(sister: StoredSister) -> Array:
    return unpack(sister.content, SisterResults).examples.values


def _with_aliases_and_units(record: PlantRecord) -> Config:
    """Return the record's config with what only a sister needs: the tags' aliases, and the lab file's units."""
    config = record.config
    given = record.given_config.tags
    tags = {
        name: structs.replace(tag, aliases=given[name].aliases) if name in given else tag
        for name, tag in config.tags.items()
    }
    target = config.targets[record.target]
    target = structs.replace(target, units=target.units or record.lab_units)
    return structs.replace(config, tags=tags, targets={record.target: target})


def _from_tables(
    origin: str, process: ProcessTable, lab: LabTable, asked: str | None, record: PlantRecord, config: Config
) -> StoredSister:
    """Pair the sister's results with windows that are cut as this plant's are, with its bin and its rules."""
    name = record.target
    columns = list(dict.fromkeys(result.target for result in lab.results))
    config_names = match_lab_names(record.given_config, columns, {})
    own_name_of = {column: config_names.get(column, column) for column in columns}
    lab_tags = {column: own for column, own in own_name_of.items() if own in config.tags}
    same_target = next((column for column, own in own_name_of.items() if own == name), name)
    candidates = [column for column in columns if column not in lab_tags]
    column = choose_target(origin, candidates, same_target, same_target if asked == name else asked, config)

    tags = own_names(process.tags, config)
    shared = _for_shared_tags(origin, config, name, [*tags, *lab_tags.values()])
    results = [
        with_composite_span(structs.replace(result, target=name), shared)
        for result in sorted(lab.results, key=lambda result: result.sampled_at)
        if result.target == column
    ]
    lab_tag_results = [
        structs.replace(result, target=lab_tags[result.target]) for result in lab.results if result.target in lab_tags
    ]
    blocks = (Readings(block.times, tags, block.values) for block in process.blocks())
    pairings = pair_history(shared, blocks, results, lab_tag_results)
    units = {own: process.units.get(theirs, "") for theirs, own in zip(process.tags, tags, strict=True)}
    sister = from_pairings(origin, pairings, (), units, lab.units.get(column, ""), name, config)
    return structs.replace(sister, target=column)


def _for_shared_tags(origin: str, config: Config, name: str, measured: Sequence[str]) -> Config:
    """Return the config without the inputs and rules that need a tag which the sister lacks."""

    def can_give(tags: Collection[str]) -> bool:
        return all(tag in measured or config.tags[tag].formula for tag in config.with_formula_inputs(tags))

    formulas = [tag for tag in config.tags if tag not in measured and can_give([tag])]
    target = config.targets[name]
    target = structs.replace(target, inputs=common_inputs(origin, [*measured, *formulas], name, config))
    if not can_give(target.rule_tags):
        target = structs.replace(target, running=None, grade=None)
    return structs.replace(config, targets={name: target})
