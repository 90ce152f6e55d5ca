"""Reads the config file."""

import tomllib
from pathlib import Path
from typing import Any

from agent.config.convert import Converter
from agent.config.settings import Config, mistakes
from agent.errors import InputError
from agent.tables.text import decode

MAX_BYTES = 20_000_000


def load_config(path: Path) -> Config:
    """Raises one InputError that lists every mistake. Relative paths are taken from the file's folder."""
    converter = Converter(path.absolute().parent)
    config: Config = converter.convert(_document(path), Config)
    malformed = {key for key, _ in converter.mistakes}
    found = converter.mistakes + [(key, hint) for key, hint in mistakes(config) if key not in malformed]
    if found:
        raise InputError("\n".join(f"{path}: {key}: {hint}{'' if hint[-1] in '.?' else '.'}" for key, hint in found))
    return config


def _document(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Pass --config FILE, or write one with `plantgate init`.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a config may be at most {MAX_BYTES // 10**6} MB.")
    try:
        return tomllib.loads(decode(content, str(path)))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None
