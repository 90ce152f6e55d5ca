"""This module defines a bundle's manifest, and checks it against a gateway's config.

The field names are the keys of `manifest.json`.
"""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from agent.config.settings import Config
from agent.config.targets import MAX_INPUTS, MAX_WINDOW

FORMAT = 1

Name = Annotated[str, Meta(max_length=500, pattern=r"\A[^\x00-\x1f\x7f-\x9f]*\Z")]  # nothing that a terminal would obey
Time = Annotated[float, Meta(ge=-2.2e9, le=3.2e10)]  # the years 1900 to 2984
Single = Annotated[float, Meta(ge=-3e38, le=3e38)]  # fits in a float32


class Signature(Struct, frozen=True, kw_only=True):
    """This says what a network takes and estimates. It is known before training, so a mismatch is found early."""

    target: Name
    tags: Annotated[tuple[Name, ...], Meta(min_length=1, max_length=MAX_INPUTS)]
    units: tuple[Name, ...]  # of each tag; empty where they were not known
    bin: Annotated[float, Meta(ge=1, le=1e8)]  # seconds in one step
    steps: Annotated[int, Meta(ge=1, le=MAX_WINDOW)]
    target_units: Name = ""
    lead: Annotated[float, Meta(ge=0, le=1e8)] = 0.0  # seconds by which a window ends before its sample

    def mismatches(self, target_name: str, config: Config) -> list[str]:
        """Return each reason why this target of this gateway cannot serve the network, with what to do."""
        if target_name not in config.targets:
            return [f'there is no target "{target_name}". The config has: {", ".join(config.targets) or "none"}']
        checks = (self._target_mismatches, self._tag_mismatches, self._window_mismatches)
        return [mismatch for check in checks for mismatch in check(target_name, config)]

    def _target_mismatches(self, name: str, config: Config) -> Iterator[str]:
        target = config.targets[name]
        # A lab file's column is often just "value", so only the name of a different target is evidence of a mix-up.
        if self.target != name and self.target in config.targets:
            yield f'it was trained for "{self.target}", not "{name}". Install it for that target'
        if units_differ(self.target_units, target.units):
            yield f'it estimates in "{self.target_units}", and "{name}" is in "{target.units}". Train it again'
        if self.lead != target.lead:
            yield (
                f"it looks {self.lead:g} s ahead, and targets.{name}.lead is {target.lead:g} s. "
                "Train it again with --config"
            )

    def _tag_mismatches(self, name: str, config: Config) -> Iterator[str]:
        served = config.targets[name].tags
        for tag, units in zip(self.tags, self.units, strict=True):
            if tag not in served:
                yield f'it needs the tag "{tag}". Add that to targets.{name}.inputs, or train it again with --config'
            elif units_differ(units, config.tags[tag].units):
                yield f'it takes "{tag}" in "{units}", and the gateway has "{config.tags[tag].units}". Train it again'

    def _window_mismatches(self, name: str, config: Config) -> Iterator[str]:
        bins_per_step = bins_in_step(self.bin, config.plant.bin)
        window = config.targets[name].window
        if not bins_per_step:
            yield (
                f"its bin of {self.bin:g} s is not a multiple of the gateway's {config.plant.bin:g} s. "
                "Train it again with --config"
            )
        elif bins_per_step * self.steps > window:
            yield (
                f"its window takes {bins_per_step * self.steps} of the gateway's bins, "
                f"and targets.{name}.window is {window}. "
                f"Raise that (the limit is {MAX_WINDOW}), or train it again with a shorter --window"
            )


class Gaps(Struct, frozen=True):
    """This rule forward-fills a gap for up to `hold` steps, and after that gives it the tag's training mean, `fill`."""

    hold: Annotated[int, Meta(ge=0, le=MAX_WINDOW)]
    fill: tuple[Single, ...]


class TestVector(Struct, frozen=True):
    """This is a window, oldest step first, with the estimate that the network gave for it where it was trained."""

    window: list[list[Single]]
    estimate: Single
    tolerance: Annotated[float, Meta(ge=0, le=3e38)]


class Manifest(Signature, frozen=True, kw_only=True):
    """This is all that a bundle says of itself: its signature, its training, and how to check and feed its graph."""

    gaps: Gaps
    trained_from: Time
    trained_until: Time  # when the last result that it learned from was reported
    test_vector: TestVector
    network: Name = ""  # a description, for people
    results: Annotated[int, Meta(ge=0, le=10**9)] = 0  # how many lab results it learned from
    format: int = FORMAT

    def __post_init__(self) -> None:
        if len(set(self.tags)) < len(self.tags):
            raise ValueError("a tag is named twice")
        if not len(self.tags) == len(self.units) == len(self.gaps.fill):
            raise ValueError("tags, units and gaps.fill must be equally long")
        if [len(row) for row in self.test_vector.window] != [len(self.tags)] * self.steps:
            raise ValueError(f"the test vector must have {self.steps} steps of {len(self.tags)} tags")
        if self.trained_from > self.trained_until:
            raise ValueError("its training ends before it starts")


def bins_in_step(step: float, bin: float) -> int:
    """Return how many of a gateway's bins make one step of a bundle's window, or 0 if no whole number does."""
    count = round(step / bin)
    return count if abs(count * bin - step) < 1e-3 else 0


def units_differ(one: str, other: str) -> bool:
    """Tell whether both units are known and differ. Case counts, as in mPa and MPa; spaces do not."""
    return bool(one and other) and one.replace(" ", "") != other.replace(" ", "")
