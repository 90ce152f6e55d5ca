"""This module turns a gateway's answers into rows, and gives the type of each column of the client's frames."""

import csv
import io
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypeAlias

from agent.tables.cells.escaping import unescape_cell

Row: TypeAlias = dict[str, Any]
ColumnTypes: TypeAlias = Mapping[str, type]

ESTIMATE_TYPES: ColumnTypes = {
    "target": str,
    "time": datetime,
    "estimate": float,
    "lower": float,
    "upper": float,
    "status": str,
    "reasons": str,
    "out_of_spec": float,
    "forecast": float,
}
STATUS_TYPES: ColumnTypes = {
    **ESTIMATE_TYPES,
    "units": str,
    "learned": int,
    "scored": int,
    "rmse": float,
    "last_lab_rmse": float,
    "coverage": float,
}
RESULT_TYPES: ColumnTypes = {
    "id": int,
    "target": str,
    "sampled_at": datetime,
    "sampled_from": datetime,
    "reported_at": datetime,
    "value": float,
    "qualifier": str,
    "use": str,
    "reason": str,
    "estimate": float,
    "replayed_estimate": float,
    "who": str,
    "comment": str,
}
ALARM_TYPES: ColumnTypes = {"kind": str, "code": str, "subject": str, "start": datetime, "end": datetime, "text": str}


def status_rows(document: Mapping[str, Any]) -> list[Row]:
    """Give a row for each target of the status document, with the codes of its reasons as one text."""
    return [
        state | {"target": name, "reasons": " ".join(reason["code"] for reason in state["reasons"])}
        for name, state in document["targets"].items()
    ]


def history_rows(content: bytes, types: ColumnTypes) -> list[Row]:
    """Read one of the history's CSV files, oldest row first. Times stay text, and an empty cell is None."""
    lines = csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""))
    rows = [{name: _parse_cell(text, types.get(name, str)) for name, text in line.items()} for line in lines]
    return rows[::-1]


def lab_table(results: Sequence[Row]) -> tuple[ColumnTypes, list[Row]]:
    """Lay results out as a lab's file is, with a row for each. They are text if any is a limit, such as <0.1."""
    has_limits = any(result["qualifier"] for result in results)
    times = ["sampled_at", "reported_at"]
    if any(result["sampled_from"] for result in results):
        times.append("sampled_from")
    types = {**dict.fromkeys(times, datetime), "analysis": str, "result": str if has_limits else float}
    rows = []
    for result in results:
        value = f"{result['qualifier'] or ''}{result['value']!r}" if has_limits else result["value"]
        rows.append(result | {"analysis": result["target"], "result": value})
    return types, rows


def _parse_cell(text: str, python_type: type) -> object:
    if not text:
        return None
    return python_type(text) if python_type in (int, float) else unescape_cell(text)
