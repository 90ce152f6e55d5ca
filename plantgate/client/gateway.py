"""This module defines `plantgate.Gateway`, the client for a running daemon."""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

from agent.clock import iso
from agent.errors import InputError
from agent.tables.files.table_sources import FrameKind
from agent.text import join_names
from plantgate.backtest_keywords import FilePath, Names
from plantgate.client import answer_rows
from plantgate.client.answer_rows import ALARM_TYPES, ESTIMATE_TYPES, RESULT_TYPES, STATUS_TYPES, Row
from plantgate.client.connection import Connection, Query
from plantgate.client.time_span import Bound, TimeSpan
from plantgate.data_frames import Frame, build_frame, check_frame_kind, frame_of_columns
from plantgate.moments import Moment, to_seconds


class Gateway:
    """This client reads a running gateway as data frames, and enters lab results.

    `url` is the address of the gateway's page. `certificate` is a PEM file to trust, in place of the system's
    authorities. `frames` is "polars" or "pandas". `timeout` is the seconds to wait for each answer.

    `since` and `until` take a time, or a timedelta for so long ago. A time with no offset is on the plant's clock.
    Frames are oldest first, with their times in UTC.
    """

    def __init__(
        self,
        url: str,
        user: str | None = None,
        password: str | None = None,
        *,
        certificate: FilePath | None = None,
        frames: FrameKind = "polars",
        timeout: float = 30,
    ) -> None:
        self._connection = Connection(url, user, password, certificate, timeout)
        self._frames = check_frame_kind(frames)

    def status(self) -> Frame:
        """Give a row for each target, with its present estimate, its status and its recent error."""
        return build_frame(self._frames, STATUS_TYPES, answer_rows.status_rows(self.status_document()))

    def status_document(self) -> dict[str, Any]:
        """Give the whole status, as `plantgate status --json` prints it."""
        document: dict[str, Any] = self._connection.get_json("api/status")
        return document

    def estimates(self, target: str | None = None, *, since: Bound = None, until: Bound = None) -> Frame:
        """Give each estimate that was published for this target, or for one target after another.

        A `bad` estimate has no value. There is a warning if some of the span's estimates are no longer to be had.
        """
        span, targets = self._span_and_targets(since, until)
        columns: dict[str, list[object]] = defaultdict(list)
        omissions = set()
        for name in targets if target is None else [target]:
            for page in self._pages("api/estimates", [("target", name), *span.time_query]):
                omissions.update(page["omissions"])
                columns["target"] += [name] * len(page["columns"]["time"])
                for column, values in page["columns"].items():
                    columns[column] += values
        for omission in sorted(omissions):
            warnings.warn(omission, stacklevel=2)
        return frame_of_columns(self._frames, ESTIMATE_TYPES, columns)

    def readings(self, tags: Names | None = None, *, since: Bound = None, until: Bound = None) -> Frame:
        """Give a row for each bin, with `time` and the mean of each tag. The default tags are all that targets need."""
        span, _ = self._span_and_targets(since, until)
        if tags is None:
            tags = ()
        names = [tags] if isinstance(tags, str) else list(tags)
        columns: dict[str, list[object]] = defaultdict(list)
        for page in self._pages("api/readings", [*(("tag", name) for name in names), *span.time_query]):
            for column, values in page["columns"].items():
                columns[column] += values
        return frame_of_columns(self._frames, dict.fromkeys(columns, float) | {"time": datetime}, columns)

    def results(self, target: str | None = None, *, since: Bound = None, until: Bound = None) -> Frame:
        """Give the lab results of one target or lab tag, or of all, as they now stand, without withdrawn ones."""
        return build_frame(self._frames, RESULT_TYPES, self._result_rows(target, since, until))

    def history(self, *, since: Bound = None, until: Bound = None) -> tuple[Frame, Frame]:
        """Give the readings and the lab results as the two frames that `backtest` and `exporter.load` take."""
        types, rows = answer_rows.lab_table(self._result_rows(None, since, until))
        return self.readings(since=since, until=until), build_frame(self._frames, types, rows)

    def alarms(self, *, since: Bound = None, until: Bound = None) -> Frame:
        """Give the alarms and faults that reach into the span. One that still lasts has no `end`."""
        span, _ = self._span_and_targets(since, until)
        rows = answer_rows.history_rows(self._connection.get_csv("history/alarms.csv", span.date_query), ALARM_TYPES)
        return build_frame(self._frames, ALARM_TYPES, [row for row in rows if span.overlaps(row["start"], row["end"])])

    def add_result(self, target: str, value: float | str, sampled_at: Moment, *, comment: str = "") -> dict[str, Any]:
        """Enter a number, or a limit such as "<0.1", under the login's name. It is stored by the time this returns.

        `sampled_at` may also be text as it is typed on the page, such as "now" or "14:00".
        The answer has the result's `id`, its `use`, and a `message` that says why if it is not learned.
        """
        if isinstance(sampled_at, Real):
            sampled_at = iso(to_seconds(sampled_at, ZoneInfo("UTC"), "sampled_at"))
        body = {"target": target, "value": str(value), "sampled_at": str(sampled_at), "comment": comment}
        answer: dict[str, Any] = self._connection.post_json("api/lab", body)
        return answer

    def __repr__(self) -> str:
        return f"Gateway({self._connection.url!r})"

    def _span_and_targets(self, since: Bound, until: Bound) -> tuple[TimeSpan, list[str]]:
        """Ask the gateway for its clock, by which the span is settled, and for its targets."""
        status = self.status_document()
        now = datetime.fromisoformat(status["time"]).timestamp()
        return TimeSpan.of(since, until, ZoneInfo(status["timezone"]), now), list(status["targets"])

    def _pages(self, path: str, query: Query) -> Iterator[dict[str, Any]]:
        page = self._connection.get_json(path, query)
        yield page
        while page["next"] is not None:
            page = self._connection.get_json(path, [*query, ("after", page["next"])])
            yield page

    def _result_rows(self, target: str | None, since: Bound, until: Bound) -> list[Row]:
        span, targets = self._span_and_targets(since, until)
        content = self._connection.get_csv("history/results.csv", [("of", target or ""), *span.date_query])
        revisions = answer_rows.history_rows(content, {**RESULT_TYPES, "current": int})
        if not revisions and target is not None and target not in targets:
            raise InputError(f"`target`: there is no result of {target!r}. The targets are {join_names(targets)}.")
        standing = (row for row in revisions if row["current"] and row["state"] != "withdrawn")
        return [row for row in standing if span.overlaps(row["sampled_at"], row["sampled_at"])]
