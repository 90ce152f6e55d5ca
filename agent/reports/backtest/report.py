"""This module renders the backtest's report.html: the verdict first, and then the charts and tables behind it."""

from collections.abc import Iterator

import numpy as np

from agent.clock import format_local
from agent.engine.target_view import BASELINES, LAST_LAB
from agent.records import Array
from agent.reports import charts
from agent.reports.accuracy import error_metrics
from agent.reports.backtest.bundle_verdicts import bundle_sections, without_bundles
from agent.reports.backtest.findings import BacktestFindings
from agent.reports.backtest.omissions import omissions
from agent.reports.backtest.scoring import MIN_SCORED_RESULTS, EvaluationSet, select_scored
from agent.reports.backtest.specification import specification_sections
from agent.reports.backtest.verdict import verdict
from agent.reports.documents import Cell, ReportSection, ReportTable, render_document
from agent.reports.formatting import DASH, model_name, number, percent
from agent.text import pluralise

_CLOSE_UP_RESULTS = 100
_MIN_RESULTS_FOR_DECILES = 10 * MIN_SCORED_RESULTS
_MAX_TAGS = 20
_MIN_RELEVANCE = 0.01  # of the greatest relevance; the map ends a little after the last delay that has this much
_PUBLISHED = "published estimate"


def render(findings: BacktestFindings) -> str:
    """Return the whole report as one HTML document."""
    results = select_scored(findings)
    answer = verdict(findings, results)
    sections = [ReportSection(answer.headline, answer.sentences, kind="answer" if answer.works else "answer doubtful")]
    subtitle = pluralise(len(findings.outcomes), "lab result")
    if findings.outcomes:
        first, last = (format_local(findings.outcomes[end].result.sampled_at, findings.zone) for end in (0, -1))
        subtitle += f" from {first} to {last} ({findings.zone}), and {pluralise(len(findings.tags), 'tag')}"
        sections += _trend_sections(findings)
    if results.is_enough:
        own_results = without_bundles(findings, results)
        sections += [
            *bundle_sections(findings, results),
            *specification_sections(findings, results),
            *_agreement_sections(findings, own_results),
            _error_section(own_results),
            _coverage_section(results),
            *_relevance_sections(findings),
        ]
    sections += omissions(findings)
    return render_document(
        f"{findings.target}: will this work on my plant?", sections, f"A plantgate backtest on {subtitle}."
    )


def _trend_sections(findings: BacktestFindings) -> Iterator[ReportSection]:
    """Chart the estimates and the lab results over time, with a close-up of the end if there are many."""
    outcomes = [outcome for outcome in findings.outcomes if outcome.use != "withdrawn"]
    times = np.array([outcome.result.sampled_at for outcome in outcomes])
    values, lower, upper = np.array([outcome.usable_estimate for outcome in outcomes], float).reshape(-1, 3).T
    specs = np.array([findings.spec_of(outcome) for outcome in outcomes], float).reshape(-1, 2)
    points = [
        charts.ChartResult(outcome.result, findings.spec_of(outcome), outcome.use == "held") for outcome in outcomes
    ]

    def chart(part: slice) -> charts.Chart:
        part_times = times[part]
        return charts.trend(
            part_times,
            values[part],
            zone=findings.zone,
            units=findings.units,
            interval=(lower[part], upper[part]),
            results=points[part],
            specs=specs[part],
            stops=[
                stop
                for stop in findings.stops
                if len(part_times) and part_times[0] <= stop[1] and stop[0] <= part_times[-1]
            ],
            gap=10 * float(np.median(np.diff(times))) if len(times) > 1 else np.inf,
        )

    note = "The line joins the estimates at the times sampled. A gateway also gives them in between."
    yield ReportSection("The estimate and the lab", [chart(slice(None))], note)
    if len(outcomes) > 2 * _CLOSE_UP_RESULTS:
        yield ReportSection(f"The last {_CLOSE_UP_RESULTS} results, close up", [chart(slice(-_CLOSE_UP_RESULTS, None))])


def _estimates_by_model(results: EvaluationSet) -> dict[str, Array]:
    """Return the estimates of the blend and of each model by their display names, with the baselines last."""
    names = sorted(results.models, key=lambda name: name in BASELINES)
    return {_PUBLISHED: results.estimates} | {model_name(name): results.models[name] for name in names}


def _agreement_sections(findings: BacktestFindings, results: EvaluationSet) -> Iterator[ReportSection]:
    """Chart the estimates against the lab, and the residuals of each model."""
    units = f" ({findings.units})" if findings.units else ""
    not_held = ~results.held
    scatter = charts.scatter(
        results.lab[not_held],
        results.estimates[not_held],
        f"lab{units}",
        f"estimate{units}",
        qualifiers=results.qualifiers[not_held],
    )
    note = "A perfect estimate lies on the diagonal." + (" Held results are not drawn." if results.held.any() else "")
    yield ReportSection("Estimate against lab", [scatter], note, "half")
    residuals = {name: estimates - results.lab for name, estimates in _estimates_by_model(results).items()}
    note = "A box holds half of the errors, and its whiskers nine in ten."
    yield ReportSection("Residuals", [charts.boxes(residuals, f"estimate − lab{units}")], note, "half")


def _error_section(results: EvaluationSet) -> ReportSection:
    """Tabulate each model's error metrics, and its RMSE relative to that of the last lab result."""
    last_lab = results.models.get(LAST_LAB, np.full(len(results), np.nan))
    scale = error_metrics(results.lab, results.estimates).rmse
    rows: list[list[Cell]] = []
    for name, estimates in _estimates_by_model(results).items():
        metrics = error_metrics(results.lab, estimates)
        both = np.isfinite(estimates + last_lab)
        model_rmse = error_metrics(results.lab[both], estimates[both]).rmse
        last_lab_rmse = error_metrics(results.lab[both], last_lab[both]).rmse
        ratio = model_rmse / last_lab_rmse if model_rmse is not None and last_lab_rmse else None
        rmse, mae, worst = (number(size, scale and scale / 10) for size in (metrics.rmse, metrics.mae, metrics.worst))
        rows.append(
            [
                name,
                metrics.count,
                rmse,
                mae,
                number(metrics.mape, 1),
                worst,
                number(metrics.r2, 0.1),
                number(ratio, 0.1),
            ]
        )
    header = ["model", "results", "RMSE", "MAE", "MAPE (%)", "maximum error", "R²", "RMSE ÷ last lab's"]
    note = "The published estimate blends the models. The last lab result and the linear model are the baselines."
    return ReportSection("Each model's error", [ReportTable(header, rows)], note)


def _coverage_section(results: EvaluationSet) -> ReportSection:
    """Tabulate how often the interval covered the lab, by status and at the extremes."""
    inside = (results.lower <= results.lab) & (results.lab <= results.upper)
    groups = {"all": np.ones(len(results), bool)} | {
        status: results.statuses == status for status in ("good", "uncertain", "bad")
    }
    if len(results) >= _MIN_RESULTS_FOR_DECILES:
        ranks = results.lab.argsort(kind="stable").argsort()
        tenth = len(results) // 10
        groups["highest tenth of results"] = ranks >= len(results) - tenth
        groups["lowest tenth of results"] = ranks < tenth
    rows: list[list[Cell]] = [
        [
            name,
            int(part.sum()),
            error_metrics(results.lab[part], results.estimates[part]).rmse,
            percent(inside[part].mean()) if part.sum() >= MIN_SCORED_RESULTS else DASH,
        ]
        for name, part in groups.items()
        if part.any()
    ]
    note = f"Coverage is how often the lab fell inside the 90% interval. It needs {MIN_SCORED_RESULTS} results."
    if len(results) < _MIN_RESULTS_FOR_DECILES:
        note += f" The extremes are shown from {_MIN_RESULTS_FOR_DECILES} results."
    table = ReportTable(["estimates", "results", "RMSE", "coverage"], rows)
    return ReportSection("Coverage, by the estimate's status and at the extremes", [table], note)


def _relevance_sections(findings: BacktestFindings) -> Iterator[ReportSection]:
    """Chart the kernel model's relevance at each delay as a heat map, for the tags that the results show to matter."""
    if findings.relevance is None or not findings.relevance.any():
        return
    heading = "Which tags matter, and at what delay"
    by_delay = findings.relevance[::-1].T
    shares = by_delay.sum(axis=1) / by_delay.sum()
    ranked = np.argsort(-shares, kind="stable")
    shown = [tag for tag in ranked if findings.tags[tag] not in findings.unsupported_tags][:_MAX_TAGS]
    if not shown:
        yield ReportSection(heading, ["These lab results do not show any tag to matter, so none is ranked."])
        return
    by_delay = by_delay[shown]
    steps = 1 + np.flatnonzero(by_delay.max(axis=0) >= _MIN_RELEVANCE * by_delay.max())[-1]
    by_delay = by_delay[:, : int(1.25 * steps) + 4]
    reach = findings.lead + by_delay.shape[1] * findings.bin
    unit, size = ("hours", 3600) if reach > 6 * 3600 else ("minutes", 60)
    names = [f"{findings.tags[tag]} · {percent(shares[tag])}" for tag in shown]
    chart = charts.heat_map(by_delay, names, findings.lead / size, reach / size, f"{unit} before the sample")
    note = "Beside each tag is its share of the relevance. It shows what the model leans on, not what causes what."
    if others := len(shares) - len(shown):
        note += f" Not ranked, for want of clear evidence in these results: {pluralise(others, 'other tag')}."
    yield ReportSection(heading, [chart], note)
