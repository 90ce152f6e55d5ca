"""This module sums up one target's figures in a headline and a few sentences, for the report and the terminal."""

from collections.abc import Iterator

from agent.reports.backtest.scoring import MIN_SCORED_RESULTS
from agent.reports.excursions.excursion_matching import ExcursionRecord
from agent.reports.excursions.excursion_section import excursion_sentence
from agent.reports.formatting import number, percent
from agent.reports.performance.report_contents import PerformanceReport
from agent.reports.performance.report_figures import TargetFigures
from agent.text import pluralise


def summary_lines(report: PerformanceReport) -> Iterator[str]:
    """Yield the notes and each target's summary, as lines for the terminal."""
    yield from report.figures.notes
    for name, figures in report.figures.targets.items():
        yield headline(name, figures)
        yield from (f"  {sentence}" for sentence in summary_sentences(figures, report.series[name].excursions))


def headline(name: str, figures: TargetFigures) -> str:
    """Say for how much of the time the target's estimate was good."""
    if figures.good_share is None:
        return f"{name}: the store has no published estimate of this span."
    share = f"{name}: good for {fine_percent(figures.good_share)} of the time"
    if figures.good_share_while_running in (None, figures.good_share):
        return f"{share}."
    return f"{share}, or {fine_percent(figures.good_share_while_running)} without the plant's stops."


def summary_sentences(figures: TargetFigures, excursions: ExcursionRecord | None) -> Iterator[str]:
    """Yield a sentence each on the error, the specification, the excursions and the outages, where they apply."""
    yield from _accuracy_sentences(figures)
    if excursions:
        results = f"{figures.results_out_of_spec:,} of {pluralise(figures.results, 'lab result')}"
        if figures.good_share is None:
            yield f"Out of specification: {results}."
        else:
            yield f"Out of specification: {results}, and {hours_text(figures.hours_out_of_spec)} h by the estimate."
            yield excursion_sentence(excursions)
    if figures.outages:
        down = hours_text(figures.hours.no_estimate)
        yield f"The gateway published nothing for {down} h, in {pluralise(len(figures.outages), 'outage')}."


def hours_text(hours: float) -> str:
    """Format hours to a tenth, so that a little is not shown as none."""
    return "<0.1" if 0 < hours < 0.05 else f"{hours:,.1f}"


def fine_percent(share: float | None) -> str:
    """Format a share to a tenth of a per cent, and as all or none only if it is."""
    if share is None:
        return percent(None)
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 - 1e-9 else f"{share:.1%}"


def _accuracy_sentences(figures: TargetFigures) -> Iterator[str]:
    accuracy = figures.accuracy
    if not figures.results:
        yield "No lab result was sampled in this span."
        return
    if accuracy.scored < MIN_SCORED_RESULTS:
        yield (
            f"Of {pluralise(figures.results, 'lab result')}, {accuracy.scored:,} could be compared with a published "
            f"estimate. It takes {MIN_SCORED_RESULTS} to say how accurate it was."
        )
        return

    def with_units(error: float | None) -> str:
        return f"{number(error)} {figures.units}".strip()

    yield (
        f"The typical error (RMSE) was {with_units(accuracy.rmse)}, over {pluralise(accuracy.scored, 'lab result')}. "
        f"Going by the last lab result gave {with_units(accuracy.last_lab_rmse)}."
    )
    others = figures.accuracy_without_held
    if held := accuracy.scored - others.scored:
        yield (
            f"That includes {pluralise(held, 'suspect result')} held for review. For the others alone it was "
            f"{with_units(others.rmse)}, against the last lab result's {with_units(others.last_lab_rmse)}."
        )
    yield f"The lab fell inside the 90% interval {percent(accuracy.coverage)} of the time."
