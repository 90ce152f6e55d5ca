"""The service as the page sees it."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

from agent.config import Config
from agent.engine.advice_records import Advice
from agent.records import LabResult
from agent.reports.overview import Overview, PageState
from agent.service import requests
from agent.service.service import Service
from agent.service.status import read_status
from agent.store.facts import LabRow
from agent.web.desk import Qualifier


class Desk:
    """`ask` runs a function on the service's own thread."""

    def __init__(self, config: Config, ask: Callable[[Callable[[Service], Any]], Awaitable[Any]]) -> None:
        self._config, self._ask = config, ask

    def status(self) -> Overview:
        return read_status(self._config, within_daemon=True)

    async def announce(self, state: PageState) -> None:
        await self._ask(lambda service: service.keep("page", state))

    async def add(self, result: LabResult, who: str) -> LabRow:
        return await self._handle(requests.AddResult(result, who))

    async def correct(
        self, id: int, value: float, qualifier: Qualifier, sampled_at: float | None, comment: str, who: str
    ) -> LabRow:
        return await self._handle(requests.CorrectResult(id, who, value, qualifier, sampled_at, comment))

    async def mark(self, id: int, state: Literal["accepted", "withdrawn"], comment: str, who: str) -> LabRow:
        return await self._handle(requests.MarkResult(id, state, who, comment))

    async def what_if(self, target: str, settings: dict[str, float]) -> Advice:
        return await self._handle(requests.WhatIf(target, settings))

    async def advise(self, target: str) -> Advice:
        return await self._handle(requests.Advise(target))

    async def _handle(self, request: requests.Request[requests.Reply]) -> requests.Reply:
        reply: requests.Reply = await self._ask(lambda service: service.handle(request))
        return reply
