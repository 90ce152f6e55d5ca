"""This module renders the page and its panels as HTML.

The browser polls for the panels, and replaces those that have changed.
"""

from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice

from markupsafe import Markup

from agent.clock import format_local
from agent.config import Config
from agent.config.tags import LAB
from agent.config.values import Duration
from agent.reports import charts
from agent.reports.documents import templates
from agent.reports.status import phrases
from agent.reports.status.overview import Overview, TargetState
from agent.service.input_checks import lab_names
from agent.service.stored_bins import lab_tags
from agent.store.rows import LabRow
from agent.store.store_reader import StoreReader
from agent.web.advice_grounds import advice_grounds
from agent.web.history.history_search import MAX_TEXT_LENGTH, PERIOD_KINDS, RESULT_KINDS
from agent.web.trend.address import DEFAULT_SPAN, SPANS, drawable_inputs

_GATEWAY_PANELS = ("clock", "alarms", "targets", "tags", "gateway", "log")
_TARGET_PANELS = ("present", "moving", "results", "models", "front")
_MAX_INFLUENCES = 8
_MAX_RESULTS = 7
_MAX_ALARMS = 8
_MAX_TAGS = 500


def login_page() -> str:
    return templates("agent.web").get_template("login.html").render(title="plantgate")


def whole_page(target: str | None, _span: str, config: Config, panels: dict[str, str]) -> str:
    """Render the page around its panels.

    The span is in the panels already. It is an argument only so that it is part of the cache's key.
    """
    return (templates("agent.web").get_template("live.html")).render(
        title=" · ".join(filter(None, (target, config.plant.name, "plantgate"))),
        config=config,
        name=target,
        lab_tags=list(lab_tags(config)),
        spans=[(span, label, int(Duration.parse(span))) for span, label in SPANS.items()],
        default_span=DEFAULT_SPAN,
        inputs=drawable_inputs(config, target) if target else [],
        result_names=lab_names(config),
        result_kinds=RESULT_KINDS,
        period_kinds=PERIOD_KINDS,
        max_search_length=MAX_TEXT_LENGTH,
        panels={name: Markup(html) for name, html in panels.items()},
    )


def draw(target: str | None, span: str, config: Config, overview: Overview) -> dict[str, str]:
    """Render every panel for one target, and return the HTML by name. Links to other targets keep the `span`."""
    now = overview.time.timestamp()
    context = {
        "overview": overview,
        "phrases": phrases,
        "format_time": lambda moment: phrases.format_time(overview, _as_datetime(moment)),
        "clock": format_local(now, config.plant.zone),
        "name": target,
        "span": span,
    }
    with StoreReader(config.plant.data_dir) as reader:
        context |= {"log": reader.alarms(_MAX_ALARMS), "tags": _tag_rows(config, overview, reader, target)}
        if target:
            state = overview.targets[target]
            context |= {
                "target": state,
                "format_value": partial(phrases.format_value, state),
                "influences": phrases.ranked_influences(state)[:_MAX_INFLUENCES],
                "gauge": _gauge(state),
                "advice_grounds": advice_grounds(overview, target),
                "front": charts.front(state.front, state.neurons, "serving", height=130) if state.front else None,
                "results": _result_rows(config, reader, target, state),
            }
    names = _GATEWAY_PANELS + (_TARGET_PANELS if target else ())
    return {name: templates("agent.web").get_template(f"panels/{name}.html").render(context) for name in names}


def _as_datetime(moment: datetime | float) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)


def _gauge(state: TargetState) -> charts.Chart | None:
    if state.estimate is None:
        return None
    return charts.gauge(state.estimate, (state.lower, state.upper), state.spec)


def _result_rows(config: Config, reader: StoreReader, target: str, state: TargetState) -> list[LabRow]:
    """Read the newest lab results, any older ones that are held for review, and the last of each lab input."""
    rows = reader.results(target, limit=_MAX_RESULTS)
    for moment in (held.sampled_at.timestamp() for held in state.held):
        rows += reader.results(target, start=moment - 0.001, end=moment + 0.001)
    for tag in config.targets[target].inputs:
        if config.tags[tag].source == LAB:
            rows += reader.results(tag, limit=1)
    return sorted({row.id: row for row in rows}.values(), key=lambda row: -row.result.sampled_at)


def _tag_rows(config: Config, overview: Overview, reader: StoreReader, target: str | None) -> list[dict[str, object]]:
    """List the tags with their readings and health: the bad ones first, then the target's inputs, then the rest."""
    snapshot = reader.snapshot() if overview.daemon == "running" else None
    inputs = config.targets[target].inputs if target else ()
    rows: list[dict[str, object]] = []
    for name in dict.fromkeys(chain(overview.bad_tags, inputs, islice(config.tags, _MAX_TAGS))):
        if name not in config.tags:
            continue
        tag = config.tags[name]
        fault = overview.bad_tags.get(name)
        source = snapshot.sources.get(tag.source or "") if snapshot else None
        # A suspect tag's reading is shown, as it is what someone will compare with the instrument.
        is_read = not fault or fault.code == "tag_suspect"
        value = snapshot.values.get(name) if snapshot and is_read else None
        if source and source.down:
            health = f"{tag.source} is down"
            abnormal = True
            value = None
        elif fault:
            health = phrases.tag_fault(overview, name)
            abnormal = True
        else:
            # A source names only its first hundred bad tags.
            known = source.bad <= len(source.faults) if source else bool(snapshot) and name in inputs
            health = "good" if known else "not known"
            abnormal = False
        rows.append({"name": name, "value": value, "units": tag.units, "health": health, "abnormal": abnormal})
    return sorted(rows, key=lambda row: not row["abnormal"])[:_MAX_TAGS]
