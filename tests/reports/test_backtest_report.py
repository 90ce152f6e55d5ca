"""These tests check the backtest's verdict and report against findings whose right answer is known."""

import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from agent.records import Reason
from agent.reports.accuracy import error_metrics
from agent.reports.backtest.report import render
from agent.reports.backtest.verdict import verdict_lines
from tests.reports.sample_findings import START, findings, lab_and_errors

LAB, NOISE = lab_and_errors(300)


def test_the_measures_agree_with_scikit_learn():
    found = error_metrics([*LAB, 5], [*(LAB + NOISE), np.nan])
    measures = ("root_mean_squared_error", "mean_absolute_error", "max_error", "r2_score")
    expected = [getattr(metrics, measure)(LAB, LAB + NOISE) for measure in measures]
    assert [found.rmse, found.mae, found.worst, found.r2] == pytest.approx(expected)
    assert found.mape == pytest.approx(100 * metrics.mean_absolute_percentage_error(LAB, LAB + NOISE))


def test_good_estimates_get_a_yes_beside_both_baselines_scored_after_the_warm_up():
    estimates = LAB + NOISE
    estimates[:60] = 50
    headline, figures, *_ = verdict_lines(findings(LAB, estimates))
    ours = np.sqrt(np.mean(NOISE[60:] ** 2))
    last_lab = np.sqrt(np.mean(np.diff(LAB)[59:] ** 2))
    assert headline == f"Yes: the estimates have {1 - ours / last_lab:.0%} less error than the last lab result."
    assert re.search(rf"{ours:.4f}.*last lab result gives {last_lab:.3f}.*linear model", figures)


@pytest.mark.parametrize("estimates", [LAB + 5 * NOISE, np.roll(LAB, 1)])
def test_doing_no_better_than_the_last_lab_result_is_said_first(estimates):
    report = render(findings(LAB, estimates))
    assert re.search("<h2>(.*?)</h2>", report)[1].endswith("no better than the last lab result.")


def test_the_average_of_a_lab_that_is_all_noise_is_no_success():
    assert "plain average would do about as well" in verdict_lines(findings(1 + NOISE, np.ones(300)))[0]


@pytest.mark.parametrize(("lab_trend_error", "answer"), [(1.02, "Hardly"), (1.3, "Yes")])
def test_a_gain_that_owes_nothing_to_the_sensors_is_pointed_out(lab_trend_error, answer):
    found = findings(LAB, LAB + NOISE)
    for outcome, lab_trend in zip(found.outcomes[1:], (LAB + lab_trend_error * NOISE)[1:], strict=True):
        outcome.estimate.models["lab_trend"] = lab_trend
    headline, following, *_ = verdict_lines(found)
    assert headline.startswith(answer)
    assert following.startswith("The sensors say next to nothing") == (answer == "Hardly")


def test_a_gain_that_comes_from_one_stretch_may_be_chance():
    estimates = np.roll(LAB, 1)
    estimates[252:] = LAB[252:]
    lab = LAB.copy()
    lab[280::2] += 0.3
    estimates[280::2] += 0.3
    assert verdict_lines(findings(lab, estimates))[0].startswith("Probably")


def test_a_held_result_counts_in_the_error():
    lab = LAB.copy()
    lab[-1] = 12
    lines = verdict_lines(findings(lab, LAB + NOISE, held={299}))
    assert lines[0].startswith("Only if the suspect lab results are mistakes")
    assert f"{np.sqrt(np.mean((LAB + NOISE - lab)[60:] ** 2)):.3f}" in lines[1]


@pytest.mark.parametrize("count", [0, 1, 3, 40])
def test_a_few_perfect_estimates_prove_nothing(count):
    assert "<h2>Too few lab results to say.</h2>" in render(findings(LAB[:count], LAB[:count]))


def test_a_lab_that_never_varies_gives_a_sound_report():
    report = render(findings(np.zeros(60), np.zeros(60), relevance=np.zeros((3, 1)), tags=("a",)))
    assert "The lab results never vary" in report
    assert not re.search(r"\b(nan|inf|None)\b", report)


def test_what_was_left_out_is_listed_and_not_scored():
    found = findings(LAB, np.where(np.arange(300) < 290, LAB + NOISE, 99), left_out={"frozen": {"feed": 1234}})
    stopped = [
        replace(outcome, use="unlearned", reason=Reason("stopped", "Stopped.")) for outcome in found.outcomes[290:]
    ]
    report = render(replace(found, outcomes=[*found.outcomes[:290], *stopped], stops=[(START, START + 7200)]))
    assert "<h2>Yes" in report
    assert re.search(r'<td>Stopped.</td><td class="number">10<', report)
    assert '<td>feed</td><td class="number">1,234<' in report
    assert "1 stop, 2 h in all" in report


def test_the_heat_map_puts_a_tag_at_its_delay():
    relevance = np.zeros((100, 2))
    relevance[[-31, 0], 1] = 1
    report = render(findings(LAB, LAB, tags=("idle", "coal"), relevance=relevance))
    assert re.findall(r'class="cell" x="([\d.]+)"', report) == ["300.0", "990.0"]
    assert report.index("coal · 100%") < report.index("idle · 0%")


def test_the_report_is_self_contained_and_names_stay_text():
    bad = "<img src=x>"
    texts = {"units": bad, "tags": (bad,), "notes": [bad], "left_out": {bad: {bad: 1}}, "shift": bad}
    report = render(findings(LAB, LAB + NOISE, target=bad, relevance=np.ones((5, 1)), **texts))
    assert not re.search(r"<img|<script|https?:|url\(", report)
    assert report.count("&lt;img src=x&gt;") >= 8


def test_twenty_thousand_results_make_a_small_report():
    lab, noise = lab_and_errors(20_000)
    assert len(render(findings(lab, lab + noise, spec=(0.5, np.inf)))) < 400_000
