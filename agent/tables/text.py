"""Bytes to text."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from agent.errors import InputError

CHUNK_BYTES = 4_000_000

# A few accented letters cannot tell cp1252 from its neighbours, so it is the only Latin code page that is tried.
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251", "gb18030")
_OTHER_SCRIPT = re.compile(rb"[\x80-\xff]{4,}")


def decode(content: bytes, name: str) -> str:
    try:
        return re.sub("\r\n?", "\n", tidied(content.decode(_encoding(content, name))))
    except UnicodeError:
        raise InputError(f"{name}: this is not text in a usual encoding. Save it as UTF-8.") from None


def decoded_chunks(path: Path, encoding: str | None) -> Iterator[str]:
    """The file in pieces of bounded size. Its encoding is settled by the first piece that is not plain ASCII."""
    decoder = None
    with path.open("rb") as file:
        while content := file.read(CHUNK_BYTES) + file.readline(CHUNK_BYTES):
            if decoder is None and (encoding or not content.isascii() or b"\0" in content[:2]):
                decoder = codecs.getincrementaldecoder(encoding or _encoding(content, str(path)))()
            try:
                text = decoder.decode(content) if decoder else content.decode("ascii")
            except UnicodeError:
                raise InputError(f"{path}: this is not text in one usual encoding. Pass --encoding NAME.") from None
            yield tidied(text)


def tidied(text: str) -> str:
    """Without what cannot be seen, and would make two names that look the same differ."""
    return text.replace("\ufeff", "").replace("\0", "").replace("\xa0", " ")


def _encoding(content: bytes, name: str) -> str:
    wide = b"\0" in content[:1000]
    # UTF-8 proves itself, and the detector's tables would cost the daemon 30 MB.
    if not wide and len(content.decode("utf-8", "ignore").encode()) == len(content):
        return "utf-8"
    import chardet

    # Among columns of digits, the words that tell are too few to be noticed.
    sample = content[:4096] if wide else b" ".join(_OTHER_SCRIPT.findall(content))
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS, empty_input_encoding="cp1252")["encoding"]
    if encoding is None:
        raise InputError(f"{name}: this is not a text file.")
    return encoding
