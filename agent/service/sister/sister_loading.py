"""This module turns what was taken from a sister into a member of a target's blend."""

import msgspec
import numpy as np

from agent.config import Config
from agent.engine.engine import Engine
from agent.engine.ensemble.sister_member import SisterMember
from agent.engine.target_view import SisterView
from agent.errors import InputError
from agent.models.bundle import Bundle
from agent.models.bundle.bundle_model import BundleModel
from agent.models.bundle.manifest import bins_in_step
from agent.models.sister.levels import Levels
from agent.models.sister.pooled_model import PooledModel, SisterResults
from agent.models.sister.sister_model import SisterModel
from agent.packing import unpack
from agent.service.sister.sister_checks import check_sister
from agent.store.sisters import StoredSister


def give_sister(engine: Engine, config: Config, target: str, sister: StoredSister) -> None:
    """Make the sister a member of the target's blend, in place of any other. Raise InputError if it does not fit."""
    model = build_model(sister, target, config)
    shared = tuple(tag for tag in config.targets[target].inputs if tag in sister.tags)
    view = SisterView(sister.origin, sister.kind, sister.results, shared)
    estimator = engine.estimators[target]
    estimator.sister = SisterMember(model, view, estimator.learner, sister.estimated_before)


def build_model(sister: StoredSister, target: str, config: Config) -> SisterModel:
    """Return the sister's model for a target, not yet fitted. Raise InputError if it does not fit, or is unreadable."""
    check_sister(sister, target, config)
    own_tags = config.targets[target].inputs
    if sister.kind == "bundle":
        return _bundle_model(sister, own_tags, config.plant.bin)
    try:
        results = unpack(sister.content, SisterResults)
    except msgspec.DecodeError as error:
        raise InputError(f"{sister.origin}: what was taken from it cannot be read ({error}). Add it again.") from None
    examples = results.examples
    tag_levels = Levels.of(examples.inputs.windows[:, -1])
    deviation = float(examples.values.std())
    return SisterModel(PooledModel(results), sister.tags, sister.steps, tag_levels, deviation, own_tags)


def _bundle_model(sister: StoredSister, own_tags: tuple[str, ...], bin: float) -> SisterModel:
    bundle = Bundle.open(sister.content, sister.origin, tried=True)
    # It has seen none of this plant's results, so it may estimate those of its training span too.
    manifest = msgspec.structs.replace(bundle.manifest, tags=sister.tags, trained_from=-np.inf, trained_until=-np.inf)
    bundle.manifest = manifest
    # A manifest has each tag's training mean. One real window is all that it tells of how far they stray.
    means = np.array(manifest.gaps.fill)
    deviations = np.sqrt(np.mean((np.array(manifest.test_vector.window) - means) ** 2, axis=0))
    steps = sister.steps * bins_in_step(sister.bin, bin)
    inner = BundleModel(bundle, sister.tags, bin)
    return SisterModel(inner, sister.tags, steps, Levels(means, deviations), 0.0, own_tags)
