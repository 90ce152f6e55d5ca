"""This module defines how the store keeps what a target took from a sister plant: as one value of the saved state."""

from typing import Literal

from msgspec import Struct

TAG_UNITS = "tag_units"  # the name under which each tag's units are saved, for a gateway that has this one as a sister


class StoredSister(Struct, frozen=True, kw_only=True):
    """This is all that was taken from a sister. Its fields are part of the disk format."""

    origin: str  # the file that it was read from, for people
    kind: Literal["results", "bundle"]
    target: str  # the target's name at the sister
    results: int  # how many lab results it rests on
    tags: tuple[str, ...]  # under this gateway's names
    units: tuple[str, ...]  # of each tag; empty where they were not known
    target_units: str
    bin: float  # seconds in one step of its windows
    steps: int
    lead: float
    content: bytes  # a packed `SisterResults`, or the bundle's file
    who: str = ""
    at: float = 0.0  # when it was added
    # The first and last times that had been estimated by then, if any. A sister in those estimates is an earlier one.
    estimated_before: tuple[float, float] | None = None


def sister_key(target: str) -> str:
    """Return the name under which a target's sister is saved."""
    return f"sister of {target}"
