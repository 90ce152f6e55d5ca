"""This test checks that control limits are shared only between equal bins."""

import numpy as np

from agent.signals.validation.control_limits import ControlLimits
from agent.signals.validation.shared_limits import limits_for


def test_equal_bins_share_their_limits_and_one_changed_reading_does_not():
    bins = np.random.default_rng(0).normal(size=(400, 3)).cumsum(axis=0)
    limits = limits_for(bins)
    assert limits_for(bins.copy()) is limits
    bins[200, 0] += 5
    assert limits_for(bins) is not limits
    np.testing.assert_array_equal(limits_for(bins).leap, ControlLimits.learn(bins).leap)
