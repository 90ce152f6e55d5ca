"""These tests fetch reports from the page, and check in Chromium that reports fit a phone and a sheet of paper."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from agent.reports.backtest.report import render
from agent.web.routes import reports
from tests.environment import plantgate
from tests.reports.sample_findings import findings, lab_and_errors
from tests.web.client import fetch
from tests.web.gateway import MARKUP, commit, running

PHONE = 390  # pixels
PAPER = 718  # pixels across an A4 sheet, within margins of a centimetre
LONG_NAMES = tuple(f"Works2.Line1.Debutanizer.Reboiler_{side}.Steam_outlet_temperature_controller.PV" for side in "AB")
# This script lists what is cut off or off the page, and the labels of a chart that overlap.
LAYOUT_FAULTS = """() => {
  const faults = [];
  const boxOf = (element) => element.getBoundingClientRect();
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");
  for (const chart of document.querySelectorAll(".chart")) {
    const labels = [...chart.querySelectorAll("text, .names > *, .caption > *")].filter((one) => boxOf(one).width);
    const frame = boxOf(chart.closest("section"));
    labels.forEach((label, index) => {
      const own = boxOf(label);
      if (own.left < frame.left || own.right > frame.right) faults.push(`cut: ${label.textContent}`);
      for (const next of labels.slice(index + 1)) {
        const other = boxOf(next);
        const across = Math.min(own.right, other.right) - Math.max(own.left, other.left);
        const down = Math.min(own.bottom, other.bottom) - Math.max(own.top, other.top);
        if (across > 1 && down > 1) faults.push(`${label.textContent} overlaps ${next.textContent}`);
      }
    });
  }
  for (const cell of document.querySelectorAll("td, th")) {
    if (boxOf(cell).right > boxOf(cell.closest("section")).right) faults.push(`cut: ${cell.textContent}`);
  }
  return faults;
}"""


def assert_fits_phone_and_paper(page):
    for media, width in (("screen", PHONE), ("print", PAPER)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(LAYOUT_FAULTS) == []


def test_a_backtests_report_has_whole_names_and_clear_labels_on_a_phone_and_on_paper(page):
    lab, errors = lab_and_errors(170)
    found = findings(
        lab,
        lab + errors,
        held={50},
        spec=(0.7, 1.3),
        tags=LONG_NAMES,
        relevance=np.ones((180, 2)),
        left_out={"spikes": dict.fromkeys(LONG_NAMES, 3)},
    )
    page.set_content(render(found))
    assert_fits_phone_and_paper(page)
    relevance = page.locator("section", has_text="Which tags matter").text_content()
    assert all(name in relevance for name in LONG_NAMES)


def test_the_page_leads_to_this_months_report_which_fits_a_phone_and_paper(history, tmp_path, page):
    plant = {"name": MARKUP, "timezone": "Europe/Madrid", "data_dir": "data", "bin": "600s"}
    with running(history, tmp_path, plant=plant) as gateway:
        page.goto(gateway.page.url)
        page.get_by_role("link", name="Reports").click()
        page.get_by_role("link", name="March 2026, so far").click()
        assert page.locator("h1").text_content().startswith(MARKUP)
        assert page.get_by_role("heading", name="free_lime: good for").is_visible()
        assert_fits_phone_and_paper(page)


def test_the_page_gives_the_commands_figures(gateway, tmp_path):
    span = "--since", "2026-03-03", "--until", "2026-03-04"
    done = plantgate("report", *span, "--out", tmp_path / "out", "--config", tmp_path / "plantgate.toml")
    assert done.returncode == 0, done.stderr
    served = fetch(gateway.page.url, "/report.json?since=2026-03-03&until=2026-03-04").json
    assert served == json.loads((tmp_path / "out/report.json").read_text())
    assert served["targets"]["free_lime"]["results"] > 10


@pytest.mark.parametrize(
    ("path", "headers", "status", "message"),
    [
        ("/report.html?month=13", {}, 400, "is not a month"),
        ("/report.json?span=1d", {}, 400, "is not a parameter"),
        ("/report.json", {"Via": "proxy"}, 401, "Log in"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(gateway, path, headers, status, message):
    reply = fetch(gateway.page.url, path, headers=headers)
    assert (reply.status, message in reply.json["error"]) == (status, True)


def test_while_a_report_is_stuck_the_gateway_goes_on_and_refuses_a_queue(gateway, monkeypatch, tmp_path):
    # The stand-in for the child says when it has begun, and fails once it is told to.
    begun = tmp_path / "begun"
    (tmp_path / "stuck_child.py").write_text(f"open({str(begun)!r}).read()\nraise SystemExit(1)\n")
    os.mkfifo(begun)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(reports, "report_child", SimpleNamespace(__name__="stuck_child"))
    monkeypatch.setattr(reports, "MAX_ORDERS", 1)
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(fetch, gateway.page.url, "/report.html")
        with begun.open("w"):
            gateway.ask(commit)
            assert fetch(gateway.page.url, "/api/status").status == 200
            assert "being made already" in fetch(gateway.page.url, "/report.html").json["error"]
        assert "ended early" in stuck.result().json["error"]
