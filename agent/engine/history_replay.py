"""This module takes the engine through recorded history, in the order that the plant came to know it."""

import heapq
from collections.abc import Iterable, Iterator, Sequence

from agent.config import Config
from agent.engine.engine import Engine
from agent.records import Event, LabResult, Pairing, Readings
from agent.signals.estimate_input import EstimatesByTag


class HistoryFeed:
    """This gives an engine its readings and lab results as the time for each comes."""

    def __init__(self, engine: Engine, blocks: Iterable[Readings]) -> None:
        self._engine = engine
        self._blocks = iter(blocks)
        self._read_until = -float("inf")
        self._at_the_lab: list[tuple[float, int, Pairing]] = []  # a heap, by the time reported
        self._samples_taken = 0

    def read_until(self, time: float) -> None:
        """Give the engine at least all the readings up to then. It uses none before its time."""
        while self._read_until < time and (block := next(self._blocks, None)) is not None:
            self._engine.close_bins(self._read_until)
            self._engine.add_readings(block)
            self._read_until = block.times.max(initial=self._read_until)

    def report_until(self, time: float) -> list[LabResult]:
        """Give the engine the results that the lab had reported by then, and return them."""
        reported = []
        while self._at_the_lab and self._at_the_lab[0][0] <= time:
            _, _, pairing = heapq.heappop(self._at_the_lab)
            self._engine.add_results([pairing])
            reported.append(pairing.result)
        return reported

    def take_sample(self, result: LabResult, estimated: bool) -> None:
        """Pair a result at its time sampled, and keep the pairing until its time reported."""
        pairing = self._engine.pair_sample(result, estimated)
        heapq.heappush(self._at_the_lab, (result.reported_at, self._samples_taken, pairing))
        self._samples_taken += 1


def replay_history(
    engine: Engine, blocks: Iterable[Readings], results: Sequence[LabResult], estimated: bool
) -> Iterator[float]:
    """Feed the history to the engine, and pause before each sample and at the end, so that the caller can drain it.

    It yields the time of the next sample, or infinity at the end.
    At one instant the order is readings, results reported, then the sample: so no estimate sees its own result.
    """
    feed = HistoryFeed(engine, blocks)
    for result in results:
        feed.read_until(result.sampled_at)
        feed.report_until(result.sampled_at)
        yield result.sampled_at
        feed.take_sample(result, estimated)
    feed.report_until(float("inf"))
    yield float("inf")


def pair_history(
    config: Config,
    blocks: Iterable[Readings],
    results: Sequence[LabResult],
    lab_tag_results: Sequence[LabResult] = (),
    events: Sequence[Event] = (),
    upstream_estimates: EstimatesByTag | None = None,
) -> list[Pairing]:
    """Pair each result with the window that the gateway would give it, and decide its use, in the order sampled."""
    engine = Engine(config)
    engine.add_lab_inputs(lab_tag_results)
    engine.binner.add_replayed_estimates(upstream_estimates or {})
    for event in events:
        engine.add_event(event)
    pairings: dict[tuple[float, str], Pairing] = {}
    for _ in replay_history(engine, blocks, results, estimated=False):
        pairings |= {(pairing.result.sampled_at, pairing.result.target): pairing for pairing in engine.drain().pairings}
    return [pairings[key] for key in sorted(pairings)]
