"""These tests check the Prometheus config, the rules and the Grafana dashboard in deploy/fleet."""

import json
import re
import shutil
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from agent.reports.status.phrases import URGENT_ALARMS
from agent.web.access.users import Users
from tests.daemon.rig import until
from tests.environment import find_program
from tests.peers.web_servers import FLEET, running_prometheus
from tests.web.certificates import make_certificate
from tests.web.gateway import BIN, NOW, PASSWORD, free_lime, running

DASHBOARD = json.loads((FLEET / "grafana-dashboard.json").read_text(encoding="utf-8"))
RANK = "kiln_target:plantgate_status:rank"


def promtool(*arguments):
    run = subprocess.run([find_program("promtool"), *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def expanded(query):
    """Fill in the dashboard's variables as Grafana does when it opens."""
    variables = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}
    return query.replace("$kiln", variables["kiln"]["allValue"]).replace("$__range", "604800s")


def query_of(title):
    (panel,) = (panel for panel in DASHBOARD["panels"] if panel["title"] == title)
    return expanded(panel["targets"][0]["expr"])


@pytest.fixture
def fleet(history, tmp_path):
    """Run three gateways over TLS, with logins: one is well, one is out of specification, and one has lost its PLC."""
    tls = make_certificate(tmp_path)
    kilns = {
        "kiln-1": {"targets": free_lime(history, spec=[0, 9])},
        "kiln-2": {"targets": free_lime(history, spec=[8, 9])},
        "kiln-3": {"now": NOW + 3 * BIN, "trouble": {"down": "Refused."}},
    }
    with ExitStack() as stack:
        gateways = {}
        for name, differences in kilns.items():
            (tmp_path / name).mkdir()
            web = {"port": 0, "names": ["gateway.test"], **tls}
            gateways[name] = stack.enter_context(running(history, tmp_path / name, web=web, **differences))
            Users(tmp_path / name / "data").set("prometheus", PASSWORD, read_only=True)
        yield gateways


def test_promtool_passes_the_config_and_the_rules(tmp_path):
    shutil.copytree(FLEET, tmp_path, dirs_exist_ok=True)
    (tmp_path / "plantgate-password").touch()
    promtool("check", "config", "--lint=all", "--lint-fatal", tmp_path / "prometheus.yml")
    promtool("test", "rules", Path(__file__).with_name("fleet_rule_cases.yml"))


def test_the_rules_call_urgent_what_the_page_does():
    lists = re.findall(r'plantgate_alarm\{code.~"(.*?)"', (FLEET / "plantgate-rules.yml").read_text())
    assert [set(codes.split("|")) for codes in lists] == [set(URGENT_ALARMS)] * 2


def test_prometheus_ranks_three_gateways_fills_the_dashboard_and_alerts_on_a_stopped_one(fleet, tmp_path):
    views = {name: each.ask(lambda service: service.snapshot.targets["free_lime"]) for name, each in fleet.items()}
    ranks = {name: {"good": 0, "uncertain": 2, "bad": 3}[view.estimate.status] for name, view in views.items()}
    urls = [gateway.page.url for gateway in fleet.values()]
    with running_prometheus(tmp_path, tmp_path / "page.pem", PASSWORD, urls) as prometheus:

        def firing(name):
            return set(prometheus.by_kiln(f'ALERTS{{alertname="{name}", alertstate="firing"}}'))

        until(lambda: prometheus.by_kiln(RANK) == ranks and firing("PlantgateUrgentAlarm") >= {"kiln-2", "kiln-3"})
        errors = {name: view.rmse / view.last_lab_rmse for name, view in views.items()}
        until(lambda: prometheus.by_kiln(query_of("Error against the last lab result")) == pytest.approx(errors))
        outside = prometheus.by_kiln(query_of("Time out of specification"))
        assert list(outside.items()) == [("kiln-2", 1), ("kiln-1", 0)]

        for query in (query for panel in DASHBOARD["panels"] for query in panel["targets"]):
            now = time.time()
            path, span = (
                ("query", {}) if query["instant"] else ("query_range", {"start": now - 60, "end": now, "step": 1})
            )
            assert prometheus.get(path, query=expanded(query["expr"]), **span)["result"], query["expr"]
        series, label = re.fullmatch(
            r"label_values\((.*), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]
        ).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": series}) == list(fleet)

        until(lambda: not firing("PlantgateUnreachable"))  # a first scrape may time out while the password is hashed
        fleet["kiln-1"].stop_serving()
        until(lambda: firing("PlantgateUnreachable") == {"kiln-1"})
        until(lambda: prometheus.by_kiln(RANK) == ranks | {"kiln-1": 4})

        fleet["kiln-1"].serve_again()
        until(lambda: prometheus.by_kiln(RANK) == ranks and not firing("PlantgateUnreachable"))
