"""This module is the program that backtests a part of a gateway's stored history, for the trend to draw.

Its standard input gives a packed config, a target and some times sampled. It answers with the estimate of each of
those samples, or with a sentence that says what failed.
"""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace

from msgspec import msgpack

from agent.backtest.plant_record import TargetOverrides
from agent.backtest.record_loading import load_stored_records
from agent.backtest.replay import replay
from agent.child_process import read_frame, write_frame
from agent.config import Config
from agent.config.serialising import unpack_config
from agent.engine.engine import Engine
from agent.records import LONGEST_COMPOSITE, Readings
from agent.worker import job_child

WARM_UP_RESULTS = 300  # these are learned before the first that is asked for, if there are so many
_MAX_SECONDS = 3600
_MAX_MEMORY = 2_000_000_000  # bytes


def replay_samples(config: Config, target: str, times: list[float]) -> list[float | None]:
    """Estimate each of these samples from what was known before it. A bad estimate is None."""
    (record,) = load_stored_records(config, [target], TargetOverrides())
    sampled = [result.sampled_at for result in record.results]
    first = max(bisect_left(sampled, times[0]) - WARM_UP_RESULTS, 0)
    results = record.results[first : bisect_right(sampled, times[-1])]
    start = sampled[first] - Engine.BINS_IN_MEMORY * config.plant.bin - LONGEST_COMPOSITE

    def blocks() -> Iterator[Readings]:
        return (block for block in record.blocks() if block.times[-1] >= start)

    findings = replay(replace(record, results=results, blocks=blocks))
    estimates = {outcome.result.sampled_at: outcome.estimate for outcome in findings.outcomes}
    usable = {time: estimate.value for time, estimate in estimates.items() if estimate and estimate.status != "bad"}
    return [usable.get(time) for time in times]


def main() -> None:
    """Answer one request, at a low priority."""
    job_child.set_limits(_MAX_SECONDS, _MAX_MEMORY)
    request = read_frame(sys.stdin.buffer)
    if request is None:
        return
    job_child.end_with_parent()
    packed_config, target, times = msgpack.decode(request)
    try:
        reply = msgpack.encode(replay_samples(unpack_config(packed_config), target, times))
    except Exception as error:
        reply = msgpack.encode(f"{type(error).__name__}: {error}")
    write_frame(sys.stdout.buffer, reply)


if __name__ == "__main__":
    main()
