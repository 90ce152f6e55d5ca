"""This module chooses the targets to replay, and gives each its results and a config of its own."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from agent.backtest.plant_record import PlantRecord, TargetOverrides
from agent.config import Config
from agent.config.mistakes import Mistakes
from agent.config.related_targets import related_target_mistakes, upstream_targets, with_related_targets
from agent.config.settings import MAX_TARGETS, config_mistakes
from agent.config.tags import LAB, Tag, lab_input_names
from agent.config.targets import MAX_INPUTS, Target
from agent.errors import InputError
from agent.records import LabResult, Readings
from agent.service.input_checks import lab_names
from agent.text import join_names


def build_records(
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
