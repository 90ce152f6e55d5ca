"""This module decides which HTTP requests are let in, and which user makes them.

A browser can have two logins, each in its own cookie. That of a read-only user lasts, for a wall display. That of a
person ends with the browser, and goes first. So a display goes on reading when a person who has used it logs out.
"""

import base64
import socket
from collections.abc import Iterable

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Struct

from agent.config.addresses import is_address
from agent.config.web import WebSettings
from agent.errors import InputError, PlantgateError
from agent.web.access.login_files import Login
from agent.web.access.login_sessions import Logins
from agent.web.json_bodies import ShortText, json_reply, read_body

_PUBLIC_PATHS = ("/", "/login", "/logout", "/healthz")  # none of these tells anything of the plant
_DISPLAY_COOKIE_SECONDS = 400 * 86400  # browsers keep no cookie for longer, so it is renewed while it is used
_RETRY_SECONDS = 5  # after which a browser asks again for a page that could not be made
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP", "Via")
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline';"
    " img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
    "Server": "plantgate",
}


class _Credentials(Struct, forbid_unknown_fields=True):
    name: ShortText
    password: str


class AccessControl:
    """This class checks each request's host, origin and login, and handles logging in and out."""

    def __init__(self, settings: WebSettings, logins: Logins, public_paths: Iterable[str]) -> None:
        self._public_paths = {*_PUBLIC_PATHS, *public_paths}
        self._local = settings.local
        self._logins = logins
        own_names = () if settings.local else (socket.gethostname(),)
        self._host_names = {name.lower() for name in (*settings.names, *own_names)}

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Check a request before its handler runs, turn errors into JSON, and add the security headers."""
        try:
            self._check_host(request)
            _check_same_site(request)
            if request.path not in self._public_paths and not await self.may_read(request):
                raise web.HTTPUnauthorized(text="Log in to see this page.")
            response = await handler(request)
        except web.HTTPError as error:
            response = json_reply({"error": error.text}, error.status)
        except PlantgateError as error:
            response = json_reply({"error": str(error)}, 400 if isinstance(error, InputError) else 503)
        # A browser would answer the challenge with a dialog of its own, over the page's.
        if response.status == 401 and not is_from_page(request):
            response.headers["WWW-Authenticate"] = 'Basic realm="plantgate", charset="UTF-8"'
        if response.status == 503 and request.path == "/":
            response.headers["Refresh"] = str(_RETRY_SECONDS)
        response.headers.update(_SECURITY_HEADERS)
        return response

    async def may_read(self, request: web.Request) -> bool:
        """Say whether the request may see the plant. A page on loopback needs no login, unless a proxy relays it."""
        if self._local and not any(header in request.headers for header in _PROXY_HEADERS):
            return True
        return await self.login(request) is not None

    async def login(self, request: web.Request) -> Login | None:
        """Return the request's login, from Basic authentication or from a cookie."""
        scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "basic":
            person = self._logins.find(_token(request, read_only=False))
            return person or self._logins.find(_token(request, read_only=True))
        try:
            name, _, password = base64.b64decode(encoded).decode().partition(":")
        except ValueError:
            return None
        return await self._logins.check_basic_auth(name, password, request.remote or "")

    async def describe_login(self, request: web.Request) -> dict[str, object]:
        """Return the JSON fields that tell the page who is logged in, and whether they may change lab results."""
        login = await self.login(request)
        return {"user": login and login.name, "may_change": login is not None and self._logins.may_change(login)}

    async def author(self, request: web.Request) -> str:
        """Return the user who makes a change, or refuse the request if its login does not allow one."""
        login = await self.login(request)
        if login and self._logins.may_change(login):
            return login.name
        if login and login.read_only:
            # For status 401, the page asks for another login.
            refusal = web.HTTPUnauthorized if is_from_page(request) else web.HTTPForbidden
            raise refusal(text=f"The login {login.name} only reads. Log in as another user to change a lab result.")
        raise web.HTTPUnauthorized(text="Log in to change a lab result.")

    async def log_in(self, request: web.Request) -> web.Response:
        """Begin a login, in place of the person's login and of any other of its kind that the browser has."""
        credentials = await read_body(request, _Credentials)
        new = await self._logins.log_in(credentials.name.strip(), credentials.password, request.remote or "")
        for read_only in {False, new.read_only}:
            await self._logins.log_out(_token(request, read_only))
        response = json_reply({"message": "Logged in.", "warning": new.warning})
        _set_cookie(request, response, new.token, new.read_only)
        return response

    async def log_out(self, request: web.Request) -> web.Response:
        """End the person's login, or the display's if there is no other."""
        read_only = self._logins.find(_token(request, read_only=False)) is None
        await self._logins.log_out(_token(request, read_only))
        response = json_reply({"message": "Logged out."})
        response.del_cookie(_cookie_name(request, read_only), path="")
        return response

    def renew_display_cookie(self, request: web.Request, response: web.StreamResponse) -> None:
        """Have the browser keep its read-only login for as long again. The request's path must have no folder."""
        token = _token(request, read_only=True)
        if self._logins.find(token):
            _set_cookie(request, response, token, read_only=True)

    def _check_host(self, request: web.Request) -> None:
        """Refuse an unknown host name, to prevent DNS rebinding.

        A hostile site can point its own name at this machine, and would then count as the page's origin.
        """
        try:
            host = (request.url.host or "").lower()
        except ValueError:
            host = ""
        if not is_address(host) and host not in self._host_names:
            raise web.HTTPForbidden(text="The page does not answer to this host name. Add it to web.names.")


def is_from_page(request: web.Request) -> bool:
    """Say whether the page's own script has sent the request, so that a person can answer a question."""
    return "X-Plantgate-Page" in request.headers


def _check_same_site(request: web.Request) -> None:
    """Refuse a request from another site, to prevent cross-site request forgery.

    Another site's form cannot send JSON, and its scripts need a CORS preflight, which is never granted.
    """
    is_cross_site = request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none")
    if origin := request.headers.get("Origin"):
        is_cross_site |= origin.partition("://")[2].lower() != request.host.lower()
    is_link = request.method == "GET" and request.headers.get("Sec-Fetch-Mode") == "navigate"
    if is_cross_site and is_link and request.path != "/":
        raise web.HTTPForbidden(text="A link from another site opens only the page. Paste this address into a new tab.")
    if is_cross_site and (request.method != "GET" or request.path != "/"):
        raise web.HTTPForbidden(text="A request from another site is refused. A proxy must pass on the Host header.")
    if request.method == "POST" and request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send JSON, with Content-Type: application/json.")


def _token(request: web.Request, read_only: bool) -> str:
    return request.cookies.get(_cookie_name(request, read_only), "")


def _set_cookie(request: web.Request, response: web.StreamResponse, token: str, read_only: bool) -> None:
    # A proxy may have ended the TLS. The page's GET requests have a Referer, and its POST requests an Origin too.
    page_address = request.headers.get("Origin") or request.headers.get("Referer", "")
    response.set_cookie(
        _cookie_name(request, read_only),
        token,
        max_age=_DISPLAY_COOKIE_SECONDS if read_only else None,
        path="",  # the browser then takes the page's folder, so gateways under different prefixes keep apart
        httponly=True,
        samesite="Strict",
        secure=request.secure or page_address.startswith("https:"),
    )


def _cookie_name(request: web.Request, read_only: bool) -> str:
    """Name a login cookie after the port, as browsers share cookies between two gateways on one machine."""
    return f"plantgate-{request.url.port}" + ("-display" if read_only else "")
