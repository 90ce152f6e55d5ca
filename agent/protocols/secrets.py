"""Passwords, which are kept out of the config. No message here holds one."""

import os
from pathlib import Path

from agent.errors import InputError

MAX_BYTES = 4096
CREDENTIALS = Path("/etc/plantgate/credentials")


def read_secret(file: Path | None, credential: str | None) -> str | None:
    """From a file, or from a systemd credential. None when neither is named."""
    file = _credential(credential) if credential else file
    if file is None:
        return None
    try:
        with file.open(encoding="utf-8-sig") as lines:
            return lines.readline(MAX_BYTES).rstrip("\n")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. It should hold the password, and be readable by us") from None
    except UnicodeError:
        raise InputError(f"{file}: this is not UTF-8 text. Save the password again") from None


def _credential(name: str) -> Path:
    """Our unit passes a whole folder, whose files systemd renames. A command run by root reads the folder itself."""
    passed = os.environ.get("CREDENTIALS_DIRECTORY")
    places = [Path(passed, name), Path(passed, f"plantgate_{name}")] if passed else [CREDENTIALS / name]
    for place in places:
        if os.access(place, os.F_OK):
            return place
    raise InputError(
        f'there is no credential "{name}". Put the password in {CREDENTIALS / name} and restart the service. '
        "Only root's commands can read it there"
    )
