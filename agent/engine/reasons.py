"""This module words the reasons for an estimate's status and for a lab result's use. The codes are stable."""

from collections.abc import Container, Sequence

from msgspec import structs

from agent.records import Estimate, Reason, Status

BAD = {
    "stopped": "The plant {}.",
    "no_readings": "There are no readings of the inputs.",
    "too_few_inputs": "More than half of the inputs are missing or frozen: {}.",
    "waiting_for_lab": "Waiting for lab results: there is none to learn from yet.",
}
UNCERTAIN = {
    "settling": "The plant has restarted and has not settled yet.",
    "idling": "The plant seems to be idling, to judge by {}. If it is not, give the target a `running` rule.",
    "upstream_bad": "It takes the estimate of {} as an input, and that is bad or was so lately.",
    "tag_suspect": "Suspect: {}.",
    "tag_missing": "There is no reading of {}.",
    "tag_frozen": "Frozen, and so left out: {}.",
    "tag_spike": "A spike in {} was left out.",
    "window_filling": "Readings are back after a gap, but much of the past that matters is still missing.",
    "outside_learned": "Far outside anything learned: {}.",
    "beyond_results": "The inputs point to a value well beyond any that the lab has reported.",
    "upstream_uncertain": "It takes the estimate of {} as an input, and that is uncertain or was so lately.",
    "grade_change": "The grade has changed, and no result of the new run has been learned yet.",
    "relearning": "A change of sensor or lab method was recorded, and the bias is being relearned.",
    "bias_shift": "Several lab results in a row lay on one side of the interval, and the bias is being relearned.",
    "often_missed": "{} lab results lay outside their intervals. A sensor may have gone wrong.",
    "lab_held": "The latest lab result, {}, is far from what was expected and is held for review.",
    "lab_overdue": "The newest sample that the lab has reported was taken {} ago, and a newer one is overdue.",
    "sister_unproved": "The estimate leans on a sister plant, and is not proved here yet: {} results are scored.",
    "few_results": "Waiting for lab results: {} are scored.",
    "worse_than_last_lab": "Recent error is clearly worse than that of the last lab result.",
    "model_failed": "Left out of the blend after an error: {}.",
    "replayed": "This estimate was worked out afterwards, from imported history.",
}
NOT_LEARNED = {
    "withdrawn": "It was withdrawn.",
    "excluded": "It was sampled in a span that is excluded from learning.",
    "impossible": "It is outside the target's range.",
    "censored": "It is a limit, which is learned only if it contradicts an estimate made at the time.",
    "suspect": "It is far from the {} expected. Correct, withdraw or accept it; results that confirm it release it.",
}
_SENTENCES = BAD | UNCERTAIN | NOT_LEARNED
_GRAVITY = {code: rank for rank, code in enumerate(_SENTENCES)}


def reason(code: str, detail: object = "") -> Reason:
    """Return the reason with this code, with the detail put into its sentence."""
    return Reason(code, _SENTENCES[code].format(detail))


def status_of(reasons: Sequence[Reason], harmless: Container[str] = ()) -> tuple[Status, tuple[Reason, ...]]:
    """Return the status that these reasons give, and one reason for each code, gravest first.

    A reason with a `harmless` code is shown last, and leaves the estimate good.
    """
    by_code = {each.code: each for each in reversed(reasons)}
    ordered = tuple(sorted(by_code.values(), key=lambda each: (each.code in harmless, _GRAVITY[each.code])))
    if not ordered or ordered[0].code in harmless:
        return "good", ordered
    return ("bad" if ordered[0].code in BAD else "uncertain"), ordered


def with_doubt(estimate: Estimate, reason: Reason | None) -> Estimate:
    """Add a reason that keeps the estimate from being good. None changes nothing."""
    if reason is None:
        return estimate
    if estimate.status == "good":
        return structs.replace(estimate, status="uncertain", reasons=(reason, *estimate.reasons))
    return structs.replace(estimate, reasons=(*estimate.reasons, reason))
