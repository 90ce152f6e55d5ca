"""These tests check the page's HTTP API and metrics, and how its server handles ports, TLS and load."""

import logging
import socket
import ssl
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from agent.clock import iso
from agent.errors import InputError
from agent.store.store_reader import StoreReader
from agent.web import listener, panels, render_cache, server
from tests.daemon.rig import until
from tests.environment import ROOT
from tests.web.certificates import make_certificate
from tests.web.client import basic, fetch
from tests.web.gateway import BIN, NOW, PASSWORD, START, USER, running, write_config


def samples(gateway):
    families = text_string_to_metric_families(fetch(gateway.page.url, "/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_status_and_metrics_give_the_engines_estimate(gateway):
    estimate = gateway.ask(lambda service: service.engine.view("free_lime").estimate)
    target = fetch(gateway.page.url, "/api/status").json["targets"]["free_lime"]
    assert (target["estimate"], target["status"], target["time"]) == (estimate.value, estimate.status, iso(NOW))
    metrics = samples(gateway)
    assert metrics["plantgate_estimate", "free_lime"] == estimate.value
    assert metrics["plantgate_source_up", "plc"] == metrics["plantgate_ok",] == 1


def test_a_bad_estimate_has_no_sample_and_its_alarms_have(history, tmp_path):
    with running(history, tmp_path, NOW + 3 * BIN, {"down": "Refused."}) as gateway:
        metrics = samples(gateway)
        assert ("plantgate_estimate", "free_lime") not in metrics
        assert (
            metrics["plantgate_alarm", "source_down", "plc"] == metrics["plantgate_alarm", "estimate_bad", "free_lime"]
        )
        assert fetch(gateway.page.url, "/healthz").status == 200


def test_the_manual_names_every_field_and_metric(gateway):
    manual = (ROOT / "docs/page.md").read_text()
    status = fetch(gateway.page.url, "/api/status").json
    trend = fetch(gateway.page.url, "/api/trend").json
    names = [*status, *status["targets"]["free_lime"], *status["sources"]["plc"], *trend, *trend["points"][0]]
    names += [name.removeprefix("plantgate_") for name, *_ in samples(gateway)]
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("span", ["3d", "30d", "1y"])
def test_a_trend_keeps_the_peaks_of_estimates_and_of_the_lab(gateway, span):
    with StoreReader(gateway.config.plant.data_dir) as reader:
        values = [each.value for each in reader.estimates("free_lime", START, NOW) if each.status != "bad"]
        results = [row.result.value for row in reader.results()]
    points = fetch(gateway.page.url, f"/api/trend?span={span}").json["points"]
    for pick, field, expected in ((min, "low", values), (max, "high", values), (max, "lab_high", results)):
        assert pick(point[field] for point in points if point[field] is not None) == pick(expected)


def test_a_result_is_entered_in_plant_time_and_its_changes_name_the_user(gateway):
    body = {"target": "free_lime", "value": 1.1, "sampled_at": "13:20"}
    added = fetch(gateway.page.url, "/api/lab", body, basic()).json
    assert added["sampled_at"] == "2026-03-04T12:20:00Z"
    for path, change in (("correct", {"value": "<0.9"}), ("withdraw", {"comment": "wrong sample"})):
        assert fetch(gateway.page.url, f"/api/lab/{added['id']}/{path}", change, basic()).status == 200
    with StoreReader(gateway.config.plant.data_dir) as reader:
        trail = [(each.result.value, each.result.state, each.who) for each in reader.revisions(added["id"])]
    assert trail == [(1.1, "entered", USER), (0.9, "entered", USER), (0.9, "withdrawn", USER)]


def test_a_withdrawn_result_of_a_lab_tag_is_shown_as_withdrawn(history, tmp_path):
    document = tomllib.loads((history / "plantgate.toml").read_text())
    document["targets"]["free_lime"]["inputs"].append("KH")
    with running(history, tmp_path, targets=document["targets"], more_tags={"KH": {"source": "lab"}}) as gateway:
        url = gateway.page.url
        added = fetch(url, "/api/lab", {"target": "KH", "value": "0.91", "sampled_at": "now"}, basic()).json
        withdrawn = fetch(url, f"/api/lab/{added['id']}/withdraw", {}, basic()).json
        assert (withdrawn["use"], withdrawn["message"].endswith("is withdrawn.")) == ("withdrawn", True)
        assert "<s>0.91</s>" in fetch(url, "/live").json["panels"]["results"]


def test_unusable_requests_get_a_plain_refusal_and_no_traceback(gateway, caplog):
    sound = {"target": "free_lime", "value": "1", "sampled_at": "13:20"}
    changes = [{"value": "n/a"}, {"value": "nan"}, {"target": "x"}, {"sampled_at": "2031-01-01 00:00"}, {"extra": 1}]
    changes += [{"sampled_at": ""}, {"sampled_at": "0001-01-01T00:00"}, {"comment": "x" * 501}, {"comment": "\ud800"}]
    asked = [("/api/lab", body) for body in (*(sound | change for change in changes), b"{", b"\xff", [])]
    asked += [("/api/lab/999999/accept", {})]
    queries = ("span=x", "span=0s", "target=x", "start=soon", "start=2031-01-01T00:00", "other=1")
    asked += [(f"/api/trend?{query}", None) for query in queries]
    for path, body in asked:
        reply = fetch(gateway.page.url, path, body, basic())
        assert (reply.status, list(reply.json)) == (400, ["error"]), (path, body)
    assert fetch(gateway.page.url, "/api/lab", b" " * 70_000, basic()).status == 413
    with socket.create_connection(("127.0.0.1", urlsplit(gateway.page.url).port)) as connection:
        connection.sendall(b"not HTTP at all\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


def test_pages_share_one_drawing_and_neither_the_loop_nor_the_service_waits_for_it(gateway, monkeypatch):
    begun = []
    release = threading.Event()
    draw = panels.draw

    def slow_draw(*arguments, **given):
        begun.append(arguments)
        assert release.wait(60)
        return draw(*arguments, **given)

    monkeypatch.setattr(panels, "draw", slow_draw)
    monkeypatch.setattr(render_cache, "CACHE_SECONDS", 600)
    with ThreadPoolExecutor(20) as pages:
        replies = [pages.submit(fetch, gateway.page.url, "/live") for _ in range(20)]
        until(lambda: begun)
        assert fetch(gateway.page.url, "/page.js").status == 200
        assert gateway.ask(lambda service: service.config.plant.name) == "kiln-1"
        release.set()
    assert ({reply.result().status for reply in replies}, len(begun)) == ({200}, 1)


def test_a_busy_port_is_reported_and_taken_when_it_comes_free(history, tmp_path, monkeypatch):
    monkeypatch.setattr(server, "RETRY_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with running(history, tmp_path, web={"port": port}) as gateway:
            assert f"port {port}: Address already in use" in gateway.page.problem
            other.close()
            until(lambda: gateway.page.url)
            assert fetch(gateway.page.url, "/healthz").status == 200


def test_connections_beyond_the_limit_are_closed(gateway, monkeypatch):
    monkeypatch.setattr(listener, "MAX_CONNECTIONS", 3)
    address = "127.0.0.1", urlsplit(gateway.page.url).port
    with ExitStack() as stack:
        for _ in range(3):
            connection = stack.enter_context(socket.create_connection(address))
            connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert b" 200 " in connection.recv(100)
        assert stack.enter_context(socket.create_connection(address, timeout=15)).recv(1) == b""


def test_the_page_is_served_over_tls(history, tmp_path):
    with running(history, tmp_path, web={"port": 0, **make_certificate(tmp_path)}) as gateway:
        trust = ssl.create_default_context(cafile=tmp_path / "page.pem")
        reply = fetch(gateway.page.url, "/login", {"name": USER, "password": PASSWORD}, context=trust)
        assert "Secure" in reply.headers["Set-Cookie"]


def test_a_bad_certificate_never_falls_back_to_plain_http(history, tmp_path):
    with running(
        history, tmp_path, web={"port": 0, "certificate": "plantgate.toml", "key": "plantgate.toml"}
    ) as gateway:
        assert gateway.page.url is None
        assert "not a PEM certificate" in gateway.page.problem


def test_each_mistake_in_the_settings_is_named(tmp_path):
    web = {"host": "gateway", "port": 70_000, "names": ["http://a"], "key": "k"}
    with pytest.raises(InputError) as refusal:
        write_config(tmp_path, web=web, alarms={"chance": 70, "off": ["all"]})
    keys = {line.split(": ")[1] for line in str(refusal.value).splitlines()}
    assert keys == {"web.host", "web.port", "web.names", "web.certificate", "alarms.chance", "alarms.off"}
