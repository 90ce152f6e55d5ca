"""The slow job that chooses COS-MKELM's recipe, and when it is due."""

from typing import Literal

import numpy as np
from msgspec import Struct

from agent.models.baselines import Linear
from agent.models.contract import Budget, Examples, Model
from agent.models.kelm.paper import Paper
from agent.records import Array

FEWEST = 5
STEPS = 25  # the budget of a tuning that must repeat exactly
Preset = Literal["tuned", "paper"]


class Tuning(Struct, frozen=True):
    preset: Preset
    relevance: Array  # (steps, tags), oldest step first, summing to 1

    def models(self) -> dict[str, Model]:
        """The members of the blend, not yet fitted."""
        return {"cos_mkelm": Paper()} if self.preset == "paper" else {"cos_mkelm": Paper(), "ridge": Linear()}


def tune(examples: Examples, previous: Tuning | None, budget: Budget, preset: Preset = "tuned") -> Tuning:
    windows = np.ma.masked_invalid(examples.inputs.windows[-200:].astype(np.float64))
    scaled = ((windows - windows.mean(axis=0)) / windows.std(axis=0)).filled(0)
    values = examples.values[-200:]
    strength = np.tensordot(values - values.mean(), scaled, 1) ** 2 + 1e-12
    return Tuning(preset, strength / strength.sum())


def due(learned: int, learned_at_last_tuning: int) -> bool:
    return learned >= max(FEWEST, learned_at_last_tuning + min(max(3, learned_at_last_tuning // 4), 100))
