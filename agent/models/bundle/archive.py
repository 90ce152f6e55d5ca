"""The zip file: a manifest, a graph and their checksums. It is read in memory and never unpacked."""

import hashlib
import io
import zipfile
import zlib
from pathlib import Path

import msgspec

from agent.errors import InputError
from agent.models.bundle.manifest import FORMAT, Manifest

MAX_BYTES = 32_000_000
MANIFEST, GRAPH, CHECKSUMS = "manifest.json", "model.onnx", "SHA256SUMS"
_LIMITS = {MANIFEST: 8_000_000, GRAPH: MAX_BYTES, CHECKSUMS: 1000}
_COPY_AGAIN = "Copy it again, or make it again with plantgate-export"


class Refusal(Exception):
    """Why a bundle cannot be trusted, and what to do."""


class _Version(msgspec.Struct):
    format: int


def read_bundle_file(path: Path) -> bytes:
    """Its content, without reading all of some huge file that was named by mistake."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a bundle is at most {MAX_BYTES // 10**6} MB. Name a file made by plantgate-export.")
    return content


def write_archive(manifest: Manifest, graph: bytes) -> bytes:
    """The same manifest and graph always give the same bytes."""
    members = {MANIFEST: msgspec.json.encode(manifest), GRAPH: graph}
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, member in (members | {CHECKSUMS: _checksums(members)}).items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, member, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def read_archive(content: bytes) -> tuple[Manifest, bytes]:
    if len(content) > MAX_BYTES:
        raise Refusal(f"it is over the limit of {MAX_BYTES // 10**6} MB. Train a smaller network")
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = _members(archive)
        if members[CHECKSUMS] != _checksums(members):
            raise Refusal(f"its checksums do not match, so it was changed or damaged. {_COPY_AGAIN}")
        return msgspec.json.decode(members[MANIFEST], type=Manifest), members[GRAPH]
    except (msgspec.DecodeError, RecursionError) as error:
        raise Refusal(f"its manifest cannot be used: {error}. Make it again with plantgate-export") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OverflowError, RuntimeError, ValueError):
        raise Refusal(f"it is not a bundle, or it is cut short or damaged. {_COPY_AGAIN}") from None


def _members(archive: zipfile.ZipFile) -> dict[str, bytes]:
    manifest = _member(archive, MANIFEST)
    # The version comes first: a later format may have other members and other keys.
    if (version := msgspec.json.decode(manifest, type=_Version).format) != FORMAT:
        raise Refusal(f"it has format {version}, and this plantgate reads format {FORMAT}. Upgrade plantgate")
    if sorted(archive.namelist()) != sorted(_LIMITS):
        raise Refusal(f"it must hold {', '.join(_LIMITS)} and nothing else. Make it again with plantgate-export")
    return {MANIFEST: manifest, GRAPH: _member(archive, GRAPH), CHECKSUMS: _member(archive, CHECKSUMS)}


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    entry = archive.getinfo(name)
    if entry.file_size > _LIMITS[name]:
        raise Refusal(f"its {name} is over the limit of {_LIMITS[name]:,} bytes. Train a smaller network")
    # zipfile bounds what it inflates only for these two methods, and only when asked for so many bytes.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refusal("it is not compressed with deflate. Make it again with plantgate-export")
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)


def _checksums(members: dict[str, bytes]) -> bytes:
    return "".join(f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in (MANIFEST, GRAPH)).encode()
