"""This module reads one target's estimates and lab results around a span, and gives its part of the report."""

from collections import Counter

import numpy as np

from agent.clock import Span, iso
from agent.config import Config
from agent.reports.charts import ChartResult
from agent.reports.excursions.excursion_matching import ExcursionRecord, describes_product, match_excursions
from agent.reports.performance.report_contents import HOUR, TargetSeries
from agent.reports.performance.report_figures import Outage, TargetFigures
from agent.service.performance import result_figures, sensor_figures, time_figures
from agent.service.performance.published_estimates import EstimateState, read_published
from agent.service.performance.sampled_results import read_results
from agent.store.queries import StoreQueries

_CONTEXT = 3 * 86400  # seconds read on each side of the span, so that an excursion across its edge is seen whole


class TargetPerformance:
    """This holds what the store has of one target and span, and works out the figures and the series from it.

    The *covered* part of the span is that after the target's first estimate, and after any that were pruned.
    """

    def __init__(self, store: StoreQueries, config: Config, name: str, span: Span) -> None:
        start, end = span
        self._span = span
        self._tags = tuple(config.tags)
        self._target = config.targets[name]
        first_estimate = store.first_estimate_time(name)
        known_from = max(first_estimate, store.estimates_pruned_until)
        self._started_at = min(max(first_estimate, start), end)
        self._covered = min(max(known_from, start), end), end

        self._published = read_published(store, config, name, start - _CONTEXT, end + _CONTEXT)
        self._seconds = self._published.seconds_by_state(*self._covered)
        self._outages = time_figures.find_outages(self._published, *self._covered)

        around = read_results(store, name, self._target, start - _CONTEXT, end + _CONTEXT)
        in_span = [each for each in around if start <= each.result.sampled_at < end]
        self._results = [each for each in in_span if each.use != "withdrawn"]
        self._withdrawn = len(in_span) - len(self._results)
        comparable = [
            (each.result, each.spec)
            for each in around
            if each.use != "withdrawn" and describes_product(each.reason) and each.result.sampled_at >= known_from
        ]
        self._excursions = match_excursions(comparable, self._published.spans).begun_within(*self._covered)

    @property
    def seconds_with_unnamed_tags(self) -> float:
        """Return for how long more tags were faulty than the estimates named."""
        return sensor_figures.seconds_with_unnamed_tags(self._seconds)

    def figures(self) -> TargetFigures:
        """Work out the target's part of report.json."""
        results = self._results
        not_started = self._started_at - self._span[0]
        pruned = self._covered[0] - self._started_at
        hours = time_figures.count_hours(self._seconds, self._outages, not_started, pruned)
        reasons = time_figures.reason_hours(self._seconds)
        stopped = sum(reason.hours for reason in reasons if reason.code == "stopped")
        stood = self._published.seconds_within(*self._covered) / HOUR
        above = float(stood[self._published.spans.sides > 0].sum())
        below = float(stood[self._published.spans.sides < 0].sum())
        while_good = [each for each in results if each.estimate and each.estimate.status == "good"]
        not_held = [each for each in results if each.use != "held"]
        return TargetFigures(
            units=self._target.units,
            results=len(results),
            results_out_of_spec=sum(each.is_out_of_spec for each in results),
            results_held=len(results) - len(not_held),
            results_withdrawn=self._withdrawn,
            results_not_scored=dict(Counter(filter(None, (each.why_not_scored for each in results))).most_common()),
            hours=hours,
            good_share=time_figures.good_share(hours),
            good_share_while_running=time_figures.good_share(hours, without=stopped),
            reasons=reasons,
            outages=[Outage(iso(start), iso(end), (end - start) / HOUR) for start, end in self._outages],
            hours_out_of_spec=above + below,
            hours_above_spec=above,
            hours_below_spec=below,
            accuracy=result_figures.accuracy(results),
            accuracy_while_good=result_figures.accuracy(while_good),
            accuracy_without_held=result_figures.accuracy(not_held),
            grades=result_figures.grade_figures(results) if self._target.grade else {},
            excursions=result_figures.excursion_summary(self._excursions),
            lab_delay=result_figures.lab_delay(results),
            sensors=sensor_figures.sensor_hours(self._seconds, self._tags),
        )

    def series(self) -> TargetSeries:
        """Give what the target's chart and its table of excursions are drawn from."""
        published = self._published
        shown = published.seconds_within(*self._covered) > 0
        times = published.spans.starts[shown].clip(*self._covered)
        # A row of NaN at each outage's start breaks the line there.
        outage_starts = [start for start, _ in self._outages]
        breaks = times.searchsorted(outage_starts)
        return TargetSeries(
            times=np.insert(times, breaks, outage_starts),
            values=np.insert(published.values[shown], breaks, np.nan, axis=0),
            specs=np.insert(published.specs[shown], breaks, np.nan, axis=0),
            results=[ChartResult(each.result, each.spec, each.use == "held") for each in self._results],
            stops=time_figures.spans_in_state(published, _is_stop, self._covered),
            bad=time_figures.spans_in_state(published, _is_bad_while_running, self._covered),
            outages=self._outages,
            excursions=self._excursions_if_specified(bool(np.isfinite(published.specs[shown]).any())),
        )

    def _excursions_if_specified(self, estimates_had_spec: bool) -> ExcursionRecord | None:
        results_had_spec = any(each.spec != (None, None) for each in self._results)
        return self._excursions if estimates_had_spec or results_had_spec else None


def _is_stop(state: EstimateState) -> bool:
    return state.gravest.code == "stopped"


def _is_bad_while_running(state: EstimateState) -> bool:
    return state.status == "bad" and not _is_stop(state)
