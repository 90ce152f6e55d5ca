"""These tests use the client against a real daemon on loopback, over TLS and with logins."""

import csv
import math
import pickle
import re
import socket
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import plantgate
from agent.clock import iso
from agent.service.requests import CorrectResult, MarkResult
from agent.store.store_reader import StoreReader
from agent.web.access.users import Users
from plantgate import Gateway, InputError, PlantgateError
from tests.daemon.rig import START, kiln_gateway
from tests.environment import free_port
from tests.web.certificates import make_certificate

HOURS = 6
PASSWORD = "une pässword: €"
ZONE = ZoneInfo("Asia/Kolkata")
TARGET = "free_lime"


def at(hours):
    """Give the time that lies this long after the start of the daemon's past."""
    return START + 3600 * (hours - HOURS)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """Run a daemon that has six hours behind it. As its page has a further name, even reading needs a login."""
    folder = tmp_path_factory.mktemp("gateway")
    web = {"port": free_port(), "names": ["kiln-1"], **make_certificate(folder)}
    with kiln_gateway(folder, hours=HOURS, web=web) as daemon:
        daemon.document["plant"]["timezone"] = ZONE.key
        daemon.write()
        Users(daemon.data_dir).set("ana", PASSWORD)
        Users(daemon.data_dir).set("wall", PASSWORD, read_only=True)
        daemon.start().estimate()
        yield daemon
        daemon.stop()


@pytest.fixture
def connect(daemon):
    def connect(user="ana", password=PASSWORD, host="127.0.0.1", **keywords):
        keywords = {"certificate": daemon.config.web.certificate} | keywords
        return Gateway(f"https://{host}:{daemon.config.web.port}/", user, password, **keywords)

    return connect


def seconds(column):
    return [moment.timestamp() for moment in column]


def test_the_status_has_a_row_for_each_target(connect, daemon):
    (row,) = connect().status().to_dicts()
    (stored,) = daemon.until(lambda: daemon.read("estimates", TARGET, *[row["time"].timestamp()] * 2))
    assert (row["target"], row["units"], row["status"]) == (TARGET, "%", stored.status)
    assert row["reasons"].split() == [reason.code for reason in stored.reasons]
    assert connect().status_document()["timezone"] == ZONE.key


@pytest.mark.parametrize(("kind", "frame_type"), [("polars", pl.DataFrame), ("pandas", pd.DataFrame)])
def test_the_estimates_are_those_that_the_command_dumps(connect, daemon, tmp_path, kind, frame_type):
    daemon.command("dump", "--estimates", "--since", iso(at(1)), "--until", iso(at(5)), "--out", tmp_path)
    with (tmp_path / "estimates.csv").open() as file:
        dumped = list(csv.DictReader(file))
    frame = connect(frames=kind).estimates(since=at(1), until=at(5))
    assert isinstance(frame, frame_type)
    assert len(dumped) > 3
    assert list(map(iso, seconds(frame["time"]))) == [row["time"] for row in dumped]
    assert list(frame["status"]) == [row["status"] for row in dumped]
    published = [math.nan if row["status"] == "bad" else float(row["estimate"]) for row in dumped]
    np.testing.assert_array_equal(frame["estimate"].to_numpy(), published)


def test_the_readings_are_the_stored_bins(connect, daemon):
    with StoreReader(daemon.data_dir) as store:
        stored = store.series(["kiln_current", "feed"], binned=True).between(at(1), at(2))
    frame = connect().readings(["kiln_current", "feed"], since=at(1), until=at(2))
    assert frame.columns == ["time", "kiln_current", "feed"]
    assert len(frame) >= 60
    assert seconds(frame["time"]) == stored.times.tolist()
    np.testing.assert_array_equal(frame.drop("time").to_numpy(), stored.values)


def test_a_span_takes_the_plants_clock_an_offset_or_an_age(connect):
    gateway = connect()
    expected = gateway.results(since=at(2), until=at(4))
    assert 0 < len(expected) < len(gateway.results())
    on_the_wall = datetime.fromtimestamp(at(2), ZONE).replace(tzinfo=None)
    assert gateway.results(since=on_the_wall, until=pd.Timestamp(at(4), unit="s", tz=UTC)).equals(expected)
    assert gateway.results(since=str(on_the_wall), until=iso(at(4))).equals(expected)
    assert len(gateway.results(since=timedelta(days=1))) == len(gateway.results())
    assert gateway.results(until=timedelta(days=1)).is_empty()


@pytest.mark.parametrize("method", ["estimates", "readings", "results", "alarms"])
def test_an_empty_span_has_the_usual_columns(connect, method):
    read = getattr(connect(), method)
    empty = read(until="2001-01-01")
    assert empty.is_empty()
    assert empty.schema == read().schema


def test_an_alarm_that_lasts_reaches_into_every_later_span(connect, daemon):
    daemon.enter(9.0)  # far out of specification
    gateway = connect()
    lasting = daemon.until(lambda: gateway.alarms(since="2100-01-01").to_dicts())
    assert all(row["end"] is None and row["start"].timestamp() >= at(0) for row in lasting)
    daemon.until(lambda: "lab_out_of_spec" in gateway.alarms(since="2100-01-01")["code"])


def test_a_result_is_entered_under_the_login_and_is_read_as_it_now_stands(connect, daemon):
    gateway = connect()
    sampled = datetime.fromtimestamp(at(0.5) + 7, ZONE)
    comment = '=1+1, "é"'
    answer = gateway.add_result(TARGET, np.float64(1.125), sampled.replace(tzinfo=None), comment=comment)
    stored = daemon.read("result_at", TARGET, sampled.timestamp())
    assert (stored.id, stored.result.value) == (answer["id"], 1.125)

    def read():
        return gateway.results(TARGET, since=sampled, until=sampled).select("value", "who", "comment").rows()

    assert read() == [(1.125, "ana", comment)]
    with pytest.raises(InputError, match=r"1\.125"):
        gateway.add_result(TARGET, 1.3, sampled.timestamp())
    daemon.ask(CorrectResult(stored.id, "bo", value=1.25))
    daemon.until(lambda: read() == [(1.25, "bo", comment)])
    daemon.ask(MarkResult(stored.id, "withdrawn", "bo"))
    daemon.until(lambda: read() == [])


@pytest.mark.parametrize("kind", ["polars", "pandas"])
def test_a_gateways_history_can_be_backtested_with_its_limits(connect, kind):
    gateway = connect(frames=kind)
    gateway.add_result(TARGET, "<0.4", at(1.5) + 7)
    results = gateway.results(until=at(5))
    estimates = plantgate.backtest(*gateway.history(until=at(5))).estimates
    assert list(estimates["sampled_at"]) == list(results["sampled_at"])
    assert list(estimates["lab"]) == list(results["value"])
    assert "<" in list(estimates["qualifier"])


def test_reading_and_changing_need_the_right_login(connect):
    for gateway in (connect(None, None), connect(password="not the password")):
        with pytest.raises(InputError, match="Check `user` and `password`"):
            gateway.status()
    assert len(connect("wall").readings()) > 0
    with pytest.raises(InputError, match="The login wall only reads"):
        connect("wall").add_result(TARGET, 1.2, "now")


@pytest.mark.parametrize("keywords", [{"certificate": None}, {"host": "localhost"}])
def test_a_certificate_that_is_unknown_or_for_another_name_is_refused(connect, keywords):
    with pytest.raises(PlantgateError, match=r"is not trusted: .* as `certificate`"):
        connect(**keywords).status()


def test_it_can_be_pickled_and_never_shows_its_password(connect):
    copy = pickle.loads(pickle.dumps(connect()))
    assert len(copy.status()) == 1
    assert PASSWORD not in repr(copy)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda gateway: gateway.estimates("lime"), 'There is no target "lime"'),
        (lambda gateway: gateway.results("lime"), "`target`: there is no result of 'lime'"),
        (lambda gateway: gateway.readings("fed"), "fed"),
        (lambda gateway: gateway.estimates(since="soon"), "`since`: 'soon' is not a time"),
        (lambda gateway: gateway.alarms(since=at(2), until=at(1)), "`since` must not be after `until`"),
        (lambda gateway: gateway.add_result("lime", 1.2, "now"), "lime"),
        (lambda gateway: gateway.add_result(TARGET, math.nan, "now"), "is not a result"),
        (lambda gateway: gateway.add_result(TARGET, 1.2, "2100-01-01 10:00"), "future"),
    ],
)
def test_a_bad_argument_is_refused_in_pythons_words(connect, call, message):
    with pytest.raises(InputError, match=message) as refusal:
        call(connect())
    assert "--" not in re.sub("`plantgate .*?`", "", str(refusal.value))


@pytest.mark.parametrize(
    ("url", "keywords", "message"),
    [
        ("127.0.0.1:1", {}, "`url` must be the address"),
        ("http://127.0.0.1:port", {}, "`url` must be the address"),
        ("http://ana:secret@127.0.0.1:1", {}, "`url` must not hold a login"),
        ("http://127.0.0.1:1", {"user": "ana"}, "both `user` and `password`"),
        ("http://127.0.0.1:1", {"timeout": 0}, "`timeout`"),
        ("http://127.0.0.1:1", {"frames": "numpy"}, "`frames`"),
        ("http://127.0.0.1:1", {"certificate": __file__}, "`certificate` is for TLS"),
        ("https://127.0.0.1:1", {"certificate": __file__}, "holds no certificate"),
        ("https://127.0.0.1:1", {"certificate": "missing.pem"}, "missing.pem cannot be read"),
    ],
)
def test_a_bad_setting_is_refused_before_any_request(url, keywords, message):
    with pytest.raises(InputError, match=message) as refusal:
        Gateway(url, **keywords)
    assert "secret" not in str(refusal.value)


def test_the_wrong_scheme_is_pointed_out(daemon):
    with pytest.raises(PlantgateError, match="http:// or https://"):
        Gateway(f"http://127.0.0.1:{daemon.config.web.port}").status()


def test_a_gateway_that_is_down_or_silent_says_so():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        gateway = Gateway(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=0.2)
        with pytest.raises(PlantgateError, match="cannot be reached: Connection refused"):
            gateway.status()
        listener.listen()
        with pytest.raises(PlantgateError, match=r"did not answer in 0\.2 s.* may have been made"):
            gateway.add_result(TARGET, 1.2, time.time())


@contextmanager
def other_server(status, content_type):
    """Serve one answer, which offers a redirect, at every path. Give the address, and the paths that were asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(b"<html>")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", paths
        finally:
            server.shutdown()
            thread.join()


@pytest.mark.parametrize(
    ("status", "content_type", "message"),
    [
        (200, "text/html", "does not answer as a gateway does"),
        (200, "application/json", "does not answer as a gateway does"),
        (302, "text/html", "status 302"),
        (404, "text/html", "has no such API"),
        (502, "text/html", "status 502"),
    ],
)
def test_another_servers_answer_is_an_error_and_no_redirect_is_followed(status, content_type, message):
    with other_server(status, content_type) as (url, paths), pytest.raises(PlantgateError, match=message):
        Gateway(f"{url}/kiln-1/", "ana", PASSWORD).status()
    assert paths == ["/kiln-1/api/status"]


def test_the_tags_may_be_a_frames_columns(connect):
    gateway = connect(frames="pandas")
    columns = gateway.readings().columns
    assert gateway.readings(columns[1:3]).columns.tolist() == columns[:3].tolist()


def test_a_span_of_numpys_is_not_taken_for_a_time(connect):
    with pytest.raises(InputError, match=r"`since`: .* is not a time"):
        connect().readings(since=np.timedelta64(10**9, "ns"))
