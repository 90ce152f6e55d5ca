"""These tests check what a backtest says of several bundles, against separate backtests of each."""

import re

import numpy as np
import pytest

import plantgate as api
from agent.backtest.backtest_task import plan_tasks
from agent.backtest.output_files import estimates_table
from agent.backtest.record_loading import load_record
from agent.errors import InputError
from agent.reports.backtest.bundle_verdicts import bundle_verdicts
from agent.reports.backtest.scoring import select_scored
from agent.tables.read_options import ReadOptions
from tests.backtest.sample_files import START, plant_files, read
from tests.environment import plantgate
from tests.models.bundle.made import bundle_of, graph_of, linear_bundle

RESULTS = 90
EVERY = 20  # minutes between samples


def ripple(readings):
    """This is the lab's truth. Its waves are too short to learn from so few results."""
    return 2 + 0.3 * np.sin(readings[:, 0] / 2)


def trained_on(results):
    return {"trained_from": START, "trained_until": START + 60 * EVERY * results}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    def rippled(readings, lab):
        lab[:] = ripple(readings[EVERY - 1 :: EVERY]) + np.random.default_rng(1).normal(0, 0.02, RESULTS)

    folder = tmp_path_factory.mktemp("bundles")
    plant_files(folder, RESULTS, EVERY, change=rippled)
    nodes = [("Div", ["window", "two"], "phase"), ("Sin", ["phase"], "wave"), ("Mul", ["wave", "height"], "swing")]
    weights = {"two": np.float32(2), "height": np.float32(0.3)}
    graph = graph_of([*nodes, ("Add", ["swing", "two"], "estimate")], weights, 1, 1)
    exact = bundle_of(graph, ["feed"], 1, ripple(np.ones((1, 1)))[0], network="a formula", **trained_on(30))
    (folder / "exact.bundle").write_bytes(exact)
    (folder / "wrong.bundle").write_bytes(linear_bundle(["heat"], [[0.05]], -48, **trained_on(50)))
    (folder / "late.bundle").write_bytes(linear_bundle(["heat"], [[0.0]], 2, **trained_on(85)))
    return folder


def backtest(folder, *bundles):
    record = load_record(folder / "process.csv", folder / "lab.csv", ReadOptions())
    (task,) = plan_tasks([record], [folder / name for name in bundles])
    return task.run(lambda _: None).findings


def published(findings):
    return np.array([outcome.estimate.value for outcome in findings.outcomes], float)


def test_the_command_shows_each_bundle_by_its_name_on_the_same_results_with_a_verdict(folder, tmp_path):
    bundles = [word for name in ("wrong", "exact", "late") for word in ("--bundle", folder / f"{name}.bundle")]
    files = ["--process", folder / "process.csv", "--lab", folder / "lab.csv"]
    done = plantgate("backtest", *files, "--out", tmp_path, *bundles)
    assert done.returncode == 0, done.stderr
    assert "Bundle exact: it improves the blend" in done.stdout
    assert "Bundle wrong: it does not improve the blend" in done.stdout
    assert "Bundle late: there are too few lab results to say" in done.stdout
    assert done.stdout.count("On 40 lab results") == 2
    assert "uses only the first, wrong" in done.stderr
    rows = read(tmp_path / "estimates.csv")
    assert [sum(bool(row[name]) for row in rows) for name in ("exact", "wrong", "late")] == [60, 40, 5]
    assert np.std([float(row["exact"]) - float(row["lab"]) for row in rows[30:]]) < 0.03
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    table = page.partition("What each bundle does to the blend")[2].partition("</table>")[0]
    counts = dict(re.findall(r"<tr>\s*<t[dh][^>]*>([^<]+)</t[dh]>\s*<td[^>]*>(\d+)</td>", table))
    assert {"exact alone (a formula)", "wrong alone", "the blend with no bundle", "last lab result"} <= set(counts)
    assert set(counts.values()) == {"40"}
    assert "TCN" not in page and "tcn" not in rows[0]


def test_each_blend_has_the_error_of_a_separate_backtest_and_the_comparison_changes_no_estimate(folder):
    together = backtest(folder, "wrong.bundle", "exact.bundle")
    lab = np.array([outcome.result.value for outcome in together.outcomes])
    wrong, exact = bundle_verdicts(together, select_scored(together))
    only_wrong, only_exact, neither = (
        published(backtest(folder, *bundles)) for bundles in (["wrong.bundle"], ["exact.bundle"], [])
    )
    np.testing.assert_array_equal(published(together), only_wrong)
    np.testing.assert_array_equal(published(together)[:50], neither[:50])
    expected = [np.sqrt(np.mean((estimates - lab)[50:] ** 2)) for estimates in (only_wrong, only_exact, neither)]
    assert [wrong.rmse_with, exact.rmse_with, exact.rmse_without] == pytest.approx(expected, rel=0.02)


def test_bundles_named_like_each_other_or_like_a_column_keep_a_column_each(folder):
    copies = ["linear.bundle", "estimate.bundle", "a/model.bundle", "b/model.bundle"]
    for name in copies:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes((folder / "late.bundle").read_bytes())
    header, _ = estimates_table(backtest(folder, *copies, copies[0]))
    assert len(set(header)) == len(header)
    assert [name for name in header if name.endswith(".bundle")] == [
        *copies[:2],
        *(str(folder / c) for c in copies[2:]),
    ]


def test_every_bundle_that_does_not_fit_is_named(folder):
    for name in ("oxygen", "draught"):
        (folder / f"by_{name}.bundle").write_bytes(linear_bundle([name], [[1.0]]))
    with pytest.raises(InputError, match=r'by_oxygen: it needs the tag "oxygen".*\nby_draught: it needs'):
        backtest(folder, "exact.bundle", "by_oxygen.bundle", "by_draught.bundle")


def test_a_python_program_gets_a_row_for_each_bundle(folder):
    bundles = [folder / "wrong.bundle", folder / "exact.bundle"]
    result = api.backtest(folder / "process.csv", folder / "lab.csv", bundle=bundles, frames="pandas")
    verdicts = result.bundles[["bundle", "improves", "count"]].to_numpy().tolist()
    assert verdicts == [["wrong", False, 40], ["exact", True, 40]]
    assert result.estimates["exact"].count() == 60
    assert "exact" not in set(result.scores["model"])
