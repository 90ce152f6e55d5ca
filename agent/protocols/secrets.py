"""Passwords, which are kept out of the config. No message here holds one."""

import os
from pathlib import Path

from agent.errors import InputError

MAX_BYTES = 4096


def read_secret(file: Path | None, credential: str | None) -> str | None:
    """From a file, or from a systemd credential. None when neither is named."""
    if credential:
        folder = os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise InputError(
                f'the credential "{credential}" was not passed. Add LoadCredential={credential}:FILE to the unit, '
                "or set CREDENTIALS_DIRECTORY to the folder that holds it"
            )
        file = Path(folder, credential)
    if file is None:
        return None
    try:
        with file.open(encoding="utf-8-sig") as lines:
            return lines.readline(MAX_BYTES).rstrip("\n")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. It should hold the password, and be readable by us") from None
    except UnicodeError:
        raise InputError(f"{file}: this is not UTF-8 text. Save the password again") from None
