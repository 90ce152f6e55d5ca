"""This module builds a report's section on excursions: those seen before the lab, those missed, and false warnings."""

from collections.abc import Container
from datetime import tzinfo

from agent.clock import format_duration, format_local
from agent.records import LabResult
from agent.reports.documents import Cell, ReportSection, ReportTable
from agent.reports.excursions.excursion_matching import Excursion, ExcursionRecord, SpecWarning
from agent.reports.formatting import DASH
from agent.text import pluralise

_MAX_ROWS = 60  # the newest are listed
_DEFINITIONS = (
    "An excursion is a run of lab results beyond one limit. A warning is a span in which the estimate lay beyond one, "
    "and was not bad. A warning is false if the lab sampled during it and found no such excursion."
)


def excursion_section(
    record: ExcursionRecord, zone: tzinfo, held: Container[LabResult], note: str = ""
) -> ReportSection:
    """Count the excursions and the warnings, and list the newest of them. `note` is added to the footnote."""
    counts: list[list[Cell]] = [
        ["excursions that the lab found", len(record.excursions)],
        ["seen by the estimate before the lab reported", len(record.seen_sooner)],
        ["how much sooner (median)", DASH if record.median_sooner is None else format_duration(record.median_sooner)],
        ["missed", len(record.missed)],
        ["false warnings", len(record.false_warnings)],
    ]
    if record.unchecked_warnings:
        counts.append(["warnings during which the lab took no sample", len(record.unchecked_warnings)])
    parts = [ReportTable([], counts)]

    dated_rows = [(excursion.first_sampled_at, _excursion_cells(excursion, held)) for excursion in record.excursions]
    dated_rows += [(warning.start, _warning_cells(warning)) for warning in record.false_warnings]
    dated_rows.sort(key=lambda dated: dated[0])
    notes = [_DEFINITIONS, note]
    if len(dated_rows) > _MAX_ROWS:
        notes.append(f"These are the newest {_MAX_ROWS} of {len(dated_rows):,}.")
    if dated_rows:
        rows = [[format_local(time, zone), *cells] for time, cells in dated_rows[-_MAX_ROWS:]]
        parts.append(ReportTable(["from", "the lab found", "the estimate"], rows, text_columns=3))
    return ReportSection("Excursions out of specification", parts, " ".join(filter(None, notes)))


def excursion_sentence(record: ExcursionRecord) -> str:
    """Sum the record up in one sentence."""
    false_warnings = pluralise(len(record.false_warnings), "false warning")
    if not record.excursions:
        return f"The lab found no excursion out of specification, and the estimate gave {false_warnings}."
    gain = "" if record.median_sooner is None else f", typically {format_duration(record.median_sooner)} sooner"
    seen = f"{len(record.seen_sooner):,} of {pluralise(len(record.excursions), 'excursion')}"
    return f"The estimate saw {seen} out of specification before the lab reported{gain}, and gave {false_warnings}."


def _excursion_cells(excursion: Excursion, held: Container[LabResult]) -> list[Cell]:
    found = f"{side_word(excursion.side)}: {excursion.worst.value_text}"
    if excursion.worst in held:
        found += " (held for review)"
    if excursion.results > 1:
        found += f", the worst of {excursion.results:,} results"
    if excursion.sooner is not None:
        return [found, f"saw it {format_duration(excursion.sooner)} sooner"]
    return [found, "missed it" if excursion.had_estimate else "missed it, being bad or absent"]


def _warning_cells(warning: SpecWarning) -> list[Cell]:
    duration = format_duration(warning.end - warning.start)
    return ["no excursion", f"false warning: {side_word(warning.side)} for {duration}"]


def side_word(side: int) -> str:
    """Name the side of the specification that 1 or -1 stands for."""
    return "high" if side > 0 else "low"
