"""This module fills a store with five years of a kiln, as a gateway that had run so long would hold them.

It has one-minute bins, hourly lab results with corrections, stops, faults, alarms and events. The estimates are made up
from the lab's results, since working out 2.6 million would take hours. Those older than a year are pruned.
"""

import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tomli_w
from msgspec.structs import replace

from agent.config import load_config
from agent.engine.reasons import reason
from agent.records import Alarm, Estimate, Event, Pairing, Readings, Window
from agent.service.stored_bins import BinPlan
from agent.simulator.kiln import SPEC, TAGS, TARGET, Kiln
from agent.store.journal import JournalEntry
from agent.store.rows import Period
from agent.store.series.block_writer import MAX_UNSEALED, encode_block
from agent.store.store import Store

DAY = 86400
YEAR = 365 * DAY
DAYS = 5 * 365
END = 1_798_761_600.0 + 20 * 3600 + 29 * 60  # 2027-01-01 20:29 UTC, just before the inputs are summarised again
START = END - DAYS * DAY
SIMULATED_DAYS = 73  # these are repeated
ALARMS_A_DAY = 10
FAULTS_A_DAY = 5
TROUBLES = {
    "stopped": "bad",
    "no_readings": "bad",
    "settling": "uncertain",
    "tag_frozen": "uncertain",
    "tag_missing": "uncertain",
    "lab_overdue": "uncertain",
}


@contextmanager
def five_year_store():
    """Yield the path of the gateway's config.

    Filling the store takes a minute. A folder that is named on the command line keeps it for other runs.
    """
    with TemporaryDirectory() as temporary:
        folder = Path(sys.argv[1] if sys.argv[1:] else temporary)
        folder.mkdir(exist_ok=True)
        path = folder / "plantgate.toml"
        config = _write_config(path)
        if not config.plant.data_dir.exists():
            _fill(config)
        yield path


def _write_config(path):
    """Write the config of a gateway whose clock stands almost still at the end of the five years."""
    tables = {
        "plant": {"name": "kiln-1", "timezone": "Europe/Madrid", "data_dir": "data"},
        "tags": {name: {"units": tag.units} for name, tag in TAGS.items()},
        "targets": {TARGET: {"inputs": list(TAGS), "units": "%", "spec": SPEC}},
        "web": {"port": 0},
        "storage": {"backups": 0},
        "simulation": {"speed": 0.001, "start": END, "anchor": time.time()},
    }
    path.write_text(tomli_w.dumps(tables))
    return load_config(path)


def _fill(config):
    """Store the five years, one day at a time."""
    rng = np.random.default_rng(0)
    kiln = Kiln(start=0.0, period=60)
    simulated = [kiln.advance(kiln.time + DAY) for _ in range(SIMULATED_DAYS)]
    plan = BinPlan(config)
    config.plant.data_dir.mkdir()
    store = Store(config.plant.data_dir, config.storage, simulated=True)
    for day in range(DAYS):
        readings, results = simulated[day % SIMULATED_DAYS]
        shift = START + (day - day % SIMULATED_DAYS) * DAY
        results = [
            replace(one, sampled_at=one.sampled_at + shift, reported_at=one.reported_at + shift) for one in results
        ]
        times = readings.times + shift
        store.running_time = float(day * DAY)
        estimates = _estimates(rng, times, results)
        store.queue_estimates(estimates)
        _queue_alarms_and_faults(store, rng, times)
        entries = _entries(rng, results, times)
        bins = Readings(times, readings.tags, readings.values.astype(np.float32))

        # The newest bins are each a block of their own, as many as there are just before a gateway merges them.
        single = MAX_UNSEALED - 2 if day == DAYS - 1 else 0
        blocks = np.split(np.arange(len(times)), np.arange(len(times) - single, len(times)))

        def write(entries=entries, bins=bins, blocks=blocks):
            store.add_entries(entries)
            for layout, values in plan.split(bins):
                for rows in blocks:
                    store.add_block(encode_block(layout, bins.times[rows], values[rows]))

        store.transaction(write)
        store.queue_pairings(_pairing(rng, config, result, times, estimates) for result in results)
        store.queue_paired_results(results)
        store.commit()
        while store.maintain():
            pass
    store.queue_state("ran", store.running_time)
    store.commit()
    store.close()


def _estimates(rng, times, results):
    """Make a day's estimates, with two troubles of up to an hour."""
    known = [(result.sampled_at, result.value) for result in results] or [(0, 1.0)]
    values = np.interp(times, *np.array(known).T) + rng.normal(0, 0.01, len(times))
    states = [("good", ())] * len(times)
    for code in rng.choice(list(TROUBLES), 2).tolist():
        first = rng.integers(len(times) - 60)
        minutes = rng.integers(5, 60)
        states[first : first + minutes] = [(TROUBLES[code], (reason(code, "kiln_current"),))] * minutes
    names = ("cos_mkelm", "rbf", "linear", "last_lab")
    return [
        Estimate(TARGET, moment, value, value - 0.2, value + 0.2, *state, models=dict.fromkeys(names, value), spec=SPEC)
        for moment, value, state in zip(times.tolist(), values.tolist(), states, strict=True)
    ]


def _entries(rng, results, times):
    """Enter each result, correct one in fifty, and record an event once a fortnight."""
    entries = []
    for result in results:
        who = f"technician{rng.integers(8)}"
        if rng.random() < 0.02:
            entries.append(
                JournalEntry(who, result.reported_at, replace(result, value=10 * result.value), origin="person")
            )
            result = replace(result, comment="The decimal point had slipped.")
        entries.append(JournalEntry(who, result.reported_at, result, origin="person"))
    if rng.random() < 1 / 14:
        start = float(times[0])
        entries.append(
            JournalEntry("engineer", start, event=Event("exclude", start, start + 7200, None, "Sampler blocked."))
        )
    return entries


def _pairing(rng, config, result, times, estimates):
    target = config.targets[TARGET]
    window = Window(target.inputs, rng.normal(size=(target.window, len(TAGS))).astype(np.float32), 60.0, 0.0)
    estimate = estimates[min(times.searchsorted(result.sampled_at), len(times) - 1)]
    return Pairing(result, window, estimate, "held" if rng.random() < 0.002 else "learned")


def _queue_alarms_and_faults(store, rng, times):
    text = f"An input of {TARGET} is faulty. Frozen: kiln_current."
    for start in np.sort(rng.choice(times[::20], ALARMS_A_DAY, replace=False)).tolist():
        store.queue_alarms(
            [Alarm("tag_fault", TARGET, True, start, text), Alarm("tag_fault", TARGET, False, start + 600, text)]
        )
    for start in np.sort(rng.choice(times[::20], FAULTS_A_DAY, replace=False)).tolist():
        tag = str(rng.choice(list(TAGS)))
        fault = Period("fault", "tag_frozen", tag, start, None, reason("tag_frozen", tag).text)
        store.queue_faults([fault, replace(fault, end=start + 600)])
