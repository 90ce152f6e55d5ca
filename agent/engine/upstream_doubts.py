"""This module keeps an estimate from being good while it rests on another target's estimate that is not."""

from collections.abc import Mapping

from agent.engine.reasons import reason, with_doubt
from agent.records import Estimate
from agent.signals.estimate_input import EstimateInput
from agent.text import join_names


def with_upstream_doubts(
    estimate: Estimate, upstream: Mapping[str, str], inputs: Mapping[str, EstimateInput]
) -> Estimate:
    """Add a reason for the upstream targets that are bad, and one for those that are uncertain.

    `upstream` gives each such target's name, and `inputs` its estimates, both by the tag that carries them.
    """
    bad: set[str] = set()
    uncertain: set[str] = set()
    for tag, target in upstream.items():
        statuses = inputs[tag].statuses(estimate.time)
        if "bad" in statuses:
            bad.add(target)
        elif "uncertain" in statuses:
            uncertain.add(target)
    for code, targets in (("upstream_bad", bad), ("upstream_uncertain", uncertain - bad)):
        if targets:
            estimate = with_doubt(estimate, reason(code, join_names(sorted(targets))))
    return estimate
