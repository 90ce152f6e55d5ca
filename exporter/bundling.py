"""This module packs a trained network into a bundle. It writes none that a gateway would refuse."""

import os
from pathlib import Path

import numpy as np
from msgspec import structs

from agent.atomic_write import write_atomically
from agent.errors import InputError
from agent.models.bundle import Bundle, Manifest
from agent.models.bundle.archive import write_archive
from agent.models.bundle.manifest import TestVector
from agent.records import Array
from exporter.dataset import Dataset

FilePath = str | os.PathLike[str]

_TOLERANCE = 1e-3  # of the target's standard deviation: far above float32's rounding, far below the lab's error
_ROUNDING = 1e-5  # of the estimate


def tolerance(dataset: Dataset, estimates: Array) -> Array:
    """Return how far a graph's estimates may lie from these, which the original model gave."""
    tolerances: Array = _TOLERANCE * dataset.values.std() + _ROUNDING * np.abs(estimates)
    return tolerances


def pack_bundle(dataset: Dataset, graph: bytes, network: str, window: Array, estimate: float) -> bytes:
    """Return the bytes of a bundle of this ONNX graph. `network` describes it, for people.

    The test vector is `window`, (steps, tags), with the original model's `estimate` for it.
    """
    if not np.isfinite(estimate):
        raise InputError("The model gives no number for the newest window. Train it again, at a lower rate.")
    # NumPy's text for a float32 is the shortest that reads back the same, and half as long as a float64's.
    readings = window.astype(str).astype(float).tolist()
    manifest = Manifest(
        **structs.asdict(structs.replace(dataset.signature, steps=len(window))),
        gaps=dataset.gaps(),
        trained_from=float(dataset.sampled[0]),
        trained_until=float(max(dataset.sampled[-1], dataset.reported.max())),
        test_vector=TestVector(readings, estimate, float(tolerance(dataset, np.array(estimate)))),
        network=network,
        results=len(dataset),
    )
    return write_archive(manifest, graph)


def save_bundle(content: bytes, path: FilePath) -> Bundle:
    """Check the bundle as a gateway would, and then write it."""
    bundle = Bundle.open(content, str(path))
    write_atomically(Path(path), content)
    return bundle
