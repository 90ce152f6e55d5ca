"""Settings of outputs. Each is off until it is configured."""

from collections.abc import Collection, Iterator, Mapping

from agent.config.sources import Source
from agent.config.values import Section


class Outputs(Section, frozen=True):
    pass


def mistakes(outputs: Outputs, sources: Mapping[str, Source], targets: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each key that is wrong in the light of the others, with a hint."""
    yield from ()
