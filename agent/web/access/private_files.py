"""This module writes and deletes the small files of users and logins, so that each change survives a power cut."""

import secrets
from pathlib import Path

from agent.store.disk.paths import make_data_dir, make_folder, open_shared, sync


def write_durably(path: Path, content: bytes) -> None:
    """Replace a file in a folder of the data directory, whole or not at all. Only its owner and group can read it."""
    folder = path.parent
    make_data_dir(folder.parent)
    make_folder(folder)
    draft = folder / f".{secrets.token_hex(8)}"
    try:
        with open_shared(draft) as file:
            file.write(content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(folder)


def delete_durably(path: Path) -> None:
    path.unlink()
    sync(path.parent)
