"""A plant's process files and lab files, read together."""

from collections.abc import Sequence
from pathlib import Path

from agent.tables.lab import LabTable, read_lab
from agent.tables.options import ReadOptions
from agent.tables.process import ProcessTable, read_process


def read_plant(
    process_paths: Sequence[Path], lab_paths: Sequence[Path], options: ReadOptions
) -> tuple[ProcessTable, LabTable]:
    return read_process(process_paths, options), read_lab(lab_paths, options)
