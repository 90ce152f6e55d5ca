"""The blend's weights and the interval, on records made up so that the answer is known."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from agent.engine.ensemble.blend import Blend
from agent.engine.ensemble.conformal import ConformalInterval
from agent.engine.lab.ledger import ScoredResults
from agent.models.contract import Prediction


def record(count=200, **sizes):
    """Each model errs by its size, and the first one was published."""
    random = np.random.default_rng(0)
    values = random.normal(size=count)
    models = {name: values + size * random.normal(size=count) for name, size in sizes.items()}
    estimates, spreads = next(iter(models.values())).copy(), np.full(count, np.mean(next(iter(sizes.values()))))
    return ScoredResults(np.arange(count), values, estimates, estimates - spreads, estimates + spreads, spreads, models)


def traits(names):
    """Stand in for the models of these names, as far as the blend asks."""
    without_tags = ("lab_trend", "last_lab")
    return {
        name: SimpleNamespace(reads_tags=name not in without_tags, fills_gaps=name == "cos_mkelm") for name in names
    }


def weights(record):
    return Blend.of(record, traits(record.models)).weights


def predicted(mean, deviation=None):
    return Prediction(np.array([mean]), None if deviation is None else np.array([deviation]))


def test_equals_share_the_weight_and_a_poor_model_has_none():
    made = record(cos_mkelm=0.1, rbf=0.1, tcn=0.1, linear=0.3)
    found = weights(made)
    assert sum(found.values()) == pytest.approx(1)
    assert found["linear"] < 0.001 < 0.05 < min(found["rbf"], found["tcn"])


def test_a_newcomer_has_no_weight_and_gains_none_from_an_easy_stretch():
    easing = np.where(np.arange(200) < 170, 1.0, 0.1)
    made = record(cos_mkelm=easing, rbf=2 * easing, tcn=0.001)
    made.models["rbf"][:170], made.models["tcn"][:-4] = np.nan, np.nan
    assert "tcn" not in weights(made)
    assert weights(made)["rbf"] < 0.05


def test_one_upset_does_not_hand_the_weight_to_a_poor_model():
    made = record(cos_mkelm=0.1, last_lab=0.5)
    made.estimates[-1] = made.models["cos_mkelm"][-1] = 20
    assert weights(made)["cos_mkelm"] > 0.99


def test_the_last_lab_result_serves_until_something_is_scored():
    blended = Blend.of(record(3, linear=0.1), traits(["linear", "last_lab"])).combine(
        {"linear": predicted(1.0), "last_lab": predicted(2.0, 0.5)}, 0.0
    )
    assert (blended.mean[0], blended.deviation[0]) == (2.0, 0.5)


def test_it_falls_back_on_the_lab_at_once_when_sensors_fail_unless_others_stand_in():
    made = record(cos_mkelm=0.1, tcn=0.1, lab_trend=0.4, last_lab=0.8)
    blend = Blend.of(made, traits(made.models))
    others = {"tcn": predicted(9.0), "lab_trend": predicted(2.0, 0.4), "last_lab": predicted(3.0, 0.8)}
    blind, covered = (blend.combine(others | {"cos_mkelm": predicted(1.0, doubt)}, 0.9) for doubt in (1.0, 0.12))
    assert (blind.mean[0], blind.deviation[0]) == pytest.approx((2.0, 0.4), abs=0.01)
    assert (covered.mean[0], covered.deviation[0]) == pytest.approx((1.0, 0.12), abs=0.01)


def test_exact_models_are_no_trouble():
    made = record(cos_mkelm=0.0, last_lab=0.0)
    assert weights(made) == pytest.approx({"cos_mkelm": 0.5, "last_lab": 0.5})
    assert ConformalInterval.of(made).distribution(1.0, 0.0).chance_outside((0.5, 1.5)) == pytest.approx(0)


def distributions(errors, estimates=None):
    """Each is made from the errors before it, with a spread that is always 1."""
    estimates = np.zeros(len(errors)) if estimates is None else estimates
    lower, upper, made = np.zeros(len(errors)), np.zeros(len(errors)), []
    for at, estimate in enumerate(estimates):
        seen = slice(max(0, at - 500), at)
        ones = np.ones(len(errors))[seen]
        past = ScoredResults(ones, (estimates + errors)[seen], estimates[seen], lower[seen], upper[seen], ones, {})
        made.append(ConformalInterval.of(past).distribution(estimate, 1.0))
        lower[at], upper[at] = made[-1].lower, made[-1].upper
    return (lower <= estimates + errors) & (estimates + errors <= upper), made


@pytest.mark.parametrize("size", [0.2, 5, np.linspace(1, 6, 1000), np.linspace(6, 1, 1000)], ids=range(4))
def test_nine_in_ten_are_covered_whatever_the_models_believe(size):
    errors = size * np.random.default_rng(0).standard_t(3, 1000)
    assert np.mean(distributions(errors)[0][200:]) == pytest.approx(0.9, abs=0.025)


def test_early_errors_do_not_keep_the_interval_wide():
    errors = np.random.default_rng(0).normal(size=100) * np.where(np.arange(100) < 10, 20, 1)
    last = distributions(errors)[1][-1]
    assert (last.upper - last.lower) / 2 < 2.5


@pytest.mark.parametrize("spec", [(-2, 2), (-np.inf, 1), (1, np.inf), (1, 3), (-np.inf, np.inf), (50, 60)])
def test_the_chance_out_of_spec_is_that_of_the_errors(spec):
    last = distributions(2 * np.random.default_rng(0).normal(size=300))[1][-1]
    assert last.chance_outside(spec) == pytest.approx(1 - np.diff(norm(0, 2).cdf(spec))[0], abs=0.06)
    assert last.chance_outside((last.lower, last.upper)) == pytest.approx(0.1)


@pytest.mark.parametrize("side", [1, -1])
def test_a_skewed_target_is_covered_in_its_excursions_and_when_quiet(side):
    random = np.random.default_rng(0)
    levels = random.lognormal(0, 1, 1500)
    covered, made = distributions(side * levels * (random.lognormal(0, 0.4, 1500) - 1), side * levels)
    levels, covered, made = levels[300:], covered[300:], made[300:]
    high, low = levels > np.quantile(levels, 0.9), levels < np.quantile(levels, 0.1)
    assert min(covered[high].mean(), covered[low].mean()) > 0.83
    below = side * levels - [one.lower for one in made]
    above = [one.upper for one in made] - side * levels
    assert np.median((above + below)[high]) > 5 * np.median((above + below)[low])
    assert np.median((above / below)[high] ** side) > 1.1


def test_the_chance_out_of_spec_is_zero_beyond_a_bound():
    last = distributions(np.random.default_rng(0).normal(size=100))[1][-1]
    assert last.chance_outside((0, np.inf)) > 0.4
    assert last.within(0, np.inf).chance_outside((0, np.inf)) == 0


def test_a_target_that_is_mostly_zero_gives_the_weight_to_the_model_that_sees_its_excursions():
    values = np.where(np.arange(200) % 10 == 5, 8.0, 0.0)
    models = {"last_lab": np.roll(values, 1), "cos_mkelm": values + np.random.default_rng(0).normal(0, 0.3, 200)}
    made = ScoredResults(np.arange(200), values, models["last_lab"], values - 1, values + 1, np.ones(200), models)
    assert weights(made)["cos_mkelm"] > 0.99
