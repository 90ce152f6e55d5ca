"""This module runs a real service through a day with two grades, a stop, an outage, sensor faults and corrections."""

import numpy as np

from agent.records import LabResult
from agent.service.requests import AddResult, CorrectResult, MarkResult
from tests.service.rig import START, TAGS, Rig, at, levels, truth

# These are all in minutes.
LENGTH = 1200
STOP = range(400, 440)
OUTAGE = range(600, 670)
FAN_MISSING = range(800, 830)
HEAT_FROZEN = range(900, 960)
SAMPLE_EVERY = 10
CORRECTED = 500
MOVED = 520
WITHDRAWN = 540
TYPO = 1100
LIMIT = 1050
SPECS = {1: (0.95, 1.4), 2: (1.05, 1.5)}


def grade_at(minute):
    return 1 + int(minute // 300) % 2


def readings(time):
    minute = int((time - START) // 60)
    feed, heat, fan = levels(time)
    return np.array(
        [
            0.0 if minute in STOP else feed,
            levels(at(HEAT_FROZEN.start))[1] if minute in HEAT_FROZEN else heat,
            np.nan if minute in FAN_MISSING else fan,
            grade_at(minute),
        ]
    )


def lab_results():
    """List the results as the lab first enters them, each 12 to 20 minutes after its sample."""
    random = np.random.default_rng(0)
    results = []
    for minute in range(SAMPLE_EVERY, LENGTH - 20, SAMPLE_EVERY):
        value = round(truth(minute) + random.normal(0, 0.03), 3)
        value = {CORRECTED: 10 * value, TYPO: 10 * value, LIMIT: 0.9}.get(minute, value)
        reported = at(minute + int(random.integers(12, 21)))
        results.append(LabResult("lime", value, at(minute), reported, qualifier="<" if minute == LIMIT else ""))
    return results


def eventful_rig(folder):
    """Return a stopped rig whose store holds the whole run."""
    rig = Rig(folder)
    rig.tags = (*TAGS, "grade")
    rig.readings = readings
    rig.tables["tags"]["grade"] = {"source": "plc", "address": 20, "type": "float32"}
    rig.tables["targets"]["lime"] |= {
        "inputs": list(TAGS),
        "units": "%",
        "running": "feed > 100",
        "grade": "grade",
        "spec": [1.15, 1.25],
        "grade_specs": {str(grade): list(spec) for grade, spec in SPECS.items()},
    }
    rig.start()
    waiting = lab_results()
    rows = {}
    while rig.minute < LENGTH:
        if rig.minute == OUTAGE.start:
            rig.stop()
            rig.minute = OUTAGE.stop
            rig.start()
        rig.run(1)
        while waiting and waiting[0].reported_at <= at(rig.minute):
            result = waiting.pop(0)
            rows[result.sampled_at] = rig.ask(AddResult(result, "lab"))
        if rig.minute in (120, 260):
            rig.tune()
        if rig.minute == 570:
            rig.ask(CorrectResult(rows[at(CORRECTED)].id, "lab", value=truth(CORRECTED)))
            rig.ask(CorrectResult(rows[at(MOVED)].id, "lab", sampled_at=at(MOVED + 2)))
            rig.ask(MarkResult(rows[at(WITHDRAWN)].id, "withdrawn", "lab"))
    rig.settle()
    rig.stop()
    return rig
