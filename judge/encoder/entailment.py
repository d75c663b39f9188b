"""The `entailment` layout: a wide excerpt of the output as premise, the question and reference as hypothesis.

It has no hint tokens, so that an encoder pretrained on natural language inference can apply what it knows.
"""

import re
from collections.abc import Iterator

from judge.encoder.evidence import ELLIPSIS, Evidence, Span, find_anchor, merge_spans
from judge.encoder.features import find_numeric_mentions, mark_mentions, select_references
from judge.rules import ComparisonResult
from judge.rules.extraction import ParsedOutput
from judge.rules.languages import UNSPACED_SCRIPTS
from judge.rules.matching import Mention, find_mentions
from judge.rules.reference import BOXED_ANSWER, may_be_partly_extracted
from judge.types import Kind

# Lengths are in characters of ASCII text. `_get_length_scale` shortens them for other scripts.
_WHOLE_OUTPUT_LENGTH = 800
_HEAD_LENGTH = 260
_TAIL_LENGTH = 280
_CONTEXT_LENGTH = 130
_VALUE_LENGTH = 400
_BOX_LENGTH = 120
_QUESTION_LENGTHS = 110, 230
_REFERENCE_LENGTHS = 130, 330
_MAX_BOX_COUNT = 5
_UNSPACED_PHRASE = re.compile(rf"[{UNSPACED_SCRIPTS}]")


def extract_entailment_pair(parsed: ParsedOutput) -> Evidence:
    region, answer, expected = parsed.answer_region, parsed.final_answer, parsed.expected
    end = answer.suffix_end if answer else len(region)
    mentions = [*find_mentions(region[:end], expected), *_find_unspaced_mentions(region[:end], parsed)]
    anchor = find_anchor(parsed, mentions)
    spans = merge_spans(region, _select_spans(parsed, anchor, end), 0, end)
    references = select_references(expected, " ".join(region[slice(*span)] for span in spans))
    mentions += find_numeric_mentions(region, spans, expected, references[0])
    premise = ELLIPSIS.join(mark_mentions(region, *span, mentions) for span in spans)
    has_cue = answer and answer.start > 0 and not answer.is_implied
    return Evidence(
        (premise, _build_hypothesis(parsed, references)),
        parsed.extracted,
        parsed.span if has_cue or not anchor else parsed.to_output_span(*anchor),
        is_truncated=sum(stop - start for start, stop in spans) < len(parsed.judge_input.output.strip()),
        non_answer=parsed.non_answer,
    )


def _select_spans(parsed: ParsedOutput, anchor: Span | None, end: int) -> list[Span]:
    region, answer = parsed.answer_region, parsed.final_answer
    scale = _get_length_scale(region[:_WHOLE_OUTPUT_LENGTH])
    if end <= _WHOLE_OUTPUT_LENGTH * scale:
        return [(0, end)]
    head, tail, context = (int(length * scale) for length in (_HEAD_LENGTH, _TAIL_LENGTH, _CONTEXT_LENGTH))
    if answer and answer.is_explicit:
        # The boxes before the final answer may be the other parts of it.
        boxes = [box.span() for box in BOXED_ANSWER.finditer(region, 0, end)][-_MAX_BOX_COUNT:]
        return [
            *((start, min(stop, start + _BOX_LENGTH)) for start, stop in boxes),
            (answer.prefix_start - context, min(answer.end, answer.start + _VALUE_LENGTH)),
            (answer.end - context, answer.outer_end + context),
            (end - context, end),
        ]
    if anchor and anchor[1] > head and anchor[0] < end - tail:
        return [(0, head), (anchor[0] - context, anchor[1] + context), (end - tail, end)]
    return [(0, head + context), (end - tail - context, end)]


def _find_unspaced_mentions(text: str, parsed: ParsedOutput) -> Iterator[Mention]:
    """`find_mentions` requires word boundaries, which scripts such as Chinese do not have."""
    for reference in filter(_UNSPACED_PHRASE.search, parsed.expected.references):
        if parsed.expected.kind is Kind.TEXT and (start := text.find(reference)) >= 0:
            yield Mention(start, start + len(reference), ComparisonResult.EQUAL)


def _build_hypothesis(parsed: ParsedOutput, selected_references: list[str]) -> str:
    question, expected = parsed.judge_input.question, parsed.expected
    reference = " ; ".join(selected_references)
    if expected.kind is not Kind.CHOICE and len(question.references) == 1:
        is_partial = may_be_partly_extracted(question.references[0])
        reference = question.references[0] if is_partial else " ; ".join(expected.references)
        reference = " ; ".join([reference, *expected.scaled_references])
    stem = _shorten_text(question.text, *_QUESTION_LENGTHS)
    return f"Question: {stem} Answer: {_shorten_text(reference, *_REFERENCE_LENGTHS)}"


def _shorten_text(text: str, head_length: int, tail_length: int) -> str:
    scale = _get_length_scale(text[-tail_length:])
    spans = [(0, int(head_length * scale)), (len(text) - int(tail_length * scale), len(text))]
    return ELLIPSIS.join(mark_mentions(text, *span, ()) for span in merge_spans(text, spans, 0, len(text)))


def _get_length_scale(text: str) -> float:
    """Return the characters per UTF-8 byte. Token counts follow bytes more closely than characters."""
    return len(text) / len(text.encode(errors="replace")) if text else 1.0
