"""This module writes a backtest's draft config: what was tried, with only the addresses left to fill in."""

import hashlib
from pathlib import Path
from typing import Any

import tomli_w
from msgspec import NODEFAULT, structs

from agent.atomic_write import write_atomically
from agent.backtest.plant_record import PlantRecord
from agent.config import Config
from agent.config.lab import LabSettings
from agent.config.mistakes import table_heading
from agent.config.tags import Tag
from agent.config.values import ConfigTable, Duration, duration_text, fields_of
from agent.tables.read_options import LAB_ROLES, ReadOptions

_NEW_SOURCE = "control_system"
_CHECKSUM_LENGTH = 12  # hexadecimal digits

_INTRODUCTION = """\
# This is a draft config for what `plantgate backtest` tried. `plantgate check --config FILE` lists what it lacks.
# `plantgate init -` shows every other key. Once you have edited this file, no backtest writes over it."""
_ZONE_PROMPT = '# timezone = "Europe/Madrid"  # the plant\'s; until it is set, times that state no offset are refused'
_URL_PROMPT = 'url = ""  # fill in: "opc.tcp://host:4840" or "modbus+tcp://host:502"'
_ADDRESS_PROMPT = '# fill in: node = "..." for OPC UA, or address = 100 and type = "float32" for Modbus'


def write_draft(text: str, path: Path) -> bool:
    """Write the draft, and return True. Return False if the path holds anything but an unedited draft."""
    if path.exists() and not _is_unedited_draft(path):
        return False
    body = text.encode()
    write_atomically(path, _checksum_line(body) + body)
    return True


def _is_unedited_draft(path: Path) -> bool:
    first_line, newline, body = path.read_bytes().partition(b"\n")
    return first_line + newline == _checksum_line(body)


def _checksum_line(body: bytes) -> bytes:
    return f"# Draft {hashlib.sha256(body).hexdigest()[:_CHECKSUM_LENGTH]}\n".encode()


def draft_text(record: PlantRecord) -> str:
    """Write out the tables. The sources and addresses of a config that the backtest was given are carried over."""
    given = record.given_config
    tags = {name: given.tags.get(name, tag) for name, tag in record.related_config.tags.items()}
    used_sources = {tag.source for tag in tags.values()}
    sources = {name: source for name, source in given.sources.items() if name in used_sources}
    new_source = _NEW_SOURCE
    while new_source in sources:
        new_source += "_2"
    blocks = [_INTRODUCTION, _plant_block(record)]
    blocks += [_block(table_heading("sources", name), source) for name, source in sources.items()]
    if any(map(_lacks_address, tags.values())):
        blocks.append(f"{table_heading('sources', new_source)}\n{_URL_PROMPT}")
    for name, tag in tags.items():
        heading = table_heading("tags", name)
        if _lacks_address(tag):
            blocks.append(f"{_block(heading, structs.replace(tag, source=new_source))}\n{_ADDRESS_PROMPT}")
        else:
            blocks.append(_block(heading, tag))
    target = record.config.targets[record.target]
    target = structs.replace(target, units=target.units or record.lab_units)
    blocks.append(_block(table_heading("targets", record.target), target))
    related = {name: other for name, other in record.related_config.targets.items() if name != record.target}
    blocks += [_block(table_heading("targets", name), other) for name, other in related.items()]
    lab = _lab_settings(given, record.read_options, names={record.target, *related, *tags})
    if lab != LabSettings():
        blocks.append(_block("[lab]", lab))
    return "\n\n".join(blocks) + "\n"


def _lacks_address(tag: Tag) -> bool:
    return tag.source is None and tag.is_measured


def _plant_block(record: PlantRecord) -> str:
    """Write `[plant]`. A backtest may assume UTC, but a gateway may not, so only a zone that was stated goes in."""
    plant = record.config.plant
    options = record.read_options
    zone = options.timezone or options.lab_timezone or record.given_config.plant.timezone
    keys = {"name": plant.name, "timezone": zone, "data_dir": plant.data_dir, "bin": plant.bin}
    lines = [_key_line(key, value) for key, value in keys.items() if value is not None]
    return "\n".join(["[plant]", *lines, *([] if zone else [_ZONE_PROMPT])])


def _lab_settings(given: Config, options: ReadOptions, names: set[str]) -> LabSettings:
    """Return `[lab]` with the options by which the lab's file was read, so that its next files are read alike."""
    chosen: dict[str, Any] = {
        "timezone": options.lab_timezone if options.timezone not in (None, options.lab_timezone) else None,
        "dates": options.lab_dates or options.dates,
        "decimal": options.decimal,
        "encoding": options.lab_encoding or options.encoding,
        "sheet": options.sheet,
        "columns": {role: name for role, name in options.columns.items() if role in LAB_ROLES},
        "point": options.point,
        "approved": options.approved,
        "zeros": options.zeros,
    }
    stated = {key: value for key, value in chosen.items() if value}
    aliases = {alias: name for alias, name in given.lab.aliases.items() if name in names}
    return structs.replace(given.lab, aliases=aliases, sources={}, **stated)


def _block(heading: str, table: ConfigTable) -> str:
    """Write a table's heading, and each of its keys that differs from its default."""
    lines = [heading]
    for key, field in fields_of(type(table)).items():
        default = field.default if field.default_factory is NODEFAULT else field.default_factory()
        value = getattr(table, key)
        if value != default:
            lines.append(_key_line(key, value))
    return "\n".join(lines)


def _key_line(key: str, value: object) -> str:
    return f"{key} = {_toml_value(value)}"


def _toml_value(value: object) -> str:
    """Write a value on one line, as a person would. tomli-w does the quoting."""
    if isinstance(value, dict):
        return "{ " + ", ".join(_key_line(_toml_value(key), inner) for key, inner in value.items()) + " }"
    if isinstance(value, tuple):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    if isinstance(value, Duration):
        value = duration_text(value)
    elif isinstance(value, Path):
        value = str(value)
    return tomli_w.dumps({"key": value}).removeprefix("key = ").rstrip("\n")
