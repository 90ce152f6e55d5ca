"""This module reads a historian's files as readings, with notes on what it assumed and what it left out."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from agent.clock import format_duration
from agent.errors import InputError
from agent.records import Readings
from agent.tables.cells.date_order import SHORT_DATE
from agent.tables.files.encoding_notes import add_notes_to_errors, encoding_notes
from agent.tables.files.sheets import Sheet, name_files, open_sheets
from agent.tables.files.table_sources import TableSource
from agent.tables.process.fill_plan import FillPlan, plan_fill
from agent.tables.process.filled_rows import fill_rows
from agent.tables.process.process_layout import ProcessLayout, infer_process_layout
from agent.tables.process.process_rows import ProcessRowParser
from agent.tables.process.series_columns import add_series_columns
from agent.tables.process.spool import Spool
from agent.tables.process.survey import Survey, TagSurvey, survey_readings
from agent.tables.process.tag_numbers import TagNumbers
from agent.tables.process.time_parsing import infer_common_date_order
from agent.tables.read_options import ReadOptions
from agent.tables.structure.header import find_layouts
from agent.tables.structure.sheet_table import quote_names

_MAX_SHEET_NOTES = 30
_MAX_ROUNDED_PERIOD = 1.0  # seconds; readings that come faster than this may share a time, for want of its fraction

ProgressCallback = Callable[[float], None]  # it is given the share of the files that has been read, from 0 to 1


@dataclass(frozen=True)
class ProcessTable:
    """A process table is everything that was read from some historian's files. Its readings wait on disk."""

    tags: tuple[str, ...]  # those that have a good reading
    units: dict[str, str]  # of the tags whose files state one
    period: float  # the usual seconds between rows
    first: float  # the time of the first row
    last: float  # the time of the last row
    has_offsets: bool  # its times state their offset
    surveys: dict[str, TagSurvey]  # by tag
    notes: list[str]  # what was understood, and what was left out
    encoding_notes: list[str]  # those of `notes` that could explain garbled names
    _spool: Spool
    _fill_plan: FillPlan

    def blocks(self) -> Iterator[Readings]:
        """Yield the readings in order of time, without duplicates, in blocks of bounded size. This can be repeated."""
        for times, values in fill_rows(self._spool.slabs(), self._fill_plan):
            yield Readings(times, self.tags, values)


def read_process(
    paths: Sequence[TableSource], options: ReadOptions, progress: ProgressCallback | None = None
) -> ProcessTable:
    """Read a historian's files as one table. They may come in any order, and may overlap."""
    sheets = list(open_sheets(paths, options))
    with add_notes_to_errors(encoding_notes(sheets)):
        return _read_sheets(sheets, name_files(paths), options, progress)


def _read_sheets(
    sheets: list[Sheet], file_names: str, options: ReadOptions, progress: ProgressCallback | None
) -> ProcessTable:
    notes: list[str] = []
    several_tables = sum(len(sheet.head) > 1 for sheet in sheets) > 1
    layouts = find_layouts(sheets, lambda table: infer_process_layout(table, options, several_tables), notes)
    order = options.dates or infer_common_date_order(layouts)
    layouts = add_series_columns(layouts, order)

    spool = Spool()
    numbers = TagNumbers()
    has_offsets = True
    on_progress = _progress_counter(sum(sheet.size for sheet in sheets), progress)
    for layout in layouts:
        parser = ProcessRowParser(layout, options, order, spool, numbers)
        notes += [f"{layout.table.sheet.name}: {note.rstrip('.')}." for note in parser.parse(on_progress)]
        has_offsets &= parser.has_offsets
    notes = _limit_notes(notes)
    if any(map(_has_short_dates, layouts)):
        notes.append(f"Dates are read {order}.")
    if not has_offsets:
        options.check_zone(file_names, options.timezone)
        notes.append(f"Times without an offset are taken to be in {options.timezone or 'UTC'}.")

    survey = survey_readings(spool.slabs())
    _check_survey(survey, file_names)
    tags = {name: number for number, name in enumerate(numbers.names) if survey.tags[number].count}
    plan = plan_fill(survey, list(tags.values()), options.max_hold, all(layout.is_wide for layout in layouts))
    on_encoding = encoding_notes(sheets)
    return ProcessTable(
        tags=tuple(tags),
        units=_merge_units(layouts),
        period=plan.period,
        first=survey.row_intervals.first_time,
        last=survey.row_intervals.last_time,
        has_offsets=has_offsets,
        surveys={name: survey.tags[number] for name, number in tags.items()},
        notes=[*notes, *_fill_notes(survey, plan, numbers.names), *on_encoding],
        encoding_notes=on_encoding,
        _spool=spool,
        _fill_plan=plan,
    )


def _progress_counter(total_size: int, progress: ProgressCallback | None) -> Callable[[int], None]:
    """Make a function that adds up the sizes of the chunks that have been read, and reports their share."""
    size_read = 0

    def add_chunk(size: int) -> None:
        nonlocal size_read
        size_read += size
        if progress:
            progress(min(1.0, size_read / total_size))

    return add_chunk


def _limit_notes(notes: list[str]) -> list[str]:
    """Cut a long list of notes about sheets. Those that only describe a layout are the first to go."""
    if len(notes) <= _MAX_SHEET_NOTES:
        return notes
    descriptions_last = sorted(notes, key=lambda note: " for each " in note)
    hidden = len(notes) - _MAX_SHEET_NOTES
    return [*descriptions_last[:_MAX_SHEET_NOTES], f"{hidden:,} more notes like these are not shown."]


def _has_short_dates(layout: ProcessLayout) -> bool:
    return any(re.search(SHORT_DATE, cell) for cell in layout.groups[0].timestamp.date.sample[:1])


def _check_survey(survey: Survey, file_names: str) -> None:
    """Refuse files that have no good reading, or so many conflicting ones that they must have been misread."""
    if not any(tag.count for tag in survey.tags.values()):
        raise InputError(f"{file_names}: there is not one good reading. Check the export, or pass --column value=NAME.")
    readings = sum(tag.count + tag.bad for tag in survey.tags.values())
    are_rounded = survey.row_intervals.median <= _MAX_ROUNDED_PERIOD and 2 * survey.jumps < survey.conflicts
    if survey.conflicts > max(5, readings / 2) and not are_rounded:
        raise InputError(
            f"{file_names}: {survey.conflicts:,} readings differ from another of the same tag and time. "
            "If a column names the tags, pass --column tag=NAME. "
            "If the times have lost their seconds, export them again."
        )


def _fill_notes(survey: Survey, plan: FillPlan, names: list[str]) -> Iterator[str]:
    """Yield notes on the tags and readings that were left out, and on what is forward-filled."""
    if empty := [name for number, name in enumerate(names) if number not in plan.fill_limits]:
        yield f"Left out, for want of a good reading: {quote_names(empty)}."
    if survey.duplicates:
        conflicts = f" Where they differ ({survey.conflicts:,}), the last stands." if survey.conflicts else ""
        yield f"{survey.duplicates:,} repeated readings are counted once.{conflicts}"
    if plan.has_missing_rows:
        yield "Many rows are missing, and stay gaps. If rows are written only on change, pass --max-hold."
    if filled := [names[number] for number, limit in plan.fill_limits.items() if limit > plan.period]:
        outage = f" Over {format_duration(plan.max_silence)} without any row is an outage." if plan.max_silence else ""
        yield f"Readings stand until the next, for a time that --max-hold can set, in {quote_names(filled)}.{outage}"


def _merge_units(layouts: list[ProcessLayout]) -> dict[str, str]:
    units: dict[str, str] = {}
    for layout in layouts:
        units |= layout.units()
    return {tag: unit for tag, unit in units.items() if unit}
