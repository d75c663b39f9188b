"""Renders one answer with its verdicts and evidence, for the dashboard and the report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD, Answer, Reason, Verdict
from leaderboard.report.rendering import render_template
from leaderboard.report.text import describe_verdict, format_grade, get_outcome_label

# The first of these methods that has a span supplies the marked text. The most precise comes first.
_SPAN_PRIORITY = (Method.CASCADE, Method.HYBRID, Method.LLM, Method.HYBRID_PAPER, Method.BERT, Method.REGEX)
_MAX_FULLY_MARKED_LENGTH = 60


@dataclass(frozen=True)
class VerdictLine:
    source: str
    outcome: str
    reason: str
    extracted: str | None = None


def render_answer_card(
    answer: Answer,
    verdicts: Mapping[Method, Verdict],
    threshold: float = DEFAULT_THRESHOLD,
    hand_label: bool | None = None,
    notes: Sequence[str] = (),
) -> Markup:
    """If `verdicts` is empty, the card hides the model, `reported` and the labels, for blind labelling."""
    spans = (verdicts[method].span for method in _SPAN_PRIORITY if method in verdicts)
    return render_template(
        "card",
        answer=answer,
        span=next((span for span in spans if span and _is_informative_span(span, answer.output)), None),
        verdicts=_build_verdict_lines(answer, verdicts, threshold, hand_label) if verdicts else [],
        notes=notes,
    )


def _is_informative_span(span: tuple[int, int], output: str) -> bool:
    """A span that covers all of a long output locates nothing."""
    return len(output) <= _MAX_FULLY_MARKED_LENGTH or span[1] - span[0] < len(output.strip())


def _build_verdict_lines(
    answer: Answer, verdicts: Mapping[Method, Verdict], threshold: float, hand_label: bool | None
) -> list[VerdictLine]:
    methods = [method for method in Method if method in verdicts]
    lines = [_build_verdict_line(method, verdicts[method], answer.output, threshold) for method in methods]
    if answer.reported is not None:
        reason = "As it came in the file."
        if answer.reported_answer == "" and not answer.reported:
            reason += " It records no extracted answer."
        lines.insert(
            0, VerdictLine(Method.REPORTED, format_grade(answer.reported), reason, answer.reported_answer)
        )
    if answer.label is not None:
        reason = (
            "The file's label." if hand_label is not None else "The file's label, which the ranking uses."
        )
        lines.append(VerdictLine("label", format_grade(answer.label), reason))
    if hand_label is not None:
        lines.append(
            VerdictLine("final", format_grade(hand_label), "Set in the dashboard. The ranking uses it.")
        )
    return lines


def _build_verdict_line(method: Method, verdict: Verdict, output: str, threshold: float) -> VerdictLine:
    outcome, reason = get_outcome_label(verdict, threshold), describe_verdict(verdict)
    if verdict.extracted and verdict.extracted == output.strip():
        suffix = "" if verdict.reason == Reason.JUDGED else " Extracted the whole output."
        return VerdictLine(method, outcome, reason + suffix)
    return VerdictLine(method, outcome, reason, verdict.extracted)
