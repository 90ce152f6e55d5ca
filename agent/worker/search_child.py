"""This module is the program that runs a backtest's slow jobs on another core, one after another."""

import sys

from agent.child_process import read_frame, write_frame
from agent.engine.jobs import run_job_offline
from agent.worker.job_encoding import decode_job


def main() -> None:
    """Answer each job on standard input with its packed candidate, until the parent closes the pipe."""
    replies = sys.stdout.buffer
    sys.stdout = sys.stderr  # Whatever a library prints must not land among the replies.
    while (packed := read_frame(sys.stdin.buffer)) and (windows := read_frame(sys.stdin.buffer)):
        write_frame(replies, run_job_offline(decode_job(packed, windows)))


if __name__ == "__main__":
    main()
