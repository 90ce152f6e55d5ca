"""This module converts the program's records to their stored types, and back.

`*_to_stored` and `*_from_stored` give structs. `pack_*` and `unpack_*` go on to the bytes of a BLOB column.
"""

from msgspec import structs
from msgspec.msgpack import Decoder, encode

from agent.records import Alarm, Estimate, Event, LabResult, Reason, Suspect
from agent.store.database.stored_types import (
    StoredAlarm,
    StoredEstimate,
    StoredEvent,
    StoredReason,
    StoredResult,
    StoredRevision,
    StoredRun,
    StoredSuspect,
)
from agent.store.rows import JobRun, Origin

_decode_reason = Decoder(StoredReason).decode
_decode_revision = Decoder(StoredRevision).decode
_decode_estimate = Decoder(StoredEstimate).decode
_decode_event = Decoder(StoredEvent).decode
_decode_alarm = Decoder(StoredAlarm).decode
_decode_run = Decoder(StoredRun).decode


def reason_to_stored(reason: Reason) -> StoredReason:
    return StoredReason(code=reason.code, text=reason.text)


def reason_from_stored(stored: StoredReason) -> Reason:
    return Reason(code=stored.code, text=stored.text)


def pack_reason(reason: Reason) -> bytes:
    return encode(reason_to_stored(reason))


def unpack_reason(record: bytes) -> Reason:
    return reason_from_stored(_decode_reason(record))


def result_to_stored(result: LabResult) -> StoredResult:
    return StoredResult(
        target=result.target,
        value=result.value,
        sampled_at=result.sampled_at,
        reported_at=result.reported_at,
        sampled_from=result.sampled_from,
        qualifier=result.qualifier,
        state=result.state,
        comment=result.comment,
    )


def result_from_stored(stored: StoredResult) -> LabResult:
    return LabResult(
        target=stored.target,
        value=stored.value,
        sampled_at=stored.sampled_at,
        reported_at=stored.reported_at,
        sampled_from=stored.sampled_from,
        qualifier=stored.qualifier,
        state=stored.state,
        comment=stored.comment,
    )


def pack_revision(result: LabResult, origin: Origin | None) -> bytes:
    return encode(StoredRevision(**structs.asdict(result_to_stored(result)), origin=origin))


def unpack_revision(record: bytes) -> tuple[LabResult, Origin | None]:
    """Give a revision's result, and its origin if one was stored."""
    stored = _decode_revision(record)
    return result_from_stored(stored), stored.origin


def pack_estimate(estimate: Estimate) -> bytes:
    stored = StoredEstimate(
        target=estimate.target,
        time=estimate.time,
        value=estimate.value,
        lower=estimate.lower,
        upper=estimate.upper,
        status=estimate.status,
        reasons=tuple(map(reason_to_stored, estimate.reasons)),
        out_of_spec=estimate.out_of_spec,
        models=estimate.models,
        spread=estimate.spread,
        forecast=estimate.forecast,
        spec=estimate.spec,
        suspects=tuple(map(_suspect_to_stored, estimate.suspects)),
    )
    return encode(stored)


def unpack_estimate(record: bytes) -> Estimate:
    stored = _decode_estimate(record)
    # Most estimates have no reasons and no suspects, and thousands are read at a time.
    return Estimate(
        target=stored.target,
        time=stored.time,
        value=stored.value,
        lower=stored.lower,
        upper=stored.upper,
        status=stored.status,
        reasons=tuple(map(reason_from_stored, stored.reasons)) if stored.reasons else (),
        out_of_spec=stored.out_of_spec,
        models=stored.models,
        spread=stored.spread,
        forecast=stored.forecast,
        spec=stored.spec,
        suspects=tuple(map(_suspect_from_stored, stored.suspects)) if stored.suspects else (),
    )


def _suspect_to_stored(suspect: Suspect) -> StoredSuspect:
    return StoredSuspect(tag=suspect.tag, number=suspect.number, since=suspect.since)


def _suspect_from_stored(stored: StoredSuspect) -> Suspect:
    return Suspect(tag=stored.tag, number=stored.number, since=stored.since)


def event_to_stored(event: Event) -> StoredEvent:
    return StoredEvent(kind=event.kind, start=event.start, end=event.end, target=event.target, comment=event.comment)


def event_from_stored(stored: StoredEvent) -> Event:
    return Event(kind=stored.kind, start=stored.start, end=stored.end, target=stored.target, comment=stored.comment)


def pack_event(event: Event) -> bytes:
    return encode(event_to_stored(event))


def unpack_event(record: bytes) -> Event:
    return event_from_stored(_decode_event(record))


def pack_alarm(alarm: Alarm) -> bytes:
    stored = StoredAlarm(
        code=alarm.code, subject=alarm.subject, active=alarm.active, time=alarm.time, text=alarm.text, since=alarm.since
    )
    return encode(stored)


def unpack_alarm(record: bytes) -> Alarm:
    stored = _decode_alarm(record)
    return Alarm(
        code=stored.code,
        subject=stored.subject,
        active=stored.active,
        time=stored.time,
        text=stored.text,
        since=stored.since,
    )


def pack_run(run: JobRun) -> bytes:
    stored = StoredRun(
        kind=run.kind,
        target=run.target,
        started=run.started,
        ended=run.ended,
        outcome=run.outcome,
        detail=run.detail,
        front=run.front,
    )
    return encode(stored)


def unpack_run(record: bytes) -> JobRun:
    stored = _decode_run(record)
    return JobRun(
        kind=stored.kind,
        target=stored.target,
        started=stored.started,
        ended=stored.ended,
        outcome=stored.outcome,
        detail=stored.detail,
        front=stored.front,
    )
