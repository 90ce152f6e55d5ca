"""This module begins and ends the page's logins, and limits how often a password may be tried."""

import asyncio
import hashlib
import hmac
import logging
import secrets
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web
from msgspec.structs import replace

from agent.web.access.login_files import Login, LoginFiles
from agent.web.access.users import Users

CHANGE_LOGIN_SECONDS = 12 * 3600  # a login may change lab results for this long
READ_LOGIN_SECONDS = 30 * 86400  # and may read the page for this long, or for ever if it is read-only
_MAX_ATTEMPTS_PER_NAME = 5
_MAX_ATTEMPTS_PER_ADDRESS = 20
_ATTEMPT_WINDOW_SECONDS = 300
_MAX_WAITING = 8
_MAX_LOGINS = 1000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class NewLogin:
    """This is what a browser gets for the right password."""

    token: str
    read_only: bool
    warning: str | None  # why the login will not survive a restart


@dataclass(frozen=True)
class _Attempt:
    time: float
    address: str
    name: str


class Logins:
    """This class checks passwords, and maps each login's token to its user."""

    def __init__(self, users: Users, files: LoginFiles, now: Callable[[], float] = time.time) -> None:
        self._users = users
        self._files = files
        self._now = now
        self._logins = files.load()  # by the digests of their tokens, oldest first
        self._programs: dict[str, tuple[bytes, Login]] = {}  # by name: the password's HMAC, and its login
        self._attempts: list[_Attempt] = []
        self._key = secrets.token_bytes()
        self._hashing = asyncio.Lock()
        self._waiting = 0

    async def log_in(self, name: str, password: str, address: str) -> NewLogin:
        """Check the password, and begin a login. `address` is the client's IP address."""
        login = await self._check_password(name, password, address)
        token = secrets.token_urlsafe()
        self._logins[_digest(token)] = login
        warning = None
        try:
            await self._make_room()
            await asyncio.to_thread(self._files.save, _digest(token), login)
        except OSError as error:  # a full disk must not keep people from the page that reports it
            warning = f"The login of {name} will end at the next restart, as it cannot be stored: {error.strerror}."
            log.warning("%s", warning)
        return NewLogin(token, login.read_only, warning)

    async def log_out(self, token: str) -> None:
        try:
            await self._end(_digest(token))
        except OSError as error:
            log.warning("A login has ended, but a restart will bring it back, as its file remains: %s", error)

    def find(self, token: str) -> Login | None:
        """Return the token's login, if that may still read."""
        login = self._logins.get(_digest(token))
        return login if login and self._may_read(login) else None

    def may_change(self, login: Login) -> bool:
        """Say whether a login may change lab results. One from the future may not, as its age is unknown."""
        return not login.read_only and 0 <= self._now() - login.since < CHANGE_LOGIN_SECONDS

    async def check_basic_auth(self, name: str, password: str, address: str) -> Login:
        """Check the password that a program sends with each request, and return a login that begins now.

        A right password is remembered in memory, since hashing it is slow on purpose.
        """
        fingerprint = hmac.digest(self._key, repr(password).encode(), "sha256")
        known_fingerprint, login = self._programs.get(name, (b"", None))
        if not (login and hmac.compare_digest(fingerprint, known_fingerprint) and self._may_read(login)):
            login = await self._check_password(name, password, address)
            self._programs[name] = fingerprint, login
        return replace(login, since=self._now())

    def _may_read(self, login: Login) -> bool:
        account = self._users.account(login.name)
        if account is None or account.digest != login.account_digest:
            return False
        return login.read_only or self._now() - login.since < READ_LOGIN_SECONDS

    async def _check_password(self, name: str, password: str, address: str) -> Login:
        self._count_attempt(address, name)
        self._waiting += 1
        try:
            async with self._hashing:
                account = await asyncio.to_thread(self._users.verify, name, password)
        finally:
            self._waiting -= 1
        if account is None:
            log.warning("A login from %s failed.", address)
            raise web.HTTPUnauthorized(text="The name or the password is wrong.")
        self._attempts = [attempt for attempt in self._attempts if (attempt.address, attempt.name) != (address, name)]
        return Login(name, account.digest, account.read_only, self._now())

    async def _make_room(self) -> None:
        """End the oldest login of the user who has most, if there are too many. So nobody crowds out a display."""
        if len(self._logins) > _MAX_LOGINS:
            busiest, _ = Counter(login.name for login in self._logins.values()).most_common(1)[0]
            await self._end(next(digest for digest, login in self._logins.items() if login.name == busiest))

    async def _end(self, digest: str) -> None:
        if self._logins.pop(digest, None):
            await asyncio.to_thread(self._files.delete, digest)

    def _count_attempt(self, address: str, name: str) -> None:
        """Record an attempt to log in, or refuse it if there have been too many.

        An attempt is counted before its password is checked, so that sending many at once gains nothing.
        Attempts are counted by address, so that a stranger cannot lock a user out.
        """
        now = self._now()
        self._attempts = [attempt for attempt in self._attempts if 0 <= now - attempt.time < _ATTEMPT_WINDOW_SECONDS]
        names = [attempt.name for attempt in self._attempts if attempt.address == address]
        if names.count(name) >= _MAX_ATTEMPTS_PER_NAME or len(names) >= _MAX_ATTEMPTS_PER_ADDRESS:
            minutes = _ATTEMPT_WINDOW_SECONDS // 60
            raise web.HTTPTooManyRequests(text=f"Too many wrong passwords. Wait {minutes} minutes.")
        if self._waiting >= _MAX_WAITING:
            raise web.HTTPTooManyRequests(text="Too many logins at once. Try again.")
        self._attempts.append(_Attempt(now, address, name))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
