"""These tests give a gateway a sister through the commands, with real stores."""

import json
import lzma
import shutil

import pytest

from agent.errors import InputError
from agent.service.handlers import sister_handlers
from agent.service.requests import AddSister, DropSister
from agent.service.sister.sister_reading import read_sister
from agent.store.disk.paths import database_path
from tests.models.bundle.made import linear_bundle
from tests.service.rig import Rig, truth
from tests.store import format_1


@pytest.fixture(scope="module")
def kiln_1(tmp_path_factory):
    """A stopped gateway that has learned 30 results, and states its units."""
    sister = Rig(tmp_path_factory.mktemp("kiln-1"))
    sister.tables["tags"]["feed"]["units"] = "t/h"
    sister.tables["targets"]["lime"]["units"] = "%"
    sister.start().learn(30)
    sister.stop()
    return sister


def status(rig):
    rig.settle()
    return rig.read("snapshot").targets[next(iter(rig.tables["targets"]))]


def assert_warm(rig):
    rig.start().run(12)
    assert rig.estimates[-1].value == pytest.approx(truth(rig.minute), abs=0.08)
    assert "sister_unproved" in rig.codes


def rename_tag(rig, old, new, **keys):
    rig.tables["tags"][new] = rig.tables["tags"].pop(old) | keys
    for target in rig.tables["targets"].values():
        target["inputs"] = [new if tag == old else tag for tag in target["inputs"]]
    rig.tags = tuple(new if tag == old else tag for tag in rig.tags)


def test_a_sister_is_kept_in_the_store_shown_and_dropped(rig, kiln_1, tmp_path):
    copy = shutil.copytree(kiln_1.data_dir, tmp_path / "copy")
    assert "lime starts from 30 lab results in" in rig.command("sister", "add", copy)
    shutil.rmtree(copy)
    assert_warm(rig)
    rig.learn(3)
    share = status(rig).sister.share
    assert share > 0.5
    rig.start().run(1)
    assert status(rig).sister.share == share

    shown = json.loads(rig.command("status", "--json"))["targets"]["lime"]["sister"]
    assert (shown["origin"], shown["tags"], shown["scored"]) == (str(copy), ["feed", "heat"], 2)
    assert "Sister" in rig.command("status")
    assert "goes on without its sister" in rig.command("sister", "drop")
    rig.start().run(1)
    assert "sister" not in rig.estimates[-1].models
    assert status(rig).sister is None
    with pytest.raises(InputError, match="no sister to drop"):
        rig.command("sister", "drop")


def test_a_running_gateway_takes_and_drops_a_sister_at_once(rig, kiln_1):
    rig.start().run(12)
    rig.ask(AddSister("lime", read_sister(kiln_1.data_dir, "lime", rig.config), "tester"))
    rig.run(1)
    assert rig.estimates[-1].status == "uncertain"
    rig.ask(DropSister("lime"))
    rig.run(1)
    assert rig.codes == ["waiting_for_lab"]


def test_a_backup_serves_as_a_sister(rig, kiln_1, tmp_path):
    kiln_1.command("backup", "--out", tmp_path / "backup.db")
    rig.command("sister", "add", tmp_path / "backup.db")
    assert_warm(rig)


def test_a_store_of_the_first_release_serves_unchanged_with_a_note_on_its_units(rig, tmp_path):
    content = lzma.decompress(format_1.PATH.read_bytes())
    (old := tmp_path / "old.db").write_bytes(content)
    rig.tables["tags"]["feed"]["units"] = "kg/s"
    assert "does not state the units of feed" in rig.command("sister", "add", old)
    assert old.read_bytes() == content
    assert_warm(rig)


def test_tags_are_mapped_by_name_or_alias_in_any_order(rig, kiln_1):
    rig.tables["targets"] = {"free_lime": {"inputs": ["fan", "heat", "feed"], "window": 20}}
    rename_tag(rig, "feed", "k2_feed", aliases=["feed"])
    printed = rig.command("sister", "add", kiln_1.data_dir)
    assert "with heat, k2_feed" in printed
    assert "The sister has no fan" in printed
    assert_warm(rig)


def test_a_sister_follows_renames(rig, kiln_1):
    rig.command("sister", "add", kiln_1.data_dir)
    rig.start().run(1)
    rename_tag(rig, "feed", "meal", renamed_from="feed")
    rig.tables["targets"] = {"free_lime": rig.tables["targets"]["lime"] | {"renamed_from": "lime"}}
    assert_warm(rig)
    assert status(rig).sister.tags == ("meal", "heat")


def test_a_sister_that_no_longer_fits_is_a_problem(rig, kiln_1):
    rig.command("sister", "add", kiln_1.data_dir)
    rig.tables["targets"]["lime"]["units"] = "g/kg"
    rig.start().run(12)
    rig.settle()
    assert [problem.code for problem in rig.read("snapshot").disk.problems] == ["sister_unfit"]
    assert rig.codes == ["waiting_for_lab"]


@pytest.mark.parametrize(
    ("table", "changes", "message"),
    [
        ("targets.lime", {"inputs": ["fan"]}, "no tag in common with lime. It has feed, heat"),
        ("targets.lime", {"units": "g/kg"}, 'target is in "%", and lime is in "g/kg"'),
        ("targets.lime", {"lead": "5min"}, "lead is 0 s, and that of lime is 300 s"),
        ("tags.feed", {"units": "kg/s"}, 'has "feed" in "t/h", and this plant has it in "kg/s"'),
        ("plant", {"bin": "30s"}, "Give both the same plant.bin"),
    ],
)
def test_a_sister_that_does_not_fit_is_refused(rig, kiln_1, table, changes, message):
    settings = rig.tables
    for key in table.split("."):
        settings = settings[key]
    settings.update(changes)
    with pytest.raises(InputError, match=message):
        rig.command("sister", "add", kiln_1.data_dir)


def test_what_is_no_sister_is_refused(rig, kiln_1, tmp_path):
    rig.start().learn(3)
    rig.stop()
    young = shutil.copytree(rig.data_dir, tmp_path / "young")
    cut = tmp_path / "cut.db"
    cut.write_bytes(database_path(kiln_1.data_dir).read_bytes()[:5000])
    other_bin = tmp_path / "other.bundle"
    other_bin.write_bytes(linear_bundle(("feed",), [[1.0]], bin=90.0))
    refusals = {
        (rig.data_dir,): "own store",
        (young,): "has learned 3 lab results",
        (rig.path,): "is no store, backup or bundle",
        (tmp_path / "absent",): "cannot be read",
        (cut,): "is damaged .* Copy it again, or give a backup of the sister",
        (other_bin,): "same plant.bin",
        (kiln_1.data_dir, "--sister-target", "blaine"): 'no target "blaine". It has lime',
    }
    for arguments, message in refusals.items():
        with pytest.raises(InputError, match=message):
            rig.command("sister", "add", *arguments)


def test_a_mature_target_is_refused_a_sister(rig, kiln_1, monkeypatch):
    monkeypatch.setattr(sister_handlers, "TAKEN_OVER_AT", 3)
    rig.start().learn(3)
    with pytest.raises(InputError, match="3 lab results of its own"):
        rig.command("sister", "add", kiln_1.data_dir)


@pytest.mark.parametrize("is_dropped_first", [False, True])
def test_a_second_sister_does_not_inherit_the_proof_of_the_first(rig, kiln_1, is_dropped_first):
    rig.command("sister", "add", kiln_1.data_dir)
    rig.start().learn(22)
    rig.run(1)
    awaited = rig.minute
    assert "sister_unproved" not in rig.codes
    if is_dropped_first:
        rig.command("sister", "drop")
    rig.command("sister", "add", kiln_1.data_dir)
    rig.start().add(awaited)
    rig.run(1)
    assert "sister_unproved" in rig.codes
    assert status(rig).sister.scored == 0
    assert next(model.scored for model in status(rig).models if model.name == "sister") == 0
    rig.learn(2)
    assert status(rig).sister.scored == 2
