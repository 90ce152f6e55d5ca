"""These fixtures give one small plant as files, as frames and as a finished backtest."""

import pandas as pd
import pytest

import plantgate
from tests.backtest.sample_files import plant_files


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    """Give a plant whose results are reported after the next sample is taken."""
    return plant_files(tmp_path_factory.mktemp("plant"), delay=1500)


@pytest.fixture(scope="session")
def frames(files):
    process = pd.read_csv(files[0], index_col="time", parse_dates=True)
    return process, pd.read_csv(files[1], parse_dates=["sampled_at", "reported_at"])


@pytest.fixture(scope="session")
def result(frames):
    return plantgate.backtest(*frames, spec=(1.0, 1.4))
