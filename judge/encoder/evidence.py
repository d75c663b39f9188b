"""The `evidence` layout: selects the spans of an output that the encoder receives, however long it is."""

from dataclasses import dataclass

from judge.encoder.features import (
    build_header,
    find_distinctive_stems,
    find_numeric_mentions,
    is_in_list,
    mark_mentions,
    select_references,
)
from judge.rules import ComparisonResult
from judge.rules.extraction import FinalAnswer, ParsedOutput
from judge.rules.matching import Mention, find_mentions
from judge.rules.normalization import RETRACTION_CUE, normalize_case
from judge.types import Kind, Reason

ELLIPSIS = " … "

# All lengths are in characters.
_VALUE_LENGTH = 380
_SUFFIX_LENGTH = 130
_TAIL_LENGTH = 70

type Span = tuple[int, int]


@dataclass(frozen=True, slots=True)
class _ExcerptLengths:
    """The lengths of the spans selected from an output that has no answer cue."""

    head: int
    before_mention: int
    after_mention: int
    tail: int


# Prose usually states its answer first, and a calculation last.
_EXCERPT_LENGTHS = {
    Kind.TEXT: _ExcerptLengths(220, 110, 90, 90),
    Kind.CHOICE: _ExcerptLengths(90, 100, 60, 130),
    Kind.MATH: _ExcerptLengths(0, 90, 50, 170),
}


@dataclass(frozen=True, slots=True)
class Evidence:
    texts: tuple[str, str]
    extracted: str | None
    span: Span | None
    is_truncated: bool
    non_answer: Reason | None


def extract_evidence(parsed: ParsedOutput) -> Evidence:
    """The texts are a header (see `build_header`) and the selected spans, with mentions marked."""
    region, answer, expected = parsed.answer_region, parsed.final_answer, parsed.expected
    cued_answer = answer if answer and answer.start > 0 and not answer.is_implied else None
    start = cued_answer.prefix_start if cued_answer else 0
    end = answer.suffix_end if answer else len(region)
    mentions = [
        Mention(start + mention.start, start + mention.end, mention.comparison)
        for mention in find_mentions(region[start:end], expected)
    ]
    anchor = find_anchor(parsed, mentions)
    if cued_answer:
        spans = _select_answer_spans(cued_answer, anchor)
    else:
        spans = _select_anchor_spans(_EXCERPT_LENGTHS[expected.kind], anchor, end)
    if retraction := RETRACTION_CUE.search(region, max(0, spans[0][1]), end):
        spans.append((retraction.start() - 30, retraction.end() + 60))
    spans = merge_spans(region, spans, start, end)

    unmarked_excerpt = " ".join(region[slice(*span)] for span in spans)
    references = select_references(expected, unmarked_excerpt)
    is_list_item = expected.kind is Kind.TEXT and is_in_list(region[:end], mentions)
    mentions += find_numeric_mentions(region, spans, expected, references[0])
    excerpt = ELLIPSIS.join(mark_mentions(region, *span, mentions) for span in spans)
    if spans and spans[0][0] > 0 and not cued_answer:
        excerpt = ELLIPSIS.lstrip() + excerpt
    excerpt_length = sum(span_end - span_start for span_start, span_end in spans)
    return Evidence(
        (build_header(parsed, references, unmarked_excerpt, is_list_item=is_list_item), excerpt),
        parsed.extracted,
        parsed.span if cued_answer or not anchor else parsed.to_output_span(*anchor),
        is_truncated=excerpt_length < len(parsed.judge_input.output.strip()),
        non_answer=parsed.non_answer,
    )


def find_anchor(parsed: ParsedOutput, mentions: list[Mention]) -> Span | None:
    """Return the span of a mention of the reference, or else of its longest distinctive word."""
    expected = parsed.expected
    if matches := [mention for mention in mentions if mention.comparison is not ComparisonResult.DIFFERENT]:
        mention = matches[0 if expected.kind is Kind.TEXT else -1]
        return mention.start, mention.end
    if expected.kind is Kind.TEXT:
        normalized = normalize_case(parsed.answer_region)
        references = " ".join(text[-_VALUE_LENGTH:] for text in expected.references[:20])
        stems = find_distinctive_stems(references, parsed.judge_input.question.text)
        for stem in sorted(stems, key=lambda stem: (-len(stem), stem)):
            if len(stem) > 3 and (offset := normalized.find(stem)) >= 0:
                return offset, offset + len(stem)
    return None


def _select_answer_spans(answer: FinalAnswer, anchor: Span | None) -> list[Span]:
    value_end = min(answer.end, answer.start + _VALUE_LENGTH)
    spans = [(answer.prefix_start, value_end), (answer.end - 40, answer.outer_end + _SUFFIX_LENGTH)]
    if anchor and anchor[0] >= value_end:
        spans.append((anchor[0] - 60, anchor[1] + 30))
    return [*spans, (answer.suffix_end - _TAIL_LENGTH, answer.suffix_end)]


def _select_anchor_spans(lengths: _ExcerptLengths, anchor: Span | None, end: int) -> list[Span]:
    if end <= lengths.head + lengths.before_mention + lengths.after_mention + lengths.tail:
        return [(0, end)]
    head = 0, lengths.head
    context = (anchor[0] - lengths.before_mention, anchor[1] + lengths.after_mention) if anchor else head
    return [context, head, (end - lengths.tail, end)]


def merge_spans(text: str, spans: list[Span], min_offset: int, max_offset: int) -> list[Span]:
    """Clamp and sort `spans`, extend them to word boundaries, and merge those that are close together."""
    merged: list[Span] = []
    for start, end in sorted((max(min_offset, start), min(max_offset, end)) for start, end in spans):
        if start >= end:
            continue
        start = max(min_offset, text.rfind(" ", max(0, start - 15), start) + 1 or start)
        end = max(end, text.find(" ", end, min(max_offset, end + 15)))
        if merged and start - merged[-1][1] < 20:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
