"""This module sums up what a what-if or a piece of advice rests on, so that the page can withdraw an outdated one."""

import zlib

from agent.reports.status.overview import Overview


def advice_grounds(overview: Overview, target: str) -> dict[str, object]:
    """Return the target's estimate with its interval, and a digest that changes when any other ground does."""
    state = overview.targets[target]
    alarms = sorted(alarm.code for alarm in overview.alarms if alarm.subject == target)
    # The recent error stands for the older results, since correcting one of them changes it.
    lab = (state.last_result, state.held, state.learned, state.rmse)
    digest = zlib.crc32(repr((state.status, state.spec, alarms, lab)).encode())
    return {"digest": digest, "estimate": state.estimate, "lower": state.lower, "upper": state.upper}
