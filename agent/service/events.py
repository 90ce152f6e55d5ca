"""Recording a change of sensor or method, and excluding a span from learning."""

from agent.errors import InputError
from agent.service.checks import check_event, check_text
from agent.service.gateway import Gateway
from agent.service.requests import AddEvent, CancelEvent
from agent.store.facts import EventRow
from agent.store.journal import Entry


def add(gateway: Gateway, request: AddEvent) -> EventRow:
    event, store = request.event, gateway.store
    check_event(event, gateway.config, gateway.now())
    check_text(request.who)
    if all(row.event != event for row in store.events()):
        store.enter([Entry(request.who, gateway.now(), event=event)])
        gateway.engine.note(event)
    return next(row for row in store.events() if row.event == event)


def cancel(gateway: Gateway, request: CancelEvent) -> EventRow:
    store = gateway.store
    check_text(request.who)
    if (row := next((row for row in store.events() if row.id == request.id), None)) is None:
        raise InputError(f"There is no event {request.id}. `plantgate event --list` shows their numbers.")
    store.enter([Entry(request.who, gateway.now(), event=row.event, cancels=row.key)])
    gateway.restart_engine()
    return row
