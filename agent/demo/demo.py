"""The simulated kiln and the real daemon, in one process and one temporary folder."""

import asyncio
import logging
import os
import secrets
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomli_w

from agent.config import load_config
from agent.daemon.daemon import Daemon, opened
from agent.demo import past
from agent.demo.display import showing
from agent.errors import InputError
from agent.records import LabResult
from agent.service.requests import AddResult
from agent.service.service import Service
from agent.simulator.kiln import Kiln
from agent.simulator.plants import kiln_plant
from agent.simulator.serving import serving
from agent.web.users import Users

SPEED = 300  # an hour, and so a lab result, every 12 seconds
PERIOD = 20.0
USER = "demo"
_SEED = 1


def run_demo(seconds: float | None, port: int, preparing: Callable[[], Any]) -> None:
    """Ends after `seconds` of live estimates, or at Ctrl-C. `preparing` gives a context that shows progress."""
    logging.getLogger().addHandler(logging.NullHandler())
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
    with suppress(KeyboardInterrupt), TemporaryDirectory(prefix="plantgate-demo-") as folder:
        path = Path(folder, "plantgate.toml")
        kiln = Kiln(_SEED, start=(time.time() // 3600 - past.HOURS) * 3600, period=PERIOD, stops=False)
        with preparing() as progress:
            _prepare(path, kiln, progress)
        asyncio.run(_run(path, kiln, seconds, port))


def _prepare(path: Path, kiln: Kiln, progress: Callable[[float], None]) -> None:
    plant = kiln_plant(kiln, PERIOD)
    simulation = {"speed": SPEED, "start": kiln.time + past.HOURS * 3600, "anchor": time.time()}
    tables = {"plant": {"data_dir": "data"}, "simulation": simulation, "tags": plant.tags, "targets": plant.targets}
    path.write_text(tomli_w.dumps(tables), encoding="utf-8")
    with Service.open(load_config(path)) as service:
        past.live_through(service, kiln, progress)


async def _run(path: Path, kiln: Kiln, seconds: float | None, port: int) -> None:
    password = secrets.token_hex(4)
    Users(path.parent / "data").set(USER, password)
    reported: asyncio.Queue[LabResult] = asyncio.Queue()
    async with serving(kiln_plant(kiln, PERIOD), SPEED, reported.put_nowait) as simulation:
        additions = {"designer": {"every": "1h", "budget": "4s"}, "web": {"port": port}, "storage": {"backups": 0}}
        path.write_text(tomli_w.dumps(simulation.document(Path("data")) | additions), encoding="utf-8")
        async with opened(path) as daemon:
            ready = asyncio.Event()
            tasks = [
                asyncio.create_task(_enter(reported, daemon)),
                asyncio.create_task(_show(daemon, ready, path, password, seconds, port)),
            ]
            for task in tasks:
                task.add_done_callback(lambda _: daemon.stop())
            try:
                await daemon.serve(ready.set)
            finally:
                for task in tasks:
                    task.cancel()
                    with suppress(asyncio.CancelledError):
                        await task


async def _enter(reported: asyncio.Queue[LabResult], daemon: Daemon) -> None:
    while True:
        await daemon.answer(AddResult(await reported.get(), past.WHO))


async def _show(
    daemon: Daemon, ready: asyncio.Event, path: Path, password: str, seconds: float | None, port: int
) -> None:
    await ready.wait()
    if (url := daemon.page.url) is None:
        raise InputError(f"--port {port}: the page cannot be served there. Choose another, or leave it out.")
    if sys.stdout.isatty() and _has_display():
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    hints = (f"The page is at {url} (to enter results: {USER}, {password})", f"Try: plantgate lab list --config {path}")
    with suppress(TimeoutError, BrokenPipeError):
        async with asyncio.timeout(seconds):
            await showing(daemon.config, hints)


def _has_display() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
