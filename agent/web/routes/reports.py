"""This module offers `plantgate report` on the page: a list of months, and each report as HTML or JSON."""

import asyncio
import math

import msgspec
from aiohttp import web

from agent.child_process import start_child
from agent.clock import Span
from agent.config import Config
from agent.config.serialising import pack_config
from agent.errors import InputError, PlantgateError
from agent.reports.documents import templates
from agent.service.performance import report_child
from agent.service.performance.report_child import ReportOrder, ReportReply
from agent.service.performance.report_span import choose_span, months_between
from agent.store.store_reader import StoreReader
from agent.tables.cells.user_input import parse_time
from agent.web.render_cache import RenderCache

MAX_SECONDS = 120  # for one report
MAX_ORDERS = 4  # that are being built or are waiting
_CONTENT_TYPES = {"report.html": "text/html", "report.json": "application/json"}


class ReportRoutes:
    """These routes have each report built by a child process, one at a time, so that no scan waits for it."""

    def __init__(self, config: Config, cache: RenderCache) -> None:
        self._config = config
        self._cache = cache
        self._one_at_a_time = asyncio.Lock()
        self._orders = 0

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/reports", self._months), *(web.get(f"/{name}", self._report) for name in _CONTENT_TYPES)]

    async def _months(self, _: web.Request) -> web.Response:
        return web.Response(text=await self._cache.get(_months_page, config=self._config), content_type="text/html")

    async def _report(self, request: web.Request) -> web.Response:
        if unknown := request.query.keys() - {"month", "since", "until"}:
            raise InputError(f"{min(unknown)!r} is not a parameter. Use month, or since and until.")
        span = self._span(*map(request.query.get, ("month", "since", "until")))
        name = request.path.removeprefix("/")
        if self._orders >= MAX_ORDERS:
            raise web.HTTPServiceUnavailable(text=f"{MAX_ORDERS} reports are being made already. Try again shortly.")
        self._orders += 1
        try:
            async with self._one_at_a_time:
                content = await _build_in_child(ReportOrder(pack_config(self._config), span, name))
        finally:
            self._orders -= 1
        return web.Response(body=content, content_type=_CONTENT_TYPES[name], charset="utf-8")

    def _span(self, month: str | None, since: str | None, until: str | None) -> Span:
        zone = self._config.plant.stated_zone
        now = self._config.clock.now()
        start = parse_time(since, zone, now) if since else -math.inf
        end = parse_time(until, zone, now) if until else math.inf
        return choose_span(self._config, start, end, month)


async def _build_in_child(order: ReportOrder) -> bytes:
    """Return the file that a child process builds. The child is killed if the request is cancelled."""
    remedy = "Ask for a shorter span, or use `plantgate report`."
    try:
        child = await asyncio.to_thread(start_child, report_child.__name__, background=True)
    except OSError as error:
        raise PlantgateError(f"The process that makes reports cannot be started: {error.strerror}.") from None
    try:
        async with asyncio.timeout(MAX_SECONDS):
            printed, _ = await asyncio.to_thread(child.communicate, msgspec.msgpack.encode(order))
    except TimeoutError:
        raise PlantgateError(f"The report took over {MAX_SECONDS} s. {remedy}") from None
    finally:
        child.kill()
    if child.returncode:
        raise PlantgateError(f"The process that made the report ended early, perhaps for want of memory. {remedy}")
    reply = msgspec.msgpack.decode(printed, type=ReportReply)
    if reply.error:
        raise PlantgateError(reply.error)
    return reply.content


def _months_page(config: Config) -> str:
    """Render the list of months, from this one back to that of the first estimate."""
    now = config.clock.now()
    with StoreReader(config.plant.data_dir) as store:
        first = min([now, *map(store.first_estimate_time, config.targets)])
    months = list(months_between(first, now, config.plant.zone))
    template = templates("agent.web").get_template("reports.html")
    return template.render(title=f"{config.plant.name}: reports", months=months)
