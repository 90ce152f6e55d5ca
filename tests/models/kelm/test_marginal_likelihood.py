"""These tests check the log marginal likelihood against SciPy's density, and its gradient against differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from agent.models.kelm.marginal_likelihood import Posterior
from agent.models.kelm.prior import LOG_NORMALS, Prior
from agent.models.kelm.span_features import SpanFeatures
from agent.models.kelm.warp import Warp
from tests.models.kelm.plants import plant, with_gaps


@pytest.fixture(params=[(3, False), (3, True), (0, True)], ids=["straight", "warped", "no tags"])
def case(request):
    tags, warped = request.param
    examples = with_gaps(plant(30), 0, rows=slice(20, 24))
    examples = replace(examples, inputs=replace(examples.inputs, regimes=np.arange(30) // 17))
    features = SpanFeatures.fit(examples.inputs.windows, np.arange(tags), (0, 1, 4, 30))
    prior = Prior(features, Warp.fit(examples.values), 3600.0, warped)
    theta = np.random.default_rng(0).normal(size=prior.size) / 2
    theta[list(LOG_NORMALS).index("noise")] = 1  # so that no value is an outlier
    return Posterior(prior, examples, prior.recipe(theta), np.float64), prior.recipe(theta), examples


def test_the_cost_is_minus_the_log_density_of_the_results_and_the_prior(case):
    posterior, recipe, examples = case
    points, values, noises = recipe.samples(examples)
    covariance = recipe.kernel(points, points) + np.diag(noises)
    slopes = (recipe.warp.forward(examples.values + 1e-6) - values) / 1e-6 * recipe.warp.spread
    density = multivariate_normal(cov=covariance).logpdf(values) + np.log(slopes).sum() + 15 * np.log(2 * np.pi)
    assert 30 * posterior.neg_log_posterior(recipe.theta)[0] == pytest.approx(
        recipe.theta @ recipe.theta / 2 - density, abs=1e-3
    )
    assert recipe.kernel.prior_variances(points) == pytest.approx(covariance.diagonal())


def test_the_gradient_matches_central_differences(case):
    posterior, recipe, _ = case
    steps = 1e-3 * np.eye(len(recipe.theta))
    differences = [
        (posterior.neg_log_posterior(recipe.theta + step)[0] - posterior.neg_log_posterior(recipe.theta - step)[0])
        for step in steps
    ]
    assert posterior.neg_log_posterior(recipe.theta)[1] == pytest.approx(np.array(differences) / 2e-3, abs=1e-5)


def test_single_precision_gives_nearly_the_same_cost_and_gradient():
    examples = plant(300)
    features = SpanFeatures.fit(examples.inputs.windows, np.arange(3), (0, 1, 4, 30))
    prior = Prior(features, Warp.fit(examples.values), 3600.0, warped=True)
    theta = np.zeros(prior.size)
    theta[list(LOG_NORMALS).index("noise")] = -3  # a thousandth of the target's variance
    single, double = (
        Posterior(prior, examples, prior.recipe(theta), dtype).neg_log_posterior(theta)
        for dtype in (np.float32, np.float64)
    )
    assert single[0] == pytest.approx(double[0], abs=1e-3)
    assert single[1] == pytest.approx(double[1], abs=1e-3)


def test_a_warped_scale_gives_back_the_mean_and_not_the_median():
    warp = Warp(centre=5, spread=2, knee=-1.5, width=0.3)
    draws = warp.backward(np.random.default_rng(0).normal(0.4, 0.5, 200_000), 0.0)[0]
    assert warp.backward(np.array(0.4), 0.25)[0] == pytest.approx(draws.mean(), abs=0.01)
    assert warp.backward(warp.forward(np.array([-40.0, 5, 90])), 0.0)[0] == pytest.approx([-40, 5, 90])
