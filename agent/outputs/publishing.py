"""Starts the outputs that the config names, and imports no others."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager

from agent.clock import Clock
from agent.config import Config
from agent.outputs.board import Board
from agent.records import Alarm, Estimate

STALE_BINS = 3
_SOONEST_STALE = 5.0  # real seconds: a simulation's bins may pass faster than a busy machine can follow


class Publisher:
    """Call it on the event loop. Nothing here blocks."""

    def __init__(self, board: Board) -> None:
        self._board = board

    def publish(self, estimate: Estimate) -> None:
        self._board.post(estimate)

    def alarm(self, alarm: Alarm) -> None:
        self._board.post_alarm(alarm)

    def problems(self) -> dict[str, str]:
        """Why each output that is down is down."""
        return dict(self._board.problems)


@asynccontextmanager
async def publishing(config: Config, clock: Clock) -> AsyncIterator[Publisher]:
    """Raises PlantgateError if a port is taken or a file is unusable. A peer that is away is tried until it returns."""
    usual = max(STALE_BINS * config.plant.bin, _SOONEST_STALE * clock.speed)
    board = Board(tuple(config.targets), clock, config.outputs.stale_after or usual)
    async with AsyncExitStack() as stack:
        try:
            for output in _outputs(config, board):
                await stack.enter_async_context(output)
            yield Publisher(board)
        finally:
            board.closed = True


def _outputs(config: Config, board: Board) -> Iterator[AbstractAsyncContextManager[object]]:
    settings = config.outputs
    if settings.modbus:
        from agent.outputs.modbus import modbus_output

        yield modbus_output(settings.modbus, board)
    if settings.opcua:
        from agent.outputs.opcua import opcua_output

        yield opcua_output(settings.opcua, config, board)
    if settings.mqtt:
        from agent.outputs.mqtt import mqtt_output

        yield mqtt_output(settings.mqtt, config, board)
    for name in settings.controllers:
        from agent.outputs.controller import controller_output

        yield controller_output(name, config, board)
