"""This module works out what suspect readings could cost an estimate, and what a lab result says about them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from agent.records import Array
from agent.signals.columns import run_means
from agent.signals.validation.detection import student_log_density
from agent.signals.validation.sensor_fault import SensorFault

_MOST_WEIGHED = 6  # faults in one window, the newest first; each costs two more predictions
_FINDINGS = {
    "jump": "jumped alone",
    "swap": "has swapped places with another input",
    "mismatch": "disagrees with the other inputs",
    "stuck": "is stuck, with only its noise left",
    "noise": "has turned noisy",
}


@dataclass(frozen=True)
class Suspicion:
    """One fault within a window, with the window as it would be had the fault been judged otherwise."""

    tag: str
    fault: SensorFault
    opposite: Array  # (steps, inputs) as read if the fault is repaired, and repaired if it is not
    misrepaired: Array  # (steps, inputs) with the repair off by its standard error


@dataclass(frozen=True)
class Repair:
    """Readings with some faults repaired. Cleaning them is slow, so each window is made only when it is needed."""

    repaired: Array
    misrepaired: Array  # with each repair off by its standard error
    clean: Callable[[Array], Array]  # makes a window of either

    @cached_property
    def window(self) -> Array:
        return self.clean(self.repaired)

    @cached_property
    def error(self) -> Array:
        """What the window would gain if each repair were off by its standard error."""
        error: Array = self.clean(self.misrepaired) - self.window
        return error


def describe_fault(tag: str, fault: SensorFault) -> str:
    """Say in a few words what is wrong with the tag."""
    return f"{tag} {_FINDINGS[fault.kind]}"


def repair_likely_faults(
    as_read: Array,
    repair: Callable[[list[SensorFault]], Repair],
    faults: Sequence[SensorFault],
    influential: Sequence[SensorFault],
    sensors: Sequence[str],
) -> tuple[Array, tuple[Suspicion, ...]]:
    """Return the window with the likely faults repaired, and a suspicion for the newest of the `influential` ones."""
    likely = [fault for fault in faults if fault.is_repaired]
    of_likely = repair(likely) if likely else None
    window = of_likely.window if of_likely else as_read
    suspicions = []
    for fault in sorted(influential, key=lambda fault: (fault.end, fault.start))[-_MOST_WEIGHED:]:
        others = [other for other in likely if other is not fault]
        alone = of_likely if of_likely and fault.is_repaired and not others else repair([fault])
        if others or fault.has_rival:
            opposite = repair([*others, *fault.alternatives()]).window
        else:
            opposite = as_read if fault.is_repaired else alone.window
        suspicions.append(Suspicion(sensors[fault.column], fault, opposite, window + alone.error))
    return window, tuple(suspicions)


def mean_window(windows: Sequence[Array]) -> Array:
    """Average windows cell by cell, leaving gaps out."""
    return np.asarray(run_means(np.stack(windows), np.zeros(1, np.intp))[0], np.float32)


def mean_suspicions(windows: Sequence[Array], suspicions: Sequence[Sequence[Suspicion]]) -> tuple[Suspicion, ...]:
    """Average each fault's other windows over the parts of a composite, some of which may lie outside the fault."""
    by_part = [{id(suspicion.fault): suspicion for suspicion in of_part} for of_part in suspicions]
    distinct = {key: suspicion for of_part in by_part for key, suspicion in of_part.items()}
    means = []
    for key, suspicion in distinct.items():
        parts = list(zip(by_part, windows, strict=True))
        opposite = mean_window([own[key].opposite if key in own else window for own, window in parts])
        misrepaired = mean_window([own[key].misrepaired if key in own else window for own, window in parts])
        means.append(replace(suspicion, opposite=opposite, misrepaired=misrepaired))
    return tuple(means[-_MOST_WEIGHED:])


def variants(window: Array, suspicions: Sequence[Suspicion]) -> Array:
    """Stack the window, then each suspicion's opposite, then each one's misrepaired window."""
    return np.stack([window, *(one.opposite for one in suspicions), *(one.misrepaired for one in suspicions)])


def variant_weights(suspicions: Sequence[Suspicion]) -> Array:
    """Return the weights that average the variants' estimates over the chance that each verdict is wrong."""
    chances = _chances_wrong(suspicions, tempering=1)
    return np.concatenate([[1 - chances.sum()], chances, np.zeros(len(suspicions))])


def costs(suspicions: Sequence[Suspicion], estimates: Array) -> Array:
    """Return the standard deviation that each suspicion adds to the estimate, given the variants' estimates."""
    to_opposite, to_misrepaired = (estimates[1:] - estimates[0]).reshape(2, -1)
    # The odds are rough, so the interval allows for their being overstated.
    chances = _chances_wrong(suspicions, tempering=2)
    repaired = np.array([one.fault.is_repaired for one in suspicions], bool)
    added: Array = np.sqrt(chances * (1 - chances) * to_opposite**2 + repaired * to_misrepaired**2)
    return added


def evidence(suspicions: Sequence[Suspicion], estimates: Array, lab: float, deviation: float) -> list[float]:
    """Return the log likelihood ratio that a lab value gives for each fault being real."""
    ratios = []
    opposites, misrepaired = estimates[1:].reshape(2, -1).tolist()
    for one, opposite, off in zip(suspicions, opposites, misrepaired, strict=True):
        repaired, as_read = (estimates[0], opposite) if one.fault.is_repaired else (opposite, estimates[0])
        # If the fault is real, the estimate is only as good as the reconstruction.
        wider = math.hypot(deviation, off - estimates[0])
        if_real = student_log_density((lab - repaired) / wider) - math.log(wider / deviation)
        ratios.append(if_real - student_log_density((lab - as_read) / deviation))
    return ratios


def _chances_wrong(suspicions: Sequence[Suspicion], tempering: float) -> Array:
    odds = np.array([abs(one.fault.log_odds) for one in suspicions])
    confirmed = np.array([one.fault.is_confirmed for one in suspicions], bool)
    return np.where(confirmed, 0, 1 / (1 + np.exp(odds / tempering)))
