import time
from xml.etree import ElementTree

import numpy as np
import pytest

from agent.backtest.design import design_on
from agent.backtest.record import load_record
from agent.errors import InputError
from agent.models.contract import Budget
from agent.tables.options import ReadOptions
from tests.backtest.made import plant_files, read
from tests.needs import plantgate


def record(folder, **options):
    process, lab = plant_files(folder, **options)
    return load_record([process], [lab], ReadOptions())


def test_two_plain_files_give_a_front_and_its_picture(tmp_path):
    process, lab = plant_files(tmp_path)
    done = plantgate("design", "--process", process, "--lab", lab, "--budget=1h", "--generations=3", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "3 generations on 60 lab results" in done.stdout
    front = np.array([(int(row["neurons"]), float(row["nrmse"])) for row in read(tmp_path / "front.csv")])
    assert (np.diff(front, axis=0) * [1, -1] > 0).all()
    assert front[-1, 1] < 0.3
    assert "NRMSE" in "".join(ElementTree.parse(tmp_path / "front.svg").getroot().itertext())


def test_a_budget_that_reading_used_up_still_gives_a_network_from_the_newest_results(tmp_path):
    long = record(tmp_path, results=300)
    found = design_on(long, Budget(time.monotonic()), 0)
    assert (found.hurried, found.spent, found.results) == (True, True, 100)
    assert found.design.seen_until == long.results[279].sampled_at
    assert found.design.candidate_error < 0.5


def test_too_few_results_are_refused_with_the_number_needed(tmp_path):
    with pytest.raises(InputError, match="12 can be learned from, and a design needs 20"):
        design_on(record(tmp_path, results=12), Budget(time.monotonic() + 600), 0)


def test_a_lab_that_never_varies_is_refused(tmp_path):
    with pytest.raises(InputError, match="nothing to design for"):
        design_on(record(tmp_path, results=25, change=lambda _, lab: lab.fill(1)), Budget(time.monotonic() + 600), 0)
