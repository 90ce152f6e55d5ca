"""This module handles the page's requests for a what-if and for advice.

They change nothing, so whoever may read the page may send them.
"""

import asyncio
import time
from contextlib import suppress

from aiohttp import web
from msgspec import Struct

from agent.advice.answer_types import Advice
from agent.clock import format_local
from agent.config import Config
from agent.errors import InputError
from agent.reports import advice as advice_text
from agent.reports.documents import templates
from agent.service import requests
from agent.tables.cells.user_input import parse_result
from agent.web.json_bodies import ShortText, json_reply, read_body
from agent.web.render_cache import RenderCache
from agent.web.service_calls import AskService

_MAX_WAITING = 4
_PAUSE_FACTOR = 4  # the pause after an answer is this many times what the answer took
_MAX_PAUSE_SECONDS = 5.0


class _AdviseBody(Struct, forbid_unknown_fields=True):
    target: ShortText


class _WhatIfBody(_AdviseBody):
    settings: dict[ShortText, ShortText | float]


class AdviceRoutes:
    """These routes pass questions to the service one at a time, and reply with the advice as data and as HTML."""

    def __init__(self, config: Config, ask: AskService, cache: RenderCache) -> None:
        self._config = config
        self._ask = ask
        self._cache = cache
        self._answering = asyncio.Lock()
        self._waiting = 0
        self._pause_ends = 0.0

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/whatif", self._what_if), web.post("/api/advise", self._advise)]

    async def _what_if(self, request: web.Request) -> web.Response:
        body = await read_body(request, _WhatIfBody)
        settings = {tag: _parse_setting(tag, str(text)) for tag, text in body.settings.items()}
        return await self._answer(requests.WhatIf(body.target, settings))

    async def _advise(self, request: web.Request) -> web.Response:
        body = await read_body(request, _AdviseBody)
        return await self._answer(requests.Advise(body.target))

    async def _answer(self, question: requests.Request[Advice]) -> web.Response:
        """Answer one question. The service's thread works it out, so a pause follows to leave time for estimates."""
        if self._waiting >= _MAX_WAITING:
            raise web.HTTPTooManyRequests(text="Too many questions at once. Try again.")
        self._waiting += 1
        try:
            async with self._answering:
                await asyncio.sleep(self._pause_ends - time.monotonic())
                began = time.monotonic()
                advice: Advice = await self._ask(lambda service: service.handle(question))
                ended = time.monotonic()
                self._pause_ends = ended + min(_PAUSE_FACTOR * (ended - began), _MAX_PAUSE_SECONDS)
        finally:
            self._waiting -= 1
        html = await self._cache.get(lambda: self._render(advice))
        return json_reply({"advice": advice, "html": html})

    def _render(self, advice: Advice) -> str:
        template = templates("agent.web").get_template("advice.html")
        time_of_day = format_local(self._config.clock.now(), self._config.plant.zone).partition(" ")[2]
        return template.render(advice=advice, advice_text=advice_text, time=time_of_day)


def _parse_setting(tag: str, text: str) -> float:
    with suppress(InputError):
        value, qualifier = parse_result(text)
        if not qualifier:
            return value
    raise InputError(f"{tag}: {text!r} is not a plain number. Write one such as 12.5.")
