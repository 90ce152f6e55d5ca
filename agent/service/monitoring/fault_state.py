"""This module reads the active faults as the daemon saved them. It does not import NumPy, so `status` can use it."""

from agent.store.queries import StoreQueries
from agent.store.rows import Period

FAULT_STATE = "active_faults"  # the name under which a list of their periods is saved


def tag_fault_starts(store: StoreQueries) -> dict[str, float]:
    """Give the time since which each faulty tag has been so."""
    faults = store.load_state(FAULT_STATE, list[Period]) or []
    latest_first = sorted(faults, key=lambda fault: -fault.start)
    return {fault.subject: fault.start for fault in latest_first if fault.code != "source_down"}
