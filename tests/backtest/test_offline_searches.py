"""These tests check that a backtest's findings do not depend on which core runs its searches."""

import psutil
import pytest

from agent.backtest.record_loading import load_records
from agent.backtest.replay import replay
from agent.tables.read_options import ReadOptions
from agent.worker.search_process import SearchProcess
from tests.backtest.sample_files import plant_files


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    return load_records(*plant_files(tmp_path_factory.mktemp("plant"), results=170), ReadOptions())[0]


@pytest.fixture(scope="module")
def on_one_core(record):
    return estimates(replay(record))


@pytest.fixture
def process():
    process = SearchProcess()
    yield process
    process.close()


def estimates(findings):
    return [outcome.estimate for outcome in findings.outcomes]


def test_searches_on_another_core_give_the_same_estimates(record, on_one_core, process, monkeypatch):
    answers = []
    collect = process.collect
    monkeypatch.setattr(process, "collect", lambda: answers.append(collect()) or answers[-1])
    assert estimates(replay(record, search_process=process)) == on_one_core
    assert len(answers) >= 2 and all(answers)


def test_a_search_whose_process_is_killed_is_run_by_the_backtest_itself(record, on_one_core, process):
    (child,) = (child for child in psutil.Process().children() if "agent.worker.search_child" in str(child.cmdline()))
    child.kill()
    assert estimates(replay(record, search_process=process)) == on_one_core
