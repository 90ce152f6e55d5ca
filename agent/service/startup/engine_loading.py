"""This module builds an engine from what the store holds: its bins, pairings, recipes, events and bundles."""

import logging
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from agent.config import Config
from agent.config.tags import lab_input_names
from agent.engine.engine import Engine
from agent.engine.inputs.validator import SavedFaults
from agent.engine.jobs import Recipes
from agent.engine.lab.ledger import RESULTS_OF_EACH_GRADE
from agent.errors import InputError
from agent.models.bundle import Bundle
from agent.packing import unpack
from agent.records import LabResult
from agent.service.stored_bins import BinPlan, load_estimate_inputs
from agent.signals.binner import Binner
from agent.store.renames.renaming_log import name_after
from agent.store.rows import Role
from agent.store.sisters import StoredSister, sister_key
from agent.store.store import Store

log = logging.getLogger(__name__)

_LAB_INPUTS_LOADED = 50  # of an input's newest results: enough to include one that is neither withdrawn nor a limit


@dataclass(frozen=True)
class LoadedEngine:
    """This is a new engine, with what was found while it was loaded."""

    engine: Engine
    unfit_bundles: dict[str, dict[Role, str]]  # by target and role, why a bundle is not in use
    unfit_sisters: dict[str, str | None]  # by target, why its sister is not in use
    outdated_results: list[LabResult]  # those whose stored windows do not fit the config


def load_engine(config: Config, store: Store, end: float, with_bins: bool, binner: Binner | None) -> LoadedEngine:
    """Build an engine from a committed store.

    Its recent bins are those up to `end`, or none without `with_bins`. An earlier engine's `binner` carries the open
    bin over.
    """
    plan = BinPlan(config)
    series = store.series(plan.inputs, binned=True)
    start = series.start_of_newest(Engine.BINS_IN_MEMORY, end) if with_bins else end
    pairings = [
        pairing
        for target in config.targets
        for pairing in store.newest_pairings(target, Engine.RESULTS_IN_MEMORY, RESULTS_OF_EACH_GRADE)
    ]
    events = [row.event for row in store.events()]
    saved_faults = {name: saved for name in config.targets if (saved := store.load_state(faults_key(name), bytes))}
    faults = _readable_records(saved_faults, SavedFaults)
    recipes = _readable_records(store.recipes(), Recipes)

    engine = Engine(config)
    bins = plan.read(store, series, start, end)
    engine.restore(bins, pairings, recipes, events, faults=faults)
    if binner is not None:
        binner.set_past(bins)  # An import may have changed them.
        engine.binner = binner
    for name in lab_input_names(config.tags).values():
        engine.add_lab_inputs(row.result for row in store.results(name, limit=_LAB_INPUTS_LOADED))
    load_estimate_inputs(engine.binner.estimate_inputs, config, store, end, end)
    unfit_bundles = {target: load_bundles(engine, config, store, target) for target in config.targets}
    unfit_sisters = {target: load_sister(engine, config, store, target) for target in config.targets}
    outdated = [pairing.result for pairing in pairings if not engine.window_fits(pairing)]
    return LoadedEngine(engine, unfit_bundles, unfit_sisters, outdated)


def load_bundles(engine: Engine, config: Config, store: Store, target: str) -> dict[Role, str]:
    """Give the engine a target's serving and shadow bundles. Return the reason for each that cannot be used."""
    unfit: dict[Role, str] = {}

    def load(role: Role) -> Bundle | None:
        try:
            return _open_bundle(config, store, target, role)
        except InputError as error:
            unfit[role] = f"The {role} bundle of {target} is not in use. {error}"
            log.warning("%s", unfit[role])
            return None

    engine.set_bundles(target, load("serving"), load("shadow"))
    return unfit


def load_sister(engine: Engine, config: Config, store: Store, target: str) -> str | None:
    """Give the engine the sister that the store has for a target, or none. Return the reason if it cannot be used."""
    engine.estimators[target].sister = None
    sister = store.load_state(sister_key(target), StoredSister)
    if sister is None:
        return None
    from agent.service.sister.sister_loading import give_sister  # A gateway with no sister never imports it.

    try:
        give_sister(engine, config, target, sister)
    except InputError as error:
        unfit = f"The sister of {target} is not in use. {error} To go on without it, run `plantgate sister drop`."
        log.warning("%s", unfit)
        return unfit
    return None


def faults_key(target: str) -> str:
    """Return the name under which the state of a target's sensor faults is saved."""
    return f"sensor faults of {target}"


def _open_bundle(config: Config, store: Store, target: str, role: Role) -> Bundle | None:
    """Open the bundle that has this role, if any has. Raise InputError if it does not fit the config."""
    installed = store.bundle_in_role(target, role)
    if installed is None:
        return None
    bundle = Bundle.open(store.bundle_content(installed), installed.name, tried=True)
    _apply_renames(bundle, store)
    if mismatches := bundle.mismatches(target, config):
        raise InputError(f"{installed.name}: {mismatches[0]}.")
    return bundle


def _apply_renames(bundle: Bundle, store: Store) -> None:
    """Give a bundle's manifest today's names for its target and tags."""
    manifest = bundle.manifest
    moves = store.moves_since_install(bundle.id)
    tags = tuple(name_after(tag, "readings", moves) for tag in manifest.tags)
    target = name_after(manifest.target, "results", moves)
    bundle.manifest = msgspec.structs.replace(manifest, target=target, tags=tags)


def _readable_records(records: dict[str, bytes], kind: type) -> dict[str, bytes]:
    """Leave out any target's record that another release wrote in another shape. The engine finds it anew."""
    readable = {}
    for target, record in records.items():
        with suppress(msgspec.ValidationError):
            unpack(record, kind)
            readable[target] = record
    return readable
