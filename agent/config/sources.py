"""Settings of sources and their tags."""

import math
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from agent.config.values import Duration, Section

LAB = "lab"  # the source of tags whose values are lab results
MAX_SOURCES = 1000

Table = Literal["holding", "input", "coil", "discrete"]
Type = Literal["int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64", "bool"]
Order = Literal["ABCD", "CDAB", "BADC", "DCBA"]
Security = Literal["none", "sign", "encrypt"]

BIT_TABLES = ("coil", "discrete")
WIDTHS: dict[Type, int] = {"bool": 1, "int16": 1, "uint16": 1, "int32": 2, "uint32": 2, "float32": 2}
WIDTHS |= {"int64": 4, "uint64": 4, "float64": 4}
NODE_ID = re.compile(
    r"(?:ns=(?P<index>\d{1,5});|nsu=(?P<uri>[^;]+);)?"
    r"(?P<id>i=\d{1,10}|s=(?s:.+)|g=[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|"
    r"b=(?=.)(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)"
)

_PORTS = {"modbus+tcp": 502, "modbus+rtutcp": 502, "opc.tcp": 4840}
_URLS = "modbus+tcp://host:port, modbus+rtutcp://host:port, modbus+rtu:///dev/ttyUSB0 or opc.tcp://host:port"
_SERIAL_KEYS = ("baud", "parity", "stop_bits", "echo")
_MODBUS_KEYS = ("unit", "order", "max_registers", "max_bits", "max_gap", "pause", *_SERIAL_KEYS)
_LOGIN_KEYS = ("username", "password_file", "password_credential", "user_certificate", "user_key")
_OPCUA_KEYS = ("server_certificate", "subscribe", "max_nodes", *_LOGIN_KEYS)
_LIMITS = {"unit": (0, 255), "max_registers": (1, 125), "max_bits": (1, 2000), "max_gap": (0, 2000)}
_LIMITS |= {"baud": (50, 4_000_000), "max_nodes": (1, 50_000)}

Mistakes = Iterator[tuple[str, str]]


class Source(Section, frozen=True):
    url: str
    every: Duration = Duration(10)
    timeout: Duration = Duration(2)

    unit: int = 1
    order: Order = "ABCD"  # of the tags that name none
    max_registers: int = 125
    max_bits: int = 2000
    max_gap: int = 16  # unwanted addresses that a request may cover, to save another request
    pause: Duration = Duration(0)
    baud: int = 9600
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    echo: bool = False  # the adapter hears what it sends

    security: Security = "encrypt"
    server_certificate: Path | None = None  # in place of the one that `plantgate cert trust` pins
    username: str | None = None
    password_file: Path | None = None
    password_credential: str | None = None
    user_certificate: Path | None = None
    user_key: Path | None = None
    subscribe: bool = False
    max_nodes: int = 1000

    @property
    def scheme(self) -> str:
        return self.url.partition("://")[0].lower()

    @property
    def is_opcua(self) -> bool:
        return self.scheme == "opc.tcp"

    @property
    def is_serial(self) -> bool:
        return self.scheme == "modbus+rtu"

    @property
    def endpoint(self) -> tuple[str, int]:
        """The host and port, or the serial device and 0."""
        if self.is_serial:
            return self.url.partition("://")[2], 0
        parts = urlsplit(self.url)
        return parts.hostname or "", _PORTS[self.scheme] if parts.port is None else parts.port


class Tag(Section, frozen=True):
    """Read from a `source`, or computed by a `formula`. With neither it comes only from files."""

    source: str | None = None
    formula: str | None = None
    units: str = ""
    range: tuple[float, float] | None = None
    aliases: tuple[str, ...] = ()  # its names in historians' files
    renamed_from: str | None = None  # keeps its history under a new name
    max_age: Duration = Duration(24 * 3600)  # how long a lab tag's result is held
    scale: float = 1.0
    offset: float = 0.0
    sentinels: tuple[float, ...] = ()  # raw values that mean "no reading"
    table: Table = "holding"
    address: int | None = None
    type: Type | None = None
    order: Order | None = None
    bit: int | None = None  # 0 is the least significant
    node: str | None = None

    @property
    def wire_type(self) -> Type:
        return self.type or ("bool" if self.table in BIT_TABLES else "uint16")


def tags_of(source: str, tags: Mapping[str, Tag]) -> dict[str, Tag]:
    return {name: tag for name, tag in tags.items() if tag.source == source}


def node_mistakes(key: str, node: str) -> Mistakes:
    match = NODE_ID.fullmatch(node)
    if not match or int(match["index"] or 0) >= 2**16 or (match["id"][0] == "i" and int(match["id"][2:]) >= 2**32):
        yield key, f'"{node}" is not a node id. Write it as "nsu=urn:example:kiln;s=Kiln.Current" or "ns=2;i=1001"'


def mistakes(sources: Mapping[str, Source], tags: Mapping[str, Tag]) -> Mistakes:
    """Each key that is wrong in the light of the others, with a hint."""
    if len(sources) > MAX_SOURCES:
        yield "sources", f"there are {len(sources):,}, and the limit is {MAX_SOURCES:,}. Share them between gateways"
    if LAB in sources:
        yield f"sources.{LAB}", "this name is kept for tags whose values are lab results. Choose another"
    reachable: dict[str, Source] = {}
    for name, source in sources.items():
        if hint := _url_mistake(source):
            yield f"sources.{name}.url", hint
        else:
            reachable[name] = source
        yield from ((f"sources.{name}.{key}", hint) for key, hint in _source_mistakes(source, name in reachable))
    yield from _line_mistakes(reachable)
    for name, tag in tags.items():
        if tag.source not in (None, LAB) and tag.source not in sources:
            yield f"tags.{name}.source", f'there is no source "{tag.source}". Add [sources.{tag.source}]'
        yield from ((f"tags.{name}.{key}", hint) for key, hint in _tag_mistakes(tag, reachable.get(tag.source or "")))


def _url_mistake(source: Source) -> str | None:
    """The hint never repeats the url, which may hold a password."""
    if source.is_serial:
        path = source.endpoint[0]
        return None if re.fullmatch(r"/[^?\0]+", path) else "name the device alone, as in modbus+rtu:///dev/ttyUSB0"
    if "@" in source.url:
        return "a url is shown in logs, so it cannot hold a login. Use username and password_file"
    try:
        if all(source.endpoint) and source.endpoint[0].encode("idna") and source.url.isprintable():
            extra = not source.is_opcua and urlsplit(source.url)[2:] not in (("", "", ""), ("/", "", ""))
            return "it ends after the port. The unit and other settings have keys of their own" if extra else None
    except (KeyError, ValueError):
        pass
    return f"this is not a source's address. Write {_URLS}"


def _source_mistakes(source: Source, reachable: bool) -> Mistakes:
    for key in ("every", "timeout"):
        if getattr(source, key) < 0.01:
            yield key, 'it must be at least "10ms"'
    for key, (low, high) in _LIMITS.items():
        if not low <= getattr(source, key) <= high:
            yield key, f"{getattr(source, key)} is not from {low} to {high}"
    if not reachable:
        return
    if source.is_opcua:
        yield from _misplaced(source, Source(""), _MODBUS_KEYS, "a Modbus source")
        yield from _login_mistakes(source)
        return
    yield from _misplaced(source, Source(""), _OPCUA_KEYS, "an OPC UA source")
    if source.security == "sign":
        yield "security", "Modbus has no security. Remove it"
    if not source.is_serial:
        yield from _misplaced(source, Source(""), _SERIAL_KEYS, "a modbus+rtu source")
    if source.unit == 0 and source.scheme != "modbus+tcp":
        yield "unit", "on a serial line 0 is the broadcast address, which no device answers. Use the device's own"


def _login_mistakes(source: Source) -> Mistakes:
    if source.password_file and source.password_credential:
        yield "password_credential", "the password comes from a file or a credential, not both. Remove one"
    if (source.password_file or source.password_credential) and not source.username:
        yield "username", "missing, though there is a password. Add it"
    if bool(source.user_certificate) != bool(source.user_key):
        yield "user_key", "a certificate login needs both user_certificate and user_key"
    if source.user_certificate and source.username:
        yield "username", "log in by name or by certificate, not both. Remove one"


def _line_mistakes(sources: Mapping[str, Source]) -> Mistakes:
    first: dict[tuple[str, int], str] = {}
    for name, source in sources.items():
        other = first.setdefault(source.endpoint, name) if source.is_serial else name
        for key in _SERIAL_KEYS:
            if getattr(source, key) != getattr(sources[other], key):
                yield f"sources.{name}.{key}", f"it differs from sources.{other}, on the same line. Make them agree"


def _misplaced(section: Section, blank: Section, keys: tuple[str, ...], owner: str) -> Mistakes:
    yield from (
        (key, f"only {owner} has this. Remove it") for key in keys if getattr(section, key) != getattr(blank, key)
    )


def _tag_mistakes(tag: Tag, source: Source | None) -> Mistakes:
    if tag.range and not tag.range[0] < tag.range[1]:
        yield "range", "the first number must be below the second"
    if not tag.scale or not math.isfinite(tag.scale):
        yield "scale", "it must be a finite number other than zero"
    if not math.isfinite(tag.offset):
        yield "offset", "it must be a finite number"
    if tag.source is None and (tag.address is not None or tag.node):
        yield "source", "missing, so the tag would never be read. Name the source that has it"
    elif tag.source in (None, LAB):
        yield from _misplaced(tag, _BLANK_TAG, ("scale", "offset", "sentinels"), "a tag that is read from a device")
    elif source and source.is_opcua:
        yield from _misplaced(tag, _BLANK_TAG, ("table", "address", "type", "order", "bit"), "a Modbus tag")
        yield from node_mistakes("node", tag.node) if tag.node else [("node", "missing. `plantgate browse` lists them")]
    elif source:
        yield from _misplaced(tag, _BLANK_TAG, ("node",), "an OPC UA tag")
        yield from _register_mistakes(tag, source)


def _register_mistakes(tag: Tag, source: Source) -> Mistakes:
    kind, width = tag.wire_type, WIDTHS[tag.wire_type]
    if tag.address is None:
        yield "address", "missing. Add it, counting from 0 as on the wire"
    elif not 0 <= tag.address <= 2**16 - width:
        yield "address", f"{tag.address} is not from 0 to {2**16 - width}. A manual's 40101 or 400101 is address 100"
    if tag.table in BIT_TABLES and (kind != "bool" or tag.bit is not None):
        yield "table", f'a {tag.table} is one bit. Remove type and bit, or use "holding" or "input"'
    elif tag.bit is not None and (kind.startswith("float") or not 0 <= tag.bit < 16 * width):
        yield "bit", f"a {kind} has no bit {tag.bit}. Bits are those of a whole number, and count from 0"
    if tag.order in ("CDAB", "DCBA") and tag.type is None and tag.table not in BIT_TABLES:
        yield "type", f"missing, though the order {tag.order} is that of several registers. Add it"
    if tag.bit is not None and tag.sentinels:
        yield "sentinels", "one bit has no value to spare for this. Remove it"
    if width > source.max_registers > 0:
        yield "type", f"a {kind} takes {width} registers, more than the source's max_registers. Raise that"
    if "int" in kind:
        low = 0 if kind[0] == "u" else -(2 ** (16 * width - 1))
        for sentinel in tag.sentinels:
            if not (float(low) <= sentinel <= float(low + 2 ** (16 * width) - 1) and sentinel == int(sentinel)):
                yield "sentinels", f"{kind} is never {sentinel:g}. Give the raw value, before scale and offset"


_BLANK_TAG = Tag()
