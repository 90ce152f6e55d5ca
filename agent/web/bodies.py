"""JSON in and out."""

import asyncio
from typing import Annotated, TypeVar

import msgspec
from aiohttp import web

from agent.errors import InputError

T = TypeVar("T")
Name = Annotated[str, msgspec.Meta(max_length=200)]
_PATIENCE = 10


async def read_body(request: web.Request, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(await asyncio.wait_for(request.read(), _PATIENCE), type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"The request cannot be used: {error}.") from None
    except (TimeoutError, ConnectionError, web.RequestPayloadError):
        raise web.HTTPRequestTimeout(text="The request did not arrive whole.") from None


def json_reply(document: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(document), status=status, content_type="application/json")
