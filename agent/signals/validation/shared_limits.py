"""This module lets targets that read the same sensors share their control limits, which are slow to learn."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache

from agent.records import Array
from agent.signals.validation.control_limits import ControlLimits

_REMEMBERED = 16  # sets of limits, which is more than one target learns at a first start


@dataclass(frozen=True)
class _Bins:
    """These are bins as the key of a cache: equal if their values are."""

    digest: bytes
    shape: tuple[int, ...]
    values: list[Array] = field(compare=False)  # emptied once they are learned, so that the cache does not hold them


def limits_for(values: Array) -> ControlLimits | None:
    """Return what `ControlLimits.learn` gives, without learning again from bins that it has lately been given."""
    return _learn(_Bins(hashlib.sha256(values.tobytes()).digest(), values.shape, [values]))


@lru_cache(_REMEMBERED)
def _learn(bins: _Bins) -> ControlLimits | None:
    return ControlLimits.learn(bins.values.pop())
