"""This module lays out the status document on one terminal screen, for `plantgate status`."""

import textwrap
from collections.abc import Iterator, Sequence

from msgspec.structs import replace
from rich.console import Group
from rich.table import Table
from rich.text import Text

from agent.clock import format_duration
from agent.engine.target_view import BASELINES
from agent.errors import printable
from agent.reports.formatting import model_name, number, percent, specification
from agent.reports.status import phrases
from agent.reports.status.overview import Overview, TargetState
from agent.text import join_names

_STYLES = {"good": "", "uncertain": "bold yellow", "bad": "bold red"}
_WARNING = _STYLES["uncertain"]
_FAULT = _STYLES["bad"]
_BARS = "▁▂▃▄▅▆▇█"
_MAX_DETAILED_TARGETS = 2  # with more targets than this, each gets only one line
_SCREEN_LINES = 23  # of a screen, less the prompt
_TEXT_WIDTH = 70  # columns, of 80
_MAX_LISTED = 3

Row = tuple[str, Text]


def screen(overview: Overview) -> Group:
    """Lay out the whole screen. With many targets, lines are cut short and grouped so that it still fits."""
    simulated = ", simulated" if overview.simulated else ""
    clock = f"{phrases.format_time(overview, overview.time)} {overview.timezone}{simulated}"
    lines = [_text(f"{overview.plant}  ", "bold") + _text(f"{clock}  {overview.page or ''}")]
    if overview.daemon != "running":
        lines.append(_text(phrases.DAEMON_WARNINGS[overview.daemon], _FAULT))
    rows = list(_gateway_rows(overview))
    count = len(overview.targets)
    disk = "disk", _text(phrases.disk_usage(overview), _WARNING if overview.disk and overview.disk.low else "")
    if count <= _MAX_DETAILED_TARGETS:
        return Group(
            *lines, Text(), _detailed_targets(overview), Text(), _grid([*rows, *_designer_rows(overview), disk])
        )
    for _, line in (*rows, disk):
        line.no_wrap = True
        line.overflow = "ellipsis"
    # Two blank lines, the disk's line, and the table's header and caption take five more.
    room = _SCREEN_LINES - len(lines) - len(rows) - 5
    designer = _designer_rows(overview)
    if count + _height(designer) > room:
        designer = _designer_rows(overview, by_outcome=True)
    table = _target_table(overview, max(_MAX_DETAILED_TARGETS + 1, room - _height(designer)))
    return Group(*lines, Text(), table, Text(), _grid([*rows, *designer, disk]))


def sparkline(values: Sequence[float | None]) -> str:
    """Draw the values as a row of bars, with a space for each that is not known."""
    known = [value for value in values if value is not None]
    low = min(known, default=0)
    high = max(known, default=0)
    steps = (len(_BARS) - 1) / (high - low) if high > low else 0
    return "".join(" " if value is None else _BARS[round((value - low) * steps)] for value in values).lstrip()


def _detailed_targets(overview: Overview) -> Table:
    rows: list[Row] = []
    for name, target in overview.targets.items():
        value, interval, status, age = _estimate_cells(target, "({})", "{} old")
        rows.append(
            (name, Text("  ").join([*filter(None, (value, interval, status, age)), _text(sparkline(target.recent))]))
        )
        mark = phrases.reason_mark(target) if target.status == "good" else ""  # the others stand out by their colour
        rows += [("", _text(mark + reason.text, _STYLES[target.status])) for reason in target.reasons[:2]]
        rows += [("", line) for line in _target_details(overview, target) if line]
    return _grid(rows)


def _target_details(overview: Overview, target: TargetState) -> Iterator[Text]:
    """Yield the lines under a target's estimate: specification and lab, accuracy, and the most influential tags."""
    facts = []
    if spec := specification(target.spec):
        chance = "" if target.out_of_spec is None else f", {percent(target.out_of_spec)} chance outside"
        facts.append(f"Spec {spec}{chance}.")
    if target.lead and target.forecast is not None:
        facts.append(f"In {format_duration(target.lead)}: {phrases.format_value(target, target.forecast)}.")
    if result := target.last_result:
        facts.append(f"Lab {result.qualifier}{result.value:g} at {phrases.format_time(overview, result.sampled_at)}.")
    yield _text(" ".join(facts))
    if target.analyser_drift is not None:
        yield _text(f"The analyser reads {target.analyser_drift:+.3g} from the lab, which is allowed for.")
    yield _text(phrases.accuracy(target), _WARNING if target.beats_last_lab is False else "")
    yield _text(phrases.sister(target))
    moves = ", ".join(
        f"{item.tag} {item.effect:+.2g}" for item in phrases.ranked_influences(target)[:_MAX_LISTED] if item.effect
    )
    yield _text(moves and f"Moved by {moves}.")


def _target_table(overview: Overview, room: int) -> Table:
    """Tabulate up to `room` targets, one to a line, with the worst status first."""
    table = Table("target", "estimate", "90% interval", "status", "age", "error/lab's", "", box=None, pad_edge=False)
    worst_first = sorted(overview.targets.items(), key=lambda item: _urgency_rank(item[1]))
    for name, target in worst_first[:room]:
        errors = f"{number(target.rmse)}/{number(target.last_lab_rmse)}"
        last = target.reasons[0].code.replace("_", " ") if target.reasons else sparkline(target.recent[-10:])
        accuracy = _text(f"{errors} ▲", _WARNING) if target.beats_last_lab is False else _text(errors)
        table.add_row(_text(name), *_estimate_cells(target, "{}", "{}"), accuracy, _text(last))
    if len(worst_first) > room:
        table.caption = f"{len(worst_first) - room} more, none worse, are in --json."
    return table


def _urgency_rank(target: TargetState) -> tuple[int, bool]:
    """Sort bad targets first and good ones last, and within a status those that have a reason first."""
    return -list(_STYLES).index(target.status), not target.reasons


def _estimate_cells(target: TargetState, interval: str, age: str) -> tuple[Text, Text, Text, Text]:
    """Return a target's value, interval, status and age. `interval` and `age` are format strings for those two."""
    known = target.estimate is not None
    value, lower, upper = (phrases.format_value(target, item) for item in (target.estimate, target.lower, target.upper))
    return (
        _text(f"{value} {target.units}".strip() if known else value, "bold")
        + _text(f" {phrases.spec_breach(target)}".rstrip(), _WARNING),
        _text(interval.format(f"{lower} to {upper}") if known else ""),
        _text(phrases.SIGNS[target.status] + target.status, _STYLES[target.status]),
        _text("" if target.age is None else age.format(format_duration(round(max(target.age, 0))))),
    )


def _gateway_rows(overview: Overview) -> Iterator[Row]:
    """Yield the rows on alarms, problems, sources, bad tags and models."""
    alarms = [_text(f"{phrases.format_time(overview, alarm.since)} {alarm.text}", _FAULT) for alarm in overview.alarms]
    yield from _labelled_rows("ALARMS", alarms)
    yield from _labelled_rows("problems", [_text(problem, _WARNING) for problem in overview.problems_without_alarm])
    sources = sorted(overview.sources.items(), key=lambda item: (item[1].status != "down", not item[1].bad))
    healths = [(name, phrases.source_health(overview, source), source.status) for name, source in sources]
    yield from _labelled_rows(
        "sources", [_text(f"{name}: {health}", _FAULT if state == "down" else "") for name, health, state in healths]
    )
    faults = [_text(f"{tag}: {phrases.tag_fault(overview, tag)}", _WARNING) for tag in overview.bad_tags]
    yield from _labelled_rows("bad tags", faults)
    blends = [(name, _describe_blend(target)) for name, target in overview.targets.items()]
    if len(blends) == 1 or not alarms:  # the screen has no room for both
        lines = [_text(f"{name}: {blend}" if len(blends) > 1 else blend) for name, blend in blends if blend]
        yield from _labelled_rows("models", lines)


def _designer_rows(overview: Overview, by_outcome: bool = False) -> list[Row]:
    """Return the rows on designs: one for each target, or with `by_outcome` one for each way in which they ended.

    These lines are never cut short, since their ends say when, and what to do.
    """
    groups: dict[str, list[str]] = {}
    for name, target in overview.targets.items():
        outcome = target.design.outcome if target.design else ""
        groups.setdefault(outcome if by_outcome else name, []).append(name)
    lines = [_text(phrases.next_design(overview)), *(_describe_designs(overview, names) for names in groups.values())]
    return [("" if index else "designer", line) for index, line in enumerate(lines)]


def _describe_designs(overview: Overview, names: Sequence[str]) -> Text:
    """Describe the last designs of targets that ended alike, with the time of the newest."""
    run = max(
        filter(None, (overview.targets[name].design for name in names)), key=lambda run: run.started, default=None
    )
    if run and len(names) > 1 and not run.needs_attention:
        run = replace(run, detail="")
    return _text(
        f"{join_names(names)}: {phrases.last_design(overview, run)}", _WARNING if run and run.needs_attention else ""
    )


def _height(rows: Sequence[Row]) -> int:
    return sum(len(textwrap.wrap(line.plain, _TEXT_WIDTH)) for _, line in rows)


def _describe_blend(target: TargetState) -> str:
    """List the weight of each family of models in the blend."""
    weights: dict[str, float] = {}
    for model in sorted(target.models, key=lambda model: -model.weight):
        if model.weight >= 0.005 or model.name not in BASELINES:
            family = model_name(model.name).partition(",")[0]
            weights[family] = weights.get(family, 0) + model.weight
    return ", ".join(f"{family} {percent(weight)}" for family, weight in weights.items())


def _labelled_rows(label: str, lines: Sequence[Text]) -> Iterator[Row]:
    """Put the label beside the first line, and replace lines beyond the limit with their count."""
    if len(lines) > _MAX_LISTED:
        lines = [*lines[: _MAX_LISTED - 1], _text(f"and {len(lines) - _MAX_LISTED + 1:,} more, in --json")]
    return ((label if index == 0 else "", line) for index, line in enumerate(lines))


def _grid(rows: Sequence[Row]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", min_width=8, max_width=24, overflow="fold")
    grid.add_column(overflow="fold")
    for label, line in rows:
        grid.add_row(_text(label), line)
    return grid


def _text(words: str, style: str = "") -> Text:
    """Make plain text, so that nothing from a config or a device acts as markup or as an escape sequence."""
    return Text(printable(words), style)
