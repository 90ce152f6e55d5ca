"""This module defines `plantgate.SoftSensor`, the daemon's engine with the methods of a River model."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from agent.blas_threads import one_blas_thread
from agent.cli.option_wording import errors_in_argument_words
from agent.clock import iso
from agent.config import Config
from agent.errors import InputError
from agent.models.bundle import Bundle, read_bundle_file
from agent.records import Array, Estimate, LabResult
from agent.service.composites import with_composite_span
from agent.service.input_checks import check_result
from agent.tables.cells.user_input import parse_result
from agent.text import join_names
from plantgate.backtest_keywords import FilePath
from plantgate.moments import Moment, to_seconds
from plantgate.streaming.engine_driver import EngineDriver
from plantgate.streaming.sensor_config import config_from_file, config_from_keywords

Row = Mapping[str, Any]  # a time under "time", and any readings of that time under their tags


class SoftSensor:
    """A soft sensor takes readings and late lab results one at a time, and estimates what the lab would find now.

    Name its `inputs`, with `bin`, `timezone` and any key of a config's `[targets.NAME]` as further keywords.
    Or give it a gateway's `config`, with a `target` if that has several. A `bundle` joins its models.

    Each method takes a row, `x`, such as `{"time": "2026-04-03 14:00", "feed": 402.5}`.
    A tag that is missing, None or NaN is a gap, and other keys are ignored. The rows' times are its only clock.
    """

    @errors_in_argument_words()
    def __init__(
        self,
        inputs: Iterable[str] | None = None,
        *,
        target: str | None = None,
        config: FilePath | None = None,
        bundle: FilePath | None = None,
        **settings: Any,
    ) -> None:
        network = None if bundle is None else _open_bundle(Path(bundle))
        if config is not None and inputs is None and not settings:
            self._config = config_from_file(Path(config), target)
        elif config is None and inputs is not None:
            name = target or (network.manifest.target if network else "target")
            self._config = config_from_keywords(name, [inputs] if isinstance(inputs, str) else list(inputs), settings)
        else:
            raise InputError("Give either `inputs`, with any settings, or else `config`.")
        (self.target,) = self._config.targets
        self.tags = _measured_tags(self._config, self.target)
        self._driver = EngineDriver(self._config, self.tags)
        self._newest_readings: tuple[float, bytes] | None = None
        if network:
            if misfits := network.mismatches(self.target, self._config):
                raise InputError("\n".join(f"{bundle}: {misfit}" for misfit in misfits))
            self._driver.engine.set_bundles(self.target, network)

    @property
    def result_counts(self) -> dict[str, int]:
        """Count the lab results that have been reported, by their use: learned, held for review, or unlearned."""
        return dict(Counter(self._driver.uses.values()))

    def update(self, x: Row) -> None:
        """Take a row of readings, without estimating. Rows must come in order of time."""
        time = self._time_of(x)
        if time < self._driver.now:
            raise InputError(f"`x`: {iso(time)} is before {iso(self._driver.now)}. Give the rows in order of time.")
        values = self._readings_of(x)
        self._driver.now = time
        # As in River, the same row may be given to `predict_one` and then to `learn_one`.
        if values is not None and (time, values.tobytes()) != self._newest_readings:
            self._newest_readings = (time, values.tobytes())
            self._driver.add_readings(time, values)

    def estimate_one(self, x: Row | None = None) -> Estimate:
        """Take a row, if one is given, and return the present estimate with its interval, status and reasons.

        After some lab results this first tunes or redesigns the models, which takes seconds.
        """
        if x is not None:
            self.update(x)
        if self._driver.now == -math.inf:
            raise InputError("The sensor has had no row yet, so it has no time to estimate. Pass one as `x`.")
        with one_blas_thread():
            return self._driver.estimate()

    def predict_one(self, x: Row | None = None) -> float | None:
        """Return only the value of `estimate_one`, whatever its status. It is None until a lab result is learned."""
        return self.estimate_one(x).value

    @errors_in_argument_words()
    def learn_one(
        self, x: Row, y: float | str, *, reported_at: Moment | None = None, analysis: str | None = None
    ) -> None:
        """Take the lab result `y`, a number or a limit such as "<0.1", of the sample taken at the time in `x`.

        That time may be long past, and `x` then needs no readings. The result is scored against the estimate that
        was made then, and is learned from `reported_at` on, which is by default the sensor's present.
        `analysis` names a lab tag of the config, if the result is not the target's.
        """
        sampled = self._time_of(x)
        present = max(sampled, self._driver.now)
        reported = present if reported_at is None else to_seconds(reported_at, self._config.plant.zone, "reported_at")
        value, qualifier = parse_result(str(y))
        result = LabResult(analysis or self.target, value, sampled, reported, qualifier=qualifier)
        result = with_composite_span(result, self._config)
        check_result(result, self._config, present)
        if sampled == present:
            self.update(x)
        if result.target != self.target:
            self._driver.engine.add_lab_inputs([result] if result.target in self._driver.engine.binner.tags else [])
            return
        with one_blas_thread():
            if sampled == present and not self._driver.has_estimated(sampled):
                self._driver.estimate()
            self._driver.add_result(result)

    def __repr__(self) -> str:
        return f"SoftSensor({list(self.tags)}, target={self.target!r})"

    def _time_of(self, x: Row) -> float:
        if "time" not in x:
            raise InputError('`x` has no "time". Add it, as in {"time": "2026-04-03 14:00", "feed": 402.5}.')
        return to_seconds(x["time"], self._config.plant.zone, "time")

    def _readings_of(self, x: Row) -> Array | None:
        """Return a row's readings, (tags,), or None if it gives only a time."""
        columns = list(x.keys())
        by_tag = {tag: x[column] for tag, column in zip(self._config.resolve_aliases(columns), columns, strict=True)}
        if by_tag.keys().isdisjoint(self.tags):
            if len(columns) > 1:
                raise InputError(f"`x` has none of the sensor's tags, which are {join_names(self.tags)}.")
            return None
        return np.array([_reading(tag, by_tag.get(tag)) for tag in self.tags])


def _open_bundle(path: Path) -> Bundle:
    try:
        content = read_bundle_file(path)
    except OSError as error:
        raise InputError(f"`bundle`: {path} cannot be read: {error.strerror}.") from None
    return Bundle.open(content, str(path))


def _measured_tags(config: Config, target: str) -> tuple[str, ...]:
    """List the tags that a target needs readings of, which are neither formulas nor the lab's."""
    needed = config.with_formula_inputs(config.targets[target].tags)
    return tuple(name for name, tag in config.tags.items() if name in needed and tag.is_measured)


def _reading(tag: str, value: Any) -> float:
    is_gap = value is None or value is getattr(sys.modules.get("pandas"), "NA", None)
    try:
        return math.nan if is_gap else float(value)
    except (TypeError, ValueError):
        raise InputError(f"`x`: the reading of {tag} is {value!r}. Give a number, or None for a gap.") from None
