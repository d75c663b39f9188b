"""Selects an output's final answer from its candidates. The rules and the encoder share the result."""

import re
from bisect import bisect_right
from dataclasses import dataclass

from judge.rules.answer_region import detect_non_answer, find_answer_region, mask_strikethrough
from judge.rules.candidates import AnswerCandidate, find_candidates, parse_sentence
from judge.rules.choices import Options, parse_leading_labels
from judge.rules.languages import SENTENCE_TERMINATORS, UNSPACED_SCRIPTS, build_word_pattern, get_words
from judge.rules.normalization import RETRACTION_CUE, UNCERTAINTY_CUE, strip_markup, tokenize_words
from judge.rules.numbers import find_numbers
from judge.rules.quantities import parse_quantity
from judge.rules.reference import ParsedReference, is_formula, parse_reference
from judge.rules.statements import find_option_line, find_stated_value
from judge.types import MAX_EXTRACTED_LENGTH, FinishReason, JudgeInput, Kind, Reason

_MAX_BARE_ANSWER_LENGTH = 400
_MAX_PREFIX_LENGTH = 160
_MIN_EXPLANATION_WORD_COUNT = 8
_CORRECTION_CUE = re.compile(
    r"\b(?:no|not|but|however|rather|instead|so|thus|therefore|hence|final\w*)\b|=|"
    + build_word_pattern(get_words("conclusions")),
    re.IGNORECASE,
)
_SENTENCE_START = re.compile(rf".*(?:\n|\\n(?![a-z])|[.!?]\s|[{SENTENCE_TERMINATORS}])", re.DOTALL)
# Two characters approximate one word.
_UNSPACED_WORD = re.compile(f"[{UNSPACED_SCRIPTS}]{{2}}")
_LEADING_WORD = re.compile(r"[^\W\d_]{2}|[\u0900-\u0dff](?<!\d)")
# "The final answer is the grid shown above" adds nothing to the candidate before it.
_BACK_REFERENCE = re.compile(r"(?:[a-z]+ ){0,5}(?:as|shown|given|provided|stated|listed) above\.?")
_LABEL_LIST = re.compile(r"[A-Z](?:[,;] ?[A-Z])+")
_PART_NUMBER = re.compile(r"^[ *#]*(?:[(（]|Q|Question |第)?\d{1,3}[).:）．、题]", re.MULTILINE)
_STRING_LITERAL = re.compile(r"""(?:^|[\[{(, ])(['"]).*\1""")
_ANY_LETTER_OPTIONS = Options(("",) * 26)
_TRAILING_FORMULA = re.compile(
    r"(?:\$([^$]+)\$|\\\(((?:(?!\\\().)+)\\\)|\\\[((?:(?!\\\[).)+)\\\])[$.*\s]*$", re.S
)
_LABELLED_LINE = re.compile(r"^\W{0,4}(?:[A-Z]|\d)[).:]", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class FinalAnswer:
    """Offsets are relative to the answer region, in ascending order. See also `AnswerCandidate`."""

    value: str
    # The start of the sentence that contains the cue.
    prefix_start: int
    outer_start: int
    start: int
    end: int
    outer_end: int
    # The end of the region, or the start of a continuation of answer lines.
    suffix_end: int
    # True for a trailing formula without a cue, which may be an intermediate result.
    is_implied: bool = False
    is_explicit: bool = False


@dataclass(frozen=True, slots=True)
class ParsedOutput:
    judge_input: JudgeInput
    expected: ParsedReference
    answer_region: str
    # The offset of `answer_region` in the output.
    offset: int
    final_answer: FinalAnswer | None

    @property
    def extracted(self) -> str | None:
        return self.final_answer.value.strip()[:MAX_EXTRACTED_LENGTH] if self.final_answer else None

    @property
    def span(self) -> tuple[int, int] | None:
        answer = self.final_answer
        return self.to_output_span(answer.start, answer.end) if answer else None

    @property
    def non_answer(self) -> Reason | None:
        answer, judge_input = self.final_answer, self.judge_input
        if answer and answer.outer_start < answer.start:
            return None
        # A harness may limit a multiple-choice output to the one token of its label.
        finish_reason = None if answer and self.expected.kind is Kind.CHOICE else judge_input.finish_reason
        return detect_non_answer(self.answer_region, judge_input.output, finish_reason)

    def to_output_span(self, start: int, end: int) -> tuple[int, int]:
        return self.offset + start, self.offset + end


def parse_output(judge_input: JudgeInput) -> ParsedOutput:
    expected = parse_reference(judge_input.question)
    output = mask_strikethrough(judge_input.output)
    start, end = find_answer_region(output, judge_input.question.text)
    region = output[start:end]
    final_answer = _extract_final_answer(region, judge_input, expected) if region else None
    return ParsedOutput(judge_input, expected, region, start, final_answer)


def find_selected_options(value: str, expected: ParsedReference) -> frozenset[int]:
    """Return the indices of the options that `value` selects, by label or else by text."""
    return parse_leading_labels(value, expected.options)[0] or expected.options.match_text(value)


def _extract_final_answer(
    region: str, judge_input: JudgeInput, expected: ParsedReference
) -> FinalAnswer | None:
    cued_candidates = find_candidates(region, is_choice=expected.kind is Kind.CHOICE)
    group, suffix_end = _select_numbered_parts(region, cued_candidates, expected), len(region)
    if not group:
        candidates = _find_plausible_candidates(region, cued_candidates, expected)
        if not candidates:
            return _extract_unmarked_answer(region, judge_input, expected)
        group = _select_boxed_items(region, candidates, expected)
        if not group:
            group, suffix_end = _select_final_candidates(region, candidates, expected)
    first, last = group[0], group[-1]
    return FinalAnswer(
        ", ".join(_get_final_value(region, candidate, expected) for candidate in group),
        _find_prefix_start(region, first),
        first.outer_start,
        first.start,
        last.end,
        last.outer_end,
        suffix_end,
        # A translated "Answer:" often heads a worked solution, whose first value is an intermediate result.
        is_explicit=last.is_explicit and not last.is_translated,
    )


def _get_final_value(region: str, candidate: AnswerCandidate, expected: ParsedReference) -> str:
    value = candidate.get_value(region)
    if candidate.is_string and (expected.kind is Kind.TEXT or _STRING_LITERAL.search(expected.references[0])):
        # A formula is not decoded: the unescaped "\neq" and "\right" are valid JSON.
        value = candidate.decode_value(region)
        # Quotes keep a blank string distinct from a missing answer.
        return value if value.strip() else repr(value)
    return value.strip().rstrip(".")


def _select_numbered_parts(
    region: str, candidates: list[AnswerCandidate], expected: ParsedReference
) -> list[AnswerCandidate]:
    """Return the last label of each numbered part of `region`, if the reference is a list of labels."""
    if len(candidates) < 2 or not any(map(_LABEL_LIST.fullmatch, expected.references)):
        return []
    part_offsets = [number.start() for number in _PART_NUMBER.finditer(region)]
    candidates_by_part = {
        bisect_right(part_offsets, candidate.outer_start): candidate
        for candidate in candidates
        if parse_leading_labels(candidate.get_value(region), _ANY_LETTER_OPTIONS)[0]
    }
    parts = list(candidates_by_part.values())
    is_summarized = parts and _LABEL_LIST.search(parts[-1].get_value(region))
    return parts if len(parts) > 1 and not is_summarized else []


def _select_boxed_items(
    region: str, candidates: list[AnswerCandidate], expected: ParsedReference
) -> list[AnswerCandidate]:
    """Return the boxes if the reference is a list and the output has one box per item."""
    if expected.kind is not Kind.MATH or expected.quantities or len(candidates) == 1:
        return []
    boxes = {box.get_value(region): box for box in candidates if "boxed" in box.get_cue(region)}
    has_box_per_item = len(boxes) == expected.references[0].count(",") + 1 and "," not in "".join(boxes)
    return sorted(boxes.values(), key=lambda box: box.start) if has_box_per_item and len(boxes) > 1 else []


def _select_final_candidates(
    region: str, candidates: list[AnswerCandidate], expected: ParsedReference
) -> tuple[list[AnswerCandidate], int]:
    """Return the candidates that are not superseded (several for a hedge), and the end of their suffix."""
    group = [candidates[0]]
    if len(candidates) == 1:
        return group, len(region)
    follows_reasoning = _is_explanation(region[: candidates[0].outer_start])
    for candidate in candidates[1:]:
        previous = group[-1]
        gap = region[previous.outer_end : candidate.outer_start]
        has_same_cue = candidate.get_cue(region) == previous.get_cue(region)
        first_key = _get_comparison_key(group[0].get_value(region), expected)
        is_repeat = first_key == _get_comparison_key(candidate.get_value(region), expected)
        is_correction = _CORRECTION_CUE.search(gap) or RETRACTION_CUE.search(gap) or _is_explanation(gap)
        is_new_cue = not has_same_cue and (candidate.is_explicit or candidate.is_translated)
        if is_repeat or is_correction or is_new_cue:
            group = [candidate]
        elif "\n" in gap and len(group) == 1 and not previous.is_explicit and follows_reasoning:
            # A base model continues by answering its few-shot examples again, one line each.
            return group, previous.outer_end
        elif has_same_cue:
            group.append(candidate)
    return group, len(region)


def _find_plausible_candidates(
    region: str, cued_candidates: list[AnswerCandidate], expected: ParsedReference
) -> list[AnswerCandidate]:
    is_choice = expected.kind is Kind.CHOICE
    # If the reference is a string literal, an empty or blank field is an answer.
    accepts_blank = any(map(_STRING_LITERAL.fullmatch, expected.references))
    candidates = [
        candidate
        for candidate in cued_candidates
        if strip_markup(candidate.get_value(region)) or (accepts_blank and candidate.is_string)
    ]
    if expected.kind is Kind.MATH:
        # No word list covers every language's "at least", so the value must directly follow a translated cue.
        candidates = [
            candidate
            for candidate in candidates
            if not (
                candidate.is_translated and _LEADING_WORD.match(strip_markup(candidate.get_value(region)))
            )
        ]
    leading_option = _find_leading_option(region, expected) if is_choice else None
    # A cue in the same sentence takes precedence: "A and B fail, and I choose C".
    if leading_option and not (candidates and candidates[0].outer_start < leading_option.end):
        candidates.insert(0, leading_option)
    plausible = [
        candidate for candidate in candidates if _matches_kind(candidate.get_value(region), expected)
    ]
    if not plausible:
        return [candidate for candidate in candidates if candidate.is_explicit][-1:]
    if len(plausible) == 1:
        return plausible
    if expected.kind is Kind.TEXT:
        if _BACK_REFERENCE.fullmatch(plausible[-1].get_value(region)):
            plausible.pop()
        return [candidate for candidate in plausible if candidate.is_explicit] or plausible
    unqualified = [
        candidate
        for candidate in plausible
        if candidate.is_explicit
        or not UNCERTAINTY_CUE.search(region, _find_prefix_start(region, candidate), candidate.outer_start)
    ]
    return unqualified or plausible


def _find_leading_option(region: str, expected: ParsedReference) -> AnswerCandidate | None:
    """Return the option that `region` begins with, unless the output enumerates the options."""
    candidate = parse_sentence(region, 0, 0, is_explicit=False)
    if not parse_leading_labels(candidate.get_value(region), expected.options)[0]:
        return None
    if region[0].isdigit() and not expected.options.is_numbered and candidate.end < len(region):
        # The digit numbers the first step of a solution.
        return None
    has_cue = re.search(r"answer|\\boxed", region[: candidate.end], re.IGNORECASE)
    return None if has_cue or _LABELLED_LINE.search(region, candidate.end) else candidate


def _matches_kind(value: str, expected: ParsedReference) -> bool:
    """Distinguish "the answer is B" from "the answer is consistent with the table"."""
    if expected.kind is Kind.CHOICE:
        return bool(find_selected_options(value, expected))
    return expected.kind is Kind.TEXT or is_formula(value) or any(find_numbers(value))


def _get_comparison_key(value: str, expected: ParsedReference) -> object:
    if expected.kind is Kind.CHOICE:
        return find_selected_options(value, expected)
    quantity = parse_quantity(value)
    return quantity.value if quantity else tokenize_words(strip_markup(value))


def _is_explanation(text: str) -> bool:
    head = text[:400]
    if len(tokenize_words(head)) >= _MIN_EXPLANATION_WORD_COUNT:
        return True
    return len(_UNSPACED_WORD.findall(head)) >= _MIN_EXPLANATION_WORD_COUNT


def _find_prefix_start(region: str, candidate: AnswerCandidate) -> int:
    if candidate.is_standalone:
        return candidate.outer_start
    min_offset = max(0, candidate.outer_start - _MAX_PREFIX_LENGTH)
    boundary = _SENTENCE_START.match(region, min_offset, candidate.outer_start)
    return boundary.end() if boundary else min_offset


def _extract_unmarked_answer(
    region: str, judge_input: JudgeInput, expected: ParsedReference
) -> FinalAnswer | None:
    length = len(region)
    if length <= _MAX_BARE_ANSWER_LENGTH and _is_bare_answer(region, expected):
        return FinalAnswer(region, 0, 0, 0, length, length, length)
    if judge_input.finish_reason is FinishReason.LENGTH:
        # The last statement of a truncated output is not its conclusion.
        return None
    statement = None
    if expected.kind is Kind.CHOICE:
        statement = find_option_line(region, expected.options)
    elif expected.kind is Kind.MATH:
        statement = find_stated_value(region, judge_input.question.text)
    if statement:
        prefix_start, start, end = statement
        # Only a remark on rounding can follow a stated value.
        outer_end = length if expected.kind is Kind.MATH else end
        return FinalAnswer(region[start:end], prefix_start, start, start, end, outer_end, length)
    if expected.kind is not Kind.MATH or expected.quantities:
        return None
    formula = _TRAILING_FORMULA.search(region, max(0, length - _MAX_BARE_ANSWER_LENGTH))
    if not formula:
        return None
    start, end = formula.span(formula.lastindex or 0)
    candidate = AnswerCandidate(formula.start(), start, end, end, is_explicit=False)
    prefix_start = _find_prefix_start(region, candidate)
    return FinalAnswer(
        region[start:end], prefix_start, formula.start(), start, end, length, length, is_implied=True
    )


def _is_bare_answer(region: str, expected: ParsedReference) -> bool:
    if expected.kind is Kind.CHOICE:
        return bool(expected.options.match_text(region))
    if expected.kind is Kind.TEXT:
        return "\n" not in region
    if region.startswith("- "):
        return False
    quantity = parse_quantity(region)
    if quantity:
        return quantity.is_bare
    return is_formula(region) and (region[0].isdigit() or not _UNSPACED_WORD.search(region))
