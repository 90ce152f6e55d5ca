"""The writer's side of an import. The command has done the reading and the compressing, so each step is short."""

from agent.engine.engine import Engine
from agent.errors import PlantgateError
from agent.service import lab
from agent.service.checks import check_text
from agent.service.gateway import Gateway
from agent.service.requests import AddResults, BeginImport, DropImport, FinishImport, ImportBlocks, Tally
from agent.store import imports
from agent.store.audit import LONGEST_COMPOSITE, Owed, owe


def begin(gateway: Gateway, request: BeginImport) -> int:
    check_text(request.who)
    store = gateway.store
    return store.change(lambda: imports.begin(store.connection, request.who, gateway.now(), request.what))


def write(gateway: Gateway, request: ImportBlocks) -> None:
    store = gateway.store

    def work() -> None:
        imports.check_open(store.connection, request.number)
        for block in request.blocks:
            store.blocks.write(block, store.ran, request.number)

    if store.space.low():
        raise PlantgateError("The disk has too little room for this import, so nothing was stored. Free some.")
    store.change(work)


def finish(gateway: Gateway, request: FinishImport) -> Tally:
    connection, plant = gateway.store.connection, gateway.config.plant
    imports.check_open(connection, request.number)
    span = imports.span(connection, request.number)

    def work() -> None:
        imports.end(connection, request.number, "done")
        if span:
            owe(connection, Owed.WINDOW, span[0], span[1] + max(Engine.HISTORY * plant.bin, LONGEST_COMPOSITE))

    tally = lab.add_many(gateway, AddResults(request.results, request.who), work)
    if span:
        gateway.restart_engine()
    return tally


def drop(gateway: Gateway, request: DropImport) -> None:
    gateway.store.change(lambda: imports.end(gateway.store.connection, request.number, "dropped"))
