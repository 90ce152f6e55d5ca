"""This module is tuning: the slow search that chooses the recipes of a target's four Gaussian processes.

It first fits a recipe on every tag, then adds spans for missed delays and drops the least relevant tags. That gives
the main model. The other three are variations of it, which the engine blends with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct, field

from agent.models.contract import Budget, Examples, Model, Preset
from agent.models.kelm import marginal_likelihood
from agent.models.kelm.cos_mkelm import MEMORY, CosMkelm, KelmRecipe
from agent.models.kelm.delays import Delay, missed_delays
from agent.models.kelm.paper import PaperCosMkelm
from agent.models.kelm.prior import Prior
from agent.models.kelm.relevance import relevance
from agent.models.kelm.span_features import SpanFeatures
from agent.models.kelm.warp import Warp
from agent.records import Array
from agent.signals.lags import edges_within

# The names of the four models, as users see them and as they are stored.
MAIN = "cos_mkelm"
WARPED = "kelm_bent"  # sees the target on a warped scale
COARSE = "kelm_coarse"  # sees few spans
LAB_TREND = "lab_trend"  # sees no tags, and follows the lab alone

MIN_RESULTS = 5
MAX_RESULTS = 600  # only the latest are used
MAX_TAGS = 30
STEPS = marginal_likelihood.STEPS
FINE_EDGES = (0, 1, 2, 3, 4, 6, 8, 11, 14, 18, 23, 30, 42, 62, 90, 130, 180, 360, 720, 1440)  # bins back
WIDE_EDGES = (0, 15, 45, 90, 180)  # bins back
_NEWEST_BIN_EDGES = (0, 1)
_LAB_TREND_MEMORY = 300  # lab results
_REFINEMENTS = 2
_FAST_PLANT_BINS = 4  # a plant is fast if most of the relevance lies in so many of the newest bins
_MIN_RESULTS_BETWEEN = 3  # tunings
_MAX_RESULTS_BETWEEN = 100


class Tuning(Struct, frozen=True):
    """This is the outcome of one tuning, which is stored and which the next one starts from."""

    preset: Preset
    relevance: Array  # (steps, tags), oldest step first, summing to 1
    # A `name` below is the field's key in stored recipes, which cannot change.
    all_tags_recipe: KelmRecipe = field(name="survey")  # the first fit, on every tag and the usual spans
    recipes: dict[str, KelmRecipe]  # by model name; empty for the paper's preset

    def models(self) -> dict[str, Model]:
        """Build the models by name, not yet fitted."""
        if self.preset == "paper":
            return {MAIN: PaperCosMkelm()}
        return {
            name: CosMkelm(
                recipe, _LAB_TREND_MEMORY if name == LAB_TREND else MEMORY, with_deviation=name in (MAIN, LAB_TREND)
            )
            for name, recipe in self.recipes.items()
        }


def is_due(learned: int, learned_at_last_tuning: int) -> bool:
    """Tell whether to tune again: each time the learned results have grown by a quarter, within limits."""
    growth = min(max(_MIN_RESULTS_BETWEEN, learned_at_last_tuning // 4), _MAX_RESULTS_BETWEEN)
    return learned >= max(MIN_RESULTS, learned_at_last_tuning + growth)


def tune(examples: Examples, previous: Tuning | None, budget: Budget, preset: Preset = "tuned") -> Tuning:
    """Choose every model's recipe, starting from the previous tuning if there is one.

    `budget.steps` limits each run of the optimiser. Past the deadline, the remaining models keep their last
    hyperparameters.
    """
    tuner = _Tuner(examples.latest(MAX_RESULTS), budget)
    earlier = previous.recipes if previous else {}
    _, steps, tags = examples.inputs.windows.shape
    prior = tuner.all_tags_prior()
    all_tags_recipe = tuner.optimise(prior, previous.all_tags_recipe if previous else None)
    if preset == "paper":
        return Tuning(preset, relevance(all_tags_recipe, steps, tags), all_tags_recipe, {})

    prior, main = tuner.refine(prior, all_tags_recipe, earlier.get(MAIN))
    shares = relevance(main, steps, tags)
    # Few spans need few results: the newest bin alone where the plant is fast, or else wide spans that average noise.
    plant_is_fast = shares[-_FAST_PLANT_BINS:].sum() > 0.5
    coarse_edges = _NEWEST_BIN_EDGES if plant_is_fast else edges_within(steps, WIDE_EDGES)
    warped_prior = replace(prior, warped=True)
    earlier_warped = earlier.get(WARPED)
    # The main recipe is a far better start than the prior, and its θ has the same layout.
    warped_start = earlier_warped if earlier_warped and earlier_warped.features.same_layout(prior.features) else main
    trend_prior = replace(tuner.prior(np.arange(0), _NEWEST_BIN_EDGES), warped=True)
    recipes = {
        MAIN: main,
        WARPED: tuner.optimise(warped_prior, warped_start),
        COARSE: tuner.optimise(tuner.prior(prior.features.tags, coarse_edges), earlier.get(COARSE)),
        LAB_TREND: tuner.optimise(trend_prior, earlier.get(LAB_TREND)),
    }
    return Tuning(preset, shares, all_tags_recipe, recipes)


def tune_on_all_tags(examples: Examples, previous: KelmRecipe | None, budget: Budget) -> KelmRecipe:
    """Take only the first step of a tuning, which is all that windows of one bin need: they have no delays to find."""
    tuner = _Tuner(examples.latest(MAX_RESULTS), budget)
    return tuner.optimise(tuner.all_tags_prior(), previous)


@dataclass(frozen=True)
class _Tuner:
    """This holds the examples and the budget that every step of one tuning shares."""

    examples: Examples
    budget: Budget

    def prior(self, tags: Array, edges: Sequence[int], delays: tuple[Delay, ...] = ()) -> Prior:
        """Build the prior of a recipe on these tags and spans, with the spans split at the ends of each delay."""
        edges = sorted({*edges, *(edge for delay in delays for edge in (delay.near, delay.far))})
        intervals = np.diff(np.unique(self.examples.inputs.times))
        lab_interval = float(np.median(intervals)) if len(intervals) else 1.0
        features = SpanFeatures.fit(self.examples.inputs.windows, tags, edges)
        return Prior(features, Warp.fit(self.examples.values), lab_interval, delays=delays)

    def all_tags_prior(self) -> Prior:
        """Build the prior of a recipe on every tag and the usual spans."""
        _, steps, tags = self.examples.inputs.windows.shape
        return self.prior(np.arange(tags), edges_within(steps, FINE_EDGES))

    def optimise(self, prior: Prior, previous: KelmRecipe | None) -> KelmRecipe:
        return marginal_likelihood.optimise_recipe(prior, self.examples, previous, self.budget)

    def refine(self, prior: Prior, recipe: KelmRecipe, previous: KelmRecipe | None) -> tuple[Prior, KelmRecipe]:
        """Add spans for the delays that the recipe missed, keep only the most relevant tags, and fit again."""
        _, steps, tags = self.examples.inputs.windows.shape
        for _ in range(_REFINEMENTS):
            missed = missed_delays(recipe, self.examples)
            if not missed and len(prior.features.tags) <= MAX_TAGS:
                break
            delays = (*prior.delays, *missed)
            tag_shares = relevance(recipe, steps, tags).sum(axis=0)
            tag_shares[[delay.tag for delay in delays]] = np.inf
            best_tags = np.sort(np.argsort(-tag_shares, kind="stable")[:MAX_TAGS])
            prior = self.prior(best_tags, prior.features.edges, delays)
            recipe = self.optimise(prior, previous)
        return prior, recipe
