"""This module stores the users of the page. Each has a file in the data folder, which holds a salted scrypt hash."""

import hashlib
import hmac
import re
import secrets
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from agent.errors import InputError
from agent.web.access.private_files import delete_durably, write_durably

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 200
_VALID_NAME = re.compile(r"\w[\w.@-]{0,49}")
_READ_ONLY_MARK = " read-only"
_VALID_FILE = re.compile(rf"(scrypt:[0-9a-f]{{32}}:[0-9a-f]+)({_READ_ONLY_MARK})?")
_UNMATCHABLE_HASH = f"scrypt:{'00' * 16}:"


@dataclass(frozen=True)
class Account:
    """An account is what a user's file holds."""

    password_hash: str
    read_only: bool

    @property
    def digest(self) -> str:
        """This changes whenever the account is set anew, as the hash then has a new salt."""
        return hashlib.sha256(repr((self.password_hash, self.read_only)).encode()).hexdigest()


class Users:
    """This class adds, removes and verifies the users of one gateway."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "users"

    def names(self) -> list[str]:
        return sorted(filter(_VALID_NAME.fullmatch, (path.name for path in self._files())))

    def set(self, name: str, password: str, read_only: bool = False) -> None:
        """Add a user, or replace their password and rights."""
        if not _VALID_NAME.fullmatch(name):
            raise InputError(f"{name!r} cannot be a user's name. Use up to 50 letters and digits, with . _ - or @.")
        if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
            raise InputError(f"A password needs from {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters.")
        content = _hash_password(password, secrets.token_hex(16)) + (_READ_ONLY_MARK if read_only else "")
        write_durably(self._folder / name, content.encode())

    def remove(self, name: str) -> None:
        if name not in self.names():
            raise InputError(f"There is no user {name!r}. `plantgate user list` shows them.")
        delete_durably(self._folder / name)

    def account(self, name: str) -> Account | None:
        """Return the user's account, or None if there is no such user or the file is damaged."""
        try:
            content = (self._folder / name).read_text(errors="replace") if _VALID_NAME.fullmatch(name) else ""
        except FileNotFoundError:
            return None
        fields = _VALID_FILE.fullmatch(content)
        return Account(fields[1], read_only=bool(fields[2])) if fields else None

    def is_read_only(self, name: str) -> bool:
        account = self.account(name)
        return account is not None and account.read_only

    def verify(self, name: str, password: str) -> Account | None:
        """Return the user's account if the password is right. An unknown name takes as long as a known one."""
        account = self.account(name)
        stored = account.password_hash if account else _UNMATCHABLE_HASH
        salt = stored.split(":")[1]
        return account if hmac.compare_digest(_hash_password(password, salt), stored) else None

    def _files(self) -> list[Path]:
        return list(self._folder.iterdir()) if self._folder.exists() else []


def _hash_password(password: str, salt: str) -> str:
    normalised = unicodedata.normalize("NFKC", password).encode(errors="replace")
    # 16 MB for each of five passes: costly for a guesser, and small beside the daemon's memory.
    digest = hashlib.scrypt(normalised, salt=bytes.fromhex(salt), n=2**14, r=8, p=5, dklen=32)
    return f"scrypt:{salt}:{digest.hex()}"
