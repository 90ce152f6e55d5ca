"""This module checks that what a sister has learned can serve a target of this gateway."""

from collections.abc import Iterator, Sequence

from agent.clock import format_duration
from agent.config import Config
from agent.errors import InputError, printable
from agent.models.bundle.manifest import bins_in_step, units_differ
from agent.store.sisters import StoredSister
from agent.text import join_names


def common_inputs(origin: str, tags: Sequence[str], target: str, config: Config) -> tuple[str, ...]:
    """Return those of the target's inputs that are among the sister's tags. Raise InputError if none is."""
    inputs = config.targets[target].inputs
    common = tuple(tag for tag in inputs if tag in tags)
    if not common:
        raise InputError(
            printable(
                f"{origin}: the sister has no tag in common with {target}. It has {join_names(tags)}, and {target} "
                f"takes {join_names(inputs)}. Add the sister's name for each tag to its `aliases` in the config."
            )
        )
    return common


def check_sister(sister: StoredSister, target: str, config: Config) -> None:
    """Raise InputError, with every reason, unless the sister fits the target."""
    common_inputs(sister.origin, sister.tags, target, config)
    mismatches = [*_unit_mismatches(sister, target, config), *_window_mismatches(sister, target, config)]
    if mismatches:
        raise InputError("\n".join(printable(f"{sister.origin}: {mismatch}.") for mismatch in mismatches))


def _unit_mismatches(sister: StoredSister, name: str, config: Config) -> Iterator[str]:
    target = config.targets[name]
    if units_differ(sister.target_units, target.units):
        yield (
            f'the sister\'s target is in "{sister.target_units}", and {name} is in "{target.units}". '
            "Choose a sister with the same units, or correct the config if they are only spelled differently"
        )
    for tag, units in zip(sister.tags, sister.units, strict=True):
        if tag in target.inputs and units_differ(units, config.tags[tag].units):
            yield (
                f'the sister has "{tag}" in "{units}", and this plant has it in "{config.tags[tag].units}". '
                "Give the tag the sister's units, with `scale` and `offset`, or a name that the sister lacks"
            )


def _window_mismatches(sister: StoredSister, name: str, config: Config) -> Iterator[str]:
    target = config.targets[name]
    bins_per_step = bins_in_step(sister.bin, config.plant.bin)
    if not bins_per_step or (bins_per_step > 1 and sister.kind == "results"):
        yield (
            f"the sister's bin is {format_duration(sister.bin)}, and this plant's is "
            f"{format_duration(config.plant.bin)}. Give both the same plant.bin"
        )
    elif sister.kind == "bundle" and bins_per_step * sister.steps > target.window:
        yield (
            f"the sister's bundle takes {bins_per_step * sister.steps} bins, and targets.{name}.window is "
            f"{target.window}. Raise that"
        )
    if sister.lead != target.lead:
        yield f"the sister's lead is {sister.lead:g} s, and that of {name} is {target.lead:g} s. Make them equal"
