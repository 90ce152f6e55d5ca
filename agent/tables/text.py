"""Bytes to text."""

from agent.errors import InputError


def decode(content: bytes, name: str) -> str:
    import charset_normalizer

    best = charset_normalizer.from_bytes(content).best()
    if best is None:
        raise InputError(f"{name}: this is not a text file.")
    return str(best)
