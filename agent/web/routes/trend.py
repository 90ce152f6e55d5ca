"""This module handles the requests for a trend: the page's chart, and the document for programs."""

from aiohttp import web

from agent.config import Config
from agent.errors import InputError
from agent.web.json_bodies import json_reply
from agent.web.render_cache import RenderCache
from agent.web.trend.address import TrendAddress
from agent.web.trend.api_document import trend_document
from agent.web.trend.chart_data import chart_data
from agent.web.trend.replay_task import ReplayTask


class TrendRoutes:
    """These routes read the store through the render cache, and never wait for the service's thread."""

    def __init__(self, config: Config, cache: RenderCache, replay: ReplayTask) -> None:
        self._config = config
        self._cache = cache
        self._replay = replay

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/trend", self._chart), web.get("/api/trend", self._document)]

    async def _chart(self, request: web.Request) -> web.Response:
        address = self._address(request)
        chart = await self._cache.get(chart_data, address, config=self._config)
        self._replay.wake(address.target)
        return json_reply(chart | {"isReplaying": self._replay.replaying == address.target})

    async def _document(self, request: web.Request) -> web.Response:
        if unknown := request.query.keys() - {"target", "span", "start", "end"}:
            raise InputError(f"{min(unknown)!r} is not a parameter. Use target, span, start and end.")
        return json_reply(await self._cache.get(trend_document, self._address(request), config=self._config))

    def _address(self, request: web.Request) -> TrendAddress:
        targets = self._config.targets
        target = request.query.get("target", next(iter(targets)) if len(targets) == 1 else "")
        if target not in targets:
            raise InputError(f"target: {target!r} is not one of {', '.join(targets)}.")
        return TrendAddress.of(target, request.query)
