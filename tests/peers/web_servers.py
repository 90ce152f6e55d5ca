"""This module runs nginx and Prometheus on loopback, with the configs that deploy/ ships."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from tests.daemon.rig import until
from tests.environment import ROOT, find_program, free_port
from tests.web.client import fetch

FLEET = ROOT / "deploy/fleet"
_NGINX_MAIN = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    include site.conf;
}
"""


def _edited(path, replacements):
    text = path.read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


@contextmanager
def _listening(command, port, log):
    def is_up():
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            until(is_up)
            yield
        finally:
            process.kill()


@contextmanager
def running_nginx(folder, tls, page_urls, first_prefix="/kiln-1/"):
    """Serve two gateways through the shipped site, and yield the proxy's address."""
    port = free_port()
    replacements = {
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/nginx/plantgate.crt": tls["certificate"],
        "/etc/nginx/plantgate.key": tls["key"],
        "location /kiln-1/": f"location {first_prefix}",
        "http://127.0.0.1:8750/": page_urls[0],
        "http://127.0.0.1:8751/": page_urls[1],
    }
    (folder / "site.conf").write_text(_edited(ROOT / "deploy/nginx.conf", replacements))
    (folder / "nginx.conf").write_text(_NGINX_MAIN)
    command = [find_program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with _listening(command, port, folder / "nginx.log"):
        yield f"https://127.0.0.1:{port}"


class Prometheus:
    """This is a client of a running Prometheus's HTTP API."""

    def __init__(self, url):
        self.url = url

    def get(self, path, **parameters):
        reply = fetch(self.url, f"/api/v1/{path}?{urlencode(parameters)}")
        assert reply.status == 200, reply.text
        return json.loads(reply.text)["data"]

    def by_kiln(self, query):
        """Return the present value of a query for each kiln, in the order of the answer."""
        return {each["metric"]["kiln"]: float(each["value"][1]) for each in self.get("query", query=query)["result"]}


@contextmanager
def running_prometheus(folder, certificate, password, page_urls):
    """Scrape three gateways by the shipped config and rules, with seconds in place of their minutes."""
    replacements = {"interval: 30s": "interval: 1s"}
    for number, url in enumerate(page_urls, start=1):
        replacements[f"kiln-{number}.example.com:8750"] = urlsplit(url).netloc
    (folder / "prometheus.yml").write_text(_edited(FLEET / "prometheus.yml", replacements))
    rules = (FLEET / "plantgate-rules.yml").read_text()
    (folder / "plantgate-rules.yml").write_text(re.sub(r"(for: \d+)m", r"\1s", rules))
    (folder / "plantgate-password").write_text(f"{password}\n")
    shutil.copy(certificate, folder / "plantgate-ca.pem")
    port = free_port()
    command = [
        find_program("prometheus"),
        f"--config.file={folder}/prometheus.yml",
        f"--storage.tsdb.path={folder}/series",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    url = f"http://127.0.0.1:{port}"
    with _listening(command, port, folder / "prometheus.log"):
        until(lambda: fetch(url, "/-/ready").status == 200)
        yield Prometheus(url)
