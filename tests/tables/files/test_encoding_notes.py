"""These tests check that the user is told of a guessed encoding, and of how to name the right one."""

import pytest

from agent.backtest.plant_record import TargetOverrides
from agent.backtest.record_loading import load_record
from agent.errors import InputError
from agent.tables.file_inspection import inspect_files
from agent.tables.plant_files import read_plant
from agent.tables.read_options import ReadOptions
from tests.service.rig import Rig
from tests.tables.sample_files import save_file

PROCESS = "Время;Расход\n2026-01-01 00:00;1\n2026-01-01 00:01;2\n"
LAB = "Время отбора;Время выдачи;Известь\n2026-01-01 00:01;2026-01-01 01:00;1,5\n"
GUESSED = r"read as Windows-1252, which is a guess.* --encoding"


@pytest.mark.parametrize("kind", ["process", "lab"])
@pytest.mark.parametrize("encoding", ["cp1251", "gb18030", "shift_jis", "utf-8", "utf-16"])
def test_a_guessed_encoding_is_reported_and_a_proven_one_is_not(kind, encoding, tmp_path):
    try:
        said = inspect_files([save_file(tmp_path, PROCESS, encoding=encoding)], ReadOptions(), kind).notes[-1]
    except InputError as error:
        said = str(error)
    assert ("--encoding" in said) == (not encoding.startswith("utf"))


def test_errors_about_garbled_columns_and_names_point_to_the_encoding(tmp_path):
    process, lab = save_file(tmp_path, PROCESS, encoding="cp1251"), save_file(tmp_path, LAB, "lab.csv", "cp1251")
    with pytest.raises(InputError, match=f"--column sampled=NAME.*\n.*lab.csv: {GUESSED}"):
        load_record([process], [lab], ReadOptions())
    with pytest.raises(InputError, match=f"There is no tag Расход.*\n.*process.csv: {GUESSED}"):
        load_record([process], [lab], ReadOptions(lab_encoding="cp1251"), overrides=TargetOverrides(("Расход",)))


def test_an_import_of_garbled_names_points_to_the_encoding(tmp_path):
    with pytest.raises(InputError, match=f"No column is a tag.*\n.*{GUESSED}"):
        Rig(tmp_path).command("import", "--process", save_file(tmp_path, PROCESS, encoding="cp1251"))


def test_the_labs_file_may_have_an_encoding_of_its_own(tmp_path):
    files = [save_file(tmp_path, PROCESS, encoding="cp1251")], [save_file(tmp_path, LAB, "lab.csv")]
    with pytest.raises(InputError, match=r"lab.csv: .* cp1251.* --lab-encoding"):
        read_plant(*files, ReadOptions(encoding="cp1251"))
    process, lab = read_plant(*files, ReadOptions(encoding="cp1251", lab_encoding="utf-8"))
    assert (process.tags, lab.results[0].target) == (("Расход",), "Известь")


def test_a_named_encoding_that_does_not_fit_is_named_in_the_refusal(tmp_path):
    with pytest.raises(InputError, match="not all of it is gb18030 text"):
        inspect_files([save_file(tmp_path, "time;Ток\n", encoding="cp1251")], ReadOptions(encoding="gb18030"), None)
