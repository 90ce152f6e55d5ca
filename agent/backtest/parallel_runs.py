"""This module runs the backtests of several targets side by side, each in a child process.

The children are plain subprocesses. Unlike those of `multiprocessing`, they do not import the caller's script, and
a Dask worker may start them.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from agent.backtest.backtest_task import BacktestOutput, BacktestTask
from agent.backtest.saved_blocks import SavedBlocks
from agent.child_process import read_frame, start_child, write_frame
from agent.errors import PlantgateError
from agent.worker.search_process import replay_environment

ProgressCallback = Callable[[float], None]  # it is given the fraction of the work that is done


def run_tasks(tasks: Sequence[BacktestTask], jobs: int | None, progress: ProgressCallback) -> list[BacktestOutput]:
    """Run the tasks on at most `jobs` cores, by default all, and return their outputs in the same order."""
    cores = jobs or _usable_cores()
    jobs = min(cores, len(tasks))
    tasks = [replace(task, has_spare_core=cores > len(tasks)) for task in tasks]
    reporters = _task_reporters([len(task.record.results) for task in tasks], progress)
    if jobs == 1:
        return [task.run(report) for task, report in zip(tasks, reporters, strict=True)]
    children = _Children()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as threads:
        runs = zip(_with_saved_blocks(tasks, Path(folder)), reporters, strict=True)
        try:
            futures = [threads.submit(children.run, task, report) for task, report in runs]
            for future in as_completed(futures):
                future.result()  # The first failure ends the others at once.
        finally:
            children.kill_all()
    return [future.result() for future in futures]


class _Children:
    """This runs tasks in child processes for several threads, and can end them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: list[subprocess.Popen[bytes]] = []
        self._is_closed = False

    def run(self, task: BacktestTask, progress: ProgressCallback) -> BacktestOutput:
        """Run a task in a new child, and raise here whatever it raises there."""
        content = pickle.dumps(task)
        with suppress(BrokenPipeError), self._start() as child:
            assert child.stdin and child.stdout
            write_frame(child.stdin, content)
            while frame := read_frame(child.stdout):
                message = pickle.loads(frame)
                if isinstance(message, BacktestOutput):
                    return message
                if isinstance(message, Exception):
                    raise message
                progress(message)
        raise PlantgateError(
            f"The process that replayed {task.record.target} ended early, perhaps for want of memory. "
            "Run this again with --jobs 1."
        )

    def kill_all(self) -> None:
        """End the children that still run, and start no more."""
        with self._lock:
            self._is_closed = True
            for child in self._started:
                child.kill()

    def _start(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise PlantgateError("The backtest was stopped.")
            self._started.append(start_child("agent.backtest.backtest_child", environment=replay_environment()))
            return self._started[-1]


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _task_reporters(sizes: Sequence[int], progress: ProgressCallback) -> list[ProgressCallback]:
    """Make a callback for each task, which takes that task's fraction and reports the fraction of the whole."""
    done = [0.0] * len(sizes)

    def report(position: int, fraction: float) -> None:
        done[position] = fraction * sizes[position]
        progress(sum(done) / sum(sizes))

    return [partial(report, position) for position in range(len(sizes))]


def _with_saved_blocks(tasks: Sequence[BacktestTask], folder: Path) -> Iterator[BacktestTask]:
    """Yield the tasks with their readings in a file. Tasks that share their readings share the file."""
    saved: dict[object, SavedBlocks] = {}
    for task in tasks:
        blocks = task.record.blocks
        if blocks not in saved:
            saved[blocks] = SavedBlocks(blocks(), folder / f"{len(saved)}.blocks")
        yield replace(task, record=replace(task.record, blocks=saved[blocks]))
