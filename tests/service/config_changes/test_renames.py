"""History follows a tag or a target through a change of name."""

import json
import lzma

import numpy as np
import pytest

from agent.records import Event
from agent.service.requests import AddEvent, CorrectResult, InstallBundle
from agent.store.disk.paths import database_path
from tests.models.bundle.made import linear_bundle
from tests.service.rig import at, levels, truth
from tests.store.format_1 import MINUTES, PATH


def rename(rig, table, keyed=True, **new_names):
    """Edit the config as a person would: each table moves to its new name, and the inputs follow."""
    renamed = {}
    for name, settings in rig.tables[table].items():
        if name in new_names:
            settings = {key: value for key, value in settings.items() if key != "renamed_from"}
            settings |= {"renamed_from": name} if keyed else {}
        renamed[new_names.get(name, name)] = settings
    rig.tables[table] = renamed
    if table == "tags":
        rig.tags = tuple(new_names.get(tag, tag) for tag in rig.tags)
        for target in rig.tables["targets"].values():
            target["inputs"] = [new_names.get(tag, tag) for tag in target["inputs"]]


def values(rig, name):
    return [row.result.value for row in rig.read("results", name)]


def problems(rig):
    return [problem.text for problem in rig.service.snapshot.disk.problems if problem.code == "history_orphaned"]


def assert_readings_are(rig, tags, minutes):
    rig.settle()
    stored = rig.stored(tags)
    assert len(stored.times) == 2 * minutes
    np.testing.assert_array_equal(stored.values, levels(stored.times - 15))


def test_two_tags_exchange_names_once_however_often_the_daemon_starts(rig):
    rig.start().learn(6)
    rig.tune()
    rename(rig, "tags", feed="heat", heat="feed")
    rig.service.reload(rig.config)
    rig.run(3)
    assert_readings_are(rig.start(), ("heat", "feed", "fan"), 45)
    assert rig.service.engine.estimators["lime"].learner.recipes.tuning is not None
    rename(rig, "tags", feed="heat", heat="feed")
    assert_readings_are(rig.start().start(), ("feed", "heat", "fan"), 45)


def test_a_new_tag_can_take_the_name_that_another_gives_up(rig):
    rig.start().run(3)
    rename(rig, "tags", heat="flame", fan="heat")
    assert_readings_are(rig.start().start(), ("feed", "flame", "heat"), 3)


def test_a_lab_tags_results_follow_it_there_and_back_with_their_audit_trail(rig):
    rig.tables["tags"]["kh"] = {"source": "lab"}
    rig.start().add(1, 9.0, target="kh")
    rename(rig, "tags", kh="lsf")
    rig.start().add(2, 0.8, target="lsf")
    rig.ask(CorrectResult(rig.read("result_at", "lsf", at(1)).id, "chemist", 0.9))
    rename(rig, "tags", lsf="kh")
    rig.start()
    assert (values(rig, "kh"), values(rig, "lsf")) == ([0.9, 0.8], [])
    assert [(one.result.target, one.result.value) for one in rig.read("revisions", 1)] == [("kh", 9.0), ("kh", 0.9)]


def test_a_renamed_target_keeps_all_that_the_first_release_stored_of_it(rig):
    rig.data_dir.mkdir()
    database_path(rig.data_dir).write_bytes(lzma.decompress(PATH.read_bytes()))
    rename(rig, "targets", lime="cao")
    rig.start()
    assert (len(values(rig, "cao")), values(rig, "lime")) == (40, [])
    assert {estimate.target for estimate in rig.read("estimates", "cao", 0, at(MINUTES))} == {"cao"}
    assert sum(point.count for point in rig.read("trend", "cao", at(-9000), at(MINUTES)).points) == 10
    assert rig.service.last_run("design", "cao").target == "cao"
    rig.minute = MINUTES
    rig.run(1)
    assert rig.estimates[-1].models.keys() >= {"cos_mkelm", "rbf", "tcn"}
    assert rig.estimates[-1].value == pytest.approx(truth(MINUTES + 1), abs=0.05)


def test_an_excluded_span_follows_its_target(rig):
    rig.start().ask(AddEvent(Event("exclude", at(0), at(30), "lime"), "engineer"))
    rename(rig, "targets", lime="cao")
    rig.start().run(14)
    assert rig.add(14, target="cao").reason.code == "excluded"


def test_a_bundle_goes_on_reading_the_sensors_that_it_was_trained_on(rig):
    content = linear_bundle(["feed", "heat"], [[1 / 100, -1 / 150]], 3.87, trained_until=at(0))
    rig.start().ask(InstallBundle("lime", "linear.bundle", content, "scientist"))
    rig.learn(3)
    rename(rig, "tags", feed="heat", heat="feed")
    rig.start().run(1)
    assert rig.estimates[-1].models["tcn"] == pytest.approx(truth(22), abs=0.05)


@pytest.mark.parametrize("from_backup", [True, False])
def test_an_exchange_is_neither_lost_nor_repeated_when_the_store_is_replaced(rig, from_backup):
    rig.tables["tags"] |= {"kh": {"source": "lab"}, "lsf": {"source": "lab"}}
    rig.start().add(1, 0.9, target="kh")
    rig.command("backup", "--out", rig.folder / "backup.db")
    rig.start().add(2, 0.8, target="kh")
    rename(rig, "tags", kh="lsf", lsf="kh")
    rig.start().add(3, 0.7, target="lsf")
    rig.stop()
    if from_backup:
        rig.command("restore", rig.folder / "backup.db")
    else:
        database_path(rig.data_dir).unlink()
    rig.start()
    assert (values(rig, "lsf"), values(rig, "kh")) == ([0.9, 0.8, 0.7], [])


def test_a_tag_renamed_without_the_key_is_pointed_out_until_the_key_joins_its_histories(rig):
    rig.start().learn(2)
    rename(rig, "tags", keyed=False, heat="flame")
    assert 'renamed_from = "heat"' in rig.command("check")
    rig.start().run(2)
    assert 'renamed_from = "heat"' in problems(rig.start())[0]
    rig.settle()
    rig.tables["tags"]["flame"]["renamed_from"] = "heat"
    assert_readings_are(rig.start(), ("feed", "flame", "fan"), 16)
    assert problems(rig) == []
    assert [row.use for row in rig.read("results")] == ["learned", "learned"]


def test_a_target_renamed_without_the_key_is_pointed_out_until_the_key_joins_its_histories(rig):
    rig.start().run(2)
    rig.add(1, 1.1)
    rig.add(2, 9.0)
    rename(rig, "targets", keyed=False, lime="cao")
    rig.start().run(1)
    rig.add(2, 1.2, target="cao")
    assert 'renamed_from = "lime"' in problems(rig)[0]
    rig.tables["targets"]["cao"]["renamed_from"] = "lime"
    assert problems(rig.start()) == []
    assert values(rig, "cao") == [1.1, 1.2]
    assert sum(point.count for point in rig.read("trend", "cao", at(-9000), at(9)).points) == 3


def test_an_empty_key_says_that_a_target_is_new(rig):
    rig.start().add(1)
    rename(rig, "targets", keyed=False, lime="so3")
    assert problems(rig.start())
    rig.tables["targets"]["so3"]["renamed_from"] = ""
    assert problems(rig.start()) == []
    assert len(values(rig, "lime")) == 1


def test_the_history_of_a_removed_tag_is_set_aside_when_its_name_is_taken(rig):
    rig.start().run(3)
    del rig.tables["tags"]["fan"]
    rename(rig, "tags", heat="fan")
    assert '"fan~1"' in rig.command("check")
    assert_readings_are(rig.start(), ("feed", "fan", "fan~1"), 3)


def test_a_key_that_stays_in_the_config_takes_nothing_from_a_later_tag_of_the_old_name(rig):
    rig.tables["tags"]["kh"] = {"source": "lab"}
    rig.start().add(1, 0.9, target="kh")
    rename(rig, "tags", kh="lsf")
    rig.start().tables["tags"]["kh"] = {"source": "lab"}
    rig.start().add(2, 0.5, target="kh")
    del rig.tables["tags"]["kh"]
    listed = json.loads(rig.start().command("lab", "list", "--json"))
    assert [(one["target"], one["value"]) for one in listed] == [("lsf", 0.9), ("kh", 0.5)]


def test_a_renamed_tag_that_is_taken_out_and_put_back_with_its_key_takes_no_history_again(rig):
    rig.start().run(3)
    rename(rig, "tags", heat="fan", fan="heat")
    rig.start()
    table = rig.tables["tags"].pop("heat")
    rig.start()
    rig.tables["tags"]["heat"] = table
    assert_readings_are(rig.start().start(), ("feed", "fan", "heat"), 3)


def test_a_key_that_found_nothing_to_move_acts_on_a_backup_that_is_restored_later(rig):
    rig.start().run(3)
    rig.command("backup", "--out", rig.folder / "copy.db")
    database_path(rig.data_dir).unlink()
    rename(rig, "tags", heat="flame")
    rig.start()
    rig.command("restore", rig.folder / "copy.db")
    assert_readings_are(rig.start(), ("feed", "flame", "fan"), 3)


@pytest.mark.parametrize("by_reload", [True, False])
def test_exchanged_targets_never_show_each_others_estimate(rig, by_reload):
    rig.tables["targets"]["c3s"] = {"inputs": ["fan"]}
    rig.start().learn(2)
    rig.run(1)
    rename(rig, "targets", lime="c3s", c3s="lime")
    if by_reload:
        rig.service.reload(rig.config)
    else:
        rig.start()
    estimate = rig.service.snapshot.targets["lime"].estimate
    assert estimate is None or estimate.value is None  # only the other target has lab results
    rig.run(1)
    assert {one.target: one.value is None for one in rig.estimates[-2:]} == {"c3s": False, "lime": True}
