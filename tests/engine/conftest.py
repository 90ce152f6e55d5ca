import copy

import pytest

from tests.engine.rig import Rig


@pytest.fixture(scope="session")
def _trained():
    return Rig().trained()


@pytest.fixture
def rig(_trained):
    """A plant whose estimate is good, after 45 lab results."""
    return copy.deepcopy(_trained)
