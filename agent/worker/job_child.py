"""This module is the program that a slow job's child process runs.

It reads the job from its standard input, and sends each candidate to its standard output as soon as it is found.
It sets its own limits before it imports NumPy, so the heavy imports are inside a function.
"""

import math
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from agent.child_process import limit_this_process, read_frame, write_frame

NICENESS = 10
CPU_MARGIN = 10  # seconds of CPU beyond the budget, after which the kernel ends the process
# The first byte of each message to the parent says what the rest of it is.
CANDIDATE_MESSAGE = b"c"
ERROR_MESSAGE = b"e"


def main(deadline: float, memory: int) -> None:
    """Run the job until `deadline` on the monotonic clock, within `memory` bytes."""
    set_limits(deadline - time.monotonic(), memory)
    # Whatever a library prints must not land among the messages.
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        _run_job(deadline, replies)
    except MemoryError:
        write_frame(replies, ERROR_MESSAGE + f"it needed more than {memory // 10**6} MB of memory".encode())
    except Exception as error:
        write_frame(replies, ERROR_MESSAGE + f"{type(error).__name__}: {error}".encode())
    os._exit(0)


def _run_job(deadline: float, replies: IO[bytes]) -> None:
    packed = read_frame(sys.stdin.buffer)
    windows = read_frame(sys.stdin.buffer)
    if packed is None or windows is None:
        return
    from agent.engine.jobs import run_job
    from agent.models.contract import Budget
    from agent.packing import pack
    from agent.worker.job_encoding import decode_job

    # Only after the imports: on Windows, loading a library waits for any read of standard input.
    end_with_parent()
    job = decode_job(packed, windows)
    del windows
    for candidate in run_job(job, Budget(deadline)):
        write_frame(replies, CANDIDATE_MESSAGE + pack(candidate))


def end_with_parent() -> None:
    """Have this process exit when standard input closes. The parent keeps it open for as long as it lives."""

    def wait_and_exit() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def set_limits(seconds: float, memory: int) -> None:
    """Give this process a low priority, and cap its CPU time and its bytes of memory."""
    if sys.platform != "win32":
        os.nice(NICENESS)
    # The limit on CPU ends an orphan that is stuck in native code, where no thread of ours can run.
    limit_this_process(data_bytes=memory, cpu_seconds=math.ceil(max(seconds, 0)) + CPU_MARGIN)
    if sys.platform == "linux":
        with suppress(OSError):  # when memory runs out, the kernel should pick us and not the daemon
            Path("/proc/self/oom_score_adj").write_text("1000")


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
