"""This module is the parent's side of a slow job: it starts the child process, and ends it when its time is up."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from agent.child_process import read_frame, start_child, write_frame
from agent.engine.jobs import Candidate, Job
from agent.packing import unpack
from agent.worker import job_child
from agent.worker.job_encoding import encode_job

Ending = Literal["finished", "deadline", "stopped", "failed"]

BASE_MEMORY = 1_000_000_000  # bytes, for the libraries and the search
_JOB_COPIES = 4  # the child is also allowed memory for this many copies of the job's arrays
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")
# The search is asked to end a little before the child is killed, so that its last step is not lost.
_EARLY_FRACTION = 0.05  # of the budget
_MAX_EARLY = 5  # seconds


class JobProcess:
    """This runs one job in a child process, and passes on the candidates that it finds.

    The budget is in real seconds from when this object is made, so it covers the child's start-up.
    """

    def __init__(self, job: Job, seconds: float, memory: int = BASE_MEMORY) -> None:
        self._unsent = encode_job(job)
        self._memory = memory + _JOB_COPIES * sum(map(len, self._unsent))
        self._deadline = time.monotonic() + seconds
        self._search_deadline = self._deadline - min(_EARLY_FRACTION * seconds, _MAX_EARLY)
        self._child: subprocess.Popen[bytes] | None = None
        self.ending: Ending | None = None
        self.problem = ""

    def candidates(self) -> Iterator[Candidate]:
        """Run the job, and yield each best candidate so far.

        Afterwards `ending` says why the job ended, and `problem` says what failed.
        """
        timer = threading.Timer(self._deadline - time.monotonic(), self._end, ["deadline"])
        timer.start()
        try:
            yield from self._exchange_messages()
        except OSError as error:
            self._end("failed", f"its process could not be run: {error.strerror}")
        finally:
            timer.cancel()
            self._end("stopped")
            if self._child:
                with suppress(BrokenPipeError), self._child:
                    pass  # leaving the block closes the pipes, and waits for the child

    def stop(self) -> None:
        """Kill the child. Any thread may call this."""
        self._end("stopped")

    def _exchange_messages(self) -> Iterator[Candidate]:
        arguments = [repr(self._search_deadline), str(self._memory)]
        child = start_child(job_child.__name__, arguments, environment=ONE_THREAD, background=True)
        self._child = child
        assert child.stdin and child.stdout
        if self.ending:
            return
        with suppress(BrokenPipeError):
            while self._unsent:
                write_frame(child.stdin, self._unsent.pop(0))
        while (message := read_frame(child.stdout)) is not None:
            if message[:1] == job_child.ERROR_MESSAGE:
                self._end("failed", message[1:].decode())
            else:
                yield unpack(message[1:], Candidate)
        if status := child.wait():
            self._end("failed", f"its process ended with {'signal' if status < 0 else 'status'} {abs(status)}")
        self._end("finished")

    def _end(self, ending: Ending, problem: str = "") -> None:
        """Kill the child, and record the reason unless there is one already."""
        if self.ending is None:
            self.ending = ending
            self.problem = problem
        if self._child:
            self._child.kill()
