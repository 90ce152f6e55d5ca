"""This module runs one redesign of a target's RBF network.

MOFA searches on the older lab results. The newest fifth is a holdout, on which the search's candidate must beat the
serving network to replace it.
"""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from msgspec import Struct, field

from agent.models.contract import Budget, Examples, Model
from agent.models.kelm.cos_mkelm import KelmRecipe
from agent.models.lab_bias import LabBiasFilter
from agent.models.rbf import linear_path_model
from agent.models.rbf.design_problem import FITTED_SHARE, DesignProblem
from agent.models.rbf.learned_metric import active_projection, linear_path
from agent.models.rbf.linear_path import LinearPath
from agent.models.rbf.linear_path_model import LinearPathModel
from agent.models.rbf.mofa import choose, finish, search
from agent.models.rbf.projection import FeatureProjection, paper_projection, relevant_projection
from agent.models.rbf.rbf_model import MEMORY, RbfModel, RbfRecipe
from agent.models.rbf.rbf_network import MIN_RADIUS, RbfNetwork, fit_weights
from agent.records import Array

MIN_RESULTS = 20
MAX_RESULTS = MEMORY * 5 // 4  # only the latest are used: the model's memory, plus the holdout
MAX_RESULTS_WITH_PATH = linear_path_model.MEMORY * 5 // 4
SHRINKAGE_WITH_PATH = 1.0  # The linear path leaves the neurons less to explain, so their weights are held smaller.
BACKTEST_STEPS = 2  # generations in each redesign of a backtest
_MIN_HOLDOUT = 4  # lab results


class Design(Struct, frozen=True):
    """This is the outcome of one redesign, which is stored and which the next one starts from."""

    serving: RbfRecipe
    promoted: bool  # whether `serving` is this search's candidate
    generations: int
    front: list[tuple[int, float]]  # the Pareto front's neurons and NRMSE, smallest first
    networks: list[RbfNetwork]  # of the front, on `features`
    features: FeatureProjection
    seen_until: float  # the time of the newest sample that this search, or any that it descends from, has seen
    candidate_neurons: int
    # A `name` below is the field's key in stored recipes, which cannot change.
    holdout_size: int = field(name="judges")  # how many results the two errors below are over
    candidate_error: float | None  # NRMSE; None if the holdout is too small
    previous_error: float | None

    @property
    def neurons(self) -> int:
        return len(self.serving.network)

    def model(self) -> Model:
        """Build the model that should serve, not yet fitted."""
        path = self.serving.linear_path
        return LinearPathModel(self.serving, path) if path else RbfModel(self.serving)


def design(
    examples: Examples,
    relevance: Array | None,
    previous: Design | None,
    budget: Budget,
    seed: int,
    preset: Literal["tuned", "paper"] = "tuned",
    kelm: KelmRecipe | None = None,
) -> Iterator[Design]:
    """Yield the best design so far: one at once, then one after each generation, which is a step of the budget.

    With `kelm`, a tuned COS-MKELM's recipe, the network takes its scales from that and gets a linear path.
    Otherwise it goes by `relevance`, (steps, tags), oldest step first, or failing that by correlation.
    """
    examples = _sorted_by_time(examples.latest(MAX_RESULTS_WITH_PATH if kelm else MAX_RESULTS))
    windows = examples.inputs.windows
    if previous and previous.features.shape != windows.shape[1:]:
        previous = None
    if previous and kelm and not previous.serving.linear_path:
        previous = None  # Its error takes no account of the lab's delay, so no candidate could beat it fairly.
    older = without_holdout(examples)
    path = linear_path(kelm, older) if kelm else None
    features, problem = _problem_beside(path, kelm, older) if path and kelm else build_problem(older, relevance, preset)
    points = features.transform(windows)

    seen_until = float(older.inputs.times[-1])
    holdout_from = len(older)
    last_front = []
    previous_error = None
    if previous:
        seen_until = max(seen_until, previous.seen_until)
        holdout_from = max(holdout_from, int(np.searchsorted(examples.inputs.times, previous.seen_until, "right")))
        old_points = previous.features.transform(older.inputs.windows)
        last_front = _map_to_new_features(previous.networks, old_points, points[: len(older)])
        serving_points = previous.serving.features.transform(windows)
        previous_error = _holdout_error(holdout_from, previous.serving, serving_points, examples)

    chosen = None
    for generation, front in search(problem, last_front, budget, np.random.default_rng(seed)):
        best = choose(front, problem)
        if best is not chosen:
            chosen = best
            candidate = RbfRecipe(features, finish(best, problem), problem.bias_gain, problem.shrinkage, path)
            error = _holdout_error(holdout_from, candidate, points, examples)
        candidate_wins = error is not None and previous_error is not None and error < previous_error
        yield Design(
            serving=previous.serving if previous and not candidate_wins else candidate,
            promoted=candidate_wins or not previous,
            generations=generation,
            front=[(individual.neurons, individual.error) for individual in front],
            networks=[individual.network for individual in front],
            features=features,
            seen_until=seen_until,
            candidate_neurons=best.neurons,
            holdout_size=len(examples) - holdout_from,
            candidate_error=error,
            previous_error=previous_error,
        )


def without_holdout(examples: Examples) -> Examples:
    """Return all but the newest fifth of the examples."""
    return examples[: len(examples) - len(examples) // 5]


def build_problem(
    examples: Examples, relevance: Array | None, preset: str = "tuned"
) -> tuple[FeatureProjection, DesignProblem]:
    """Choose the features to design on, and state the search's problem in their terms."""
    if preset == "paper":
        features = paper_projection(examples)
        points = features.transform(examples.inputs.windows)
        return features, DesignProblem(points, examples.values, bias_gain=None, shrinkage=0.0, fitted_share=1.0)
    features, bias_gain = relevant_projection(examples[: round(FITTED_SHARE * len(examples))], relevance)
    points = features.transform(examples.inputs.windows)
    return features, DesignProblem(points, examples.values, examples.inputs.regimes, bias_gain)


def _problem_beside(path: LinearPath, kelm: KelmRecipe, examples: Examples) -> tuple[FeatureProjection, DesignProblem]:
    """State the problem of explaining what the linear path leaves, forward in time and with the lab's delay."""
    features = active_projection(kelm, examples[: round(FITTED_SHARE * len(examples))])
    points = features.transform(examples.inputs.windows)
    values = path.warp.forward(examples.values)
    return features, DesignProblem(
        points, values, shrinkage=SHRINKAGE_WITH_PATH, forward_errors=path.forward_errors(examples)
    )


def _sorted_by_time(examples: Examples) -> Examples:
    times = examples.inputs.times
    return examples[np.argsort(times, kind="stable")] if (np.diff(times) < 0).any() else examples


def _map_to_new_features(networks: list[RbfNetwork], old_points: Array, points: Array) -> list[RbfNetwork]:
    """Move networks onto new features, by the least-squares linear map from the old features of the same samples."""
    old_centroid = old_points.mean(axis=0)
    centroid = points.mean(axis=0)
    mapping = np.linalg.lstsq(old_points - old_centroid, points - centroid, rcond=1e-3)[0]
    stretch = np.sqrt(points.var(axis=0).sum() / (old_points.var(axis=0).sum() or 1))
    return [
        RbfNetwork(centroid + (old.centres - old_centroid) @ mapping, np.maximum(old.radii * stretch, MIN_RADIUS))
        for old in networks
    ]


def _holdout_error(first: int, recipe: RbfRecipe, points: Array, examples: Examples) -> float | None:
    """Return the NRMSE on the results from `first` on, with weights fitted to those before, or None if too few."""
    if len(examples) - first < _MIN_HOLDOUT:
        return None
    path = recipe.linear_path
    values = path.warp.forward(examples.values) if path else examples.values
    bias_filter = path.forward_errors(examples) if path else LabBiasFilter(examples.inputs.regimes, recipe.bias_gain)
    activations = bias_filter.innovations(recipe.network.activations(points))
    targets = bias_filter.innovations(values / (values.std() or 1))
    weights, _ = fit_weights(activations[:, :first], targets[:first], recipe.shrinkage)
    return float(np.sqrt(np.mean((targets - weights @ activations)[first:] ** 2)))
