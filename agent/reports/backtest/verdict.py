"""This module answers a backtest's question, "Will this work on my plant?", for the report and the terminal."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from agent.engine.target_view import LAST_LAB, LINEAR
from agent.models.kelm.tuning import LAB_TREND
from agent.records import Array
from agent.reports.accuracy import error_metrics, is_consistent_gain
from agent.reports.backtest.bundle_verdicts import bundle_verdicts
from agent.reports.backtest.findings import BacktestFindings
from agent.reports.backtest.scoring import MIN_SCORED_RESULTS, WARM_UP, EvaluationSet, select_scored
from agent.reports.backtest.specification import backtest_excursions
from agent.reports.excursions.excursion_section import excursion_sentence
from agent.reports.formatting import number, percent
from agent.text import pluralise

_MAX_ERROR_RATIO = 0.9  # the estimates' RMSE must be at most this share of the last lab result's
_MIN_R2 = 0.1
_MAX_LAB_TREND_RATIO = 0.95  # the same, for the model that reads no tags
_UNINFORMATIVE = (
    "The sensors say next to nothing of this quality: a trend of the lab's results alone does about as well."
)
_ADVICE = "Check the time zones of both files, and add any tags that an operator would look at to judge this quality."


@dataclass(frozen=True)
class Verdict:
    """A verdict says whether the estimates are worth having, in a headline and the sentences that support it."""

    works: bool
    headline: str
    sentences: tuple[str, ...]


def verdict_lines(findings: BacktestFindings) -> list[str]:
    """Return the verdict as lines for the terminal."""
    answer = verdict(findings, select_scored(findings))
    return [answer.headline, *answer.sentences]


def verdict(findings: BacktestFindings, results: EvaluationSet) -> Verdict:
    """Say whether the estimates are worth having, and then whether each bundle improves them."""
    answer = _published_verdict(findings, results)
    on_bundles = [str(each) for each in bundle_verdicts(findings, results)]
    return replace(answer, sentences=(*answer.sentences, *on_bundles))


def _published_verdict(findings: BacktestFindings, results: EvaluationSet) -> Verdict:
    """Compare the estimates with the last lab result, and word the answer with its evidence and advice."""
    if findings.leaks:
        return Verdict(False, "The lab results were given away, so no score counts.", tuple(findings.leaks))
    last_lab = results.models.get(LAST_LAB, np.full(len(results), np.nan))
    has_last_lab = np.isfinite(last_lab)
    # This is a sentence, if the results fit the readings better with their times moved by whole hours.
    shift_warning = (findings.shift,) if findings.shift else ()
    if not results.warm_up or has_last_lab.sum() < MIN_SCORED_RESULTS:
        return Verdict(False, "Too few lab results to say.", (*_explain_too_few(findings, results), *shift_warning))
    if not np.ptp(results.lab):
        same = f"Every lab result that was judged is {results.lab[0]:g}. Check that the right column is the target."
        return Verdict(False, "The lab results never vary, so there is nothing to estimate.", (same,))
    works, headline = _compare_with_last_lab(results, has_last_lab)
    advice: tuple[str, ...] = () if works else (_ADVICE,)
    not_held = has_last_lab & ~results.held
    if not works and not_held.sum() >= MIN_SCORED_RESULTS and _compare_with_last_lab(results, not_held)[0]:
        headline = f"Only if the suspect lab results are mistakes. With them counted: {headline.split(': ', 1)[1]}"
        advice = ("Without them the answer is yes. The report lists them: mend any mistakes, and run this again.",)
    uninformative = (_UNINFORMATIVE,) if _tags_are_uninformative(results, not_held) else ()
    return Verdict(works, headline, (*uninformative, *_evidence(findings, results), *advice, *shift_warning))


def _tags_are_uninformative(results: EvaluationSet, mask: Array) -> bool:
    """Say whether the estimates are barely better, on the masked results, than the model that reads no tags."""
    lab_trend = results.models.get(LAB_TREND, np.full(len(results), np.nan))
    mask = mask & np.isfinite(lab_trend)
    estimate_error = np.sum((results.estimates[mask] - results.lab[mask]) ** 2)
    trend_error = np.sum((lab_trend[mask] - results.lab[mask]) ** 2)
    return bool(mask.sum() >= MIN_SCORED_RESULTS and estimate_error > _MAX_LAB_TREND_RATIO**2 * trend_error)


def _compare_with_last_lab(results: EvaluationSet, mask: Array) -> tuple[bool, str]:
    """Decide whether the estimates beat the last lab result on the masked results, and word the headline."""
    lab = results.lab[mask]
    squared_errors = (results.estimates[mask] - lab) ** 2
    last_lab_squared_errors = (results.models[LAST_LAB][mask] - lab) ** 2
    if squared_errors.sum() >= last_lab_squared_errors.sum():
        return False, "No: on these files the estimates are no better than the last lab result."
    ratio = float(np.sqrt(squared_errors.sum() / last_lab_squared_errors.sum()))
    gain = f"{min(1 - ratio, 0.99):.0%} less error than the last lab result"
    if ratio > _MAX_ERROR_RATIO:
        return False, f"Hardly: the estimates have only {gain}."
    # Any average beats the last result of a lab that is all noise, by 29%, while knowing nothing of the plant.
    if squared_errors.mean() > (1 - _MIN_R2) * lab.var():
        return False, f"Hardly: the estimates have {gain}, but the lab's plain average would do about as well."
    if _tags_are_uninformative(results, mask):
        return False, f"Hardly: the estimates have {gain}, but only by smoothing the lab's own results."
    if not is_consistent_gain(last_lab_squared_errors - squared_errors):
        return False, f"Probably: the estimates have {gain}, but so unevenly that it could be chance."
    return True, f"Yes: the estimates have {gain}."


def _explain_too_few(findings: BacktestFindings, results: EvaluationSet) -> Iterator[str]:
    """Explain why there are too few results for a verdict, and what to do."""
    total = len(findings.outcomes)
    usable = results.warm_up + len(results)
    yield f"Of {pluralise(total, 'lab result')}, {usable:,} could be compared with an estimate made beforehand."
    yield f"An answer needs at least {WARM_UP + MIN_SCORED_RESULTS}, and a few hundred are better."
    left_out = [outcome.reason.text for outcome in findings.outcomes if outcome.use == "unlearned" and outcome.reason]
    if 2 * len(left_out) > total:
        yield f"{len(left_out):,} could not be used. The last of them: {left_out[-1]}"
    else:
        yield "Export a longer span of both files."


def _evidence(findings: BacktestFindings, results: EvaluationSet) -> Iterator[str]:
    """Yield the sentences that give the errors, the interval's coverage and the number of results."""

    def rmse(estimates: Array) -> str:
        return f"{number(error_metrics(results.lab, estimates).rmse)} {findings.units}".strip()

    last_lab = results.models[LAST_LAB]
    linear = f", and a linear model {rmse(results.models[LINEAR])}" if LINEAR in results.models else ""
    yield (
        f"The typical error (RMSE) is {rmse(results.estimates)}."
        f" Going by the last lab result gives {rmse(last_lab)}{linear}."
    )
    inside = float(np.mean((results.lower <= results.lab) & (results.lab <= results.upper)))
    yield f"The lab fell inside the 90% interval {percent(inside)} of the time."
    if excursions := backtest_excursions(findings, results):
        yield excursion_sentence(excursions)
    yield (
        f"This rests on {pluralise(len(results), 'lab result')}, after a warm-up of {results.warm_up}."
        " Each estimate was made before its result was known."
    )
    if results.held.any():
        estimate_rmse = rmse(np.where(results.held, np.nan, results.estimates))
        last_lab_rmse = rmse(np.where(results.held, np.nan, last_lab))
        yield (
            f"The error includes {pluralise(int(results.held.sum()), 'suspect result')} held for review."
            f" For the others alone it is {estimate_rmse}, against the last lab result's {last_lab_rmse}."
        )
