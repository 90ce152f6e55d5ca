"""This module has imported history replayed in a child process, so that the trend can draw its estimates."""

import asyncio
import logging
import math
import subprocess
import time
from contextlib import suppress
from functools import partial

from msgspec import msgpack

from agent.child_process import read_frame, start_child, write_frame
from agent.config import Config
from agent.config.serialising import pack_config
from agent.engine.engine import Engine
from agent.errors import PlantgateError, printable
from agent.records import Reason
from agent.service import pairing_backlog
from agent.service.service import Service
from agent.service.writer import Writer
from agent.store.store_reader import StoreReader
from agent.web.service_calls import AskService
from agent.worker.job_process import ONE_THREAD

log = logging.getLogger(__name__)

RESULTS_PER_CHILD = 1500
CHECK_EVERY = 20.0  # real seconds, at most once in which a target is checked for results to replay
RETRY_AFTER = 3600.0  # real seconds after a failure
_CHILD_MODULE = "agent.backtest.import_replay"  # the backtest lies above the page, so it is run and not imported


class ReplayTask:
    """This replays a target's imported results once someone looks at its trend, newest first, one child at a time."""

    def __init__(self, config: Config, ask: AskService) -> None:
        self._config = config
        self._ask = ask
        self._task: asyncio.Task[None] | None = None
        self._next_check: dict[str, float] = {}  # by target, on the monotonic clock
        self.replaying: str | None = None  # the target, while a child is at work

    def wake(self, target: str) -> None:
        """Begin to replay whatever the target has that needs it, unless that was lately looked for."""
        is_idle = self._task is None or self._task.done()
        if is_idle and time.monotonic() >= self._next_check.get(target, -math.inf):
            self._next_check[target] = time.monotonic() + CHECK_EVERY
            self._task = asyncio.create_task(self._replay_all(target))

    async def stop(self) -> None:
        """End any replay. What it had not stored yet is replayed again by the next."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _replay_all(self, target: str) -> None:
        failure = None
        try:
            while await self._replay_newest(target):
                pass
        except (PlantgateError, OSError) as error:
            text = f"The replay of the imported history of {target} failed, so its trend lacks estimates: {error}"
            failure = Reason("job_failed", printable(text))
            log.warning("%s", failure.text)
            self._next_check[target] = time.monotonic() + RETRY_AFTER
        finally:
            self.replaying = None
        await self._ask(lambda service: service.set_fault(f"replay {target}", failure))

    async def _replay_newest(self, target: str) -> bool:
        """Replay and store one batch. Return False if there is none, or if it is too soon."""
        engine = await self._ask(lambda service: service.with_writer(_engine_if_ready))
        times = await asyncio.to_thread(self._times_to_replay, target) if engine else []
        if not times:
            return False
        self.replaying = target
        values = await self._run_child(target, times)
        await self._ask(partial(_store_values, engine, target, dict(zip(times, values, strict=True))))
        return True

    def _times_to_replay(self, target: str) -> list[float]:
        with StoreReader(self._config.plant.data_dir) as reader:
            return reader.replayed_estimates.times_to_replay(target, RESULTS_PER_CHILD)

    async def _run_child(self, target: str, times: list[float]) -> list[float | None]:
        request = msgpack.encode((pack_config(self._config), target, times))
        child = start_child(_CHILD_MODULE, environment=ONE_THREAD, background=True)
        try:
            reply = await asyncio.to_thread(_exchange, child, request)
        finally:
            child.kill()
        outcome: list[float | None] | str = msgpack.decode(reply) if reply else "its process ended early."
        if isinstance(outcome, str):
            raise PlantgateError(outcome)
        return outcome


def _exchange(child: subprocess.Popen[bytes], request: bytes) -> bytes | None:
    """Send the request, and wait for the reply and for the child's end."""
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError), child:
        write_frame(child.stdin, request)
        return read_frame(child.stdout)
    return None


def _engine_if_ready(writer: Writer) -> Engine | None:
    """Give the engine if the store has had an import, and all its results have been paired."""
    is_ready = writer.store.imports.last_done() and not pairing_backlog.count_waiting(writer)
    return writer.engine if is_ready else None


def _store_values(engine: Engine, target: str, values: dict[float, float | None], service: Service) -> None:
    """Store replayed estimates, unless an import or an undo has replaced the engine, and so outdated them."""

    def store_them(writer: Writer) -> None:
        writer.store.transaction(lambda: writer.store.replayed_estimates.write(target, values))

    if service.engine is engine:
        service.with_writer(store_them)
