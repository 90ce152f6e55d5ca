"""Reads each tag once."""

import asyncio
from collections.abc import Collection

from msgspec import Struct, structs

from agent.config import Config
from agent.config.sources import tags_of
from agent.records import Scan, Status
from agent.sources.reader import open_reader
from agent.sources.scanner import Scanner


class ProbedTag(Struct, frozen=True):
    value: float | None
    status: Status
    reason: str | None
    code: str | None
    units: str
    source: str


class ProbedSource(Struct, frozen=True):
    url: str
    status: Status
    reason: str | None
    seconds: float  # with connecting


class Probe(Struct, frozen=True):
    tags: dict[str, ProbedTag]
    sources: dict[str, ProbedSource]

    @property
    def sound(self) -> bool:
        return all(tag.status == "good" for tag in self.tags.values())


async def probe(config: Config, only: Collection[str] = ()) -> Probe:
    """All sources at once. Tags that no device gives (formulas, lab tags) are left out."""
    wanted = {
        name: tag for name, tag in config.tags.items() if tag.source in config.sources and (not only or name in only)
    }
    sources = {name: structs.replace(source, subscribe=False) for name, source in config.sources.items()}
    config = structs.replace(config, sources=sources, tags=wanted)
    used = {tag.source for tag in wanted.values()}
    scans = await asyncio.gather(*(_scan_once(name, config) for name in sources if name in used))
    tags = {name: tag for scan in scans for name, tag in _probed_tags(scan, config).items()}
    return Probe({name: tags[name] for name in wanted}, {scan.source: _probed_source(scan, config) for scan in scans})


async def _scan_once(name: str, config: Config) -> Scan:
    tags = tags_of(name, config.tags)
    async with open_reader(name, tags, config) as reader:
        return await Scanner(name, tags, reader, config.clock).scan()


def _probed_tags(scan: Scan, config: Config) -> dict[str, ProbedTag]:
    probed = {}
    for name, value in zip(scan.layout.tags, scan.values.tolist(), strict=True):
        units = config.tags[name].units
        if reason := scan.down or scan.faults.get(name):
            probed[name] = ProbedTag(None, "bad", reason.text, reason.code, units, scan.source)
        else:
            probed[name] = ProbedTag(value, "good", None, None, units, scan.source)
    return probed


def _probed_source(scan: Scan, config: Config) -> ProbedSource:
    url, seconds = config.sources[scan.source].url, round(scan.took, 4)
    return ProbedSource(url, "bad", scan.down.text, seconds) if scan.down else ProbedSource(url, "good", None, seconds)
