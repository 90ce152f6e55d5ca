"""This module handles the requests that add, correct, accept and withdraw lab results.

Every change needs a login, whose name goes into the audit trail. Where a person at the page should think again, the
reply is a *question*: an error with status 409 and a `choice`, which is the request to send if the answer is yes.
"""

from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct
from msgspec.structs import asdict

from agent.clock import format_local, iso
from agent.config import Config
from agent.errors import InputError
from agent.records import LabResult
from agent.service.handlers.lab_handlers import ChangedMeanwhile, DuplicateResult
from agent.service.input_checks import LONGEST_TEXT
from agent.service.requests import AddResult, CorrectResult, MarkResult, Request
from agent.store.rows import LabRow
from agent.tables.cells.number_formats import Qualifier
from agent.tables.cells.user_input import parse_result, parse_time, sample_time_doubt
from agent.web.access.control import AccessControl, is_from_page
from agent.web.json_bodies import ShortText, json_reply, read_body
from agent.web.render_cache import RenderCache
from agent.web.service_calls import AskService
from agent.web.trend.api_document import result_document

Comment = Annotated[str, Meta(max_length=LONGEST_TEXT)]
_SAME_VALUE: tuple[None, Qualifier] = (None, "")  # a correction with these leaves the value as it was
_USE_DESCRIPTIONS = {"held": "held for review", "unlearned": "stored, but not learned"}
_STATE_OF_ACTION: dict[str, Literal["accepted", "withdrawn"]] = {"accept": "accepted", "withdraw": "withdrawn"}


class _ChangeBody(Struct, forbid_unknown_fields=True, kw_only=True):
    comment: Comment | None = None  # None: as it was
    version: ShortText | None = None  # of the result, as the sender last saw it


class _CorrectionBody(_ChangeBody, kw_only=True):
    value: ShortText | float | None = None  # None: as it was
    sampled_at: ShortText = ""  # empty: as it was
    confirmed: bool = False  # the user has agreed to a doubtful time


class _AdditionBody(Struct, forbid_unknown_fields=True, kw_only=True):
    target: ShortText
    value: ShortText | float
    sampled_at: ShortText
    comment: Comment = ""
    confirmed: bool = False


class LabEntryRoutes:
    """These routes turn a posted form into the request that `plantgate lab` would send to the service."""

    def __init__(self, config: Config, ask: AskService, access: AccessControl, cache: RenderCache) -> None:
        self._config = config
        self._ask = ask
        self._access = access
        self._cache = cache

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/lab", self._add),
            web.post("/api/lab/{id:[0-9]{1,15}}/correct", self._correct),
            web.post("/api/lab/{id:[0-9]{1,15}}/{mark:accept|withdraw}", self._mark),
        ]

    async def _add(self, request: web.Request) -> web.Response:
        who = await self._access.author(request)
        body = await read_body(request, _AdditionBody)
        value, qualifier = parse_result(str(body.value))
        sampled_at = self._parse_time(request, body.sampled_at)
        if question := self._question_about_time(request, body, sampled_at):
            return question
        reported_at = self._config.clock.now()
        result = LabResult(body.target, value, sampled_at, reported_at, qualifier=qualifier, comment=body.comment)
        try:
            return await self._send(AddResult(result, who))
        except DuplicateResult as duplicate:
            row = duplicate.row
            path = f"api/lab/{row.id}/correct"
            if not is_from_page(request):
                raise InputError(f"{duplicate.finding} To change it, POST to /{path}.") from None
            correction = _CorrectionBody(value=body.value, comment=body.comment or None, version=row.version)
            return _question(duplicate.finding, f"Correct it to {qualifier}{value:g}", path, asdict(correction))

    async def _correct(self, request: web.Request) -> web.Response:
        who = await self._access.author(request)
        body = await read_body(request, _CorrectionBody)
        if body.value is None and not body.sampled_at and body.comment is None:
            raise InputError("Give the right value, sampled_at or comment.")
        value, qualifier = _SAME_VALUE if body.value is None else parse_result(str(body.value))
        sampled_at = self._parse_time(request, body.sampled_at) if body.sampled_at else None
        if sampled_at is not None and (question := self._question_about_time(request, body, sampled_at)):
            return question
        result_id = int(request.match_info["id"])
        correction = CorrectResult(result_id, who, value, qualifier, sampled_at, body.comment, body.version)
        try:
            return await self._send(correction)
        except DuplicateResult as duplicate:
            raise InputError(f"{duplicate.finding} Correct or withdraw that one first.") from None
        except ChangedMeanwhile as conflict:
            return self._question_about_conflict(request, body, conflict)

    async def _mark(self, request: web.Request) -> web.Response:
        who = await self._access.author(request)
        body = await read_body(request, _ChangeBody)
        result_id = int(request.match_info["id"])
        state = _STATE_OF_ACTION[request.match_info["mark"]]
        try:
            return await self._send(MarkResult(result_id, state, who, body.comment, body.version))
        except ChangedMeanwhile as conflict:
            return self._question_about_conflict(request, body, conflict)

    def _parse_time(self, request: web.Request, text: str) -> float:
        """Parse a time sampled. On the page, `now` is the present minute, so that entering it twice is one sample."""
        now = self._config.clock.now()
        moment = parse_time(text, self._config.plant.stated_zone, now)
        return moment - moment % 60 if moment == now and is_from_page(request) else moment

    def _question_about_time(
        self, request: web.Request, body: _AdditionBody | _CorrectionBody, sampled_at: float
    ) -> web.Response | None:
        """Ask a person at the page to confirm a doubtful time. A program is taken at its word."""
        doubt = sample_time_doubt(body.sampled_at, sampled_at, self._config.plant.zone, self._config.clock.now())
        if not doubt or body.confirmed or not is_from_page(request):
            return None
        label = f"Yes, sampled {format_local(sampled_at, self._config.plant.zone)}"
        confirmed = asdict(body) | {"sampled_at": iso(sampled_at), "confirmed": True}
        return _question(f"{doubt} Is that right?", label, request.path.lstrip("/"), confirmed)

    def _question_about_conflict(
        self, request: web.Request, body: _ChangeBody, conflict: ChangedMeanwhile
    ) -> web.Response:
        """Say what somebody else has changed, and offer to go on, unless they have withdrawn the result."""
        self._cache.clear()
        if conflict.row.result.state == "withdrawn":
            raise web.HTTPConflict(text=str(conflict))
        repeated = asdict(body) | {"version": conflict.row.version}
        return _question(str(conflict), "Make my change anyway", request.path.lstrip("/"), repeated)

    async def _send(self, request: Request[LabRow]) -> web.Response:
        """Send the request to the service, and reply with the stored result and a message for the user."""
        row: LabRow = await self._ask(lambda service: service.handle(request))
        self._cache.clear()
        result = row.result
        sampled = format_local(row.result.sampled_at, self._config.plant.zone)
        outcome = _USE_DESCRIPTIONS.get(row.effective_use or "", row.effective_use)
        message = f"{result.target} {result.qualifier}{result.value:g}, sampled {sampled}, is {outcome or 'stored'}."
        reason = f" {row.reason.text}" if row.reason and row.effective_use != "withdrawn" else ""
        return json_reply(result_document(row) | {"version": row.version, "message": message + reason})


def _question(text: str, label: str, path: str, body: dict[str, object]) -> web.Response:
    """Reply that nothing was done, and offer the request that a button with this label sends."""
    return json_reply({"error": text, "choice": {"label": label, "path": path, "body": body}}, status=409)
