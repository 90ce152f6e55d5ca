"""This benchmark times `plantgate status` and the page, against a running daemon whose store holds a year."""

import asyncio
import os
import subprocess
import sys
import time

import aiohttp
import numpy as np
import psutil

from agent.config import load_config
from agent.service.status_report import read_status
from agent.web.render_cache import CACHE_SECONDS
from agent.web.trend.address import SPANS
from tests.benchmarks.year_of_kiln import PEAKS, PERIOD, year_old_gateway
from tests.environment import PLANTGATE

STATUS_TARGET = 3
TREND_TARGET = 5
SPEED = 20
PAGES = 20
SECONDS = 30


def cpu_of(command):
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return 1000 * (usage.ru_utime + usage.ru_stime)


def time_status(path):
    status = [*PLANTGATE, "status", "--config", path]
    commands = [sys.executable, "-c", "import click, rich.table, sqlite3"], status, [*status, "--json"]
    peer, text, document = np.median([[cpu_of(command) for command in commands] for _ in range(15)], axis=0)
    print(
        f"status {text:.0f} ms of CPU, --json {document:.0f} ms, importing click, rich and sqlite3 {peer:.0f} ms:"
        f" {text / peer:.2f} and {document / peer:.2f} times as long (target {STATUS_TARGET})"
    )
    return max(text, document) / peer <= STATUS_TARGET


async def time_trends(session):
    """Time a year's trend against an hour's. Each request waits for the cached answer to expire."""
    met = True
    for path in ("/api/trend", "/trend"):
        rounds = []
        for turn in range(15):
            await asyncio.sleep(CACHE_SECONDS + 0.05)
            await fetch(session, f"{path}?span=8h")  # wakes the threads for whichever comes first
            order = ("1h", "1y")[:: 1 if turn % 2 else -1]
            took = {span: await fetch(session, f"{path}?span={span}") for span in order}
            rounds.append((took["1h"], took["1y"]))
        hour, year = np.median(rounds, axis=0)
        print(f"{path}: a year {year:.1f} ms, an hour {hour:.1f} ms: {year / hour:.1f} times (target {TREND_TARGET})")
        met &= year / hour <= TREND_TARGET
    async with session.get("/api/trend?span=1y") as reply:
        points = [point for point in (await reply.json())["points"] if point["value"] is not None]
    peaks = min(point["low"] for point in points), max(point["high"] for point in points)
    print(f"The year's {len(points)} points reach {peaks}; its two one-minute peaks are {PEAKS}")
    return met and peaks == PEAKS


async def fetch(session, path):
    started = time.perf_counter()
    async with session.get(path) as reply:
        await reply.read()
    return 1000 * (time.perf_counter() - started)


async def open_pages(session, config, daemon):
    """Count the scans missed while many pages poll as page.js and trend.js do, spread over every span."""

    async def page(number):
        await asyncio.sleep(2 * number / PAGES)
        span = list(SPANS)[number % len(SPANS)]
        while True:
            await fetch(session, f"/trend?span={span}")
            for _ in range(2):
                await fetch(session, f"/live?span={span}")
                await asyncio.sleep(2)

    def totals():
        return sum(source.missed for source in read_status(config).sources.values()), sum(process.cpu_times()[:2])

    process = psutil.Process(daemon.pid)
    for pages in (0, PAGES):
        before = totals()
        tasks = [asyncio.create_task(page(number)) for number in range(pages)]
        await asyncio.sleep(SECONDS)
        assert all(task.cancel() for task in tasks), "a page failed"
        missed, cpu = np.subtract(totals(), before)
        scans = len(config.sources) * SECONDS * SPEED / PERIOD
        print(f"{pages} open pages: {missed:.0f} of {scans:.0f} scans missed (target 0), {cpu / SECONDS:.1%} of a core")
    return not missed


async def main():
    async with (
        year_old_gateway(SPEED) as (path, daemon, url),
        aiohttp.ClientSession(url, raise_for_status=True) as session,
    ):
        met = [await asyncio.to_thread(time_status, path), await time_trends(session)]
        return all([*met, await open_pages(session, load_config(path), daemon)])


if __name__ == "__main__":
    sys.exit(not asyncio.run(main()))
