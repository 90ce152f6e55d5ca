"""Settings of the store and of the lab's folder."""

from collections.abc import Iterator

from agent.config.values import Section


class Storage(Section, frozen=True):
    pass


class Lab(Section, frozen=True):
    pass


def mistakes(storage: Storage, lab: Lab) -> Iterator[tuple[str, str]]:
    """Each key that is wrong in the light of the others, with a hint."""
    yield from ()
