"""This module parses numbers with a decimal point or comma, and infers which of the two a file uses."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

from agent.errors import InputError

DecimalMark = Literal["point", "comma"]
Qualifier = Literal["", "<", ">"]

# In a number such as 1,234 the mark may be a decimal mark or a thousands separator.
AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

_MAX_NUMBER_LENGTH = 400  # characters
_DECISIVE_RATIO = 5  # a mark wins if it is in over this many times as many cells as the other
_ASCII_EQUIVALENTS = str.maketrans({"−": "-", "’": "'", "≤": "<", "≥": ">"})
_SWITCH_STATES = {"true": 1.0, "on": 1.0, "false": 0.0, "off": 0.0}


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    """Build the pattern of a number whose digits may be grouped in threes, or in the Indian way."""
    grouped = rf"[1-9]\d{{0,2}}(\d?{thousands}\d\d)*([{thousands} ']\d{{3}})+"
    return re.compile(rf"[+-]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)([eE][+-]?\d+)?", re.ASCII)


_NUMBER_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    "point": _number_pattern(decimal=r"\.", thousands=","),
    "comma": _number_pattern(decimal=",", thousands=r"\."),
}


def to_number(text: str, mark: DecimalMark) -> float | None:
    """Parse a finite number, or return None. `mark` decides only a number that could be read both ways."""
    text = _normalise(text)
    possible = _possible_marks(text)
    if not possible:
        return None
    if mark not in possible:
        mark = possible[0]
    decimal, thousands = (".", ",") if mark == "point" else (",", ".")
    value = float(text.replace(thousands, "").replace(" ", "").replace("'", "").replace(decimal, "."))
    return value if math.isfinite(value) else None


def to_reading(text: str, mark: DecimalMark) -> float | None:
    """Parse a number, or the state of a switch as 1 or 0. Return None for anything else."""
    return _SWITCH_STATES.get(text.strip().lower(), to_number(text, mark))


def unambiguous_text(number: float) -> str:
    """Write a number so that it reads the same under either decimal mark."""
    text = str(number).removesuffix(".0")
    # A fourth decimal shows that the point in 1.234 is a decimal mark.
    return f"{text}0" if AMBIGUOUS_NUMBER.fullmatch(text) else text


def split_qualifier(text: str) -> tuple[str, Qualifier]:
    """Split a limit such as `<0.1` into `0.1` and `<`. Other text has an empty qualifier."""
    text = _normalise(text)
    if not text.startswith(("<", ">")):
        return text, ""
    qualifier: Qualifier = "<" if text.startswith("<") else ">"
    return text[1:].removeprefix("=").strip(), qualifier


def infer_decimal_mark(cells: Iterable[str], separator: str, sheet_name: str) -> DecimalMark | None:
    """Infer the decimal mark of these cells, or return None if it makes no difference to any.

    Raise InputError if a number is ambiguous, and neither the other cells nor the CSV separator decide it.
    """
    votes: dict[DecimalMark, int] = {"point": 0, "comma": 0}
    ambiguous = ""
    has_integers = False
    for text in map(_normalise, cells):
        possible = _possible_marks(text)
        if len(possible) == 1:
            votes[possible[0]] += 1
        elif AMBIGUOUS_NUMBER.fullmatch(text):
            ambiguous = text
        elif possible:
            has_integers = True
    if max(votes.values()) > _DECISIVE_RATIO * min(votes.values()):
        return max(votes, key=votes.__getitem__)
    if not ambiguous:
        return None
    has_both_marks = any(votes.values())
    # Semicolons are what spreadsheets use where the comma is the decimal mark.
    if "," in ambiguous and separator == ";" and not has_both_marks:
        return "comma"
    if "." in ambiguous and (separator == "," or not (has_integers or has_both_marks)):
        return "point"
    raise InputError(
        f'{sheet_name}: "{ambiguous}" may be {to_number(ambiguous, "point"):g} or {to_number(ambiguous, "comma"):g}. '
        "Pass --decimal point or --decimal comma."
    )


def unambiguous_marks(cells: Iterable[str]) -> set[DecimalMark]:
    """Find the decimal marks of those cells that can be read in only one way."""
    possibilities = (_possible_marks(_normalise(text)) for text in set(cells))
    return {possible[0] for possible in possibilities if len(possible) == 1}


def _normalise(text: str) -> str:
    """Replace Unicode digits and signs with ASCII ones, and strip spaces and a percent sign."""
    if not text.isascii():
        # Unicode normalisation would make 10² into 102.
        if re.search("[²³¹⁰-₉]", text):
            return "?"
        text = unicodedata.normalize("NFKC", text).translate(_ASCII_EQUIVALENTS)
    return text.strip().removesuffix("%").rstrip()


def _possible_marks(text: str) -> list[DecimalMark]:
    """List the decimal marks under which the text is a number."""
    if len(text) >= _MAX_NUMBER_LENGTH:
        return []
    return [mark for mark, pattern in _NUMBER_PATTERNS.items() if pattern.fullmatch(text)]
