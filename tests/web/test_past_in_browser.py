"""These tests explore the trend and search the history in a real Chromium."""

import re
import shutil
from datetime import datetime
from functools import partial
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from msgspec.structs import replace

from agent.records import Event, LabResult
from agent.service.history_import.import_command import import_history
from agent.service.requests import AddEvent, AddResult
from agent.service.service import Service
from agent.simulator.kiln import Kiln
from agent.store.store_reader import StoreReader
from tests.web.browsing import expect, fill, log_in, open_page
from tests.web.gateway import BIN, MARKUP, NOW, TAGS, USER, commit, kiln_at, play, running, scan, write_config

HOUR = 3600
DAY = 86400
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def plant_time(text):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo("Europe/Madrid")).timestamp()


def shown_span(page):
    """Wait for the trend of the present address, and give its start and end as its caption states them."""
    expect(page.locator("#trend[aria-busy]")).to_have_count(0)
    return tuple(map(plant_time, re.findall(r"\d{4}-\d\d-\d\d \d\d:\d\d", page.inner_text("#trend-caption"))))


def spot(page, time):
    """Give the place on screen at which the trend shows a time."""
    start, end = shown_span(page)
    page.locator("#trend-frame").scroll_into_view_if_needed()
    frame = page.evaluate("document.querySelector('#trend .frame').getBoundingClientRect().toJSON()")
    return frame["x"] + frame["width"] * (time - start) / (end - start), frame["y"] + frame["height"] / 2


def readout_at(page, time):
    page.mouse.move(*spot(page, time))
    return page.locator("#trend-readout")


def drag(page, start, end):
    page.mouse.move(*spot(page, start))
    page.mouse.down()
    page.mouse.move(*spot(page, end), steps=3)
    page.mouse.up()


@pytest.fixture(scope="module")
def with_april(history, tmp_path_factory):
    """Import three days of the April before. Their highest result is 2.4, and a typo of 14 follows it that day."""
    folder = tmp_path_factory.mktemp("april")
    shutil.copytree(history / "data", folder / "data")
    start = plant_time("2025-04-12 00:00")
    readings, results = Kiln(seed=2, start=start, period=BIN, stops=False).advance(start + 3 * DAY)
    changes = {
        plant_time("2025-04-14 09:00"): {"value": 2.4, "state": "accepted"},
        plant_time("2025-04-14 15:00"): {"value": 14.0},
    }
    results = [replace(result, **changes.get(result.sampled_at, {})) for result in results]
    span = {"period": float(BIN), "first": readings.times[0], "last": readings.times[-1]}
    import_history(
        write_config(folder), SimpleNamespace(tags=TAGS, blocks=lambda: iter([readings]), **span), results, "ana"
    )
    return folder


def test_last_aprils_excursion_is_dated_after_one_click_and_has_replayed_estimates(page, with_april, tmp_path):
    excursion = plant_time("2025-04-14 09:00")
    with running(with_april, tmp_path) as gateway:
        page.goto(gateway.page.url)
        page.get_by_role("link", name="year").click()
        readout = readout_at(page, excursion)
        expect(readout).to_contain_text("Lab 2.4, sampled 2025-04-14 09:00: out of specification")
        expect(readout).to_contain_text("Lab 14, sampled 2025-04-14 15:00: held for review")
        colours = {
            page.locator(f"#trend path.{kind}").evaluate("path => getComputedStyle(path).fill")
            for kind in ("lab", "off-spec", "held")
        }
        assert len(colours) == 3

        drag(page, excursion - 6 * DAY, excursion + 6 * DAY)
        assert shown_span(page) == pytest.approx((excursion - 6 * DAY, excursion + 6 * DAY), abs=DAY)
        expect(page.locator("#trend path.replayed")).to_have_count(1)
        expect(page.locator("#trend path.estimate")).to_have_count(0)
        page.get_by_label("Go to").fill("2025-04-13")
        expect(readout_at(page, plant_time("2025-04-13 12:00"))).to_contain_text(
            re.compile("Replayed estimate .* never published")
        )

        with StoreReader(gateway.config.plant.data_dir) as reader:
            assert reader.estimates("free_lime", 0, excursion + 9 * DAY) == []
            points = reader.detailed_trend("free_lime", excursion - DAY, excursion - HOUR).lab
            assert all(reader.result(point.id).estimate is None for point in points)
        assert len(points) == 24
        assert all(0 < abs(point.replayed - point.value) < 0.6 for point in points)


def test_a_frozen_tag_has_a_since_an_alarm_a_line_in_the_history_and_a_shaded_span(page, history, tmp_path):
    kiln = kiln_at(NOW)
    column = TAGS.index("head_temp")

    def freeze(service):
        for _ in range(15):
            values = kiln.advance(kiln.time + BIN)[0].values.mean(axis=0)
            values[column] = service.snapshot.values["head_temp"]
            service.add_scan(scan(service.config, kiln.time - 1, values))
            service.advance(kiln.time)
        commit(service)

    with running(history, tmp_path) as gateway:
        gateway.ask(freeze)
        gateway.stop_serving()
        gateway.config = write_config(tmp_path, kiln.time)
        gateway.serve()
        page.goto(gateway.page.url)
        expect(page.locator("#tags tr", has_text="head_temp")).to_contain_text(re.compile("Frozen.* Since 13:49"))
        expect(page.locator("#alarms")).to_contain_text("Frozen: head_temp. since 13:49")

        gateway.ask(lambda service: (play(service, kiln, kiln.time + 3 * BIN), commit(service)))
        expect(page.locator("#alarms")).not_to_contain_text("Frozen")
        page.get_by_role("link", name="All alarms and faults").click()
        fill(page.locator("#history form:visible"), text="head_temp")
        expect(page.locator("#history td.notes")).to_have_text(2 * [re.compile("head_temp")])
        for kind in ("fault", "alarm"):
            line = page.locator("#history tr", has=page.get_by_role("cell", name=kind, exact=True))
            expect(line).to_contain_text(re.compile(r"2026-03-04 13:49\s+2026-03-04 16:30"))
        line.get_by_role("link").click()
        expect(page.locator("#trend path.shade-uncertain")).to_have_count(1)
        expect(readout_at(page, NOW + 14 * BIN)).to_contain_text("uncertain: Frozen, and so left out: head_temp.")


def test_a_view_with_an_input_and_an_event_can_be_panned_sent_on_and_gone_back_to(browser, page, gateway):
    noon = plant_time("2026-03-03 12:00")
    gateway.ask(
        lambda service: service.handle(AddEvent(Event("exclude", noon - HOUR, noon + HOUR, None, MARKUP), USER))
    )
    page.goto(gateway.page.url)
    page.get_by_label("Go to").fill("2026-03-03")
    assert shown_span(page) == (noon - 12 * HOUR, noon + 12 * HOUR)
    page.get_by_label("Input").select_option("head_temp")
    page.get_by_role("button", name="Earlier").click()
    assert shown_span(page) == (noon - DAY, noon)
    page.go_back()
    expect(page.get_by_label("Go to")).to_have_value("2026-03-03")
    page.get_by_role("button", name="Zoom in").click()
    assert shown_span(page) == (noon - 4 * HOUR, noon + 4 * HOUR)

    with StoreReader(gateway.config.plant.data_dir) as reader:
        (estimate,) = reader.estimates("free_lime", noon, noon)
        reading = reader.series(["head_temp"], binned=True).between(noon - 2, noon).values.item()
    with open_page(browser, timezone_id="America/Lima") as colleague:
        colleague.goto(page.url)
        text = readout_at(colleague, noon).inner_text()
        assert text.startswith("2026-03-03 12:00")
        assert float(re.search(r"Estimate ([\d.]+)", text)[1]) == pytest.approx(estimate.value, abs=0.01)
        assert float(re.search(r"head_temp: ([\d.]+)", text)[1]) == pytest.approx(reading, abs=0.5)
        assert f"Excluded from learning, recorded by {USER}. {MARKUP}" in text
        expect(colleague.locator("#trend path.input, #trend path.excluded")).to_have_count(2)
        expect(colleague.get_by_text("not the present")).to_be_visible()
        colleague.get_by_role("button", name="Now").click()
        expect(colleague.locator("#trend [aria-current]")).to_have_text("8 h")
        expect(colleague.get_by_text("not the present")).to_be_hidden()


def test_the_keyboard_reads_out_zooms_and_pans(page, gateway):
    page.goto(f"{gateway.page.url}?date=2026-03-03")
    start, _ = shown_span(page)
    page.locator("#trend-frame").focus()
    for key in ["Home", *5 * ["ArrowRight"]]:
        page.keyboard.press(key)
    expect(page.locator("#trend-readout")).to_contain_text("sampled 2026-03-03 01:00")
    for key in [*10 * ["Shift+ArrowRight"], "Enter"]:
        page.keyboard.press(key)
    assert shown_span(page) == (start + HOUR, start + 3 * HOUR)
    page.keyboard.press("PageDown")
    assert shown_span(page) == (start + 2 * HOUR, start + 4 * HOUR)
    expect(page.locator("#trend-frame")).to_be_focused()


def test_a_finger_reads_out_and_zooms_and_nothing_is_wider_than_a_phone(browser, gateway):
    noon = plant_time("2026-03-03 12:00")
    with open_page(browser, **PHONE) as page:
        page.goto(f"{gateway.page.url}?date=2026-03-03&input=feed")
        page.touchscreen.tap(*spot(page, noon))
        expect(page.locator("#trend-readout")).to_contain_text("sampled 2026-03-03 12:00")
        touches = page.context.new_cdp_session(page)
        for kind, hours in (("touchStart", 0), ("touchMove", 3), ("touchMove", 6), ("touchEnd", None)):
            points = [] if hours is None else [dict(zip("xy", spot(page, noon + hours * HOUR), strict=True))]
            touches.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        page.wait_for_url(re.compile("start="))
        assert shown_span(page) == pytest.approx((noon, noon + 6 * HOUR), abs=600)
        for name in ("Lab results", "Alarms and faults"):
            page.locator("#history").get_by_role("link", name=name).click()
            expect(
                page.locator("#history table." + ("results" if name == "Lab results" else "periods"))
            ).to_be_visible()
            assert page.locator("#trend, #history, html").evaluate_all(
                "all => all.every(one => one.scrollWidth <= one.clientWidth)"
            )


def test_every_result_can_be_reached_and_an_old_one_corrected_with_its_trail_shown(page, gateway):
    old = LabResult("free_lime", 1.25, plant_time("2026-03-02 05:30"), NOW, comment=MARKUP)
    gateway.ask(lambda service: service.handle(AddResult(old, "berta")))
    with StoreReader(gateway.config.plant.data_dir) as reader:
        stored = [row.result.sampled_at for row in reader.results()][::-1]
    page.goto(gateway.page.url)
    page.get_by_role("link", name="All results").click()
    times = page.locator("#history td.time")
    seen = []
    while len(seen) < len(stored):
        if seen:
            page.get_by_role("button", name="Older").click()
        expect(times.first).to_have_text(
            f"{datetime.fromtimestamp(stored[len(seen)], ZoneInfo('Europe/Madrid')):%F %R}"
        )
        seen += [plant_time(text.strip()) for text in times.all_inner_texts()]
    assert seen == stored
    expect(page.get_by_role("button", name="Older")).to_have_count(0)
    page.get_by_role("button", name="Newer").click()
    expect(times).to_have_count(20)

    fill(page.locator("#history form:visible"), text="BERTA")
    expect(times).to_have_text(["2026-03-02 05:30"])
    page.locator("#history summary").click()
    page.locator("#history").get_by_role("button", name="Correct").click()
    fill(page.locator("#correct"), value="1.35")
    log_in(page)
    expect(page.locator("#history details[open] li")).to_have_text(
        [re.compile("1.25\\s+entered by berta"), re.compile(f"1.35\\s+entered by {USER}")]
    )
    expect(page.locator("img")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text("utf-8").splitlines()) == 3


def test_the_two_samples_of_the_hour_that_came_twice_can_be_told_apart(page, gateway):
    times = ["2025-10-26 02:30+01:00", "2025-10-26 02:30+02:00"]
    for text in times:
        sampled = datetime.fromisoformat(text).timestamp()
        gateway.ask(partial(Service.handle, request=AddResult(LabResult("free_lime", 1.1, sampled, NOW), USER)))
    page.goto(f"{gateway.page.url}?date=2025-10-26&history=results&until=2025-10-26")
    expect(page.locator("#history td.time")).to_have_text(times)
    for text in times:
        expect(readout_at(page, datetime.fromisoformat(text).timestamp())).to_contain_text(f"sampled {text}")


def test_in_a_long_trend_a_fault_is_shaded_where_it_was_and_an_outage_is_read_out(page, history, tmp_path):
    """The steps are 3 hours long. The source fails an hour before one ends, and the gateway an hour into the next."""
    edge = plant_time("2026-03-04 19:00")
    kiln = kiln_at(NOW)
    with running(history, tmp_path) as gateway:
        gateway.ask(lambda service: play(service, kiln, edge - HOUR - BIN))
        gateway.ask(lambda service: (play(service, kiln, edge + HOUR - BIN, down="No route."), commit(service)))
        gateway.stop_serving()
        gateway.config = write_config(tmp_path, edge + DAY)
        gateway.serve()
        page.set_viewport_size({"width": 1400, "height": 900})
        page.goto(f"{gateway.page.url}?start=2026-03-03T00:00Z&end=2026-03-27T00:00Z")
        readout = readout_at(page, edge + 1.5 * HOUR)
        expect(readout).to_contain_text("bad for 33% of this time")
        expect(readout).to_contain_text("No estimate was published for 67% of this time.")
        strip = page.locator("#trend path.strip-bad").evaluate("path => path.getBoundingClientRect().toJSON()")
        expected = [spot(page, time)[0] for time in (edge - HOUR, edge + HOUR)]
        assert [strip["left"], strip["right"]] == pytest.approx(expected, abs=0.7)


def test_one_dip_across_two_steps_is_drawn_as_one(page, gateway):
    peaks = [(990, 1010), (130, 1000), (120, 980), (990, 1010)]
    rows = [{"time": 4 * at, "low": low, "high": high} for at, (low, high) in enumerate(peaks)]
    page.goto(gateway.page.url)
    path = page.evaluate("rows => peakLine({x: Number, y: Number}, [rows], 4)", rows)
    assert path.removesuffix("h.01").split()[1::2] == ["990", "1010", "1000", "130", "120", "980", "990", "1010"]
