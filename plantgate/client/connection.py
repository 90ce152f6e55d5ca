"""This module sends requests to a gateway's HTTP API, and turns each failure into an error that says what to do."""

import base64
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import urllib3
from urllib3 import exceptions

from agent.errors import InputError, PlantgateError, printable
from plantgate.backtest_keywords import FilePath

Query = Sequence[tuple[str, str]]

_LOGIN_HINT = "Check `user` and `password`."


class _Refusal(msgspec.Struct):
    error: str


class Connection:
    """This holds a gateway's address and a login. It keeps no socket open, so it can be pickled and needs no closing.

    It uses no proxy and follows no redirect, so the password goes only to that address. Nothing is sent twice.
    """

    def __init__(
        self, url: str, user: str | None, password: str | None, certificate: FilePath | None, timeout: float
    ) -> None:
        self.url = _check_url(url)
        if (user is None) != (password is None):
            raise InputError("Give both `user` and `password`, or neither.")
        if not timeout > 0:
            raise InputError("`timeout` must be a positive number of seconds.")
        if certificate is not None and not self.url.startswith("https:"):
            raise InputError("`certificate` is for TLS. Begin `url` with https://.")
        login = base64.b64encode(f"{user}:{password}".encode()).decode()
        self._headers = {} if user is None else {"Authorization": f"Basic {login}"}
        self._certificate = certificate
        self._timeout = timeout
        self._tls_context()  # A certificate that cannot be read is refused now.

    def get_json(self, path: str, query: Query = ()) -> Any:
        return self._decode(self._request("GET", path, "application/json", fields=query))

    def get_csv(self, path: str, query: Query) -> bytes:
        return self._request("GET", path, "text/csv", fields=query)

    def post_json(self, path: str, document: Mapping[str, object]) -> Any:
        return self._decode(self._request("POST", path, "application/json", json=document))

    def _request(self, method: str, path: str, content_type: str, **content: Any) -> bytes:
        try:
            with urllib3.PoolManager(ssl_context=self._tls_context(), timeout=self._timeout, retries=False) as pool:
                response = pool.request(method, f"{self.url}/{path}", headers=self._headers, **content)
        except exceptions.HTTPError as error:
            raise PlantgateError(self._describe_failure(error, is_change=method == "POST")) from None
        if response.status != 200:
            raise self._refusal(response)
        if not response.headers.get("Content-Type", "").startswith(content_type):
            raise self._not_a_gateway()
        return response.data

    def _tls_context(self) -> ssl.SSLContext | None:
        if not self.url.startswith("https:"):
            return None
        try:
            return ssl.create_default_context(cafile=self._certificate)
        except ssl.SSLError:
            raise InputError(f"`certificate`: {self._certificate} holds no certificate in PEM form.") from None
        except OSError as error:
            raise InputError(f"`certificate`: {self._certificate} cannot be read: {error.strerror}.") from None

    def _describe_failure(self, error: exceptions.HTTPError, is_change: bool) -> str:
        cause = error.args[0] if isinstance(error, exceptions.SSLError) else error.__cause__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"The certificate of {self.url} is not trusted: {cause.verify_message.rstrip('.')}. "
                "Pass it, or its authority's, as `certificate`, and use a name in `url` that it was made for."
            )
        if isinstance(error, exceptions.ConnectTimeoutError):  # which a refused connection is too
            why = getattr(cause, "strerror", None) or f"no answer in {self._timeout:g} s"
            return f"{self.url} cannot be reached: {why}. Check `url`, and that the daemon is running."
        doubt = " The change may have been made: look at `results` before you repeat it." if is_change else ""
        if isinstance(error, exceptions.TimeoutError):
            return f"{self.url} did not answer in {self._timeout:g} s. Give a longer `timeout`.{doubt}"
        return f"The connection to {self.url} broke. Check whether `url` needs http:// or https://.{doubt}"

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> PlantgateError:
        """Give the gateway's own sentence if the answer has one. A proxy's answer has none."""
        if response.status == 404:
            return PlantgateError(f"{self.url} has no such API. Check `url`, and that the gateway has this release.")
        text = f"{self.url} answered with status {response.status}. Check `url`, and that the daemon is running."
        with suppress(msgspec.DecodeError, UnicodeError):
            text = printable(msgspec.json.decode(response.data, type=_Refusal).error)
        if response.status == 401:
            return InputError(f"{text} {_LOGIN_HINT}")
        return InputError(text) if response.status in (400, 403, 413) else PlantgateError(text)

    def _decode(self, content: bytes) -> Any:
        try:
            return msgspec.json.decode(content, type=dict[str, Any])
        except (msgspec.DecodeError, UnicodeError):
            raise self._not_a_gateway() from None

    def _not_a_gateway(self) -> PlantgateError:
        return PlantgateError(f"{self.url} does not answer as a gateway does. Check `url`.")


def _check_url(url: str) -> str:
    """Return the address with no slash at its end. An error never repeats it, since it may hold a password."""
    example = '`url` must be the address of the gateway\'s page, such as "https://kiln-1:8750".'
    try:
        parts = urllib3.util.parse_url(url)
    except exceptions.LocationParseError:
        raise InputError(example) from None
    if parts.auth:
        raise InputError("`url` must not hold a login. Pass that as `user` and `password`.")
    if parts.scheme not in ("http", "https") or not parts.host:
        raise InputError(example)
    return parts._replace(query=None, fragment=None).url.rstrip("/")
