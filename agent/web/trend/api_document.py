"""This module builds the document that `/api/trend` gives to programs."""

from msgspec.structs import asdict

from agent.clock import iso
from agent.config import Config
from agent.store.rows import LabRow
from agent.store.store_reader import StoreReader
from agent.web.trend.address import TrendAddress

_MAX_DETAILED_SECONDS = 8 * 86400
_MAX_RESULTS = 250


def trend_document(address: TrendAddress, config: Config) -> dict[str, object]:
    """Return the JSON fields of `/api/trend`."""
    start, end = address.times(config, config.clock.now())
    with StoreReader(config.plant.data_dir) as reader:
        trend = reader.trend(address.target, start, end)
        results = _results_if_few(reader, address.target, start, end)
    return {
        "target": address.target,
        "units": config.targets[address.target].units,
        "start": iso(start),
        "end": iso(end),
        "step": trend.step,
        "points": [asdict(point) | {"time": iso(point.time)} for point in trend.points],
        "lab": None if results is None else [result_document(row) for row in results],
    }


def _results_if_few(reader: StoreReader, target: str, start: float, end: float) -> list[LabRow] | None:
    """List a span's lab results, unless it is long or they are many. Each step's peaks then stand for them."""
    if end - start > _MAX_DETAILED_SECONDS:
        return None
    rows = reader.results(target, start=start, end=end, limit=_MAX_RESULTS + 1)
    return [row for row in rows if row.result.state != "withdrawn"] if len(rows) <= _MAX_RESULTS else None


def result_document(row: LabRow) -> dict[str, object]:
    """Return the JSON fields of one lab result."""
    result = row.result
    return {
        "id": row.id,
        "sampled_at": iso(result.sampled_at),
        "value": result.value,
        "qualifier": result.qualifier,
        "use": row.effective_use,
    }
