"""These tests read a gateway's estimates and bins in many short pages, and compare them with its store."""

import math

import numpy as np
import pytest

import plantgate
from agent.service.dump import series_pages
from agent.store.database import small_tables
from agent.store.store_reader import StoreReader
from tests.web.client import fetch
from tests.web.gateway import START, TAGS, commit


@pytest.fixture
def client(gateway, monkeypatch):
    monkeypatch.setattr(series_pages, "ESTIMATES_PER_PAGE", 37)
    monkeypatch.setattr(series_pages, "VALUES_PER_PAGE", 41 * len(TAGS))
    return plantgate.Gateway(gateway.page.url)


@pytest.mark.parametrize(("since", "until"), [(None, None), (START + 3600, START + 40 * 3600 + 1)])
def test_the_pages_hold_every_row_once(gateway, client, since, until):
    span = since or -math.inf, until or math.inf
    with StoreReader(gateway.config.plant.data_dir) as store:
        estimates = store.estimates("free_lime", *span)
        bins = store.series(TAGS, binned=True).between(*span)
    assert (
        len(fetch(gateway.page.url, "/api/estimates?target=free_lime").json["columns"]["time"])
        == 37
        < len(estimates) / 5
    )
    assert len(fetch(gateway.page.url, "/api/readings").json["columns"]["time"]) == 41 < len(bins.times) / 5

    frame = client.estimates(since=since, until=until)
    assert [time.timestamp() for time in frame["time"]] == [each.time for each in estimates]
    assert frame["upper"].to_list() == [None if each.status == "bad" else each.upper for each in estimates]
    frame = client.readings(since=since, until=until)
    assert [time.timestamp() for time in frame["time"]] == bins.times.tolist()
    np.testing.assert_array_equal(frame[list(TAGS)].to_numpy(), bins.values)


def test_a_span_that_was_pruned_gives_a_warning(gateway, client):
    gateway.ask(lambda service: service._writer.store.queue_state(small_tables.ESTIMATES_PRUNED_UNTIL, START + 3600))
    gateway.ask(commit)
    client.estimates(since=START + 3600)
    with pytest.warns(UserWarning, match="before 2026-03-02T01:00:00Z have been pruned"):
        client.estimates(since=START)


def test_a_bad_query_is_refused_with_its_cause(gateway):
    causes = {
        "estimates?tag=feed": "'tag' is not a parameter",
        "estimates?after=nan": "`next`",
        "estimates": "free_lime",
        "estimates?since=soon": "soon",
        "readings?after=x": "`next`",
        "readings?tag=fed": "No readings of fed",
        "readings?since=2026-03-03&until=2026-03-02": "must not be after",
    }
    for query, cause in causes.items():
        reply = fetch(gateway.page.url, f"/api/{query}")
        assert (reply.status, cause in reply.json["error"]) == (400, True), query
    assert fetch(gateway.page.url, "/api/readings?after=1e308").json["next"] is None
