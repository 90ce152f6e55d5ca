"""This module fits a recipe's hyperparameters θ by maximising the log marginal likelihood plus the log prior.

The gradient is analytic (Rasmussen and Williams, 2006, section 5.4.1), and the optimiser is L-BFGS-B.
"""

import numpy as np
from msgspec import structs
from numpy.typing import DTypeLike

from agent.models.contract import Budget, Examples
from agent.models.kelm.cos_mkelm import KelmRecipe
from agent.models.kelm.kernel import GAP_DEVIATION, REGIME, TIME, KernelTerms, PointPairs
from agent.models.kelm.packed import PackedMatrices
from agent.models.kelm.prior import Prior
from agent.models.kelm.relevance import with_measured_sensitivity
from agent.records import Array

STEPS = 10  # iterations in one run of L-BFGS-B. More would only fit the noise, and the next tuning goes on from here
_COLD_START_RUNS = 3
_THETA_BOUND = 5.0  # prior standard deviations
_COST_IF_SINGULAR = 1e6
_JITTER = 50  # rounding errors are added to each variance, so that rounding does not make the matrix indefinite
_WORKSPACE_BYTES = 30_000_000


class Posterior:
    """This is the posterior density of θ given some examples, as the objective of an optimiser.

    It works in single precision, which is twice as fast. That is safe here, since rounding can only make the search
    end at slightly different hyperparameters. The models that serve are fitted in double precision.
    """

    def __init__(self, prior: Prior, examples: Examples, start: KelmRecipe, dtype: DTypeLike = np.float32) -> None:
        """The recipe `start` decides which results are outliers to be left out, and how much each gap matters."""
        self._prior = prior
        machine = start.fit_machine(examples, len(examples))
        usual = ~machine.outliers
        self._points = machine.points[usual]
        self._values = examples.values[usual]
        self._features = prior.features.of(examples.inputs)[0][usual].astype(dtype)
        self._matrices = PackedMatrices(len(self._values), dtype)
        times = self._points[:, TIME]
        regimes = self._points[:, REGIME]
        gap_deviations = self._points[:, GAP_DEVIATION]
        self._time_apart = self._matrices.pack(abs(times[:, None] - times))
        self._same_regime = self._matrices.pack(regimes[:, None] == regimes)
        self._gap_covariance = self._matrices.pack(np.outer(gap_deviations, gap_deviations))

    def neg_log_posterior(self, theta: Array) -> tuple[float, Array]:
        """Return −log p(θ | results) up to a constant, and its gradient, both divided by the number of results.

        With Q = E⁻¹ − ααᵀ, a change dE changes the cost by ½ Σ Q ∘ dE.
        """
        matrices = self._matrices
        recipe = self._prior.recipe(theta)
        count = len(self._values)
        scaled = recipe.scale(self._features).reshape(count, -1)
        products = matrices.pack(scaled @ scaled.T)
        squares = products[matrices.diagonal]
        pairs = PointPairs(
            product=products,
            left_square=matrices.by_row(squares),
            right_square=matrices.by_column(squares),
            time_apart=self._time_apart,
            same_regime=self._same_regime,
            gap_covariance=self._gap_covariance,
        )
        terms = KernelTerms(recipe.kernel, pairs)
        terms.total[matrices.diagonal] *= 1 + _JITTER * matrices.rounding_error
        terms.total[matrices.diagonal] += recipe.kernel.noise_variances(self._points)
        cholesky = matrices.cholesky(terms.total)
        if cholesky is None:
            return _COST_IF_SINGULAR, theta

        warped = recipe.warp.forward(self._values)
        alpha = matrices.solve(cholesky, warped)
        neg_log_jacobian, by_knee, by_width = recipe.warp.neg_log_jacobian(self._values, alpha)
        half_log_determinant = np.log(cholesky.diagonal(), dtype=np.float64).sum()
        cost = warped @ alpha / 2 + half_log_determinant + neg_log_jacobian + theta @ theta / 2

        q = matrices.inverse_less_outer(cholesky, alpha)
        by_scale, by_span_length = self._gradient_by_scales(recipe, terms, q, squares)
        by_name = self._gradient_by_kernel(recipe, terms, q) | {"span_length": by_span_length, "width": by_width}
        gradient = self._prior.gradient_by_theta(by_name, by_knee, by_scale) + theta
        return cost / count, gradient / count

    def _gradient_by_kernel(self, recipe: KelmRecipe, terms: KernelTerms, q: Array) -> dict[str, float]:
        """Return the cost's derivative by the logarithm of each of the kernel's hyperparameters."""
        kernel = recipe.kernel
        # A sum over a triangle with its diagonal halved is half the sum over the whole matrix.
        half_q = q.copy()
        half_q[self._matrices.diagonal] /= 2
        timed_q = half_q * self._time_apart
        return {
            "linear": half_q @ terms.pairs.product * kernel.linear,
            "arccos": half_q @ terms.arccos,
            "local": half_q @ terms.local,
            "local_time": timed_q @ terms.local / kernel.local_time,
            "quick": half_q @ terms.quick,
            "quick_time": (timed_q @ terms.quick + timed_q @ terms.gap_drift) / kernel.quick_time,
            "slow": half_q @ terms.slow,
            "slow_time": timed_q @ terms.slow / kernel.slow_time,
            "smooth": half_q @ terms.smooth,
            "smooth_time": (timed_q * terms.smooth_age) @ terms.smooth_decay / kernel.smooth_time,
            "noise": half_q[self._matrices.diagonal].sum() * kernel.noise,
        }

    def _gradient_by_scales(
        self, recipe: KelmRecipe, terms: KernelTerms, q: Array, squares: Array
    ) -> tuple[Array, float]:
        """Return the derivatives by the logarithms of the ARD scales, (spans, tags), and of `span_length`."""
        if not recipe.scales.size:
            return np.zeros(recipe.scales.shape), 0.0
        matrices = self._matrices
        # First by the Gram matrix of the scaled features, whose diagonal also enters through their norms.
        by_local = q * terms.local / (terms.distance + 1e-6)
        by_local[matrices.diagonal] = 0  # A point's distance from itself never changes.
        by_gram = q * (terms.arccos_slope + recipe.kernel.linear) + by_local
        by_square = matrices.row_sums(q * terms.arccos_area) / (squares + 1)
        by_gram[matrices.diagonal] += by_square - matrices.row_sums(by_local)
        # Then through the Gram matrix, to the features before their spans are mixed.
        unmixed = self._features * recipe.scales.astype(matrices.dtype)
        by_unmixed = matrices.times(by_gram, unmixed.reshape(len(unmixed), -1)).reshape(unmixed.shape)
        correlation = recipe.span_mixing.T @ recipe.span_mixing
        correlation_by_length = -correlation * np.log(np.maximum(correlation, 1e-300))
        by_span_pair = by_unmixed.transpose(2, 1, 0).copy() @ unmixed.transpose(2, 0, 1).copy()  # (tags, spans, spans)
        by_scale = (by_span_pair * correlation).sum(axis=2).T
        by_span_length = float((by_span_pair * correlation_by_length).sum() / 2)
        return by_scale, by_span_length


def optimise_recipe(prior: Prior, examples: Examples, previous: KelmRecipe | None, budget: Budget) -> KelmRecipe:
    """Return the recipe of greatest posterior density. The search starts from `previous` if its features match."""
    if previous and previous.features.same_layout(prior.features):
        start = structs.replace(prior.recipe(previous.theta), sensitivity=previous.sensitivity)
        return _run_lbfgs(prior, examples, start, budget)
    # The prior alone cannot tell true extremes from outliers, so each run decides again which results are outliers.
    recipe = prior.recipe(np.zeros(prior.size))
    for _ in range(_COLD_START_RUNS):
        recipe = _run_lbfgs(prior, examples, recipe, budget)
    return recipe


def _run_lbfgs(prior: Prior, examples: Examples, start: KelmRecipe, budget: Budget) -> KelmRecipe:
    from scipy.optimize import Bounds, minimize  # 20 MB that only the worker needs

    def stop_at_deadline(intermediate_result: object) -> None:
        if budget.spent():
            raise StopIteration

    if budget.spent():
        return start
    # glibc keeps freed memory in step with the largest block yet freed. Without this, each step pays for fresh pages.
    np.empty(_WORKSPACE_BYTES, np.uint8)
    optimum = minimize(
        Posterior(prior, examples, start).neg_log_posterior,
        start.theta,
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds(-_THETA_BOUND, _THETA_BOUND),
        callback=stop_at_deadline,
        options={"maxiter": budget.steps or STEPS, "ftol": 1e-5},
    )
    return with_measured_sensitivity(prior.recipe(optimum.x), examples)
