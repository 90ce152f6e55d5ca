"""This module finds and checks the ties between targets.

A *related tag* carries one target's lab results or estimates, as an input of others. A target is *upstream* of those
that use its estimates, and must be estimated before them.
"""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from agent.config.formula import with_formula_inputs
from agent.config.mistakes import Mistakes, in_table, misplaced_keys, table_heading
from agent.config.tags import Tag
from agent.config.targets import Target


def related_tags(target: Target, tags: Mapping[str, Tag]) -> dict[str, Tag]:
    """Return the related tags that a target uses: as inputs, in its rules, or through formulas."""
    related = {name: tag for name, tag in tags.items() if tag.related_target}
    used = with_formula_inputs(target.tags, tags) if related else set()
    return {name: tag for name, tag in related.items() if name in used}


def upstream_targets(target: Target, tags: Mapping[str, Tag]) -> dict[str, str]:
    """Return the targets whose estimates this one uses, by the name of the tag that carries each."""
    return {name: tag.estimates_of for name, tag in related_tags(target, tags).items() if tag.estimates_of}


def estimation_order(targets: Mapping[str, Target], tags: Mapping[str, Tag]) -> list[str]:
    """List the targets so that each follows those upstream of it. A circle raises CycleError."""
    upstream = {name: upstream_targets(target, tags).values() for name, target in targets.items()}
    return [name for name in TopologicalSorter(upstream).static_order() if name in targets]


def with_related_targets(
    names: Iterable[str], targets: Mapping[str, Target], tags: Mapping[str, Tag], *, estimates_only: bool
) -> dict[str, Target]:
    """Return these targets, and all that they draw on, however indirectly."""
    found: dict[str, Target] = {}
    waiting = list(names)
    while waiting:
        name = waiting.pop(0)
        if name not in found:
            found[name] = targets[name]
            for tag in related_tags(targets[name], tags).values():
                if other := tag.estimates_of if estimates_only else tag.related_target:
                    waiting.append(other)
    return found


def related_target_mistakes(targets: Mapping[str, Target], tags: Mapping[str, Tag]) -> Mistakes:
    """Check each related tag, and that no target rests on itself."""
    for name, tag in tags.items():
        yield from in_table(f"tags.{name}", _tag_mistakes(tag, targets))
    try:
        yield from _own_result_mistakes(targets, tags)
        estimation_order(targets, tags)
    except CycleError as error:
        circle = error.args[1][::-1]  # each now uses the next, and the last is the first again
        ties = ", and ".join(f"{user} uses the estimates of {used}" for user, used in pairwise(circle))
        remedy = "Remove one of these inputs" if len(circle) > 2 else "Remove that input"
        yield f"targets.{circle[0]}.inputs", f"they form a circle: {ties}. {remedy}"
    except ValueError:
        return  # A formula cannot be parsed, which its own check reports.


def _tag_mistakes(tag: Tag, targets: Mapping[str, Target]) -> Mistakes:
    if not tag.estimates_of:
        yield from misplaced_keys(tag, ("refresh",), "a tag with `estimates_of`")
    if not tag.related_target:
        return
    key = "results_of" if tag.results_of else "estimates_of"
    if tag.source or tag.formula or (tag.results_of and tag.estimates_of):
        yield key, "a tag has only one of `source`, `formula`, `results_of` and `estimates_of`. Remove the others"
    if tag.related_target not in targets:
        heading = table_heading("targets", tag.related_target)
        yield key, f'there is no target "{tag.related_target}". Add {heading}, or mend the name'
    if tag.estimates_of:
        yield from misplaced_keys(tag, ("max_age",), "a tag of lab results")


def _own_result_mistakes(targets: Mapping[str, Target], tags: Mapping[str, Tag]) -> Mistakes:
    for name, target in targets.items():
        for tag_name, tag in related_tags(target, tags).items():
            if tag.results_of == name:
                circle = f"they form a circle: {name} uses its own lab results, through the tag {tag_name}"
                yield f"targets.{name}.inputs", f"{circle}. Remove that input, as its models follow them already"
