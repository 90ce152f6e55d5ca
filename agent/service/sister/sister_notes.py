"""This module tells the user what was taken from a sister, and what could not be used or checked."""

from agent.config import Config
from agent.errors import printable
from agent.store.sisters import StoredSister
from agent.text import join_names, pluralise


def describe_taken(sister: StoredSister, target: str, config: Config) -> list[str]:
    """Return a few sentences on what a target starts from."""
    inputs = config.targets[target].inputs
    shared = [tag for tag in inputs if tag in sister.tags]
    what = "the bundle" if sister.kind == "bundle" else f"{pluralise(sister.results, 'lab result')} in"
    lines = [f"{target} starts from {what} {sister.origin}, with {join_names(shared)}."]
    if sister.target != target:
        lines.append(f'The sister calls it "{sister.target}".')
    if lacking := [tag for tag in inputs if tag not in shared]:
        lines.append(f"The sister has no {join_names(lacking)}. If it has another name there, add that to `aliases`.")
    if unfed := [tag for tag in sister.tags if tag not in inputs]:
        lines.append(f"The bundle also takes {join_names(unfed)}, for which it is given the sister's mean.")
    known_units = dict(zip(sister.tags, sister.units, strict=True))
    if unchecked := [tag for tag in shared if config.tags[tag].units and not known_units[tag]]:
        lines.append(f"The sister does not state the units of {join_names(unchecked)}. Check that they are the same.")
    return [printable(line) for line in lines]
