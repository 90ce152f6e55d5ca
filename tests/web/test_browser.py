"""These tests use the page in a real Chromium."""

import re

import pytest

from agent.records import LabResult
from agent.reports.advice import conclusion
from agent.service.requests import AddResult, Advise
from agent.store.store_reader import StoreReader
from tests.web.browsing import expect, fill, log_in
from tests.web.gateway import BIN, MARKUP, NOW, TAGS, USER, commit, kiln_at, play, running


def estimate_shown(page, gateway):
    value = gateway.ask(lambda service: service.engine.view("free_lime").estimate.value)
    return float(page.inner_text("#estimate")) == pytest.approx(value, abs=0.01)


def test_the_page_shows_the_plant_updates_itself_and_loads_nothing_from_elsewhere(page, gateway):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(gateway.page.url)
    expect(page.locator("#clock")).to_contain_text("13:50 Europe/Madrid")
    assert estimate_shown(page, gateway)
    expect(page.locator("#trend path.band, #trend path.estimate, #trend path.lab")).to_have_count(3)
    expect(page.locator("#models")).to_contain_text("last lab result")
    expect(page.locator("#front .chart")).to_be_visible()
    expect(page.locator("#tags tr")).to_have_count(1 + len(TAGS))
    assert page.evaluate("document.documentElement.scrollWidth") <= 768

    page.get_by_role("link", name="year").click()
    expect(page.locator("#trend-frame")).to_contain_text("2025")
    gateway.ask(lambda service: (play(service, kiln_at(NOW), NOW + BIN), commit(service)))
    expect(page.locator("#present")).to_contain_text("at 14:00")
    assert estimate_shown(page, gateway)
    assert all(url.startswith(gateway.page.url) for url in requested)


def test_a_result_is_added_held_accepted_and_corrected(page, gateway):
    page.goto(gateway.page.url)
    fill(page.locator("#add"), value="12", sampled_at="13:20")
    log_in(page, "not the password")
    expect(page.locator("#login output")).to_contain_text("wrong")
    log_in(page)
    expect(page.locator("#lab-message")).to_contain_text("is held for review")
    expect(page.locator("#alarms")).to_contain_text("12, is held for review")

    row = page.locator("#results tr", has_text="13:20")
    row.get_by_role("button", name="Accept").click()
    expect(row).to_contain_text("accepted")
    row.get_by_role("button", name="Correct").click()
    fill(page.locator("#correct"), value="twelve")
    expect(page.locator("#correct output")).to_contain_text("twelve")
    fill(page.locator("#correct"), value="1.2", comment="a slip")
    expect(row).to_contain_text("a slip")
    expect(page.locator("#alarms")).not_to_contain_text("held")
    with StoreReader(gateway.config.plant.data_dir) as reader:
        trail = reader.revisions(reader.results(limit=1)[0].id)
    assert [(each.result.value, each.who) for each in trail] == [(12, USER), (12, USER), (1.2, USER)]


def test_a_lost_daemon_is_announced_and_no_value_stays(page, gateway):
    page.clock.install()
    page.goto(gateway.page.url)
    expect(page.locator("#estimate")).to_be_visible()
    port = int(re.findall(r"\d+", gateway.page.url)[-1])
    gateway.stop_serving()
    page.clock.fast_forward(10_000)
    expect(page.get_by_role("alert")).to_contain_text("NO CONNECTION")
    expect(page.locator("#estimate")).to_be_hidden()
    gateway.serve(port)
    expect(page.locator("#estimate")).to_be_visible()
    expect(page.locator("#lost")).to_be_hidden()


def test_markup_in_a_tag_a_fault_or_a_comment_stays_text(page, history, tmp_path):
    tags = (*TAGS[:-1], MARKUP)
    with running(history, tmp_path, trouble={"faults": {MARKUP: "<b>bold</b>"}}, tags=tags) as gateway:
        result = LabResult("free_lime", 1.0, NOW - 1800, NOW, comment=f'">{MARKUP}')
        gateway.ask(lambda service: service.handle(AddResult(result, USER)))
        page.goto(gateway.page.url)
        page.get_by_role("link", name="week").click()
        expect(page.locator("#trend [aria-current]")).to_have_text("week")
        expect(page.locator("#tags tr", has_text=MARKUP)).to_contain_text("<b>bold</b>")
        expect(page.locator("#results q")).to_have_text(result.comment)
        expect(page.locator("img")).to_have_count(0)


def test_a_page_that_others_can_reach_begins_with_a_login(page, history, tmp_path):
    with running(history, tmp_path, web={"port": 0, "names": ["gateway.test"]}) as gateway:
        page.goto(gateway.page.url)
        log_in(page)
        expect(page.locator("#estimate")).to_be_visible()
        page.get_by_role("button", name="Log out").click()
        expect(page.locator("main")).to_have_count(0)


def test_what_if_and_advice_need_no_login_and_do_not_stay(page, gateway):
    page.clock.install()
    page.goto(gateway.page.url)
    page.get_by_role("button", name="Advise").click()
    advice = gateway.ask(lambda service: service.handle(Advise("free_lime")))
    expect(page.locator("#advise output")).to_contain_text(conclusion(advice) or advice.reasons[0].text)
    for typed, message in (
        ("12,5", "to 12.5, free_lime would settle near"),
        ("3", "not run like"),
        ("x", "not a plain"),
    ):
        page.get_by_label("kiln_coal").fill(typed)
        page.get_by_role("button", name="What if").click()
        expect(page.locator("#whatif output")).to_contain_text(message)
    page.clock.fast_forward(301_000)
    expect(page.locator("#advise output")).to_be_empty()
