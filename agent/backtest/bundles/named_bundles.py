"""This module opens the bundles that a backtest is given, names them, and fits the record to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from agent.backtest.plant_record import PlantRecord
from agent.clock import iso
from agent.config.targets import MAX_WINDOW
from agent.errors import InputError, printable
from agent.models.bundle import Bundle, Manifest, read_bundle_file

MAX_BUNDLES = 20


@dataclass(frozen=True)
class NamedBundle:
    """This is a bundle that has passed its checks, with the name that the backtest shows. It can be pickled."""

    name: str
    content: bytes
    manifest: Manifest

    def load(self) -> Bundle:
        return Bundle(self.content)


def open_bundles(paths: Sequence[Path]) -> list[NamedBundle]:
    """Check each bundle, and name it after its file: without the extension, or by its path if two would be alike."""
    if len(paths) > MAX_BUNDLES:
        raise InputError(f"--bundle: there are {len(paths)} bundles, and the limit is {MAX_BUNDLES}. Give fewer.")
    paths = list(dict.fromkeys(paths))
    stems = Counter(path.stem for path in paths)
    bundles = []
    for path in paths:
        content = read_bundle_file(path)
        manifest = Bundle.open(content, str(path)).manifest
        name = path.stem if stems[path.stem] == 1 else str(path)
        bundles.append(NamedBundle(printable(name), content, manifest))
    return bundles


def fit_record_to_bundles(record: PlantRecord, bundles: Sequence[NamedBundle]) -> PlantRecord:
    """Return the record with a window long enough for every bundle. Any other mismatch raises InputError."""
    config = record.config
    target = config.targets[record.target]
    bundle_windows = [round(bundle.manifest.steps * bundle.manifest.bin / config.plant.bin) for bundle in bundles]
    window = min(MAX_WINDOW, max([target.window, *bundle_windows]))
    config = structs.replace(config, targets={record.target: structs.replace(target, window=window)})
    misfits = []
    notes = list(record.notes)
    for bundle in bundles:
        misfits += [f"{bundle.name}: {misfit}" for misfit in bundle.manifest.mismatches(record.target, config)]
        ended = iso(bundle.manifest.trained_until)
        notes.append(f"The bundle {bundle.name} is used only for samples after its training ended, {ended}.")
    if misfits:
        raise InputError("\n".join(misfits))
    if len(bundles) > 1:
        notes.append(f"A gateway serves one bundle, so the published estimate uses only the first, {bundles[0].name}.")
    return replace(record, config=config, notes=notes)
