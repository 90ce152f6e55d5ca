"""Settings of the page and of alarms."""

from collections.abc import Iterator

from agent.config.values import Section


class Web(Section, frozen=True):
    pass


class Alarms(Section, frozen=True):
    pass


def mistakes(web: Web, alarms: Alarms) -> Iterator[tuple[str, str]]:
    """Each key that is wrong in the light of the others, with a hint."""
    yield from ()
