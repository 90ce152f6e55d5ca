"""This module formats the status document as Prometheus metrics.

A value that is not known has no sample, so that no old value is scraped.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from prometheus_client import generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from agent.records import Status
from agent.reports.status.overview import Overview, TargetState
from agent.reports.status.phrases import spec_breach

# This maps a metric's name to its field of TargetState and its help text.
_TARGET_FIELD_METRICS = {
    "estimate": ("estimate", "The present estimate, in the target's units."),
    "estimate_lower": ("lower", "The lower end of its 90% interval."),
    "estimate_upper": ("upper", "The upper end of its 90% interval."),
    "estimate_age_seconds": ("age", "The age of the last estimate."),
    "out_of_spec_ratio": ("out_of_spec", "The chance of being out of specification."),
    "rmse": ("rmse", "The recent error of the estimate."),
    "last_lab_rmse": ("last_lab_rmse", "The recent error of going by the last lab result."),
    "coverage_ratio": ("coverage", "How often the lab lately fell inside the interval."),
}


def metrics_text(overview: Overview) -> bytes:
    return generate_latest(_Collector(overview))


@dataclass(frozen=True)
class _Collector:
    """This class presents one status document as the collector that prometheus_client expects."""

    overview: Overview

    def collect(self) -> Iterator[Metric]:
        return iter([*_target_metrics(self.overview), *_gateway_metrics(self.overview)])


def _target_metrics(overview: Overview) -> Iterator[Metric]:
    targets = overview.targets.items()
    for metric, (field, help_text) in _TARGET_FIELD_METRICS.items():
        yield _metric(metric, help_text, "target", [([name], getattr(target, field)) for name, target in targets])
    states = [([name, status], target.status == status) for name, target in targets for status in get_args(Status)]
    yield _metric("estimate_status", "1 for the estimate's status.", "target status", states)
    reasons = [([name, reason.code], 1) for name, target in targets for reason in target.reasons]
    yield _metric("estimate_reason", "1 for each reason that the estimate has.", "target code", reasons)
    outside = [([name], _is_outside_spec(target)) for name, target in targets]
    yield _metric("outside_spec", "1 while the estimate lies outside the specification.", "target", outside)
    results = [([name], target.last_result) for name, target in targets if target.last_result]
    yield _metric("lab_value", "The last lab result.", "target", [(labels, result.value) for labels, result in results])
    times = [(labels, result.sampled_at) for labels, result in results]
    yield _metric("lab_timestamp_seconds", "When it was sampled.", "target", times)
    held = [([name], len(target.held)) for name, target in targets]
    yield _metric("lab_held", "Results waiting for review.", "target", held)
    models = [([name, model.name], model) for name, target in targets for model in target.models]
    yield _metric(
        "model_rmse", "A model's recent error.", "target model", [(labels, model.rmse) for labels, model in models]
    )
    weights = [(labels, model.weight) for labels, model in models]
    yield _metric("model_weight", "A model's weight in the blend.", "target model", weights)


def _is_outside_spec(target: TargetState) -> bool | None:
    """Tell whether the estimate lies outside the specification, or return None if either is missing."""
    if target.estimate is None or target.spec == (None, None):
        return None
    return bool(spec_breach(target))


def _gateway_metrics(overview: Overview) -> Iterator[Metric]:
    yield _metric("ok", "1 while the daemon keeps up and no target is bad.", "", [([], overview.ok)])
    yield _metric("stalled", "1 while the daemon does not keep up.", "", [([], overview.daemon == "stalled")])
    sources = [([name], source) for name, source in overview.sources.items()]
    yield _metric(
        "source_up",
        "1 while a source answers.",
        "source",
        [(labels, source.status == "up") for labels, source in sources],
    )
    yield _metric(
        "source_bad_tags", "Tags that cannot be read.", "source", [(labels, source.bad) for labels, source in sources]
    )
    missed = [(labels, source.missed) for labels, source in sources]
    yield _metric("scans_missed_total", "Scans skipped since the daemon started.", "source", missed)
    alarms = [([alarm.code, alarm.subject], 1) for alarm in overview.alarms]
    yield _metric("alarm", "1 for each active alarm.", "code subject", alarms)
    yield _metric("problems", "Things lost, rejected or not delivered.", "", [([], len(overview.problems))])
    counts = [([code], count) for code, count in overview.problem_counts.items()]
    yield _metric("problem", "How many of the problems have each code.", "code", counts)
    yield _metric("redesign_next_timestamp_seconds", "The next redesign.", "", [([], overview.designer.next)])
    if disk := overview.disk:
        yield _metric("disk_used_bytes", "The size of the store.", "", [([], disk.used)])
        yield _metric("disk_free_bytes", "What is free on its disk.", "", [([], disk.free)])
        yield _metric("backup_timestamp_seconds", "The last backup.", "", [([], disk.last_backup)])


def _metric(
    name: str, help_text: str, labels: str, samples: Iterable[tuple[Sequence[str], float | datetime | None]]
) -> Metric:
    """Build one metric from label values and samples. `labels` holds the label names, separated by spaces."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"plantgate_{name}", help_text, labels=labels.split())
    for label_values, value in samples:
        if value is not None:
            family.add_metric(label_values, value.timestamp() if isinstance(value, datetime) else value)
    return family
