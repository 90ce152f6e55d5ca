"""This module accounts for a span's time: by the estimate's status, by the reasons for it, and in outages."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from agent.clock import Span
from agent.reports.performance.report_contents import HOUR
from agent.reports.performance.report_figures import Hours, ReasonHours
from agent.service.performance.published_estimates import EstimateState, PublishedEstimates


def find_outages(published: PublishedEstimates, start: float, end: float) -> list[Span]:
    """Return the parts of a span in which no estimate stood."""
    firsts = np.append(start, published.spans.ends).clip(start, end)
    lasts = np.append(published.spans.starts, end).clip(start, end)
    is_outage = firsts < lasts
    return list(zip(firsts[is_outage].tolist(), lasts[is_outage].tolist(), strict=True))


def spans_in_state(published: PublishedEstimates, is_wanted: Callable[[EstimateState], bool], span: Span) -> list[Span]:
    """Join the estimates in the wanted states into unbroken parts of the span."""
    wanted = np.array([is_wanted(state) for state in published.states], bool)[published.state_numbers]
    wanted &= published.seconds_within(*span) > 0
    starts = published.spans.starts[wanted].clip(*span)
    ends = published.spans.ends[wanted].clip(*span)
    return list(zip(np.setdiff1d(starts, ends).tolist(), np.setdiff1d(ends, starts).tolist(), strict=True))


def count_hours(
    seconds: Mapping[EstimateState, float], outages: list[Span], not_started: float, pruned: float
) -> Hours:
    """Add up the hours of each status. The other arguments are in seconds too."""

    def of_status(status: str) -> float:
        return sum(time for state, time in seconds.items() if state.status == status) / HOUR

    return Hours(
        good=of_status("good"),
        uncertain=of_status("uncertain"),
        bad=of_status("bad"),
        no_estimate=sum(end - start for start, end in outages) / HOUR,
        not_started=not_started / HOUR,
        pruned=pruned / HOUR,
    )


def good_share(hours: Hours, without: float = 0.0) -> float | None:
    """Return the share of the known hours that was good, leaving out `without` of the others."""
    known = hours.good + hours.uncertain + (hours.bad - without) + hours.no_estimate
    return hours.good / known if known > 1 / HOUR else None


def reason_hours(seconds: Mapping[EstimateState, float]) -> list[ReasonHours]:
    """Count the time that was not good under its gravest reason, the longest first."""
    by_sentence: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for state, time in seconds.items():
        if state.status != "good":
            by_sentence[state.gravest.code, state.status][state.gravest.text] += time
    reasons = [
        ReasonHours(code, status, sum(times.values()) / HOUR, max(times, key=times.__getitem__))
        for (code, status), times in by_sentence.items()
    ]
    return sorted(reasons, key=lambda reason: -reason.hours)
