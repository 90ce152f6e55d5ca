"""This module handles the GET requests: the page, its live panels, the status, health and metrics."""

from aiohttp import web

from agent.config import Config
from agent.reports.status.overview import Overview
from agent.service.status_report import read_status
from agent.web import panels
from agent.web.access.control import AccessControl
from agent.web.edition import page_edition
from agent.web.json_bodies import json_reply
from agent.web.render_cache import RenderCache
from agent.web.trend.address import DEFAULT_SPAN, SPANS


class ReadOnlyRoutes:
    """These routes read the store through the render cache, and never wait for the service's thread."""

    def __init__(self, config: Config, access: AccessControl, cache: RenderCache) -> None:
        self._config = config
        self._access = access
        self._cache = cache
        self._edition = page_edition(config)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._page),
            web.get("/live", self._live),
            web.get("/api/status", self._status),
            web.get("/healthz", self._health),
            web.get("/metrics", self._metrics),
        ]

    async def _page(self, request: web.Request) -> web.Response:
        if await self._access.may_read(request):
            target, span = self._target_and_span(request)
            rendered = await self._panels(target, span)
            html = await self._cache.get(panels.whole_page, target, span, config=self._config, panels=rendered)
        else:
            html = await self._cache.get(panels.login_page)
        return web.Response(text=html, content_type="text/html")

    async def _live(self, request: web.Request) -> web.Response:
        rendered = await self._panels(*self._target_and_span(request))
        login = await self._access.describe_login(request)
        response = json_reply(login | {"edition": self._edition, "panels": rendered})
        self._access.renew_display_cookie(request, response)
        return response

    async def _status(self, _: web.Request) -> web.Response:
        return json_reply(await self._overview())

    async def _health(self, _: web.Request) -> web.Response:
        daemon = (await self._overview()).daemon
        return web.Response(text="ok\n") if daemon == "running" else web.Response(text=f"{daemon}\n", status=503)

    async def _metrics(self, _: web.Request) -> web.Response:
        # A gateway that nothing scrapes never imports these.
        from prometheus_client import CONTENT_TYPE_LATEST

        from agent.web.metrics import metrics_text

        text = await self._cache.get(metrics_text, overview=await self._overview())
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    def _target_and_span(self, request: web.Request) -> tuple[str | None, str]:
        """Return the target and the span in the query. Defaults replace unknown ones, so an old bookmark works."""
        target = request.query.get("target")
        if target not in self._config.targets:
            target = next(iter(self._config.targets), None)
        span = request.query.get("span", "")
        if span not in SPANS:
            span = DEFAULT_SPAN
        return target, span

    async def _overview(self) -> Overview:
        return await self._cache.get(read_status, config=self._config, within_daemon=True)

    async def _panels(self, target: str | None, span: str) -> dict[str, str]:
        return await self._cache.get(panels.draw, target, span, config=self._config, overview=await self._overview())
