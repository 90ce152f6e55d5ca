"""This module is the program that builds a report for the page, in a child process at low priority.

A month of estimates takes about a second of Python, which would hold up the daemon's scans if it ran there.
The daemon imports this module for its two messages, so the heavy imports are inside a function.
"""

import os
import sys

import msgspec

from agent.config.serialising import unpack_config
from agent.errors import PlantgateError
from agent.worker.job_child import NICENESS


class ReportOrder(msgspec.Struct, frozen=True):
    """The parent sends this on standard input."""

    config: bytes  # packed
    span: tuple[float, float]
    file_name: str  # report.html or report.json


class ReportReply(msgspec.Struct, frozen=True):
    """The child answers with this on standard output."""

    content: bytes = b""
    error: str = ""


def _answer(order: ReportOrder) -> ReportReply:
    from agent.service.performance.report_builder import build_report, report_file

    try:
        return ReportReply(report_file(build_report(unpack_config(order.config), order.span), order.file_name))
    except PlantgateError as error:
        return ReportReply(error=str(error))


if __name__ == "__main__":
    os.nice(NICENESS)
    received = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=ReportOrder)
    sys.stdout.buffer.write(msgspec.msgpack.encode(_answer(received)))
