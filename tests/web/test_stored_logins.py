"""These tests check how long stored logins last, and how a user's rights are set."""

import errno
import json
import time

from agent.web.access import login_sessions
from agent.web.access.login_files import LoginFiles
from agent.web.access.login_sessions import CHANGE_LOGIN_SECONDS, Logins
from agent.web.access.users import Users
from tests.environment import plantgate
from tests.web.gateway import PASSWORD, USER, write_config

WALL = "wall"
YEAR = 365 * 86400


async def test_a_read_only_login_outlasts_any_clock_and_no_token_is_stored(tmp_path):
    now = [time.time()]
    users = Users(tmp_path)
    users.set(WALL, PASSWORD, read_only=True)
    users.set(USER, PASSWORD)

    def restart():
        return Logins(users, LoginFiles(tmp_path), lambda: now[0])

    wall, person = [(await restart().log_in(name, PASSWORD, "here")).token for name in (WALL, USER)]
    assert not any(wall in f"{file.name} {file.read_text()}" for file in (tmp_path / "logins").iterdir())
    (tmp_path / "logins/0badf11e").write_bytes(b"\xff{")
    now[0] += CHANGE_LOGIN_SECONDS - 60
    assert restart().may_change(restart().find(person))
    now[0] += 5 * YEAR
    assert (restart().find(wall).name, restart().find(person)) == (WALL, None)
    now[0] = 0  # the clock's battery has failed
    assert restart().find(wall)
    assert not restart().may_change(restart().find(person))
    users.set(WALL, PASSWORD)
    assert restart().find(wall) is None


async def test_one_users_many_logins_never_end_a_displays(tmp_path, monkeypatch):
    monkeypatch.setattr(login_sessions, "_MAX_LOGINS", 2)
    users = Users(tmp_path)
    users.set(WALL, PASSWORD, read_only=True)
    users.set(USER, PASSWORD)
    logins = Logins(users, LoginFiles(tmp_path))
    tokens = [(await logins.log_in(name, PASSWORD, "here")).token for name in (WALL, USER, USER)]
    assert [bool(logins.find(token)) for token in tokens] == [True, False, True]
    assert len(LoginFiles(tmp_path).load()) == 2


async def test_on_a_full_disk_a_login_works_and_says_that_it_will_not_last(history, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(LoginFiles, "save", refuse)
    logins = Logins(Users(history / "data"), LoginFiles(tmp_path))
    new = await logins.log_in(USER, PASSWORD, "here")
    assert logins.find(new.token).name == USER
    assert "will end at the next restart" in new.warning


def test_a_new_password_keeps_a_users_rights_unless_told(tmp_path):
    users = Users(write_config(tmp_path).plant.data_dir)

    def user(*arguments):
        return plantgate("user", *arguments, "--config", tmp_path / "plantgate.toml", input=PASSWORD, check=True).stdout

    user("add", WALL, "--read-only")
    user("add", WALL)
    assert user("list") == "wall (read-only)\n"
    user("add", WALL, "--can-change")
    assert (users.names(), json.loads(user("list", "--read-only", "--json"))) == ([WALL], [])
