"""Settings of sources and their tags."""

from collections.abc import Iterator, Mapping
from typing import Literal

from agent.config.values import Duration, Section

LAB = "lab"  # the source of tags whose values are lab results


class Source(Section, frozen=True):
    url: str
    every: Duration = Duration(10)
    timeout: Duration = Duration(2)
    unit: int = 1
    security: Literal["none", "sign", "encrypt"] = "encrypt"


class Tag(Section, frozen=True):
    """Read from a `source`, or computed by a `formula`. With neither it comes only from files."""

    source: str | None = None
    formula: str | None = None
    units: str = ""
    range: tuple[float, float] | None = None
    aliases: tuple[str, ...] = ()  # its names in historians' files
    renamed_from: str | None = None  # keeps its history under a new name
    max_age: Duration = Duration(24 * 3600)  # how long a lab tag's result is held
    table: Literal["holding", "input", "coil", "discrete"] = "holding"
    address: int | None = None
    node: str | None = None


def mistakes(sources: Mapping[str, Source], tags: Mapping[str, Tag]) -> Iterator[tuple[str, str]]:
    """Each key that is wrong in the light of the others, with a hint."""
    for name, tag in tags.items():
        if tag.source not in (None, LAB) and tag.source not in sources:
            yield f"tags.{name}.source", f'there is no source "{tag.source}". Add [sources.{tag.source}]'
