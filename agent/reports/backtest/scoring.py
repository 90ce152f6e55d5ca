"""This module selects the lab results on which a backtest is scored."""

from dataclasses import dataclass

import numpy as np

from agent.records import Array
from agent.reports.backtest.findings import BacktestFindings

WARM_UP = 20  # results, at least: before that many are scored no estimate is `good`
MAX_WARM_UP = 200
MIN_SCORED_RESULTS = 20  # with fewer, a report gives no verdict and no coverage
_WARM_UP_SHARE = 0.2


@dataclass(frozen=True)
class EvaluationSet:
    """An evaluation set holds lab results beside the estimates made before they were known.

    Each array is (n,), oldest first.
    """

    warm_up: int  # how many earlier results are left out
    times: Array
    lab: Array
    estimates: Array
    lower: Array
    upper: Array
    statuses: Array
    held: Array
    qualifiers: Array  # "<" or ">" where a result is only a limit
    models: dict[str, Array]  # NaN where a model gave no estimate

    def __len__(self) -> int:
        return len(self.lab)

    @property
    def is_enough(self) -> bool:
        """Tell whether there are enough results, after a warm-up, to support any figure."""
        return self.warm_up > 0 and len(self) >= MIN_SCORED_RESULTS


def select_scored(findings: BacktestFindings) -> EvaluationSet:
    """Select the results that have an estimate, less a warm-up whose length depends only on their number.

    Results held for review count, as they may be the very excursions that matter.
    """
    pairs = [
        (outcome, outcome.estimate)
        for outcome in findings.outcomes
        if outcome.use in ("learned", "held") and outcome.estimate and outcome.estimate.value is not None
    ]
    warm_up = min(max(WARM_UP, int(_WARM_UP_SHARE * len(pairs))), MAX_WARM_UP)
    if len(pairs) <= warm_up:
        warm_up = 0
    outcomes = [outcome for outcome, _ in pairs[warm_up:]]
    estimates = [estimate for _, estimate in pairs[warm_up:]]
    names = dict.fromkeys(name for estimate in estimates for name in estimate.models)
    return EvaluationSet(
        warm_up=warm_up,
        times=np.array([outcome.result.sampled_at for outcome in outcomes], float),
        lab=np.array([outcome.result.value for outcome in outcomes], float),
        estimates=np.array([estimate.value for estimate in estimates], float),
        lower=np.array([estimate.lower for estimate in estimates], float),
        upper=np.array([estimate.upper for estimate in estimates], float),
        statuses=np.array([estimate.status for estimate in estimates], str),
        held=np.array([outcome.use == "held" for outcome in outcomes], bool),
        qualifiers=np.array([outcome.result.qualifier for outcome in outcomes], str),
        models={name: np.array([estimate.models.get(name) for estimate in estimates], float) for name in names},
    )
