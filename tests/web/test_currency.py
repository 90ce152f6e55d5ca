"""These tests check in Chromium that the page says only what is true now, and does not wait for the next bin."""

import pytest

from agent.records import LabResult
from agent.service.requests import AddResult, CorrectResult
from agent.store.store_reader import StoreReader
from tests.web.browsing import expect
from tests.web.gateway import BIN, NOW, TAGS, commit, free_lime, kiln_at, play, running


def add_result(gateway, value):
    return gateway.ask(lambda service: service.handle(AddResult(LabResult("free_lime", value, NOW - 60, NOW), "ana")))


def ask_what_if(page):
    page.get_by_label("kiln_coal").fill("12.5")
    page.get_by_role("button", name="What if").click()
    expect(page.locator("#whatif output")).to_contain_text("would settle near")


def test_the_header_follows_a_correction_at_once_and_what_was_published_stays(page, gateway):
    number = add_result(gateway, 12).id
    gateway.ask(lambda service: (play(service, kiln_at(NOW), NOW + BIN), commit(service)))
    page.goto(gateway.page.url)
    expect(page.locator("#present")).to_contain_text("12, is far from what was expected")
    gateway.ask(lambda service: service.handle(CorrectResult(number, "ana", 1.2)))
    expect(page.locator("#present")).not_to_contain_text("held for review")
    with StoreReader(gateway.config.plant.data_dir) as reader:
        (published,) = reader.estimates("free_lime", NOW + BIN, NOW + BIN)
    assert "lab_held" in [reason.code for reason in published.reasons]


def test_the_whole_page_follows_a_reload_at_once(page, gateway, history):
    page.goto(gateway.page.url)
    feed = page.locator("#tags tr", has_text="feed").text_content()
    gateway.reload(targets=free_lime(history, spec=[8, 9]))
    expect(page.locator("#present")).to_contain_text("below spec")
    expect(page.locator("#alarms")).to_contain_text("is out of specification")
    expect(page.locator("#moving table")).to_be_visible()
    assert page.locator("#tags tr", has_text="feed").text_content() == feed
    gateway.reload(targets=free_lime(history, adjustable={}))
    expect(page.get_by_role("button", name="Advise")).to_have_count(0)


@pytest.mark.parametrize("change", ["a result out of specification", "a fault"])
def test_an_answer_is_withdrawn_when_its_grounds_change(page, gateway, change):
    page.goto(gateway.page.url)
    ask_what_if(page)
    with page.expect_response("**/live*"):
        gateway.ask(commit)
    expect(page.locator("#whatif output")).to_contain_text("would settle near")
    if change == "a fault":
        faults = dict.fromkeys(TAGS[1:], "Refused.")
        gateway.ask(lambda service: (play(service, kiln_at(NOW), NOW + 8 * BIN, faults=faults), commit(service)))
    else:
        add_result(gateway, 1.9)
    expect(page.locator("#whatif output")).to_contain_text("is withdrawn")
    expect(page.locator("#whatif table")).to_have_count(0)


def test_a_what_if_that_ends_out_of_specification_says_so(page, history, tmp_path):
    with running(history, tmp_path, targets=free_lime(history, spec=[0, 0.1])) as gateway:
        page.goto(gateway.page.url)
        ask_what_if(page)
        expect(page.locator("#whatif output")).to_contain_text(
            "This would leave free_lime out of specification: above 0.1."
        )
