"""This module handles the requests for the history: a page of it as HTML, or all that a search finds as CSV."""

import codecs
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from functools import partial

from aiohttp import web

from agent.config import Config
from agent.tables.files.csv_writer import csv_text
from agent.web.history import history_csv, history_tables
from agent.web.history.history_csv import CsvPiece
from agent.web.history.history_search import HistorySearch
from agent.web.json_bodies import json_reply
from agent.web.render_cache import RenderCache


class HistoryRoutes:
    """These routes read the store through the render cache, and never wait for the service's thread."""

    def __init__(self, config: Config, cache: RenderCache) -> None:
        self._config = config
        self._cache = cache

    def routes(self) -> list[web.RouteDef]:
        results_file = partial(self._download, history_csv.RESULT_COLUMNS, history_csv.results_piece)
        periods_file = partial(self._download, history_csv.PERIOD_COLUMNS, history_csv.periods_piece)
        return [
            web.get("/history/results", partial(self._table, history_tables.results_table)),
            web.get("/history/alarms", partial(self._table, history_tables.periods_table)),
            web.get("/history/results.csv", results_file),
            web.get("/history/alarms.csv", periods_file),
        ]

    async def _table(self, render: Callable[[HistorySearch, Config], str], request: web.Request) -> web.Response:
        search = HistorySearch.from_query(request.query)
        return json_reply({"html": await self._cache.get(render, search, config=self._config)})

    async def _download(
        self, columns: Sequence[str], write: Callable[[HistorySearch, Config], CsvPiece], request: web.Request
    ) -> web.Response:
        """Stream a file. Its first piece is made before the reply begins, so that a bad search gets its error."""
        search = replace(HistorySearch.from_query(request.query), before="", after="")
        first = await self._cache.get(write, search, config=self._config)

        async def content() -> AsyncIterator[bytes]:
            # Excel takes a file without a byte-order mark to be in the local code page.
            yield codecs.BOM_UTF8 + (csv_text([columns]) + first.text).encode()
            piece = first
            while piece.rest:
                piece = await self._cache.get(write, piece.rest, config=self._config)
                yield piece.text.encode()

        headers = {"Content-Disposition": f'attachment; filename="{request.url.name}"'}
        return web.Response(body=content(), content_type="text/csv", charset="utf-8", headers=headers)
