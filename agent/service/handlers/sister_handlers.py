"""This module gives a target a sister plant, and drops it, while the gateway runs."""

from msgspec import structs

from agent.engine.target_view import TAKEN_OVER_AT
from agent.errors import InputError
from agent.service.input_checks import check_name, check_text
from agent.service.requests import AddSister, DropSister
from agent.service.writer import Writer
from agent.store.sisters import StoredSister, sister_key


def add(writer: Writer, request: AddSister) -> None:
    """Keep what was taken from a sister in the store, and use it from the next estimate on."""
    from agent.service.sister.sister_loading import build_model  # A gateway with no sister never imports it.

    target = request.target
    check_name(target, writer.config.targets)
    check_text(request.who)
    learned = len(writer.engine.estimators[target].learner.ledger.learned())
    if learned >= TAKEN_OVER_AT:
        raise InputError(
            f"{target} has learned {learned:,} lab results of its own, and a sister is used only until {TAKEN_OVER_AT}."
        )
    build_model(request.sister, target, writer.config)
    span = _estimated_span(writer, target)
    _save(writer, target, structs.replace(request.sister, who=request.who, at=writer.now(), estimated_before=span))


def drop(writer: Writer, request: DropSister) -> str:
    """Delete all that a target took from its sister, and return where that came from."""
    check_name(request.target, writer.config.targets)
    sister = writer.store.load_state(sister_key(request.target), StoredSister)
    if sister is None:
        raise InputError(f"{request.target} has no sister to drop.")
    _save(writer, request.target, None)
    return sister.origin


def _estimated_span(writer: Writer, target: str) -> tuple[float, float] | None:
    """Return the first and last times for which a target has an estimate, whether published or replayed."""
    store = writer.store
    store.flush()
    pairings = writer.engine.estimators[target].learner.ledger.pairings
    sampled = [pairing.result.sampled_at for pairing in pairings if pairing.estimate]
    first = min([store.first_estimate_time(target), *sampled])
    last = max([store.last_estimate_time(target), *sampled])
    return (first, last) if first <= last else None


def _save(writer: Writer, target: str, sister: StoredSister | None) -> None:
    store = writer.store
    store.transaction(lambda: store.save_state(sister_key(target), sister))
    writer.reload_sister(target)
