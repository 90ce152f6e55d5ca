"""This module reads a span's estimates or bins for a program, in pages that are short enough not to hold up others.

A page has a list for each column. Its `next` is where the following page starts from, or None if none follows.
"""

import math
from collections.abc import Sequence

from agent.clock import iso
from agent.config import Config
from agent.errors import InputError
from agent.records import Estimate
from agent.service.stored_bins import BinPlan, blank_out_of_range, measured_tags
from agent.store.store_reader import StoreReader
from agent.text import join_names

ESTIMATES_PER_PAGE = 2000
VALUES_PER_PAGE = 100_000  # of bins
_MOST_BINS_PER_PAGE = 10_000

Page = dict[str, object]


def estimates_page(target: str, start: float, end: float, config: Config) -> Page:
    """Give the first of a span's published estimates, and a sentence for each kind that it lacks."""
    with StoreReader(config.plant.data_dir) as store:
        last = min(end, store.estimate_time_after(target, start, ESTIMATES_PER_PAGE - 1))
        estimates = store.estimates(target, start, last)
        omissions = []
        if start < store.estimates_pruned_until:
            omissions.append(f"The estimates before {iso(store.estimates_pruned_until)} have been pruned.")
        if store.estimate_read_error:
            omissions.append(f"Some stored estimates of {target} cannot be read, and are left out.")
    return {"columns": _estimate_columns(estimates), "omissions": omissions, "next": _cursor(last, end)}


def readings_page(named: Sequence[str], start: float, end: float, config: Config) -> Page:
    """Give the first of a span's bins, of these tags or else of those that the targets need."""
    tags = _choose_tags(named, config)
    width = config.plant.bin
    most_bins = min(_MOST_BINS_PER_PAGE, max(1, VALUES_PER_PAGE // max(1, len(tags))))
    with StoreReader(config.plant.data_dir) as store:
        series = store.series(tags, binned=True)
        last = end
        for first, newest in series.spans(start, end, apart=math.inf):
            edge = (math.ceil(first / width) + most_bins - 1) * width  # of a bin, so that none is cut in two
            if edge < newest:
                last = min(edge, end)
        bins = series.between(start, last)
    blank_out_of_range(bins.values, (config.tags[tag] for tag in tags))
    columns = {"time": list(map(iso, bins.times.tolist())), **dict(zip(tags, bins.values.T.tolist(), strict=True))}
    return {"columns": columns, "next": _cursor(last, end)}


def _choose_tags(named: Sequence[str], config: Config) -> tuple[str, ...]:
    measured = measured_tags(config)
    if unknown := sorted(set(named) - set(measured)):
        raise InputError(f"No readings of {join_names(unknown)} are stored. Name a tag that is read from the plant.")
    tags = tuple(dict.fromkeys(named)) or BinPlan(config).inputs or measured
    if "time" in tags:
        raise InputError('The tag "time" has the name of the column of times. Name only the other tags.')
    return tags


def _estimate_columns(estimates: Sequence[Estimate]) -> dict[str, list[object]]:
    def unless_bad(field: str) -> list[object]:
        return [None if each.status == "bad" else getattr(each, field) for each in estimates]

    return {
        "time": [iso(each.time) for each in estimates],
        "estimate": unless_bad("value"),
        "lower": unless_bad("lower"),
        "upper": unless_bad("upper"),
        "status": [each.status for each in estimates],
        "reasons": [" ".join(reason.code for reason in each.reasons) for each in estimates],
        "out_of_spec": unless_bad("out_of_spec"),
        "forecast": unless_bad("forecast"),
    }


def _cursor(last: float, end: float) -> str | None:
    """Write a page's last time with all its digits, so that the next page neither repeats nor skips a row."""
    return repr(float(last)) if last < end else None
