"""This module stores the page's logins in the data folder, one file each, so that they survive a restart.

A file is named by the SHA-256 digest of its login's token, so nobody can log in with what the folder holds.
"""

import logging
from pathlib import Path

import msgspec

from agent.web.access.private_files import delete_durably, write_durably

log = logging.getLogger(__name__)


class Login(msgspec.Struct, frozen=True):
    """A login records that a user gave the right password at the time `since`."""

    name: str
    account_digest: str  # of the user's account: a new password, new rights or a removal ends the login
    read_only: bool
    since: float


class LoginFiles:
    """This class reads, writes and deletes the stored logins, by the digests of their tokens."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "logins"

    def load(self) -> dict[str, Login]:
        """Return the stored logins, oldest first. The user of a damaged file has to log in again."""
        logins = {}
        for path in self._folder.glob("[0-9a-f]*"):
            try:
                logins[path.name] = msgspec.json.decode(path.read_bytes(), type=Login)
            except (OSError, ValueError) as error:
                log.warning("The login %s cannot be read, and is ended: %s", path, error)
        return dict(sorted(logins.items(), key=lambda entry: entry[1].since))

    def save(self, digest: str, login: Login) -> None:
        write_durably(self._folder / digest, msgspec.json.encode(login))

    def delete(self, digest: str) -> None:
        if (self._folder / digest).exists():
            delete_durably(self._folder / digest)
