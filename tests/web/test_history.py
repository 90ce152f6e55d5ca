"""These tests download the history, and send the trend and the history addresses that cannot be used."""

import csv
import io
from urllib.parse import quote

from agent.records import LabResult
from agent.service.requests import AddResult
from agent.store.store_reader import StoreReader
from agent.web.history import history_csv
from tests.web.client import basic, fetch
from tests.web.gateway import BIN, NOW, USER, commit, kiln_at, play, running


def download(gateway, path):
    reply = fetch(gateway.page.url, path)
    assert reply.headers.get_content_type() == "text/csv"
    assert "attachment" in reply.headers["Content-Disposition"]
    assert reply.text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(reply.text[1:], newline="")))


def test_the_download_has_every_revision_once_and_no_cell_that_a_spreadsheet_would_run(gateway, monkeypatch):
    monkeypatch.setattr(history_csv, "ROWS_PER_PIECE", 7)
    result = LabResult("free_lime", 1.1, NOW - 1800, NOW, comment='=HYPERLINK("x"),\n2')
    row = gateway.ask(lambda service: service.handle(AddResult(result, "@Íñigo")))
    assert fetch(gateway.page.url, f"/api/lab/{row.id}/correct", {"value": "1.7"}, basic()).status == 200

    lines = download(gateway, "/history/results.csv")
    with StoreReader(gateway.config.plant.data_dir) as reader:
        stored = reader.results()[::-1]
    current = [line for line in lines if line["current"] == "1"]
    assert [(int(line["id"]), float(line["value"])) for line in current] == [
        (one.id, one.result.value) for one in stored
    ]
    assert [line["out_of_spec"] for line in current] == [str(int(not 0.5 <= one.result.value <= 1.5)) for one in stored]
    assert [(line["revision"], line["value"], line["who"]) for line in lines[:2]] == [
        ("1", "1.1", "'@Íñigo"),
        ("2", "1.7", USER),
    ]
    assert lines[0]["comment"] == f"'{result.comment}"
    for query in (f"text={quote('íÑIGO')}", "text=hyperlink", "show=revised"):
        assert download(gateway, f"/history/results.csv?{query}") == lines[:2]
    assert download(gateway, "/history/results.csv?text=%25") == []


def test_dates_are_days_on_the_plants_clock(gateway):
    lines = download(gateway, "/history/results.csv?since=2026-03-03&until=2026-03-03")
    assert (lines[-1]["sampled_at"], lines[0]["sampled_at"]) == ("2026-03-02T23:00:00Z", "2026-03-03T22:00:00Z")


def test_an_outage_is_downloaded_with_its_start_and_end(gateway):
    def outage(service):
        kiln = kiln_at(NOW)
        play(service, kiln, NOW + 3 * BIN, down="It is off.")
        play(service, kiln, NOW + 6 * BIN)
        commit(service)

    gateway.ask(outage)
    (line,) = download(gateway, "/history/alarms.csv?show=fault&text=PLC&since=2026-03-04&until=2026-03-04")
    assert (line["start"], line["end"], line["seconds"]) == ("2026-03-04T12:59:59Z", "2026-03-04T13:29:59Z", "1800")
    assert download(gateway, "/history/alarms.csv?text=plc&until=2026-03-03") == []
    assert download(gateway, "/history/alarms.csv?text=plc&show=lasting") == []


def test_an_address_that_cannot_be_used_is_refused_with_the_reason(gateway):
    for path, words in {
        "/trend?date=31/04/2026": "is not a date",
        "/trend?date=9999-12-31": "the year must be",
        "/trend?start=2026-03-02T00:00Z&end=2026-03-01T00:00Z": "before its end",
        "/trend?span=soon": "span:",
        "/trend?input=nothing": "not an input of free_lime",
        "/history/results?show=alarm": "is not one of",
        "/history/results?before=nan_1": "names no page",
        f"/history/alarms?after=1_{10**30}": "names no page",
        "/history/alarms.csv?since=2026-03-04&until=2026-03-01": "must not be after",
        f"/history/results?text={'x' * 201}": "at most 200",
    }.items():
        reply = fetch(gateway.page.url, path)
        assert (reply.status, words in reply.json["error"]) == (400, True), path
    for query in ("span=1s", "span=30y", "date=1970-01-01", "date=2999-01-01"):
        assert fetch(gateway.page.url, f"/trend?{query}&input=feed").status == 200, query


def test_the_past_needs_a_login_wherever_the_present_does(history, tmp_path):
    with running(history, tmp_path, web={"port": 0, "names": ["gateway.test"]}) as gateway:
        for path in ("/trend", "/history/results", "/history/alarms", "/history/results.csv", "/history/alarms.csv"):
            assert fetch(gateway.page.url, path).status == 401
            assert fetch(gateway.page.url, path, headers=basic()).status == 200
