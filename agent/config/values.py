"""This module defines the kinds of value that settings are made of: tables, durations, sizes and time zones."""

import re
import sys
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct, structs

_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_BYTES = {"kB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12}

LONGEST_YEARS = 100

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]  # TOML has nan and inf


class ConfigTable(Struct, frozen=True, forbid_unknown_fields=True):
    """This is the base of every table of the config. Each field is a key, and an unknown key is a mistake."""

    # These name the keys whose values are files that the gateway reads. `plantgate check` looks for each file,
    # and `plantgate doctor` warns of a secret one that other users can read.
    secret_file_keys: ClassVar[tuple[str, ...]] = ()
    public_file_keys: ClassVar[tuple[str, ...]] = ()

    def files(self, keys: tuple[str, ...]) -> list[tuple[str, Path]]:
        """List the files that these keys name, each with its key. A key may hold one path, several or none."""
        files: list[tuple[str, Path]] = []
        for key in keys:
            value = getattr(self, key)
            paths = value if isinstance(value, tuple) else (value,)
            files += [(key, path) for path in paths if path]
        return files


@cache  # it is asked for each of 50,000 tags
def fields_of(kind: type[ConfigTable]) -> dict[str, structs.FieldInfo]:
    """Return the type and default of each key of a kind of table."""
    return {field.name: field for field in structs.fields(kind)}


class Duration(float):
    """A duration is a number of seconds. The config writes it with a unit: `10s`, `5min`, `8h`."""

    @classmethod
    def parse(cls, text: Any) -> "Duration":
        """Read a number and its unit, or raise ValueError with a hint."""
        seconds = _parse_quantity(
            text, _SECONDS, 'a duration. Write a number and a unit, such as "10s", "5min" or "8h"'
        )
        if seconds > LONGEST_YEARS * _SECONDS["y"]:
            raise ValueError(f'"{text}" is too long. Use at most "{LONGEST_YEARS}y"')
        return cls(seconds)


class ByteSize(int):
    """A size is a number of bytes. The config writes it with a unit: `500MB`, `4GB`."""

    @classmethod
    def parse(cls, text: Any) -> "ByteSize":
        """Read a number and its unit, or raise ValueError with a hint."""
        return cls(_parse_quantity(text, _BYTES, 'a size. Write a number and a unit, such as "500MB" or "4GB"'))


def duration_text(seconds: float) -> str:
    """Write a duration as `Duration.parse` reads it, in the longest unit up to hours that measures it exactly."""
    for unit in ("h", "min", "s"):
        if seconds % _SECONDS[unit] == 0:
            return f"{seconds / _SECONDS[unit]:.0f}{unit}"
    return f"{seconds:f}".rstrip("0") + "s"


def parse_time_zone(name: str) -> ZoneInfo:
    """Return the time zone with this IANA name, or raise ValueError with a hint."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone. Use a name such as "Europe/Madrid" or "UTC"') from None


def _parse_quantity(text: Any, units: dict[str, Any], expected: str) -> float:
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)\s*([A-Za-z]+)\s*", text) if isinstance(text, str) else None
    if not match or match[2] not in units:
        raise ValueError(f'"{text}" is not {expected}')
    return float(float(match[1]) * units[match[2]])
