"""These tests enter and change lab results on the page, in Chromium, as people at a plant do it."""

from agent.records import LabResult
from agent.service.requests import AddResult, CorrectResult, MarkResult
from agent.store.store_reader import StoreReader
from tests.web.browsing import expect, fill, open_logged_in
from tests.web.client import basic, fetch
from tests.web.gateway import BIN, NOW, TAGS, USER, commit, free_lime, kiln_at, running, scan

# The plant's clock reads 13:50 on 2026-03-04.
AT_13_20 = NOW - 1800


def entered(gateway):
    """List the results that people have entered or changed, as their times, values, states and comments."""
    with StoreReader(gateway.config.plant.data_dir) as reader:
        results = [row.result for row in reader.results() if row.who != "simulator"]
    return [(each.sampled_at, each.value, each.state, each.comment) for each in results]


def ask(gateway, request):
    return gateway.ask(lambda service: service.handle(request))


def add_result(gateway, value=1.1, comment=""):
    return ask(gateway, AddResult(LabResult("free_lime", value, AT_13_20, NOW, comment=comment), "ana")).id


def press(page, name):
    page.get_by_role("button", name=name).click()


def test_a_doubtful_sample_time_is_asked_about_before_anything_is_stored(page, gateway):
    open_logged_in(page, gateway)
    for typed, question in (
        ("2026-03-03", "has no time of day, so it means midnight: 2026-03-03 00:00"),
        ("yesterday", "has no time of day"),
        ("2025-03-04 13:20", "means 2025-03-04 13:20"),
        ("14:28", "means 2026-03-03 14:28, 23 h ago"),
    ):
        fill(page.locator("#add"), value="1.1", sampled_at=typed)
        expect(page.locator("#lab-message")).to_contain_text(question)
    page.keyboard.press("Enter")  # as by somebody who has not read the question
    expect(page.locator("#lab-message")).to_be_empty()
    assert entered(gateway) == []

    press(page, "Add")
    press(page, "Yes, sampled 2026-03-03 14:28")
    expect(page.locator("#lab-message")).to_contain_text("sampled 2026-03-03 14:28, is")
    assert entered(gateway) == [(NOW + 38 * 60 - 86400, 1.1, "entered", "")]


def test_a_corrected_time_is_asked_about_too_but_a_program_is_taken_at_its_word(page, gateway):
    add_result(gateway)
    open_logged_in(page, gateway)
    press(page, "Correct free_lime 1.1, sampled 13:20")
    fill(page.locator("#correct"), sampled_at="14:20")
    expect(page.locator("#correct output")).to_contain_text("means 2026-03-03 14:20")
    body = {"target": "free_lime", "value": 1.1, "sampled_at": "14:28"}
    assert fetch(gateway.page.url, "/api/lab", body, basic()).json["sampled_at"] == "2026-03-03T13:28:00Z"


def test_now_and_the_present_minute_are_one_sample_and_a_duplicate_can_be_corrected_there(page, gateway):
    body = {"target": "free_lime", "value": 1.1, "sampled_at": "now", "comment": "from the cooler"}
    first = fetch(gateway.page.url, "/api/lab", body, basic()).json
    assert fetch(gateway.page.url, "/api/lab", body | {"sampled_at": "13:50"}, basic()).json["id"] == first["id"]
    refusal = fetch(gateway.page.url, "/api/lab", body | {"value": 1.3, "sampled_at": "13:50"}, basic())
    assert (refusal.status, "plantgate" in refusal.text) == (400, False)

    open_logged_in(page, gateway)
    for typed in ("13:50", "now"):
        fill(page.locator("#add"), value="1.3", sampled_at=typed)
        expect(page.locator("#lab-message")).to_contain_text("has a result for 2026-03-04 13:50 already: 1.1.")
    assert "plantgate" not in page.inner_text("#lab-message")
    press(page, "Correct it to 1.3")
    expect(page.locator("#lab-message")).to_contain_text("free_lime 1.3")
    assert [result[1:] for result in entered(gateway)] == [(1.3, "entered", "from the cooler")]


def test_a_correction_changes_only_what_was_changed(page, gateway):
    number = add_result(gateway, comment="from the cooler")
    ask(gateway, MarkResult(number, "accepted", "ana"))
    open_logged_in(page, gateway)
    press(page, "Correct free_lime 1.1, sampled 13:20")
    expect(page.locator("#correct [name=comment]")).to_have_value("from the cooler")
    fill(page.locator("#correct"))
    expect(page.locator("#correct")).to_be_hidden()
    for edit, shown in (({"comment": "from the belt"}, "from the belt"), ({"value": "1.25"}, "1.25")):
        press(page, "Correct free_lime 1.1, sampled 13:20")
        fill(page.locator("#correct"), **edit)
        expect(page.locator("#results tr", has_text="13:20")).to_contain_text(shown)
    with StoreReader(gateway.config.plant.data_dir) as reader:
        trail = [
            (each.who, each.result.value, each.result.state, each.result.comment) for each in reader.revisions(number)
        ]
    assert trail[1:] == [
        ("ana", 1.1, "accepted", "from the cooler"),
        (USER, 1.1, "accepted", "from the belt"),
        (USER, 1.25, "entered", "from the belt"),
    ]


def test_a_colleagues_newer_correction_is_not_undone_without_a_warning(page, gateway):
    number = add_result(gateway)
    open_logged_in(page, gateway)
    press(page, "Correct free_lime 1.1, sampled 13:20")
    ask(gateway, CorrectResult(number, "bo", 1.4))
    fill(page.locator("#correct"), comment="checked")
    expect(page.locator("#correct output")).to_contain_text(
        "bo changed this result at 2026-03-04 13:50, and it is now 1.4"
    )
    assert entered(gateway) == [(AT_13_20, 1.4, "entered", "")]
    press(page, "Make my change anyway")
    expect(page.locator("#correct")).to_be_hidden()
    assert entered(gateway) == [(AT_13_20, 1.4, "entered", "checked")]


def test_a_withdrawn_result_comes_back_only_when_it_is_restored(page, gateway):
    number = add_result(gateway)
    open_logged_in(page, gateway)
    press(page, "Correct free_lime 1.1, sampled 13:20")
    ask(gateway, MarkResult(number, "withdrawn", "bo", "wrong sample"))
    fill(page.locator("#correct"), value="1.2")
    expect(page.locator("#correct output")).to_contain_text('it is now withdrawn, with the comment "wrong sample"')
    assert fetch(gateway.page.url, f"/api/lab/{number}/correct", {"value": 1.2}, basic()).status == 400
    assert entered(gateway) == [(AT_13_20, 1.1, "withdrawn", "wrong sample")]
    press(page, "Cancel")
    press(page, "Restore free_lime 1.1")
    expect(page.locator("#lab-message")).to_contain_text("is learned")


def test_with_several_targets_the_form_names_the_one_that_it_enters(page, history, tmp_path):
    targets = free_lime(history) | {name: {"inputs": TAGS[:2], "units": "%"} for name in ("c3s", "lsf")}
    with running(history, tmp_path, targets=targets) as gateway:
        open_logged_in(page, gateway, "?target=c3s")
        expect(page.locator("#add option:checked")).to_have_text("c3s, %")
        page.get_by_label("Result of").select_option("lsf")
        fill(page.locator("#add"), value="98.9", sampled_at="13:20")
        expect(page.locator("#lab-message")).to_contain_text("lsf 98.9")
        fill(page.locator("#add"), value="58.9", sampled_at="13:20")
        expect(page.locator("#lab-message")).to_contain_text("c3s 58.9")


def test_a_result_sampled_in_a_stop_can_be_accepted(page, gateway):
    readings = kiln_at(NOW - BIN).advance(NOW)[0].values.mean(axis=0)
    readings[TAGS.index("feed")] = 0

    def stop_the_kiln(service):
        service.add_scan(scan(service.config, NOW + BIN - 1, readings))
        service.advance(NOW + BIN)
        service.handle(AddResult(LabResult("free_lime", 1.1, NOW + BIN, NOW + BIN), "ana"))
        commit(service)

    gateway.ask(stop_the_kiln)
    open_logged_in(page, gateway)
    expect(page.locator("#results tr", has_text="14:00")).to_contain_text("The plant is stopped")
    press(page, "Accept free_lime 1.1, sampled 14:00")
    expect(page.locator("#lab-message")).to_contain_text("is learned")
