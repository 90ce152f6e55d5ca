"""These fixtures give each test a running gateway, on a copy of one store that is built once, and a browser."""

import pytest

from tests.web.browsing import open_page, running_chromium
from tests.web.gateway import build, running


@pytest.fixture(scope="session")
def history(tmp_path_factory):
    return build(tmp_path_factory.mktemp("history"))


@pytest.fixture
def gateway(history, tmp_path):
    with running(history, tmp_path) as gateway:
        yield gateway


@pytest.fixture(scope="module")
def browser():
    with running_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with open_page(browser) as page:
        yield page
