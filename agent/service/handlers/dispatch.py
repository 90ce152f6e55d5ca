"""This module passes each kind of request to the function that answers it."""

from collections.abc import Callable
from typing import Any

from agent.errors import PlantgateError
from agent.service import pairing_backlog, requests
from agent.service.handlers import (
    advice_handlers,
    bundle_handlers,
    event_handlers,
    import_handlers,
    lab_handlers,
    sister_handlers,
)
from agent.service.requests import Reply, Request
from agent.service.writer import Writer


def _pair_batch(writer: Writer, _request: requests.PairBatch) -> int:
    """Pair one batch of the backlog, and return how many results are left in it."""
    pairing_backlog.pair_next_batch(writer)
    writer.store.flush()
    return pairing_backlog.count_waiting(writer)


_HANDLERS: dict[type, Callable[[Writer, Any], Any]] = {
    requests.AddResult: lab_handlers.add,
    requests.AddResults: lab_handlers.add_many,
    requests.CorrectResult: lab_handlers.correct,
    requests.MarkResult: lab_handlers.mark,
    requests.AddEvent: event_handlers.add,
    requests.CancelEvent: event_handlers.cancel,
    requests.BeginImport: import_handlers.begin,
    requests.ImportBlocks: import_handlers.write,
    requests.FinishImport: import_handlers.finish,
    requests.DropImport: import_handlers.drop,
    requests.LastImport: import_handlers.last,
    requests.UndoImport: import_handlers.undo,
    requests.FillGap: import_handlers.fill_gap,
    requests.PairBatch: _pair_batch,
    requests.InstallBundle: bundle_handlers.install,
    requests.PromoteBundle: bundle_handlers.promote,
    requests.RollBackBundle: bundle_handlers.roll_back,
    requests.AddSister: sister_handlers.add,
    requests.DropSister: sister_handlers.drop,
    requests.WhatIf: advice_handlers.what_if,
    requests.Advise: advice_handlers.advise,
}


def answer(writer: Writer, request: Request[Reply]) -> Reply:
    """Carry out a request, and return its reply."""
    if type(request) not in _HANDLERS:
        raise PlantgateError("Only a running daemon can do that. Start it with `plantgate run`.")
    reply: Reply = _HANDLERS[type(request)](writer, request)
    return reply
