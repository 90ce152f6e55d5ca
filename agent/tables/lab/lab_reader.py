"""This module reads a lab's files as lab results, with notes on what it assumed and what it left out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from agent.clock import format_duration
from agent.errors import InputError
from agent.records import LabResult
from agent.tables.cells.date_order import infer_date_order, unambiguous_orders
from agent.tables.cells.number_formats import DecimalMark
from agent.tables.files.encoding_notes import add_notes_to_errors, encoding_notes
from agent.tables.files.sheets import Sheet, name_files, open_sheets
from agent.tables.files.table_sources import TableSource
from agent.tables.lab.lab_layout import LabLayout, infer_lab_layouts
from agent.tables.lab.lab_rows import LabEntry, LabRowParser, load_rows
from agent.tables.lab.point_column import assign_points
from agent.tables.lab.result_selection import ResultSelection, select_results
from agent.tables.lab.sample_times import SampleTimeParser
from agent.tables.lab.untested_results import blank_untested
from agent.tables.read_options import DEFAULT_LAB_DELAY, NO_COLUMN, DateOrder, ReadOptions
from agent.tables.structure.header import find_layouts
from agent.tables.structure.sheet_table import quote_names
from agent.text import pluralise

_MAX_EXAMPLES = 5  # of the results that cannot be read


@dataclass(frozen=True)
class LabTable:
    """A lab table is everything that was read from some lab files."""

    results: list[LabResult]  # in the order sampled, one for each target and time
    notes: list[str]  # what was understood, and what was left out
    withdrawn: list[LabResult] = field(default_factory=list)  # cancelled, with no approved result in their place
    left_out: list[str] = field(default_factory=list)  # each result that could not be read: where, and why
    units: dict[str, str] = field(default_factory=dict)  # by target
    has_offsets: bool = True  # its times state their offset
    encoding_notes: list[str] = field(default_factory=list)  # those of `notes` that could explain garbled names
    lost: list[str] = field(default_factory=list)  # those of `left_out` that may be results of the config's analyses
    points_found: list[str] = field(default_factory=list)  # see `PointSelection.found`
    points_missed: dict[str, str] = field(default_factory=dict)  # see `PointSelection.missed`
    date_orders: set[DateOrder] = field(default_factory=set)  # the order, if its dates show it beyond doubt
    decimal_marks: set[DecimalMark] = field(default_factory=set)  # the marks that its numbers show beyond doubt


def read_lab(paths: Sequence[TableSource], options: ReadOptions, from_lab_folder: bool = False) -> LabTable:
    """Read lab files. For a file `from_lab_folder`, the notes speak of the config and not of command-line options."""
    if options.lab_delay is not None and options.lab_delay <= 0:
        raise InputError("--lab-delay must be above zero: no result is known when its sample is taken.")
    sheets = list(open_sheets(paths, replace(options, encoding=options.lab_encoding or options.encoding)))
    if from_lab_folder:
        on_encoding = encoding_notes(sheets, remedy="set lab.encoding, such as to cp1251")
    else:
        on_encoding = encoding_notes(sheets)
    with add_notes_to_errors(on_encoding):
        table = _read_sheets(sheets, name_files(paths), options, from_lab_folder)
    return replace(table, notes=[*table.notes, *on_encoding], encoding_notes=on_encoding)


def _read_sheets(sheets: list[Sheet], file_names: str, options: ReadOptions, from_lab_folder: bool) -> LabTable:
    notes: list[str] = []
    tables = []
    for side_by_side in find_layouts(sheets, lambda table: infer_lab_layouts(table, options), notes):
        rows = load_rows(side_by_side[0].table)
        tables += [(layout, rows) for layout in side_by_side]

    dates = [
        (layout.table.location(line), timestamp.text(cells))
        for layout, rows in tables
        for timestamp in layout.timestamps.values()
        for line, cells in rows
    ]
    proven_orders = unambiguous_orders(text for _, text in dates)
    order = options.lab_dates or options.dates or _infer_order(dates, proven_orders, options.usual_dates, notes)

    parsers = []
    entries = []
    for layout, rows in tables:
        parser = LabRowParser(layout, options, order)
        parsers.append(parser)
        numeric_entries = _drop_text_columns(parser.parse(rows), layout, options, notes)
        entries += assign_points(numeric_entries, layout, options, notes)
        notes += [f"{layout.table.sheet.name}: {note}." for note in (layout.describe(), *parser.notes)]

    selection = select_results(blank_untested(entries, options, notes), options, file_names)
    for parser in parsers:
        selection.left_out += parser.left_out
        selection.lost += parser.lost
    if sheets and not (selection.results or selection.withdrawn or selection.unapproved):
        examples = selection.left_out[:_MAX_EXAMPLES]
        raise InputError("\n".join([f"{file_names}: there is not one result that can be read.", *examples]))
    has_offsets = all(parser.times.has_offsets for parser in parsers)
    if not has_offsets:
        options.check_zone(file_names, options.lab_zone)
        notes.append(f"The lab's times are taken to be in {options.lab_zone or 'UTC'}.")
    if options.columns.get("point") != NO_COLUMN:
        _check_retests(selection, [layout for layout, _ in tables])
    notes += _time_notes([parser.times for parser in parsers], options, from_lab_folder)
    notes += _selection_notes(selection)
    return LabTable(
        results=sorted(selection.results.values(), key=lambda result: result.sampled_at),
        notes=notes,
        withdrawn=[result for key, result in selection.withdrawn.items() if key not in selection.results],
        left_out=selection.left_out,
        units=selection.units,
        has_offsets=has_offsets,
        lost=selection.lost,
        points_found=selection.points.found,
        points_missed=selection.points.missed,
        date_orders=proven_orders & {order},
        decimal_marks={mark for parser in parsers for mark in parser.decimal_marks},
    )


def _infer_order(
    dates: list[tuple[str, str]], proven: set[DateOrder], usual: DateOrder | None, notes: list[str]
) -> DateOrder:
    """Infer the order of the dates. Where they leave it ambiguous, that of the lab's earlier files decides."""
    try:
        return infer_date_order(dates, "--dates")
    except InputError:
        if usual is None or proven - {usual}:
            raise
    notes.append(f"Dates are taken to be {usual}, as in the lab's earlier files.")
    return usual


def _drop_text_columns(
    entries: list[LabEntry], layout: LabLayout, options: ReadOptions, notes: list[str]
) -> list[LabEntry]:
    """Leave out the columns that hold only text, such as who took the sample, unless the config names them."""
    if "analysis" in layout.text_columns or len(layout.result_columns) == 1:
        return entries
    numeric = {entry.target for entry in entries if entry.result is None or not math.isnan(entry.result.value)}
    columns = dict.fromkeys(entry.target for entry in entries)
    text_only = [column for column in columns if column not in numeric and not options.is_configured(column)]
    if text_only:
        notes.append(f"{layout.table.sheet.name}: left out {quote_names(text_only)}, in which there is no number.")
    return [entry for entry in entries if entry.target not in text_only]


def _check_retests(selection: ResultSelection, layouts: list[LabLayout]) -> None:
    """Refuse so many retests that they are likelier to be other points or analyses, which an unknown column names."""
    with_unknown = [layout for layout in layouts if layout.unknown_columns]
    if with_unknown and selection.retests > max(2, len(selection.results) / 3):
        names = quote_names(column for layout in with_unknown for column in layout.unknown_columns)
        raise InputError(
            f"{with_unknown[0].table.sheet.name}: many samples have several results. If one of {names} tells them "
            "apart, pass --column point=NAME or --column analysis=NAME."
        )


def _time_notes(parsers: list[SampleTimeParser], options: ReadOptions, from_lab_folder: bool) -> Iterator[str]:
    """Yield a note on each kind of time that was assumed because a row did not state it."""
    if count := sum(parser.rows_without_time_reported for parser in parsers):
        delay = format_duration(options.lab_delay or DEFAULT_LAB_DELAY)
        ending = ", or when the file was read if that is sooner" if from_lab_folder else " (see --lab-delay)"
        yield f"With no time reported in {pluralise(count, 'row')}, it is put {delay} after sampling{ending}."
    if count := sum(parser.rows_without_time_of_day for parser in parsers):
        yield f"With no time of day in {pluralise(count, 'row')}, the sample is put at midnight."


def _selection_notes(selection: ResultSelection) -> Iterator[str]:
    """Yield a note on each reason for which results were left out."""
    yield from selection.points.notes
    if selection.unapproved:
        results = pluralise(selection.unapproved.total(), "result")
        yield f"Left out {results} whose status is {quote_names(selection.unapproved)}."
    if selection.retests:
        yield f"Left out {pluralise(selection.retests, 'result')} in favour of a later one for the same sample."
    if selection.left_out:
        yield f"Left out {pluralise(len(selection.left_out), 'result')} that cannot be read."
        yield from selection.left_out[:_MAX_EXAMPLES]
