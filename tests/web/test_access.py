"""These tests check who may read the page and change lab results, and how logins begin and end."""

import json

import pytest
from aiohttp import web

from agent.store.store_reader import StoreReader
from agent.web.access.login_files import LoginFiles
from agent.web.access.login_sessions import CHANGE_LOGIN_SECONDS, READ_LOGIN_SECONDS, Logins
from agent.web.access.users import Users
from tests.environment import plantgate
from tests.web.client import basic, fetch
from tests.web.gateway import PASSWORD, USER, running, write_config

RESULT = {"target": "free_lime", "value": "1.1", "sampled_at": "13:20"}
READINGS = ("/live", "/api/status", "/api/trend", "/metrics")


def stored(gateway):
    with StoreReader(gateway.config.plant.data_dir) as reader:
        return reader.results()


def log_in(gateway):
    reply = fetch(gateway.page.url, "/login", {"name": USER, "password": PASSWORD})
    assert {"HttpOnly", "SameSite=Strict"} <= set(reply.headers["Set-Cookie"].split("; "))
    return {"Cookie": reply.headers["Set-Cookie"].partition(";")[0]}


def test_every_change_needs_a_login(gateway):
    before = stored(gateway)
    changes = {
        "/api/lab": RESULT,
        "/api/lab/1/correct": {"value": 2},
        "/api/lab/1/accept": {},
        "/api/lab/1/withdraw": {},
    }
    for path, body in changes.items():
        for headers in ({}, {"Authorization": "Basic !"}, {"Cookie": "plantgate-1=guess"}):
            assert fetch(gateway.page.url, path, body, headers).status == 401
    assert fetch(gateway.page.url, "/api/lab", RESULT, basic(password="not the password")).status == 401
    assert stored(gateway) == before


def test_another_site_cannot_use_a_login(gateway):
    before = stored(gateway)
    cookie = log_in(gateway)
    for headers, status in (
        ({"Origin": "http://elsewhere.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
    ):
        assert fetch(gateway.page.url, "/api/lab", RESULT, cookie | headers).status == status
    assert stored(gateway) == before
    assert fetch(gateway.page.url, "/api/lab", RESULT, cookie | {"Origin": gateway.page.url[:-1]}).status == 200


def test_a_host_name_that_was_pointed_at_the_gateway_is_refused(gateway):
    hosts = {"rebound.test:80": 403, "127.0.0.1.rebound.test": 403, "a:b": 403, "localhost:1": 200, "[::1]:1": 200}
    assert {host: fetch(gateway.page.url, "/api/status", headers={"Host": host}).status for host in hosts} == hosts


def test_a_page_that_others_can_reach_shows_nothing_without_a_login(history, tmp_path):
    with running(history, tmp_path, web={"port": 0, "names": ["gateway.test"]}) as gateway:
        url = gateway.page.url
        cookie = log_in(gateway)
        for path in READINGS:
            assert [fetch(url, path, headers=headers).status for headers in ({}, basic(), cookie)] == [401, 200, 200]
        assert "kiln-1" not in fetch(url, "/").text
        assert "kiln-1" in fetch(url, "/", headers=basic() | {"Host": "gateway.test"}).text
        assert fetch(url, "/healthz").text == "ok\n"


def test_listening_off_loopback_needs_a_login_to_read(tmp_path):
    hosts = {"0.0.0.0": False, "192.0.2.7": False, "::": False, "127.0.0.2": True, "::1": True, "localhost": True}
    assert {host: write_config(tmp_path, web={"host": host}).web.local for host in hosts} == hosts


def test_a_forwarded_request_is_not_taken_for_a_local_one(gateway):
    assert fetch(gateway.page.url, "/api/status", headers={"X-Forwarded-For": "192.0.2.7"}).status == 401


@pytest.mark.parametrize("ending", ["log out", "new password", "removal"])
def test_a_login_ends(gateway, ending):
    cookie = log_in(gateway)
    users = Users(gateway.config.plant.data_dir)
    assert fetch(gateway.page.url, "/live", headers=cookie).json["user"] == USER
    {
        "log out": lambda: fetch(gateway.page.url, "/logout", {}, cookie),
        "new password": lambda: users.set(USER, "another password"),
        "removal": lambda: users.remove(USER),
    }[ending]()
    assert fetch(gateway.page.url, "/api/lab", RESULT, cookie).status == 401


async def test_guessing_is_throttled_without_locking_others_out(history, tmp_path):
    now = [0.0]
    logins = Logins(Users(history / "data"), LoginFiles(tmp_path), lambda: now[0])
    for _ in range(5):
        with pytest.raises(web.HTTPUnauthorized):
            await logins.log_in(USER, "a guess", "here")
    with pytest.raises(web.HTTPTooManyRequests):
        await logins.log_in(USER, PASSWORD, "here")
    token = (await logins.log_in(USER, PASSWORD, "there")).token
    now[0] = CHANGE_LOGIN_SECONDS + 1
    assert await logins.log_in(USER, PASSWORD, "here")
    assert not logins.may_change(logins.find(token))
    now[0] = READ_LOGIN_SECONDS + 1
    assert logins.find(token) is None


def test_users_are_added_listed_and_removed_and_no_password_is_kept(tmp_path):
    users = Users(write_config(tmp_path).plant.data_dir)

    def user(*arguments, typed=""):
        return plantgate("user", *arguments, "--config", tmp_path / "plantgate.toml", input=typed)

    assert user("add", "ana", typed=PASSWORD + "\n").returncode == 0
    assert users.verify("ana", PASSWORD)
    assert PASSWORD not in (file := tmp_path / "data/users/ana").read_text()
    assert not file.stat().st_mode & 0o007
    refused = user("add", "bo", typed="short"), user("add", "../bo", typed=PASSWORD), user("remove", "bo")
    assert [(run.returncode, run.stderr.count("\n")) for run in refused] == [(2, 1)] * 3
    assert json.loads(user("list", "--json").stdout) == ["ana"]
    assert user("remove", "ana").returncode == 0
    assert not users.verify("ana", PASSWORD)
