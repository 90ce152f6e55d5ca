"""These tests cover which files the store opens, which it refuses, and who owns what it makes."""

import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest
from sqlite_utils import Migrations

from agent.errors import PlantgateError
from agent.service.service import Service
from agent.store import opening
from agent.store.database import file_format, schema
from agent.store.disk.paths import database_path, take_writer_lock


def sql(rig, statement):
    with closing(sqlite3.connect(database_path(rig.data_dir), isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_every_table_is_strict_and_the_log_is_write_ahead(rig):
    rig.start().stop()
    assert sql(rig, "select name from pragma_table_list where not strict and name not like '%sqlite%'") == []
    assert sql(rig, "pragma journal_mode") == [("wal",)]


def test_too_old_a_sqlite_is_named_and_the_store_is_not_taken_for_damaged(rig, monkeypatch):
    rig.start().stop()
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(PlantgateError, match=r"needs 3\.37"):
        rig.start()
    assert not (rig.data_dir / "set-aside").exists()


def test_a_store_from_a_newer_release_is_refused_and_left_as_it_is(rig):
    rig.start().stop()
    sql(rig, f"pragma user_version = {file_format.FORMAT + 1}")
    before = database_path(rig.data_dir).read_bytes()
    for attempt in (rig.start, lambda: rig.read("results")):
        with pytest.raises(PlantgateError, match="newer release"):
            attempt()
    assert database_path(rig.data_dir).read_bytes() == before


def test_another_programs_database_is_refused(rig):
    rig.data_dir.mkdir()
    sql(rig, "create table invoices (total)")
    with pytest.raises(PlantgateError, match="not a plantgate store"):
        rig.start()


def test_a_migration_that_fails_changes_nothing(rig, monkeypatch):
    rig.start().stop()
    later = Migrations("plantgate")
    later()(schema.format_1)
    later()(schema.format_2)

    @later()
    def format_3(db):
        db.executescript("drop table alarms; pragma user_version = 3; select nonsense;")

    monkeypatch.setattr(schema, "migrations", later)
    monkeypatch.setattr(opening, "FORMAT", 3)
    with pytest.raises(PlantgateError, match="nonsense"):
        rig.start()
    assert (sql(rig, "pragma user_version"), sql(rig, "select * from alarms")) == ([(2,)], [])


@pytest.mark.parametrize("simulated_first", [True, False])
def test_simulated_and_real_data_are_never_mixed(rig, simulated_first):
    simulated = rig.tables | {"simulation": {"speed": 60.0, "start": 0.0, "anchor": 1.0}}
    rig.tables, other = (simulated, rig.tables) if simulated_first else (rig.tables, simulated)
    rig.start()
    rig.tables = other
    with pytest.raises(PlantgateError, match="simulated data" if simulated_first else "a real plant's data"):
        rig.start()


def test_there_is_one_writer_until_it_closes(rig):
    rig.start()
    with pytest.raises(PlantgateError, match="already running"):
        take_writer_lock(rig.data_dir, patience=0)
    rig.stop()
    Service.open(rig.config).close()


def test_what_a_command_makes_belongs_to_the_folders_owner_and_group_alone(rig):
    rig.data_dir.mkdir()
    owners = (4321, 4322) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(rig.data_dir, *owners)
    rig.command("lab", "add", "lime", "1.2", "--sampled-at", "2023-11-15 03:00")
    rig.command("backup")
    rig.command("restore", *rig.data_dir.glob("backups/manual/*"))
    rig.start().settle()
    made = {path.name: path.stat() for path in rig.data_dir.rglob("*")}
    assert made.keys() >= {"plantgate.db-wal", "journal.jsonl", "ballast", "set-aside", "lab"}
    assert {(status.st_uid, status.st_gid) for status in made.values()} == {owners}
    assert {stat.S_IMODE(status.st_mode) for status in made.values()} == {0o660, 0o2770}


def test_a_command_that_only_asks_or_looks_loads_nothing_heavy():
    code = "import sys, agent.cli.commands.lab, agent.cli.commands.events"
    code += "; print({'numpy', 'sqlite_utils', 'asyncio'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
