"""This benchmark times pans, zooms and pages of history on a store of five years, against an hour's `/api/trend`.

Each figure is the gateway's CPU time for one request over HTTP, with nothing cached.
"""

import http.client
import json
import sys
import time
from contextlib import closing
from urllib.parse import urlencode, urlsplit

import numpy as np

from agent.clock import iso
from agent.config import load_config
from agent.web.history.history_search import format_cursor
from agent.web.render_cache import CACHE_SECONDS
from tests.benchmarks.five_years import DAY, DAYS, END, START, YEAR, five_year_store
from tests.web.gateway import Gateway

TARGET_RATIO = 5
ROUNDS = 15
HOUR = 3600
# Each of the odd lengths is the longest that is drawn in one width of step, and so has the most points.
LENGTHS = {
    "1 h": HOUR,
    "6.6 h": 396 * 60,
    "33 h": 33 * HOUR,
    "8.3 d": 199 * HOUR,
    "50 d": 50 * DAY,
    "400 d": 400 * DAY,
    "5 y": DAYS * DAY,
}
BASELINE = "/api/trend?span=1h"


def requests_to_time():
    """Map the name of each request to its path."""
    paths = {}
    for name, length in LENGTHS.items():
        for when, end in (("to now", END), ("half a year ago", END - YEAR / 2), ("three years ago", END - 3 * YEAR)):
            if end - length >= START:
                span = {"start": iso(end - length), "end": iso(end)}
                paths[f"{name}, {when}"] = f"/trend?{urlencode(span)}"
                paths[f"{name}, {when}, with an input"] = f"/trend?{urlencode(span | {'input': 'kiln_current'})}"
    oldest = {"before": format_cursor((START + 10 * DAY, 0))}
    old_week = {"since": iso(START + YEAR)[:10], "until": iso(START + YEAR + 7 * DAY)[:10]}
    searches = {
        "newest": {},
        "oldest": oldest,
        "a week four years ago": old_week,
        "since yesterday": {"since": iso(END - DAY)[:10]},
        "a word that is nowhere": {"text": "nowhere"},
        "a word that is everywhere": {"text": "i"},
    }
    kinds = {"results": ("out_of_spec", "held", "withdrawn", "revised"), "alarms": ("fault", "lasting")}
    for table, shown in kinds.items():
        own = searches | {kind: {"show": kind} for kind in shown}
        own[f"{shown[0]}, and a word that is nowhere"] = {"show": shown[0], "text": "nowhere"}
        paths |= {f"{table}: {name}": f"/history/{table}?{urlencode(query)}" for name, query in own.items()}
    return paths


def gateway_milliseconds(connection, path):
    """Fetch a path, and give the CPU time of every thread but this one, which is the client."""
    before = time.process_time() - time.thread_time()
    connection.request("GET", path)
    reply = connection.getresponse()
    body = reply.read()
    took = time.process_time() - time.thread_time() - before
    assert reply.status == 200, (path, body)
    if "input=" in path:
        chart = json.loads(body)
        assert min(len(chart["steps"]), len(chart["input"]["rows"])) >= 2, path
    return 1000 * took


def summarise_inputs(service):
    """Do the housekeeping that a gateway would long since have done."""
    service.advance(END)
    while service.housekeep():
        pass


def main(config):
    paths = {"baseline": BASELINE} | requests_to_time()
    with closing(Gateway(config)) as gateway:
        gateway.ask(summarise_inputs)
        gateway.serve()
        with closing(http.client.HTTPConnection(urlsplit(gateway.page.url).netloc)) as connection:
            rounds = []
            for _ in range(ROUNDS):
                time.sleep(CACHE_SECONDS + 0.05)
                gateway_milliseconds(connection, "/api/trend?span=2h")  # wakes the threads
                rounds.append([gateway_milliseconds(connection, path) for path in paths.values()])
    medians = dict(zip(paths, np.median(rounds, axis=0), strict=True))
    baseline = medians.pop("baseline")
    for name, took in medians.items():
        print(f"{name}: {took:.1f} ms, {took / baseline:.1f} times")
    slowest = max(medians, key=medians.get)
    ratio = medians[slowest] / baseline
    print(f"An hour's /api/trend takes {baseline:.2f} ms.")
    print(f"The slowest is {slowest}: {ratio:.1f} times (target {TARGET_RATIO})")
    return ratio <= TARGET_RATIO


if __name__ == "__main__":
    with five_year_store() as config_path:
        sys.exit(not main(load_config(config_path)))
