"""These tests run backtests on flawed or awkward files, and check that the report says what is true of them."""

import html
import re

import numpy as np
import pytest

from agent.config import load_config
from tests.backtest.sample_files import plant_files, read, write
from tests.environment import plantgate

DAMPER = "Works 2, line 1, clinker cooler, exhaust air fan, inlet damper, position as measured (left)"


def edit(path, change):
    """Rewrite a file with `change(index, row)` applied to each row. A row for which it returns False is dropped."""
    rows = [row for index, row in enumerate(read(path)) if change(index, row) is not False]
    write(path, list(rows[0]), [row.values() for row in rows])


def backtest(folder, *options):
    files = "--process", folder / "process.csv", "--lab", folder / "lab.csv"
    done = plantgate("backtest", *files, "--out", folder / "out", *options)
    assert done.returncode == 0, done.stderr
    return (folder / "out/report.html").read_text(encoding="utf-8")


def section(report, heading):
    """Return the text of the section whose heading starts so, with a bar in the place of each run of tags."""
    body = re.search(rf"<h2>{heading}.*?</section>", report, re.DOTALL)[0]
    return html.unescape(re.sub(r"(\s*<[^>]*>\s*)+", "|", body))


def test_every_gap_and_omission_is_in_one_section(tmp_path):
    def flaws(index, row):
        row[DAMPER] = "Bad"
        if index >= 300:
            row["feed"] = ""
        return not 100 <= index < 160

    process, lab = plant_files(tmp_path, 30)
    edit(process, flaws)
    edit(lab, lambda index, row: row.update(lime="n/a") if 10 <= index < 20 else None)
    text = section(backtest(tmp_path), "What was left out")
    assert "|feed|300|" in text
    assert "readings have 1 gap, 60 min in all" in text
    assert "results have 1 gap, 3.7 h in all" in text
    assert "Left out 10 results" in text
    assert f'for want of a good reading: "{DAMPER}"' in text
    assert "Nothing was left out" not in text


@pytest.fixture(scope="module")
def two_grades(tmp_path_factory):
    """Backtest a plant with useless tags and two grades, whose last results include limits."""
    folder = tmp_path_factory.mktemp("grades")
    process, lab = plant_files(folder, 80)
    random = np.random.default_rng(1)
    edit(process, lambda index, row: row.update(noise=random.normal(), steady=5, grade=1 + index // 400 % 2))
    edit(lab, lambda index, row: row.update(lime={70: "<0.3", 75: ">1.9"}.get(index, row["lime"])))
    (folder / "gateway.toml").write_text(
        "".join(f"[tags.{tag}]\n" for tag in ("feed", "heat", "fuel", "noise", "steady", "grade"))
        + '[targets.lime]\ninputs = ["feed", "heat", "fuel", "noise", "steady"]\ngrade = "grade"\n'
        + 'spec = [1.15, 1.25]\ngrade_specs = { "1" = [0.9, 1.35], "2" = [1.0, 1.5] }\n'
    )
    return folder, backtest(folder, "--config", folder / "gateway.toml")


def test_only_tags_that_the_results_support_are_ranked(two_grades):
    text = section(two_grades[1], "Which tags matter")
    assert re.findall(r"(\w+) · \d+%", text) == ["feed", "heat"]
    assert "3 other tags" in text


def test_each_result_is_compared_with_its_own_grades_specification(two_grades):
    folder, report = two_grades
    specs = load_config(folder / "gateway.toml").targets["lime"].grade_specs
    rows = read(folder / "out/estimates.csv")
    first = [row["scored"] for row in rows].index("1")
    outside = 0
    for index, row in list(enumerate(rows))[first:]:
        low, high = specs[str(1 + index // 20 % 2)]
        outside += not low <= float(row["lab"].lstrip("<>")) <= high
    counts = re.search(r"\|outside\|([\d|]+)\|inside", section(report, "Against the specification"))[1]
    assert 2 < outside == sum(map(int, counts.split("|")))
    assert re.search(r"The estimate saw \d+ of \d+ excursions", report)


def test_limits_are_drawn_as_triangles_that_point_to_the_true_value(two_grades):
    trend = re.search(r"<h2>The estimate and the lab.*?</section>", two_grades[1], re.DOTALL)[0]
    assert sorted(re.findall(r'class="triangle [^>]*rotate\((\d+)\)', trend)) == ["0", "180"]


def test_the_rows_marked_as_scored_give_the_reports_error(two_grades):
    folder, report = two_grades
    scored = [row for row in read(folder / "out/estimates.csv") if row["scored"] == "1"]
    error = np.sqrt(np.mean([(float(row["lab"].lstrip("<>")) - float(row["estimate"])) ** 2 for row in scored]))
    assert f"This rests on {len(scored)} lab results" in report
    assert float(re.search(r"\(RMSE\) is (\d+\.\d+)", report)[1]) == pytest.approx(error, rel=0.01)


def test_four_results_give_no_coverage_error_or_ranking(tmp_path):
    plant_files(tmp_path, 5)
    report = backtest(tmp_path)
    assert not re.search("overage|RMSE|Which tags matter", report)
