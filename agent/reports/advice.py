"""This module words a what-if or a piece of advice, for both the terminal and the page. It does not import NumPy."""

from agent.advice.answer_types import Advice, Option
from agent.reports.formatting import number, percent


def conclusion(advice: Advice) -> str:
    """State the proposal in one sentence. It is empty when nothing is proposed, and the reasons then say why."""
    unchanged = advice.unchanged
    proposed = advice.proposed
    if unchanged is None or proposed is None:
        return ""
    moves = [
        f"{tag} from {_format_setting(unchanged.settings[tag])} to {_format_setting(value)}"
        for tag, value in proposed.settings.items()
        if value != unchanged.settings[tag]
    ]
    outcome = f"{advice.target} would settle near {_format_value(proposed, proposed.estimate)} {advice.units}".strip()
    if not advice.options:
        return f"With {', '.join(moves) or 'nothing changed'}, {outcome}."
    return f"Take {', '.join(moves)}: {outcome}." if moves else f"Leave the settings as they are: {outcome}."


def comparison(advice: Advice) -> tuple[list[str], list[list[str]]]:
    """Return a table's header, and a row for each set of settings."""
    unchanged = advice.unchanged
    if unchanged is None:
        return [], []
    options = list(advice.options or filter(None, [advice.proposed]))
    rows = [] if unchanged in options else [["as now", *_cells(unchanged)]]
    rows += [[_label(option, advice), *_cells(option)] for option in options]
    header = ["", *unchanged.settings, "settles at", "90% interval", "out of spec, at worst", "cost"]
    return header, rows


def responding_note(advice: Advice) -> str:
    """Name the tags that were allowed to respond to the settings, if there are any."""
    return f"Left free to follow: {', '.join(advice.responding)}." if advice.responding else ""


def _label(option: Option, advice: Advice) -> str:
    if option == advice.proposed:
        return "advised" if advice.options else "what if"
    return "as now" if option == advice.unchanged else ""


def _cells(option: Option) -> list[str]:
    estimate, lower, upper = (_format_value(option, value) for value in (option.estimate, option.lower, option.upper))
    sign = "+" if option.cost > 0 else ""
    cost = sign + number(option.cost)
    return [
        *map(_format_setting, option.settings.values()),
        estimate,
        f"{lower} to {upper}",
        _format_risk(option.out_of_spec),
        cost,
    ]


def _format_risk(chance: float | None) -> str:
    """Format a chance, but never as 0% or 100%, which no prediction can promise."""
    text = percent(chance)
    return {"0%": "<1%", "100%": ">99%"}.get(text, text)


def _format_value(option: Option, value: float) -> str:
    return number(value, (option.upper - option.lower) / 2)


def _format_setting(value: float) -> str:
    """Format a setting: in full if it is short, as a multiple of a step is, and otherwise rounded."""
    exact = f"{value:.12g}"
    return exact if len(exact) <= 8 else number(value, value / 100)
