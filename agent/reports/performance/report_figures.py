"""This module defines the figures of `plantgate report`. Their field names are the format of report.json.

Times are ISO 8601 in UTC. A figure is None where there is nothing to work it out from.
"""

from msgspec import Struct


class Hours(Struct, frozen=True):
    """These hours add up to the report's span."""

    good: float
    uncertain: float
    bad: float
    no_estimate: float  # the gateway was down
    not_started: float  # before the target's first estimate
    pruned: float


class ReasonHours(Struct, frozen=True):
    """This is the time for which one reason was the gravest of estimates that were not good."""

    code: str
    status: str
    hours: float
    text: str  # its sentence, as it stood for longest


class Outage(Struct, frozen=True):
    """An outage is a span in which no estimate was published."""

    start: str
    end: str
    hours: float


class Accuracy(Struct, frozen=True):
    """This compares the published estimates with some lab results, beside the last lab result's errors on the same."""

    scored: int
    rmse: float | None
    mae: float | None
    bias: float | None  # the mean of the estimate less the lab
    last_lab_rmse: float | None
    last_lab_mae: float | None
    last_lab_bias: float | None
    coverage: float | None  # the share of the results that fell inside the 90% interval


class GradeFigures(Struct, frozen=True):
    """These are the figures of the results that were sampled while one grade was made."""

    results: int
    results_out_of_spec: int
    accuracy: Accuracy


class ExcursionFigures(Struct, frozen=True):
    """This describes one excursion of the lab's results."""

    side: str  # "high" or "low"
    first_sampled_at: str
    last_sampled_at: str
    results: int
    worst: float
    reported_at: str
    minutes_sooner: float | None  # None if the estimate missed it


class WarningFigures(Struct, frozen=True):
    """This describes one false warning."""

    side: str  # "high" or "low"
    start: str
    end: str


class ExcursionSummary(Struct, frozen=True):
    """This says how well the estimate warned of the lab's excursions."""

    count: int
    seen_sooner: int
    median_minutes_sooner: float | None
    missed: int
    false_warnings: int
    unchecked_warnings: int  # the lab took no sample in them
    each: list[ExcursionFigures]
    each_false_warning: list[WarningFigures]


class LabDelay(Struct, frozen=True):
    """These are the minutes from a sample to its report, and from one sample to the next."""

    median_minutes: float | None
    ninetieth_percentile_minutes: float | None
    longest_minutes: float | None
    median_interval_minutes: float | None


class SensorHours(Struct, frozen=True):
    """This is the time for which the published estimates named one tag as faulty."""

    tag: str
    hours: float  # in any of the three ways
    missing: float
    frozen: float
    suspect: float
    not_good: float  # the hours in which its fault was the gravest reason of an estimate that was not good


class TargetFigures(Struct, frozen=True):
    """These are all the figures of one target."""

    units: str
    results: int  # sampled in the span, and not withdrawn
    results_out_of_spec: int
    results_held: int
    results_withdrawn: int
    results_not_scored: dict[str, int]  # by the code of the cause
    hours: Hours
    good_share: float | None  # of the hours that are neither pruned nor before the first estimate
    good_share_while_running: float | None  # the same, less the plant's stops
    reasons: list[ReasonHours]  # the longest first
    outages: list[Outage]
    hours_out_of_spec: float  # by the estimates that were not bad
    hours_above_spec: float
    hours_below_spec: float
    accuracy: Accuracy
    accuracy_while_good: Accuracy
    accuracy_without_held: Accuracy
    grades: dict[str, GradeFigures]  # empty if the target has no grade tag
    excursions: ExcursionSummary
    lab_delay: LabDelay
    sensors: list[SensorHours]  # the worst first


class PlantFigures(Struct, frozen=True):
    """This is the whole of report.json."""

    plant: str
    timezone: str
    since: str
    until: str  # the span ends just before this
    simulated: bool
    estimates_pruned_until: str | None  # None if none of the span's have been pruned
    notes: list[str]  # what the figures lack
    targets: dict[str, TargetFigures]
