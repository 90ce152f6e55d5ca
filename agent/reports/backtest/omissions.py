"""This module builds the part of the backtest's report that says what was left out, and why."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from agent.clock import format_duration, format_local
from agent.reports.backtest.findings import BacktestFindings, Outcome
from agent.reports.documents import Cell, ReportSection, ReportTable
from agent.reports.formatting import DASH
from agent.text import pluralise

_MAX_HELD = 20
_LAB_GAP = 10  # usual intervals between samples


def omissions(findings: BacktestFindings) -> Iterator[ReportSection]:
    """Yield one section with every gap and omission, whether of the replay or of the files, and one of held results."""
    parts = [*_describe_gaps(findings), *_describe_left_out(findings), *_readings_table(findings)]
    if not parts:
        parts = ["The readings of the inputs have no gaps, and the replay set nothing aside."]
    if findings.notes:
        parts.append(ReportTable(["in reading the files"], [[note] for note in findings.notes]))
    yield ReportSection("What was left out, and why", parts)
    held = [outcome for outcome in findings.outcomes if outcome.use == "held"]
    if held:
        rows = [_held_row(findings, outcome) for outcome in held[:_MAX_HELD]]
        note = "Each may be a typo or a real excursion, so none was learned. After the warm-up they count as errors."
        if len(held) > _MAX_HELD:
            note += f" These are the first {_MAX_HELD} of {len(held):,}."
        yield ReportSection("Lab results held for review", [ReportTable(["sampled", "lab", "estimate"], rows)], note)


def _describe_gaps(findings: BacktestFindings) -> Iterator[str]:
    """Describe the spans that have no row of readings at all, and those that have no lab result."""
    if findings.gaps:
        yield f"The rows of readings have {_gaps_text(findings.gaps, findings)}"
    intervals = list(pairwise(outcome.result.sampled_at for outcome in findings.outcomes))
    usual = median(end - start for start, end in intervals) if intervals else 0.0
    if lab_gaps := [(start, end) for start, end in intervals if end - start > _LAB_GAP * usual]:
        yield f"The lab's results have {_gaps_text(lab_gaps, findings)}"


def _gaps_text(gaps: Sequence[tuple[float, float]], findings: BacktestFindings) -> str:
    total = format_duration(sum(end - start for start, end in gaps))
    start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
    longest = f"The longest is {format_duration(end - start)}, from {format_local(start, findings.zone)}."
    return f"{pluralise(len(gaps), 'gap')}, {total} in all. {longest}"


def _describe_left_out(findings: BacktestFindings) -> Iterator[str | ReportTable]:
    """Describe the stops, and the lab results that were not learned."""
    if findings.stops:
        stopped = format_duration(sum(end - start for start, end in findings.stops))
        stops = f"{pluralise(len(findings.stops), 'stop')}, {stopped} in all"
        if findings.stops_inferred:
            yield (
                f"Inferred from inputs that fell to near zero: {stops}. Nothing is learned in a stop. "
                "An upset can look the same, so if the plant did not stop, give a rule with --running."
            )
        else:
            yield f"The plant had {stops}. Nothing is learned in a stop."
    unused = [outcome for outcome in findings.outcomes if outcome.use not in ("learned", "held")]
    if unused:
        sentences = {
            _reason_code(outcome): outcome.reason.text if outcome.reason else outcome.use for outcome in unused
        }
        counts = Counter(map(_reason_code, unused)).most_common()
        yield ReportTable(
            ["lab results neither learned nor scored", "count"], [[sentences[code], count] for code, count in counts]
        )
    if held := sum(outcome.use == "held" for outcome in findings.outcomes):
        yield f"Held for review, and so not learned: {pluralise(held, 'lab result')}."


def _readings_table(findings: BacktestFindings) -> Iterator[str | ReportTable]:
    """Tabulate every tag that lost any readings, those that lost most first, with a column for each cause."""
    causes = {cause: counts for cause, counts in findings.left_out.items() if any(counts.values())}
    totals: Counter[str] = Counter()
    for counts in causes.values():
        totals.update(counts)
    rows: list[list[Cell]] = [
        [tag, *(counts.get(tag) or DASH for counts in causes.values())] for tag, total in totals.most_common() if total
    ]
    if rows:
        yield f"These tags lost readings. The record has {pluralise(findings.bins, 'bin')} outside stops and gaps."
        yield ReportTable(["tag", *causes], rows)


def _held_row(findings: BacktestFindings, outcome: Outcome) -> list[Cell]:
    estimate = outcome.estimate.value if outcome.estimate else None
    return [format_local(outcome.result.sampled_at, findings.zone), outcome.result.value_text, estimate]


def _reason_code(outcome: Outcome) -> str:
    return outcome.reason.code if outcome.reason else outcome.use
