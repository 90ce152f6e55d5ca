"""This module defines the keys that every tag has. Each source protocol adds its own in a subclass."""

import math
from collections.abc import Mapping
from typing import ClassVar

from agent.config.values import ConfigTable, Duration, Finite

LAB = "lab"  # the source of tags whose values are lab results


class Tag(ConfigTable, frozen=True):
    """A tag is read from a `source`, or computed by a `formula`, or carries a target's lab results or estimates.

    With none of those, it comes only from files.
    """

    noun: ClassVar[str] = "a tag"  # how a mistake names this kind of tag
    address_key: ClassVar[str] = ""  # the subclass's key that says where the value is in the device

    source: str | None = None
    formula: str | None = None
    results_of: str | None = None  # the target whose lab results it carries
    estimates_of: str | None = None  # the target whose estimates it carries
    refresh: Duration = Duration(600)  # how often it takes a new one of those estimates
    units: str = ""
    range: tuple[float, float] | None = None
    aliases: tuple[str, ...] = ()  # its names in historians' files
    renamed_from: str | None = None  # keeps its history under a new name
    max_age: Duration = Duration(24 * 3600)  # how long a lab tag's result stays in use
    scale: Finite = 1.0
    offset: Finite = 0.0
    sentinels: tuple[float, ...] = ()  # raw values that mean "no reading"
    point: str | None = None  # where a lab tag is sampled, in the lab's files; None: `lab.point`

    @property
    def related_target(self) -> str | None:
        """Return the target whose lab results or estimates this tag carries, if it carries any."""
        return self.results_of or self.estimates_of

    @property
    def derivation(self) -> str | None:
        """Spell out how a formula or a related tag gets its values, so that an edit or a rename can be noticed."""
        if self.results_of:
            return f"the results of {self.results_of}"
        if self.estimates_of:
            return f"the estimates of {self.estimates_of} every {self.refresh:g}s"
        return self.formula

    @property
    def is_measured(self) -> bool:
        """Tell whether its readings come from a device or a file. Only such tags are stored."""
        return not (self.formula or self.source == LAB or self.related_target)

    @property
    def valid_range(self) -> tuple[float, float]:
        """Return the lowest and highest valid reading, which are infinite if the tag has no range."""
        return self.range or (-math.inf, math.inf)

    @property
    def device_address(self) -> object:
        """Return the value of the key that says where the tag is in its device, or None."""
        return getattr(self, self.address_key, None)

    @property
    def location(self) -> str:
        """Spell out where the tag is in its device, so that a renamed tag can be recognised.

        The text is stored, so its four words are fixed: a table, an address, a bit and any other kind of address.
        """
        return f"holding None None {self.device_address}"


def lab_input_names(tags: Mapping[str, Tag]) -> dict[str, str]:
    """Map each tag whose values are lab results to the name of those results: its own, or a target's."""
    return {name: tag.results_of or name for name, tag in tags.items() if tag.source == LAB or tag.results_of}


def tags_of(source: str, tags: Mapping[str, Tag]) -> dict[str, Tag]:
    """Select the tags that are read from this source."""
    return {name: tag for name, tag in tags.items() if tag.source == source}
