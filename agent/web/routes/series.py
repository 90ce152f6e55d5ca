"""This module handles a program's requests for every estimate or every bin of a span, a page at a time."""

import math
from collections.abc import Mapping

from aiohttp import web

from agent.config import Config
from agent.errors import InputError
from agent.service.dump.series_pages import estimates_page, readings_page
from agent.service.input_checks import check_name
from agent.tables.cells.user_input import parse_time
from agent.web.json_bodies import json_reply
from agent.web.render_cache import RenderCache


class SeriesRoutes:
    """These routes read the store through the render cache, and never wait for the service's thread."""

    def __init__(self, config: Config, cache: RenderCache) -> None:
        self._config = config
        self._cache = cache

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/estimates", self._estimates), web.get("/api/readings", self._readings)]

    async def _estimates(self, request: web.Request) -> web.Response:
        start, end = self._span(request.query, "target")
        target = request.query.get("target", "")
        check_name(target, self._config.targets)
        return json_reply(await self._cache.get(estimates_page, target, start, end, config=self._config))

    async def _readings(self, request: web.Request) -> web.Response:
        start, end = self._span(request.query, "tag")
        tags = tuple(request.query.getall("tag", ()))
        return json_reply(await self._cache.get(readings_page, tags, start, end, config=self._config))

    def _span(self, query: Mapping[str, str], subject: str) -> tuple[float, float]:
        """Give what is left of the query's span. `subject` is the route's one other parameter."""
        if unknown := query.keys() - {subject, "since", "until", "after"}:
            raise InputError(f"{min(unknown)!r} is not a parameter. Use {subject}, since, until and after.")
        zone = self._config.plant.stated_zone
        now = self._config.clock.now()
        start = parse_time(query["since"], zone, now) if "since" in query else -math.inf
        end = parse_time(query["until"], zone, now) if "until" in query else math.inf
        if start > end:
            raise InputError("since must not be after until.")
        if "after" in query:
            start = max(start, math.nextafter(_parse_cursor(query["after"]), math.inf))
        return start, end


def _parse_cursor(text: str) -> float:
    try:
        cursor = float(text)
    except ValueError:
        cursor = math.nan
    if not math.isfinite(cursor):
        raise InputError("after: give the `next` of the page before.")
    return cursor
