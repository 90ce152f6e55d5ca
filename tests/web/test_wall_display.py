"""These tests check logins that only read, and that a display in Chromium comes back with nobody's help."""

import pytest

from agent.web.access import login_sessions
from agent.web.access.users import Users
from tests.environment import find_program
from tests.web.browsing import PATIENCE_MS, QUIET, expect, fill, log_in
from tests.web.client import basic, fetch
from tests.web.gateway import PASSWORD, USER, running

WALL = "wall"


@pytest.fixture
def gateway(history, tmp_path):
    """Run a gateway that needs a login to read, and has a read-only user."""
    with running(history, tmp_path, web={"port": 0, "names": ["gateway.test"]}) as gateway:
        Users(tmp_path / "data").set(WALL, PASSWORD, read_only=True)
        yield gateway


def open_as(page, gateway, name):
    page.goto(gateway.page.url)
    log_in(page, name=name)
    expect(page.locator("#user")).to_have_text(name)


@pytest.mark.parametrize("name", [WALL, USER])
def test_a_login_survives_a_restart_and_a_logout_does_too(page, gateway, name):
    open_as(page, gateway, name)
    (cookie,) = page.context.cookies()
    gateway.serve_again()
    with page.expect_response(lambda response: "/live" in response.url) as reply:
        pass
    assert reply.value.json()["user"] == name
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("main")).to_have_count(0)
    gateway.serve_again()
    assert fetch(gateway.page.url, "/live", headers={"Cookie": f"{cookie['name']}={cookie['value']}"}).status == 401


def test_after_a_power_cut_a_display_comes_back_though_it_is_up_before_the_gateway(browser, gateway, tmp_path):
    def start_browser():
        chromium = browser.browser_type
        arguments = [*QUIET, "--enable-auto-reload"]  # which is the default, except under automation
        return chromium.launch_persistent_context(
            tmp_path / "profile", executable_path=find_program("chromium"), args=arguments
        )

    with start_browser() as display:
        display.set_default_timeout(PATIENCE_MS)
        open_as(display.pages[0], gateway, WALL)
    gateway.stop_serving()
    with start_browser() as display:
        page = display.pages[0]
        with pytest.raises(Exception, match="ERR_CONNECTION_REFUSED"):
            page.goto(gateway.page.url)
        gateway.serve_again()
        expect(page.locator("#estimate")).to_be_visible()
        expect(page.locator("#user")).to_have_text(WALL)


def test_a_display_leaves_the_login_form_when_its_login_works_again(page, gateway, tmp_path):
    open_as(page, gateway, WALL)
    users = tmp_path / "data/users"
    away = users.rename(tmp_path / "away")
    expect(page.locator("main")).to_have_count(0)
    away.rename(users)
    expect(page.locator("#estimate")).to_be_visible()


def test_a_person_can_enter_a_result_at_a_display_which_then_goes_on_reading(page, gateway):
    open_as(page, gateway, WALL)
    fill(page.locator("#add"), value="1.1", sampled_at="13:20")
    expect(page.locator("#login output")).to_contain_text("wall only reads")
    log_in(page)
    expect(page.locator("#lab-message")).to_contain_text("free_lime 1.1")
    expect(page.locator("#user")).to_have_text(USER)
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("#user")).to_have_text(WALL)


def test_a_login_that_is_too_old_to_change_results_can_still_log_out(page, gateway, monkeypatch):
    open_as(page, gateway, USER)
    expect(page.locator("#log-in")).to_be_hidden()
    monkeypatch.setattr(login_sessions, "CHANGE_LOGIN_SECONDS", 0)
    expect(page.locator("#log-in")).to_be_visible()
    page.get_by_role("button", name="Log out").click()
    expect(page.locator("main")).to_have_count(0)


def test_closing_the_login_dialog_forgets_the_password(page, gateway):
    open_as(page, gateway, WALL)
    password = page.locator("#login [name=password]")
    for close in (page.get_by_role("button", name="Cancel").click, lambda: page.keyboard.press("Escape")):
        page.locator("#log-in").click()
        password.fill(PASSWORD)
        close()
        expect(password).to_have_value("")


def test_a_read_only_program_reads_and_asks_but_changes_nothing(gateway):
    def status(path, body=None):
        return fetch(gateway.page.url, path, body, basic(WALL)).status

    assert {status("/metrics"), status("/api/status"), status("/api/advise", {"target": "free_lime"})} == {200}
    assert {status(f"/api/lab{path}", {}) for path in ("", "/1/correct", "/1/accept", "/1/withdraw")} == {403}


def test_a_link_in_a_mail_shows_its_trend_at_once_and_one_to_a_report_says_what_to_do(page, gateway):
    def follow_link(path):
        page.goto(f"data:text/html,<a href='{gateway.page.url}{path}'>link</a>")
        page.get_by_role("link").click()

    open_as(page, gateway, USER)
    page.add_init_script("window.setInterval = () => {}")  # so that no later retry can help
    follow_link("?date=2026-03-03")
    expect(page.locator("#trend-caption")).to_contain_text("2026-03-03 00:00 to")
    follow_link("report.html")
    expect(page.locator("body")).to_contain_text("Paste this address into a new tab.")
