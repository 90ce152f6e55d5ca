"""This module is the parent's side of the child process that runs a backtest's slow jobs."""

import os
import sys
from contextlib import suppress

from agent.child_process import read_frame, start_child, write_frame
from agent.engine.jobs import Job
from agent.worker.job_encoding import encode_job
from agent.worker.job_process import ONE_THREAD


def replay_environment() -> dict[str, str]:
    """Return what a child needs to compute exactly as this process does: the same imports, and one thread."""
    # A notebook may have found this package by a path that it added itself.
    return {"PYTHONPATH": os.pathsep.join(sys.path), **ONE_THREAD}


class SearchProcess:
    """This keeps one child for job after job, since starting a child takes longer than most of them do."""

    def __init__(self) -> None:
        self._child = start_child("agent.worker.search_child", environment=replay_environment(), background=True)

    def start(self, job: Job) -> None:
        """Hand the child a job. Its result must be collected before the next one is started."""
        assert self._child.stdin
        with suppress(OSError):  # The child has ended, as `collect` will find.
            for message in encode_job(job):
                write_frame(self._child.stdin, message)

    def collect(self) -> bytes | None:
        """Wait for the job's packed candidate. Return None if the child has ended without one."""
        assert self._child.stdout
        return read_frame(self._child.stdout)

    def close(self) -> None:
        """End the child, whatever it is doing."""
        with suppress(OSError), self._child:
            self._child.kill()
