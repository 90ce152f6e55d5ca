"""This module is the gateway's radial basis function (RBF) network, with its designer, as a scikit-learn regressor."""

from collections import deque
from numbers import Integral
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from agent.blas_threads import one_blas_thread
from agent.models.contract import Budget, Examples, Preset
from agent.models.kelm.relevance import relevance
from agent.models.kelm.tuning import tune_on_all_tags
from agent.models.rbf import designer, mofa
from agent.models.rbf.design_problem import MAX_NEURONS
from agent.models.rbf.rbf_model import RbfModel, RbfRecipe
from agent.records import Array
from plantgate.regressors.tabular import TabularRegressor, as_examples, rows_for_tuning

MIN_ROWS = 8
MAX_ROWS = 200_000


class FrontMember(NamedTuple):
    """This is one network of a Pareto front: no other that was found is both as small and as accurate."""

    neurons: int
    nrmse: float  # the root mean squared error, divided by the standard deviation of y


class RbfRegressor(TabularRegressor):
    """This regressor is a Gaussian RBF network designed by MOFA, a genetic algorithm that trades error against size.

    It scales its inputs itself, and takes NaN in X as a missing value. X may have from 8 to 200,000 rows, and up to
    200 columns. The design sees 2,500 of the rows at most, and the output weights are fitted to all.

    Parameters
    ----------
    preset : "tuned" or "paper"
        "tuned" designs on a few combinations of the relevant inputs, and scores networks on rows that it sets aside.
        "paper" designs on the inputs as they are, and scores networks on the rows that they were fitted to.
    generations : int
        The most generations to breed. The search ends sooner if the front stops improving.
    max_neurons : int, from 1 to 30
        The largest network that may be chosen from the front. It does not change the front.
    random_state : int, RandomState or None
        With an int, the same data always give the same network.

    Attributes
    ----------
    pareto_front_ : list of (neurons, nrmse)
        The best network of each size that beats all smaller ones, smallest first.
    n_neurons_ : int
        The size of the network that was chosen.
    n_generations_ : int
        The generations that were bred.
    """

    def __init__(
        self,
        *,
        preset: Preset = "tuned",
        generations: int = 20,
        max_neurons: int = MAX_NEURONS,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.preset = preset
        self.generations = generations
        self.max_neurons = max_neurons
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Search for the Pareto front, choose a network from it, and fit that to all the rows."""
        check_scalar(self.generations, "generations", Integral, min_val=0)
        check_scalar(self.max_neurons, "max_neurons", Integral, min_val=1, max_val=MAX_NEURONS)
        table, values = self._check_table(X, y, reset=True, min_rows=MIN_ROWS)
        if len(table) > MAX_ROWS:
            raise ValueError(f"X has {len(table):,} rows, and the limit is {MAX_ROWS:,}. Give a sample of them.")
        random = np.random.default_rng(check_random_state(self.random_state).randint(np.iinfo(np.int32).max))
        examples = as_examples(table, values)
        # The designer validates on the last rows, which in a sorted table would be unlike the rest.
        shuffled = examples[random.permutation(len(examples))[: designer.MAX_RESULTS]]
        self.model_ = RbfModel(self._design(shuffled, random), memory=len(examples))
        self.model_.fit(examples)
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Predict each row."""
        return np.concatenate([prediction.mean for prediction in self._predict_in_batches(X)])

    @one_blas_thread()
    def _design(self, examples: Examples, random: np.random.Generator) -> RbfRecipe:
        """Run the search, record its front, and return the recipe of the chosen network."""
        shares = _input_relevance(examples) if self.preset == "tuned" else None
        features, problem = designer.build_problem(examples, shares, self.preset)
        generations = mofa.search(problem, [], Budget(steps=self.generations), random)
        last = deque(generations, maxlen=1).pop()
        chosen = mofa.choose([member for member in last.front if member.neurons <= self.max_neurons], problem)
        self.pareto_front_ = [FrontMember(member.neurons, member.error) for member in last.front]
        self.n_neurons_ = chosen.neurons
        self.n_generations_ = last.number
        return RbfRecipe(features, mofa.finish(chosen, problem), problem.bias_gain, problem.shrinkage)


def _input_relevance(examples: Examples) -> Array:
    """Measure each column's share in explaining y, (1, columns), by tuning the kernel model as the gateway does."""
    _, steps, columns = examples.inputs.windows.shape
    return relevance(tune_on_all_tags(rows_for_tuning(examples), None, Budget()), steps, columns)
