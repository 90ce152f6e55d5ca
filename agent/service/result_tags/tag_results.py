"""This module enters the lab results that come on tags, with each analyser's drift taken off."""

import math
from collections.abc import Callable

from agent.errors import PlantgateError
from agent.records import LabResult, Reason, Scan
from agent.service.fault_recovery import FaultRecovery
from agent.service.requests import AddResults
from agent.service.result_tags.analyser_drift import DRIFT_STATE, TAG_AUTHOR, AnalyserDrifts, is_from_analyser
from agent.service.result_tags.result_tag_watcher import RESULT_TAG_STATE, ResultTagWatcher
from agent.service.writer import Writer


class TagResults:
    """This takes the results that the watcher finds in the scans, and has them stored in turn."""

    def __init__(self, writer: Writer, recovery: FaultRecovery) -> None:
        self._writer = writer
        self._recovery = recovery
        self._watcher = ResultTagWatcher(writer.config, writer.store)
        self._drifts = AnalyserDrifts(writer.store)

    @property
    def problems(self) -> list[Reason]:
        return self._watcher.problems

    def add_scan(self, scan: Scan) -> None:
        """Look for new results in a scan, unless the clock has yet to be set."""
        if self._writer.is_clock_set(scan.time):
            self._watcher.add_scan(scan)

    def follow_config(self) -> None:
        """Change to the config that the writer now has."""
        self._watcher.apply_config(self._writer.config)
        self.outdate_drifts()

    def outdate_drifts(self) -> None:
        """Have the drifts measured again, as the lab results may have changed."""
        self._drifts.are_outdated = True

    def store_waiting(self, add_results: Callable[[AddResults], object]) -> None:
        """Store the results that have been found. They wait while the store cannot be written."""
        while self._watcher.waiting and self._recovery.is_storing:
            result = self._watcher.waiting[0]
            # This goes into the same commit as the result, so that no restart finds the result again.
            self.save_state()
            try:
                if not self._has_lab_result_for(result):
                    add_results(AddResults([self._drifts.correct(result, self._writer.config)], TAG_AUTHOR, "tag"))
            except PlantgateError as error:
                if not self._recovery.is_storing:
                    return
                self._watcher.record_refusal(result, str(error))
            del self._watcher.waiting[0]

    def measure_drifts(self) -> None:
        """Measure the drifts if they are outdated, and save any change with the next commit."""
        if not self._drifts.are_outdated:
            return
        writer = self._writer
        with self._recovery.suppressing_faults():
            before = self._drifts.drifts
            self._drifts.measure(writer.config, writer.store, writer.time or writer.now())
            if self._drifts.drifts != before:
                writer.store.queue_state(DRIFT_STATE, self._drifts.drifts)

    def forget_entered(self) -> None:
        """Stop reporting the missed results that have since been entered."""
        with self._recovery.suppressing_faults():
            self._watcher.forget_entered(self._writer.store, self._writer.time or -math.inf)

    def save_state(self) -> None:
        """Save what the watcher has seen with the next commit."""
        self._writer.store.queue_state(RESULT_TAG_STATE, self._watcher.state)

    def _has_lab_result_for(self, result: LabResult) -> bool:
        """Tell whether the lab has a result for the instant of an analyser's, which must then not replace it."""
        config = self._writer.config
        if not config.targets[result.target].has_analyser:
            return False
        with self._recovery.explaining_faults():
            row = self._writer.store.result_at(result.target, result.sampled_at)
        return row is not None and not is_from_analyser(row, config)
