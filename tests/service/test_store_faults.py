"""Only a failed checksum or SQLite's own verdict is damage, and only the disk's own error is a full disk."""

import sqlite3
from contextlib import closing

import msgspec
import pytest

from agent.errors import PlantgateError
from agent.service.backup_restore import back_up
from agent.service.status_report import read_status
from agent.store.backups.backup_files import back_up_on_schedule
from agent.store.disk.paths import ballast_path, database_path
from agent.store.trends import trend_rollups
from tests.service.rig import at, result


def sql(rig, statement, *parameters):
    with closing(sqlite3.connect(database_path(rig.data_dir), isolation_level=None)) as connection:
        return connection.execute(statement, parameters).fetchall()


def unknown_estimate(rig):
    estimate = msgspec.to_builtins(rig.estimates[-1]) | {"status": "doubtful"}
    return msgspec.msgpack.encode(estimate)


def problems(rig):
    return {problem.code: problem.text for problem in rig.service.snapshot.disk.problems}


@pytest.fixture
def used(rig):
    rig.start().learn(2)
    rig.settle()
    back_up_on_schedule(rig.data_dir, rig.config.storage, at(rig.minute))
    return rig


def test_a_record_that_this_release_cannot_read_stops_the_start_and_nothing_is_moved(used):
    used.stop()
    sql(used, "update results set estimate = ? where id = 2", unknown_estimate(used))
    for attempt in (used.start, lambda: used.read("results")):
        with pytest.raises(PlantgateError, match=r"doubtful.*release") as refusal:
            attempt()
        assert "damaged" not in str(refusal.value)
    assert not (used.data_dir / "set-aside").exists()
    assert ballast_path(used.data_dir).exists()


def test_a_record_that_cannot_be_read_is_damage_if_sqlite_finds_damage_too(used):
    used.stop()
    sql(used, "update results set estimate = ? where id = 2", unknown_estimate(used))
    ((page,),) = sql(used, "select rootpage from sqlite_schema where name = 'runs_by_job'")
    with database_path(used.data_dir).open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(b"\xa5" * 4096)
    assert "damaged" in problems(used.start())["recovered"]


def test_such_a_record_met_while_running_is_a_problem_and_the_store_stays(used):
    sql(used, "update results set estimate = ? where id = 1", unknown_estimate(used))
    with pytest.raises(PlantgateError, match=r"doubtful.*release"):
        used.add(7)
    used.settle()
    used.run(1)
    used.settle()
    assert "doubtful" in problems(used)["store_error"]
    assert "not_stored" not in used.codes
    assert len(used.stored().times) == 30
    assert not (used.data_dir / "set-aside").exists()


def test_an_estimate_that_cannot_be_read_is_reported_and_keeps_no_result_waiting(used):
    used.run(6)
    used.settle()
    sql(used, "update estimates set record = ? where time = ?", unknown_estimate(used), at(16))
    used.command("import", "--lab", used.write_lab([result(16), result(20)]))
    used.start()
    used.settle()
    assert [row.use for row in used.read("results")] == ["learned"] * 4
    used.add(17)
    used.settle()
    assert "doubtful" in problems(used)["store_error"]
    assert "lime" in read_status(used.config).targets


def test_a_mistake_in_sql_at_the_start_is_named_and_not_blamed_on_the_disk(used):
    used.stop()
    sql(used, "alter table recipes rename to recipes_of_old")
    with pytest.raises(PlantgateError, match="no such table: recipes") as refusal:
        used.start()
    assert "room" not in str(refusal.value)
    assert ballast_path(used.data_dir).exists()


@pytest.mark.parametrize("statement", ["insert into nowhere values (?)", "select ?"])
def test_a_mistake_in_sql_while_running_is_named_and_what_waited_is_stored_later(used, monkeypatch, statement):
    with monkeypatch.context() as patch:
        patch.setattr(trend_rollups, "_ADD", statement)
        used.run(1)
        used.settle()
        used.run(1)
        with pytest.raises(PlantgateError, match=r"nowhere|DML|bindings") as refusal:
            used.add(15)
    said = " ".join([str(refusal.value), *problems(used).values(), *(one.text for one in used.estimates[-1].reasons)])
    assert "not_stored" in used.codes
    assert "full" not in said and "room" not in said
    used.settle()
    used.run(1)
    assert "not_stored" not in used.codes
    assert len(used.read("estimates", "lime", at(15), at(16))) == 2


def test_another_program_that_holds_the_store_is_named(used):
    used.service._writer.store._connection.execute("pragma busy_timeout = 0")
    with closing(sqlite3.connect(database_path(used.data_dir), isolation_level=None)) as other:
        other.execute("begin immediate")
        with pytest.raises(PlantgateError, match="other program"):
            used.add(10)


def test_a_store_with_tables_and_no_format_number_is_refused_and_left_in_place(used):
    used.stop()
    sql(used, "pragma user_version = 0")
    with pytest.raises(PlantgateError, match="not a plantgate store"):
        used.start()
    assert not (used.data_dir / "set-aside").exists()


def test_a_backup_that_fails_for_a_mistake_in_sql_does_not_blame_the_disks(used):
    used.stop()
    sql(used, "alter table blocks rename to blocks_of_old")
    with pytest.raises(PlantgateError, match="no such table") as refusal:
        back_up(used.config, used.folder / "copy.db")
    assert "disk" not in str(refusal.value)
