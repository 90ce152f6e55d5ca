"""This module checks targets and formulas against the tags that they name."""

import re
from collections.abc import Collection, Mapping

from agent.clock import format_duration
from agent.config.formula import MAX_LOOK_BACK, Formula
from agent.config.formula_language import TIME_FUNCTIONS
from agent.config.mistakes import Mistakes, in_table, table_heading
from agent.config.tags import LAB, Tag
from agent.config.targets import MAX_INPUTS, MAX_WINDOW, ResultTag, Target
from agent.records import LONGEST_COMPOSITE


def derived_tag_mistakes(tags: Mapping[str, Tag]) -> Mistakes:
    """Check the formula of each derived tag. It may use any tag that is read, and the formulas above it."""
    available = {name for name, tag in tags.items() if not tag.formula}
    for name, tag in tags.items():
        if not tag.formula:
            continue
        if tag.source:
            yield f"tags.{name}.formula", "a tag has a source or a formula, not both. Remove one"
        yield from _formula_mistakes(f"tags.{name}.formula", tag.formula, available)
        available.add(name)


def target_mistakes(targets: Mapping[str, Target], tags: Mapping[str, Tag]) -> Mistakes:
    """Find the mistakes in all `[targets.NAME]` tables."""
    for name, tag in tags.items():
        if tag.source == LAB and name in targets:
            yield f"tags.{name}", "a lab tag cannot share a target's name. Rename one"
    for name, target in targets.items():
        yield from in_table(f"targets.{name}", _mistakes_of_one(target, tags))


def look_back_mistakes(tags: Mapping[str, Tag], targets: Mapping[str, Target], width: float) -> Mistakes:
    """Check the time spans in formulas and `running` rules against the width of a bin."""
    texts = [(f"tags.{name}.formula", name, tag.formula) for name, tag in tags.items() if tag.formula]
    texts += [(f"targets.{name}.running", each.running, each.running) for name, each in targets.items() if each.running]
    look_backs: dict[str, float] = {}
    for key, name, text in texts:
        try:
            formula = Formula(text)
        except ValueError:
            continue  # That is reported with the formula's other mistakes.
        for function, seconds in formula.spans:
            shortest = TIME_FUNCTIONS[function] * width
            if seconds < shortest:
                needs = f"{function} needs a time of at least {format_duration(shortest)}"
                yield key, f"{needs}, since each bin is {format_duration(width)}. Lengthen it"
        look_backs[name] = formula.look_back(look_backs)
        if formula.spans and look_backs[name] > MAX_LOOK_BACK * width:
            limit = f"{MAX_LOOK_BACK:,} bins ({format_duration(MAX_LOOK_BACK * width)})"
            yield (
                key,
                f"it may look back at most {limit}, with the formulas that it uses. Shorten it, or raise plant.bin",
            )


def _mistakes_of_one(target: Target, tags: Mapping[str, Tag]) -> Mistakes:
    yield from _tag_name_mistakes(target, tags)
    if target.lab:
        yield from _result_tag_mistakes(target.lab.tag, target, tags)
        yield from in_table("lab", _analyser_mistakes(target.lab, tags))
    if target.composite is not None and not 1 <= target.composite <= LONGEST_COMPOSITE:
        yield "composite", f'it must be from "1s" to "{LONGEST_COMPOSITE // 86400}d"'
    if target.running:
        yield from _formula_mistakes("running", target.running, tags)
    if not 1 <= target.window <= MAX_WINDOW:
        yield "window", f"{target.window} is not from 1 to {MAX_WINDOW} bins"
    yield from _grade_mistakes(target)
    yield from _limit_mistakes(target)
    yield from _advice_mistakes(target)


def _tag_name_mistakes(target: Target, tags: Mapping[str, Tag]) -> Mistakes:
    if not 1 <= len(target.inputs) <= MAX_INPUTS:
        yield "inputs", f"there are {len(target.inputs)}. Name from 1 to {MAX_INPUTS} tags"
    elif len(set(target.inputs)) < len(target.inputs):
        yield "inputs", "a tag is named twice. Name each once"
    named = [("inputs", name) for name in target.inputs]
    if target.grade:
        named.append(("grade", target.grade))
    if target.lab:
        named += [(f"lab.{key}", name) for key, name in target.lab.tags.items()]
    for key, name in named:
        if name not in tags:
            yield key, f'there is no tag "{name}". Add {table_heading("tags", name)}, or mend the name'


def _result_tag_mistakes(name: str, target: Target, tags: Mapping[str, Tag]) -> Mistakes:
    if name in target.inputs:
        yield "lab.tag", "the tag that carries the results cannot be an input. Remove it from inputs"
    tag = tags.get(name)
    if tag and not tag.is_measured:
        yield "lab.tag", "results arrive only on a tag that is read from a device. Name that one, and use its scale"


def _analyser_mistakes(result_tag: ResultTag, tags: Mapping[str, Tag]) -> Mistakes:
    if result_tag.delay is None and not result_tag.sampled:
        yield "delay", "missing. Add it, or `sampled` if a tag gives the time sampled"
    if result_tag.delay is not None and result_tag.sampled:
        yield "delay", "the time sampled comes from `delay` or from `sampled`, not both. Remove one"
    if result_tag.every is not None and result_tag.every < 1:
        yield "every", 'it must be at least "1s"'
    for key, name in result_tag.tags.items():
        if name in tags and result_tag.tag in tags and tags[name].source != tags[result_tag.tag].source:
            yield key, "it must be read in the same scan as the results. Name a tag of the same source"


def _grade_mistakes(target: Target) -> Mistakes:
    if target.grade_specs and not target.grade:
        yield "grade_specs", "it needs `grade`, the tag that says which grade is being made"
    for grade in target.grade_specs:
        if not re.fullmatch("0|-?[1-9][0-9]*", grade):
            yield f"grade_specs.{grade}", "a grade is a whole number, as the grade tag gives it, with no zero before it"


def _limit_mistakes(target: Target) -> Mistakes:
    limits = {"spec": target.spec, "range": target.range}
    limits |= {f"grade_specs.{grade}": spec for grade, spec in target.grade_specs.items()}
    limits |= {f"adjustable.{name}.limits": adjustable.limits for name, adjustable in target.adjustable.items()}
    for key, pair in limits.items():
        if pair and not pair[0] < pair[1]:
            yield key, "the first number must be below the second. For one limit alone, use inf or -inf as the other"


def _advice_mistakes(target: Target) -> Mistakes:
    for key, names in (("adjustable", target.adjustable), ("responding", target.responding or ())):
        for name in names:
            if name not in target.inputs:
                yield key, f'"{name}" is not among the inputs. Add it there'
    for name, adjustable in target.adjustable.items():
        if not adjustable.step > 0:
            yield f"adjustable.{name}.step", "it must be above zero"


def _formula_mistakes(key: str, text: str, available: Collection[str]) -> Mistakes:
    try:
        formula = Formula(text)
    except ValueError as error:
        yield key, str(error)
        return
    for name in formula.tags:
        if name not in available:
            yield key, f'there is no tag "{name}" (a formula may use only formulas above it)'
