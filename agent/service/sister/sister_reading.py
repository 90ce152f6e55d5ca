"""This module takes what a sister has learned from its store, a backup of that, or its bundle. It only reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from click import format_filename
from msgspec import structs

from agent.config import Config
from agent.engine.ensemble.learner import Learner
from agent.engine.inputs.window_builder import WindowBuilder
from agent.engine.jobs import Recipes
from agent.engine.lab.ledger import RESULTS_IN_LEDGER
from agent.errors import InputError, PlantgateError, printable
from agent.models.bundle import Bundle, read_bundle_file
from agent.models.sister.pooled_model import SisterResults
from agent.packing import pack
from agent.records import Event, Pairing
from agent.service.sister.sister_checks import check_sister, common_inputs
from agent.store.database.file_format import header_is_ours
from agent.store.disk.paths import database_path
from agent.store.sisters import TAG_UNITS, StoredSister
from agent.store.store_reader import StoreReader
from agent.text import join_names

FEWEST_RESULTS = 20
MOST_RESULTS = 600
MOST_WINDOW_BYTES = 32 * 2**20  # of all the results taken together
_HEADER_BYTES = 100
_ZIP_SIGNATURE = b"PK"


def read_sister(path: Path, target: str, config: Config, sister_target: str | None = None) -> StoredSister:
    """Read a sister's data directory, store, backup or bundle for one target. Raise InputError if it is of no use.

    `sister_target` is the target's name in the sister's store, where that is not plain.
    """
    file = database_path(path) if path.is_dir() else path
    try:
        with file.open("rb") as stream:
            header = stream.read(_HEADER_BYTES)
    except OSError as error:
        raise InputError(
            f"{file} cannot be read: {error.strerror}. Give a sister's data directory, store, backup or bundle."
        ) from None
    if header.startswith(_ZIP_SIGNATURE):
        return _read_bundle(file, target, config, sister_target)
    if not header_is_ours(header):
        raise InputError(f"{file} is no store, backup or bundle of plantgate. Check the path.")
    try:
        return _read_store(file, format_filename(path), target, config, sister_target)
    except PlantgateError as error:  # A fault of that store is a bad argument here.
        raise InputError(str(error)) from None


def from_pairings(
    origin: str,
    pairings: Sequence[Pairing],
    events: Sequence[Event],
    tag_units: Mapping[str, str],
    target_units: str,
    target: str,
    config: Config,
) -> StoredSister:
    """Tune models on a sister's newest learned results, in the tags that it shares with the target.

    The windows and `tag_units` have this plant's names for the tags.
    """
    learned = sorted((each for each in pairings if each.use == "learned"), key=lambda each: each.result.sampled_at)
    _require_enough(origin, len(learned))
    newest = learned[-1].window
    tags = common_inputs(origin, newest.tags, target, config)
    settings = config.targets[target]
    steps = min(settings.window, len(newest.values))
    sister = StoredSister(
        origin=origin,
        kind="results",
        target=learned[-1].result.target,
        results=0,
        tags=tags,
        units=tuple(tag_units.get(tag, "") for tag in tags),
        target_units=target_units,
        bin=newest.bin,
        steps=steps,
        lead=newest.lead,
        content=b"",
    )
    check_sister(sister, target, config)

    builder = WindowBuilder(structs.replace(settings, inputs=tags, window=steps), config)
    conformed = [replace(pairing, window=builder.conform(pairing.window)) for pairing in learned]
    usable = [pairing for pairing in conformed if not np.isnan(pairing.window.values).all()]
    _require_enough(origin, len(usable))
    count = min(MOST_RESULTS, MOST_WINDOW_BYTES // usable[-1].window.values.nbytes)
    learner = Learner(Recipes(tags, newest.bin, steps, newest.lead, "tuned"))
    learner.events = list(events)
    learner.restore(usable[-count:])
    examples = learner.examples()
    return structs.replace(sister, results=len(examples), content=pack(SisterResults.of(examples)))


def _require_enough(origin: str, results: int) -> None:
    if results < FEWEST_RESULTS:
        raise InputError(
            f"{origin}: the sister has learned {results} lab results with readings, and needs {FEWEST_RESULTS}. "
            "Choose one with more history."
        )


def _read_bundle(path: Path, target: str, config: Config, sister_target: str | None) -> StoredSister:
    origin = format_filename(path)
    content = read_bundle_file(path)
    manifest = Bundle.open(content, origin).manifest
    sister = StoredSister(
        origin=origin,
        kind="bundle",
        target=choose_target(origin, [manifest.target], target, sister_target, config),
        results=manifest.results,
        tags=own_names(manifest.tags, config),
        units=manifest.units,
        target_units=manifest.target_units,
        bin=manifest.bin,
        steps=manifest.steps,
        lead=manifest.lead,
        content=content,
    )
    check_sister(sister, target, config)
    return sister


def own_names(tags: Sequence[str], config: Config) -> tuple[str, ...]:
    """Give a sister's tags this plant's names, by their `aliases`. No two get the same name."""
    names: list[str] = []
    for tag, name in zip(tags, config.resolve_aliases(tags), strict=True):
        names.append(tag if name in names or name in tags else name)
    return tuple(names)


def _read_store(file: Path, origin: str, target: str, config: Config, sister_target: str | None) -> StoredSister:
    with StoreReader(file.parent, file, if_damaged="Copy it again, or give a backup of the sister.") as reader:
        name = choose_target(origin, reader.learned_targets(), target, sister_target, config)
        pairings = reader.newest_pairings(name, RESULTS_IN_LEDGER, of_each_grade=0)
        events = [row.event for row in reader.events() if row.event.target in (None, name)]
        units = reader.load_state(TAG_UNITS, dict[str, str]) or {}
        snapshot = reader.snapshot()
    view = snapshot.targets.get(name) if snapshot else None
    renamed = [
        replace(each, window=replace(each.window, tags=own_names(each.window.tags, config))) for each in pairings
    ]
    tag_units = dict(zip(own_names(list(units), config), units.values(), strict=True))
    return from_pairings(origin, renamed, events, tag_units, view.units if view else "", target, config)


def choose_target(origin: str, names: Sequence[str], target: str, asked: str | None, config: Config) -> str:
    """Return the sister's target that was asked for, or else the one of this target's name, or else its only one."""
    if not names:
        _require_enough(origin, 0)
    if (asked or target) in names:
        return asked or target
    # Under the name of another of this plant's targets, it is surely another quality.
    if asked is None and len(names) == 1 and names[0] not in config.targets:
        return names[0]
    raise InputError(
        printable(
            f'{origin}: the sister has no target "{asked or target}". It has {join_names(names)}. '
            "Choose this plant's with --target, or the sister's with --sister-target."
        )
    )
