"""This module adds to an estimate the reasons for doubt that the engine cannot know of."""

from agent.records import Reason
from agent.service import pairing_backlog
from agent.service.config_changes.tag_edits import REBUILDING
from agent.service.writer import Writer

FORMULA_CHANGED = Reason("formula_changed", "An input's formula has changed, and the past is being relearned with it.")


def rebuilding_targets(writer: Writer) -> list[str]:
    """List the targets whose windows or whose tuning have yet to follow a changed formula."""
    before = writer.store.load_state(REBUILDING, list[str]) or []
    remaining = [
        target
        for target in before
        if target in writer.config.targets
        and (pairing_backlog.is_behind(writer, target) or writer.engine.estimators[target].jobs.due() == "tune")
    ]
    if remaining != before:
        writer.store.queue_state(REBUILDING, remaining)
    return remaining
