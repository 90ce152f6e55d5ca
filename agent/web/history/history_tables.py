"""This module renders one page of the history as an HTML table."""

from functools import partial

from agent.clock import format_local, iso
from agent.config import Config
from agent.reports.documents import templates
from agent.service.input_checks import lab_names
from agent.store.lab.result_search import FoundResult
from agent.store.rows import Period
from agent.store.store_reader import StoreReader
from agent.web.history.history_search import HistorySearch, format_cursor

ROWS_PER_PAGE = 20
_TREND_MARGIN = 4 * 3600  # seconds on either side of a row, in the trend that its time leads to


def results_table(search: HistorySearch, config: Config) -> str:
    """Render a page of lab results, each with its audit trail."""
    with StoreReader(config.plant.data_dir) as reader:
        page = search.results(reader, config, ROWS_PER_PAGE)
        trails = {found.row.id: reader.revisions(found.row.id) for found in page.rows}
    return _render("results", config, page=page, trails=trails, search=search, estimate_of=estimate_of)


def periods_table(search: HistorySearch, config: Config) -> str:
    """Render a page of alarms and faults."""
    with StoreReader(config.plant.data_dir) as reader:
        page = search.periods(reader, config, ROWS_PER_PAGE)
    return _render("periods", config, page=page, length_of=partial(length_of, now=config.clock.now()))


def estimate_of(found: FoundResult) -> tuple[float | None, bool]:
    """Give a result's estimate unless it was bad, and whether that was replayed rather than published."""
    estimate = found.row.estimate
    if estimate is None:
        return found.replayed, found.replayed is not None
    return None if estimate.status == "bad" else estimate.value, estimate.is_replayed


def length_of(period: Period, now: float) -> float:
    """Give the seconds for which an alarm or a fault lasted, or has lasted so far."""
    return max((now if period.end is None else period.end) - period.start, 0.0)


def _render(name: str, config: Config, **context: object) -> str:
    return (
        templates("agent.web")
        .get_template(f"history/{name}.html")
        .render(
            config=config,
            format_time=partial(format_local, zone=config.plant.zone),
            result_names=lab_names(config),
            format_cursor=format_cursor,
            trend_around=_trend_around,
            **context,
        )
    )


def _trend_around(start: float, end: float | None) -> dict[str, str]:
    """Give the parameters of a trend that shows a span, which goes on if it has no end."""
    parameters = {"start": iso(round(start - _TREND_MARGIN))}
    return parameters if end is None else parameters | {"end": iso(round(end + _TREND_MARGIN))}
