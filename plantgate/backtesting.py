"""This module defines `plantgate.backtest`, which does for a Python program what `plantgate backtest` does."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from agent.atomic_write import provisional_folder
from agent.backtest.output_folders import output_folders
from agent.backtest.parallel_runs import run_tasks
from agent.blas_threads import one_blas_thread
from agent.cli.backtest_options import backtest_options
from agent.cli.keyword_options import parse_keywords
from agent.cli.option_wording import errors_in_argument_words
from agent.errors import InputError
from agent.tables.files.table_sources import FrameKind, NamedFrame, Tables, table_sources
from plantgate.backtest_keywords import BacktestKeywords, FilePath
from plantgate.backtest_result import BacktestResult
from plantgate.data_frames import check_frame_kind


def backtest(
    process: Tables = None,
    lab: Tables = None,
    *,
    out: FilePath | None = None,
    frames: FrameKind | None = None,
    progress: Callable[[float], None] | None = None,
    **options: Unpack[BacktestKeywords],
) -> BacktestResult:
    """Replay a plant's history, and estimate each lab result from what was known when its sample was taken.

    `process` has the readings and `lab` the lab results. Each is a path, a pandas or polars frame, or a list of them.
    Every target in `lab` is replayed, side by side on the machine's cores, unless `target` names some.

    Each option of `plantgate backtest` is a keyword, as in `timezone="Europe/Madrid"` or `input=["feed", "fuel"]`.
    With `out`, the result is also saved in that folder. `progress` is called with the fraction that is done.
    `frames` is the kind of frame to give back. By default it is the kind that was passed, or polars for paths.
    """
    if (process is None or lab is None) and not options.get("store"):
        raise InputError("Give both `process` and `lab`, each as a frame or a path, or else store=True.")
    if progress is not None and not callable(progress):
        raise InputError("`progress` must be a function that takes the fraction done, such as `print`.")
    if not isinstance(options.get("sister"), str | os.PathLike | None):
        raise InputError("`sister` must be one path. Give a sister's frames as `sister_process` and `sister_lab`.")
    process_sources = [] if process is None else table_sources(process, "process")
    lab_sources = [] if lab is None else table_sources(lab, "lab")
    if options.get("sister_process") is not None:
        options["sister_process"] = table_sources(options["sister_process"], "process", "sister_")
    if options.get("sister_lab") is not None:
        options["sister_lab"] = table_sources(options["sister_lab"], "lab", "sister_")
    kinds_passed = (source.kind for source in (*process_sources, *lab_sources) if isinstance(source, NamedFrame))
    kind = check_frame_kind(frames or next(kinds_passed, "polars"))
    with errors_in_argument_words(), one_blas_thread(), ExitStack() as stack:
        arguments = parse_keywords(backtest_options, {"process": process_sources, "lab": lab_sources, **options})
        tasks = arguments["read_tasks"]()
        if out is not None:  # A folder that cannot be used is refused before the work.
            output_folders([task.record.target for task in tasks], Path(out))
            stack.enter_context(provisional_folder(Path(out)))
        result = BacktestResult(run_tasks(tasks, arguments["jobs"], progress or (lambda _: None)), kind)
        if out is not None:
            result.save(out)
    return result
