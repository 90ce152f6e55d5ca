"""This module starts and stops the HTTP server of the page.

A busy port or a bad certificate does not stop the daemon: it is reported as a problem, and tried again.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from agent.config import Config
from agent.config.web import WebSettings
from agent.errors import PlantgateError
from agent.records import Reason
from agent.reports.status.overview import PageState
from agent.web.access.control import AccessControl
from agent.web.access.login_files import LoginFiles
from agent.web.access.login_sessions import Logins
from agent.web.access.users import Users
from agent.web.listener import listen
from agent.web.render_cache import RenderCache
from agent.web.routes.advice import AdviceRoutes
from agent.web.routes.history import HistoryRoutes
from agent.web.routes.lab_entry import LabEntryRoutes
from agent.web.routes.read_only import ReadOnlyRoutes
from agent.web.routes.reports import ReportRoutes
from agent.web.routes.series import SeriesRoutes
from agent.web.routes.trend import TrendRoutes
from agent.web.scripts import script_routes, scripts
from agent.web.service_calls import AskService
from agent.web.trend.replay_task import ReplayTask

RETRY_SECONDS = 10.0
_KEEPALIVE_SECONDS = 20
_MAX_REQUEST_BYTES = 64_000

log = logging.getLogger(__name__)
# Otherwise anyone who can reach the port could fill the log with tracebacks of malformed requests.
log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class PageServer:
    """This class owns the page's listening socket. It has a `url` while it listens, and a `problem` while it cannot."""

    def __init__(self, settings: WebSettings, ask: AskService, server: web.Server) -> None:
        self._settings = settings
        self._ask = ask
        self._server = server
        self._listener: asyncio.Server | None = None
        self.url: str | None = None
        self.problem: str | None = None

    async def open(self) -> None:
        """Try once to open the port, and report the outcome unless it is the same failure as last time."""
        try:
            self._listener, self.url = await listen(self._settings, self._server)
        except PlantgateError as error:
            problem = f"The page is not being served. {error}"
            if problem == self.problem:
                return
            self.problem = problem
            log.warning("%s", problem)
        else:
            self.problem = None
            log.info("The page is at %s", self.url)
            if not (self._settings.local or self._settings.certificate):
                log.warning("The page has no TLS, so passwords reach it unencrypted. Set web.certificate and web.key.")
        await self._report_state()

    async def _report_state(self) -> None:
        """Tell the service where the page is, or why it is not served."""
        state = PageState(self.url, self.problem)
        fault = Reason("page_down", state.problem) if state.problem else None
        await self._ask(lambda service: service.save_record("page", state))
        await self._ask(lambda service: service.set_fault("page", fault))

    async def retry_until_open(self) -> None:
        while self._listener is None:
            await asyncio.sleep(RETRY_SECONDS)
            await self.open()

    def close(self) -> None:
        if self._listener:
            self._listener.close()


@asynccontextmanager
async def serve_page(config: Config, ask: AskService) -> AsyncIterator[PageServer]:
    """Serve the page for the length of the context."""
    async with AsyncExitStack() as stack:
        cache = RenderCache()
        stack.callback(cache.close)
        replay = ReplayTask(config, ask)
        stack.push_async_callback(replay.stop)
        runner = web.AppRunner(
            _build_application(config, ask, cache, replay),
            logger=log,
            access_log=None,
            keepalive_timeout=_KEEPALIVE_SECONDS,
            shutdown_timeout=1,
            auto_decompress=False,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server is not None
        page = PageServer(config.web, ask, runner.server)
        stack.callback(page.close)
        await page.open()
        stack.callback(asyncio.create_task(page.retry_until_open()).cancel)
        yield page


def _build_application(config: Config, ask: AskService, cache: RenderCache, replay: ReplayTask) -> web.Application:
    logins = Logins(Users(config.plant.data_dir), LoginFiles(config.plant.data_dir))
    access = AccessControl(config.web, logins, public_paths=scripts())
    application = web.Application(middlewares=[access.guard], client_max_size=_MAX_REQUEST_BYTES)
    application.add_routes([web.post("/login", access.log_in), web.post("/logout", access.log_out)])
    application.add_routes(script_routes())
    application.add_routes(ReadOnlyRoutes(config, access, cache).routes())
    application.add_routes(TrendRoutes(config, cache, replay).routes())
    application.add_routes(HistoryRoutes(config, cache).routes())
    application.add_routes(SeriesRoutes(config, cache).routes())
    application.add_routes(LabEntryRoutes(config, ask, access, cache).routes())
    application.add_routes(AdviceRoutes(config, ask, cache).routes())
    application.add_routes(ReportRoutes(config, cache).routes())
    return application
