"""This module stores the pairing of each lab result: its window, the estimate at that time, and its verdict.

A verdict says whether the result is learned, and if not, why. The window is in the table `windows`, and the rest is in
the result's row of `results`.

The column `owed` holds a `PairingNeed`: what is still to be worked out for the result, or zero if nothing is.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec import msgpack

from agent.records import LabResult, Pairing, Window
from agent.store.database.conversions import (
    pack_estimate,
    pack_reason,
    reason_from_stored,
    reason_to_stored,
    result_from_stored,
    result_to_stored,
)
from agent.store.database.stored_types import StoredWindow
from agent.store.lab import result_summaries
from agent.store.lab.result_rows import CURRENT_REVISIONS, LAB_ROW_COLUMNS, to_lab_row
from agent.store.rows import ColumnLayout, PairingNeed, ResultToPair
from agent.store.series.layout_table import LayoutTable

RECENT_GRADES = 30  # how many of a target's grades keep their newest learned results, however old

_SELECT = (
    f"select {LAB_ROW_COLUMNS}, owed, windows.record from {CURRENT_REVISIONS} "
    "left join windows on windows.result = results.id"
)
_FROM_LEARNED = "from results where target = ? and use = 'learned' and grade is not null"
_NEWEST_OF_GRADE = f"select id {_FROM_LEARNED} and grade = ? order by sampled_at desc limit ?"
_FROM_UNPAIRED = "from results indexed by results_owed where owed and target = ?"

_decode_window = msgpack.Decoder(StoredWindow).decode


class PairingTable:
    """This class reads pairings, and writes them within the caller's transaction."""

    def __init__(self, layouts: LayoutTable) -> None:
        self._connection = layouts.connection
        self._layouts = layouts

    def newest(self, target: str, count: int, of_each_grade: int) -> list[Pairing]:
        """List the pairings of the newest `count` results, and the newest learned ones of each recent grade."""
        start = self.start_of_newest(target, count)
        found = self._select("target = ? and sampled_at >= ?", target, start)
        older_of_grade = f"results.id in ({_NEWEST_OF_GRADE}) and +sampled_at < ?"
        for grade in self._recent_grades(target):
            found += self._select(older_of_grade, target, grade, of_each_grade, start)
        return [row.pairing for row in found if row.pairing]

    def start_of_newest(self, target: str, count: int) -> float:
        """Give the time when the oldest of the newest `count` results was sampled, or -inf if there are fewer."""
        query = "select sampled_at from results where target = ? order by sampled_at desc limit 1 offset ?"
        row = self._connection.execute(query, (target, count - 1)).fetchone()
        return float(row[0]) if row else -math.inf

    def results_to_pair(self, target: str, start: float, end: float, limit: int) -> list[ResultToPair]:
        """List the oldest `limit` results sampled in the span that need a window or a verdict, oldest first."""
        oldest = f"select id {_FROM_UNPAIRED} and sampled_at between ? and ? order by sampled_at limit ?"
        found = self._select(f"results.id in ({oldest})", target, start, end, limit)
        return sorted(found, key=lambda row: row.result.sampled_at)

    def count_results_to_pair(self, target: str, end: float) -> int:
        query = f"select count(*) {_FROM_UNPAIRED} and sampled_at <= ?"
        return int(self._connection.execute(query, (target, end)).fetchone()[0])

    def prunable_windows(self, target: str, count: int, of_each_grade: int, limit: int) -> list[int]:
        """List the ids of up to `limit` results that have a window and are older than the newest `count`.

        Where a target has several grades, the newest learned results of each are spared for when that grade returns.
        """
        spared: set[int] = set()
        grades = self._recent_grades(target)
        if len(grades) > 1:
            for grade in grades:
                spared.update(self._first_column(_NEWEST_OF_GRADE, target, grade, of_each_grade))
        query = (
            "select id from results indexed by results_by_grade "
            "where target = ? and grade is not null and sampled_at < ? limit ?"
        )
        older = self._first_column(query, target, self.start_of_newest(target, count), limit + len(spared))
        return [result_id for result_id in older if result_id not in spared][:limit]

    def write(self, pairings: Sequence[Pairing]) -> None:
        """Store each pairing with its result, in place of any earlier one."""
        for pairing in pairings:
            result = pairing.result
            reason = pack_reason(pairing.reason) if pairing.reason else None
            estimate = pack_estimate(pairing.estimate) if pairing.estimate else None
            window = self._pack_window(pairing)
            updated = self._connection.execute(
                "update results set use = ?, grade = ?, reason = ?, estimate = ? "
                "where target = ? and sampled_at = ? returning id",
                (pairing.use, pairing.window.grade, reason, estimate, result.target, result.sampled_at),
            ).fetchall()
            query = "insert or replace into windows (result, record) values (?, ?)"
            self._connection.executemany(query, [(result_id, window) for (result_id,) in updated])
        samples = [(pairing.result.target, pairing.result.sampled_at) for pairing in pairings]
        result_summaries.refresh(self._connection, samples)

    def mark_paired(self, results: Iterable[LabResult]) -> None:
        """Mark these results as needing no more pairing."""
        rows = [(PairingNeed.NOTHING, result.target, result.sampled_at) for result in results]
        self._connection.executemany("update results set owed = ? where target = ? and sampled_at = ?", rows)

    def delete_windows(self, result_ids: Sequence[int]) -> None:
        self._connection.executemany("delete from windows where result = ?", [(number,) for number in result_ids])

    def prune_windows(self, result_ids: Sequence[int]) -> None:
        """Delete these results' windows for good. Their grades go too, so that `prunable_windows` passes them by."""
        self.delete_windows(result_ids)
        query = "update results set grade = null where id = ?"
        self._connection.executemany(query, [(number,) for number in result_ids])

    def _recent_grades(self, target: str) -> list[int]:
        query = f"select grade {_FROM_LEARNED} group by grade order by max(sampled_at) desc limit {RECENT_GRADES}"
        return self._first_column(query, target)

    def _first_column(self, query: str, *parameters: object) -> list[int]:
        return [value for (value,) in self._connection.execute(query, parameters)]

    def _select(self, condition: str, *parameters: object) -> list[ResultToPair]:
        return [self._unpack_row(row) for row in self._connection.execute(f"{_SELECT} where {condition}", parameters)]

    def _pack_window(self, pairing: Pairing) -> bytes:
        window = pairing.window
        stored = StoredWindow(
            result=result_to_stored(pairing.result),
            layout=self._layouts.id_of(ColumnLayout(window.tags, binned=True, step=float(window.bin))),
            lead=float(window.lead),
            grade=window.grade,
            obstacle=reason_to_stored(window.obstacle) if window.obstacle else None,
            values=window.values.astype("<f4").tobytes(),
        )
        return msgpack.encode(stored)

    def _unpack_row(self, row: tuple[Any, ...]) -> ResultToPair:
        *lab_columns, need, packed_window = row
        lab = to_lab_row(lab_columns)
        pairing = None
        if packed_window is not None and lab.use is not None:
            stored = _decode_window(packed_window)
            columns = self._layouts[stored.layout]
            values = np.frombuffer(stored.values, "<f4").reshape(-1, len(columns.tags))
            obstacle = reason_from_stored(stored.obstacle) if stored.obstacle else None
            window = Window(columns.tags, values, columns.step, stored.lead, stored.grade, obstacle)
            pairing = Pairing(result_from_stored(stored.result), window, lab.estimate, lab.use, lab.reason)
        return ResultToPair(lab.result, pairing, lab.estimate, PairingNeed(need))
