"""This module says what every model takes and gives, and how long a search for its recipe may run.

A model is a recipe (scales, kernel settings, centres, or a trained network), fitted to the latest learned results.
"""

import time
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol

from agent.records import Array

Preset = Literal["tuned", "paper"]


@dataclass(frozen=True)
class Inputs:
    """Windows to predict from, each with the time and the regime of its sample."""

    windows: Array  # (n, steps, tags) float32 in plant units, oldest step first; NaN is a gap
    times: Array  # (n,) when sampled
    regimes: Array  # (n,) integers; a lab bias carries over only within a regime: one grade, between two changes

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | Array) -> "Inputs":
        return Inputs(self.windows[rows], self.times[rows], self.regimes[rows])

    @cached_property
    def features(self) -> dict[Hashable, Any]:
        """The features that models have worked out from these windows, so that models with the same ones share them."""
        return {}


@dataclass(frozen=True)
class Examples:
    """Inputs with their lab values. Those to be forgotten first come first, which is nearly the order sampled."""

    inputs: Inputs
    values: Array  # (n,) float64
    reported: Array | None = None  # (n,) when each value became known; None if at once

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Array) -> "Examples":
        return Examples(self.inputs[rows], self.values[rows], None if self.reported is None else self.reported[rows])

    def latest(self, count: int) -> "Examples":
        """Return at most so many of the last examples. If that is all of them, their features stay shared."""
        return self if len(self) <= count else self[-count:]


class Prediction(NamedTuple):
    """A model's estimates for some inputs."""

    mean: Array  # (n,)
    deviation: Array | None = None  # (n,) the standard deviation of a lab value about it, if the model has one
    extrapolated: Array | None = None  # (n,) what the mean would be, had it not been clipped to the learned values


class Model(Protocol):
    """What the blend needs of a model."""

    reads_tags: bool  # False for one that follows the lab alone, and so loses nothing when a sensor fails
    fills_gaps: bool  # True if it fills a gap from the other tags, and so loses only what they cannot tell

    def fit(self, examples: Examples) -> None:
        """Forget all that was learned, and learn these."""

    def learn(self, examples: Examples) -> None:
        """Learn these as well, in bounded memory."""

    def predict(self, inputs: Inputs) -> Prediction | None:
        """Predict finite values even where the windows have gaps, or return None to abstain. It needs a `fit` first."""


@dataclass(frozen=True)
class Budget:
    """When a search must end: at a deadline for the daemon, or after so many steps where it must repeat exactly."""

    deadline: float | None = None  # on `time.monotonic()`, which a parent and its child share
    steps: int | None = None

    def spent(self, steps: int = 0) -> bool:
        """Tell whether the search must end, after so many steps."""
        out_of_time = self.deadline is not None and time.monotonic() >= self.deadline
        return out_of_time or (self.steps is not None and steps >= self.steps)
