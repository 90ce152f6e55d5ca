"""This module reads a plant's process files and lab files together, and checks that their times can be compared."""

from collections.abc import Sequence

from agent.errors import InputError
from agent.tables.files.table_sources import TableSource
from agent.tables.lab.lab_reader import LabTable, read_lab
from agent.tables.process.process_reader import ProcessTable, ProgressCallback, read_process
from agent.tables.read_options import ReadOptions


def read_plant(
    process_paths: Sequence[TableSource],
    lab_paths: Sequence[TableSource],
    options: ReadOptions,
    progress: ProgressCallback | None = None,
) -> tuple[ProcessTable, LabTable]:
    """Read both kinds of file, and refuse them if only one kind states its offset and the other's zone is unknown.

    The other is then probably in local time, and to take it for UTC would shift every pairing.
    """
    if not process_paths:
        raise InputError("There is no process file. Pass --process FILE.")
    lab = read_lab(lab_paths, options)
    process = read_process(process_paths, options, progress)
    if lab_paths and process.has_offsets and not lab.has_offsets and not options.lab_zone:
        raise _unknown_zone_error(lab_paths[0], process_paths[0], "--lab-timezone")
    if lab_paths and lab.has_offsets and not process.has_offsets and not options.timezone:
        raise _unknown_zone_error(process_paths[0], lab_paths[0], "--timezone")
    return process, lab


def _unknown_zone_error(without_offsets: TableSource, with_offsets: TableSource, option: str) -> InputError:
    return InputError(
        f"{without_offsets}: its times state no offset, though those of {with_offsets} do. "
        f"Pass {option} with their zone, such as Europe/Madrid or UTC."
    )
