"""This test builds the wheel, and checks that an installed plantgate has all that it has in the checkout."""

import zipfile

import pytest

from tests.environment import ROOT

PACKAGES = ("agent", "exporter", "plantgate")


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(tmp_path):
    builders = pytest.importorskip("hatchling.builders.wheel")
    (wheel,) = builders.WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*"))
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    assert packed == {path.relative_to(ROOT).as_posix() for path in files}
    assert "plantgate/py.typed" in packed
