"""This module runs a real service, store and page for the simulated kiln, on a clock that almost stands still."""

import asyncio
import shutil
import threading
import time
import tomllib
from contextlib import AsyncExitStack, contextmanager
from urllib.parse import urlsplit

import numpy as np
import tomli_w
from msgspec.structs import replace

from agent.config import load_config
from agent.daemon import control_server
from agent.daemon.service_thread import open_service_thread
from agent.engine.jobs import run_job
from agent.models.contract import Budget
from agent.records import Reason, Scan, ScanLayout
from agent.service.requests import AddResults
from agent.service.service import Service
from agent.service.stored_bins import measured_tags
from agent.simulator import kiln as simulated
from agent.web.access.users import Users
from agent.web.server import serve_page

START = 1_772_409_600.0  # 2026-03-02 00:00 UTC
BIN = 600
NOW = START + 60 * 3600 + 5 * BIN
TAGS = tuple(simulated.TAGS)
USER = "lab"
PASSWORD = "a long password"
MARKUP = "<img src=x onerror=alert(1)>[red]"
_ADJUSTABLE = {"kiln_coal": {"limits": [10, 15], "step": 0.1, "effect": "lowers", "cost": 1}}


def write_config(folder, now=NOW, bin=BIN, tags=TAGS, more_tags=(), **tables):
    facts = dict(zip(tags, simulated.TAGS.values(), strict=True))
    target = {"inputs": tags, "units": "%", "spec": simulated.SPEC, "running": simulated.RUNNING}
    target |= {"responding": [tag for tag in simulated.RESPONDING if tag in tags]}
    document = {
        "plant": {"name": "kiln-1", "timezone": "Europe/Madrid", "data_dir": "data", "bin": f"{bin}s"},
        "sources": {"plc": {"url": "modbus+tcp://127.0.0.1:5020"}},  # never polled: the tests hand in its scans
        "tags": {
            name: {"source": "plc", "address": 2 * at, "type": "float32", "units": fact.units}
            for at, (name, fact) in enumerate(facts.items())
        },
        "targets": {"free_lime": target | {"window": 10800 // bin, "adjustable": _ADJUSTABLE}},
        "web": {"port": 0},
        "simulation": {"speed": 0.01, "start": now, "anchor": time.time()},
    }
    document["tags"].update(more_tags)
    (folder / "plantgate.toml").write_text(tomli_w.dumps(document | tables))
    return load_config(folder / "plantgate.toml")


def scan(config, moment, values, faults=None, down=None):
    tags = measured_tags(config)
    layout = ScanLayout(tags, ("float32",) * len(tags), np.ones(len(tags)), np.zeros(len(tags)))
    faults = {tag: Reason("refused", why) for tag, why in (faults or {}).items()}
    raw = np.where([bool(down) or tag in faults for tag in tags], np.nan, values)
    return Scan("plc", moment, layout, raw, faults, down and Reason("refused", down))


def play(service, kiln, until, **trouble):
    """Give the service the kiln's readings and results up to `until`, one bin at a time."""
    while kiln.time < until:
        readings, results = kiln.advance(kiln.time + service.config.plant.bin)
        service.add_scan(scan(service.config, kiln.time - 1, readings.values.mean(axis=0), **trouble))
        if results:
            service.handle(AddResults(results, "simulator"))
        service.advance(kiln.time)


def run_slow_job(service, kind, steps):
    """Run one tuning or design for a fixed number of steps, and apply its result."""
    *_, candidate = run_job(service.create_job(kind, "free_lime", 0), Budget(steps=steps))
    service.apply_candidate(candidate)


def free_lime(history, **keys):
    """Return the config's table of targets, with these keys of the one target changed."""
    return {"free_lime": tomllib.loads((history / "plantgate.toml").read_text())["targets"]["free_lime"] | keys}


def commit(service):
    """Make the service commit, by sending it a request that changes nothing."""
    service.handle(AddResults([], "nobody"))


def kiln_at(moment):
    kiln = simulated.Kiln(seed=1, start=START, period=60)
    if moment > START:
        kiln.advance(moment)
    return kiln


def build(folder):
    """Make a store with two and a half days of the kiln in it, and trained models."""
    config = write_config(folder)
    kiln = kiln_at(START)
    with Service.open(config) as service:
        for hours in (12, 30):
            play(service, kiln, START + hours * 3600)
            run_slow_job(service, "tune", 3)
        run_slow_job(service, "design", 2)
        play(service, kiln, NOW - BIN)
    Users(config.plant.data_dir).set(USER, PASSWORD)
    return folder


class Gateway:
    """This gateway runs on a thread of its own, so that a test can be its blocking client."""

    def __init__(self, config):
        self.config = config
        self._loop = asyncio.new_event_loop()
        self._stack = AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        self._service = self._run(self._stack.enter_async_context(open_service_thread(config)))
        self._page_stack = AsyncExitStack()

    def serve(self, port=None):
        config = replace(self.config, web=replace(self.config.web, port=port)) if port else self.config
        context = serve_page(config, self._service.ask)
        self.page = self._run(self._page_stack.enter_async_context(context))
        self.ask(commit)

    def serve_again(self):
        """Start a new server on the port that the page had, as a restart or a reload does."""
        self.stop_serving()
        self.serve(urlsplit(self.page.url).port)

    def reload(self, **tables):
        """Change these tables of the config, and apply it as the daemon does."""
        path = self.config.plant.data_dir.parent / "plantgate.toml"
        path.write_text(tomli_w.dumps(tomllib.loads(path.read_text()) | tables))
        self.config = load_config(path)
        self.ask(lambda service: (service.reload(self.config), service.commit()))
        self.stop_serving()
        port = urlsplit(self.page.url).port
        config = replace(self.config, web=replace(self.config.web, port=port))
        self.page = self._run(self._page_stack.enter_async_context(serve_page(config, self._service.ask)))

    def answer_commands(self):
        """Answer commands on the control socket, as the daemon does."""

        async def answer(request):
            return await self._service.ask(lambda service: service.handle(request))

        self._run(
            self._stack.enter_async_context(control_server.serve_control_socket(self.config.plant.data_dir, answer))
        )

    def stop_serving(self):
        self._run(self._page_stack.aclose())

    def ask(self, function):
        return self._run(self._service.ask(function))

    def close(self):
        self.stop_serving()
        self._run(self._stack.aclose())
        self._run(self._drop_connections())
        self._run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _drop_connections(self):
        """Drop what is still closing. TLS waits half a minute for a farewell that an idle browser never sends."""
        for transport in list(self._loop._transports.values()):
            transport.abort()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


@contextmanager
def running(history, folder, now=NOW, trouble=None, tags=TAGS, **tables):
    """Run a gateway on a copy of the `history` store. `trouble` gives the `faults` or `down` of its latest scans."""
    shutil.copytree(history / "data", folder / "data")
    gateway = Gateway(write_config(folder, now, tags=tags, **tables))
    try:
        gateway.ask(lambda service: play(service, kiln_at(NOW - BIN), now, **trouble or {}))
        gateway.serve()
        yield gateway
    finally:
        gateway.close()
