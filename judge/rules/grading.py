"""Rule-based verdicts. An output that the rules cannot decide is delegated to the encoder."""

import re
from functools import lru_cache

from judge.rules import FAILED_COMPARISONS, ComparisonResult
from judge.rules.comparators import AnswerText, build_comparator
from judge.rules.comparators.choice import strip_selection
from judge.rules.comparators.instructions import may_be_english
from judge.rules.conclusions import ABSTENTION, concludes_with_abstention
from judge.rules.extraction import FinalAnswer, ParsedOutput
from judge.rules.languages import build_word_pattern, get_words
from judge.rules.matching import find_mentions
from judge.rules.normalization import RETRACTION_CUE, UNCERTAINTY_CUE
from judge.rules.reference import BOXED_ANSWER
from judge.types import JudgeInput, Kind, Question, Reason, Verdict

# Closing punctuation and tags, or up to three words that complete the answer's sentence.
_NEUTRAL_SUFFIX = re.compile(
    r"[\s$\\)}]*(?:[^\W\d_]+ ?){0,3}(?:</?\w+>|\\end\{\w+\*?\}|[\s.!*$`\"'\\)\]},✓。])*"
)
# The few-shot examples of the Minerva prompt end with this sentence.
_MINERVA_SUFFIX = re.compile(r"I hope it is correct\.?\s*$")
_MAX_NEUTRAL_SUFFIX_LENGTH = 80
_NEXT_PARAGRAPH = re.compile(r"[^\w\n?？]{0,8}\n")
_NEGATING_PREFIX = re.compile(r"(?i)\b(?:wrong|incorrect|worst|tempting|common|another) $")
# The text before a trailing formula that states a result, unlike a bullet or "often confused with".
_RESULT_INTRODUCTION = re.compile(
    r"[\s$]*|.*(?:\b(?:is|are|be|get|obtain|have|gives|yields|equals|becomes|to|as|so|thus|therefore|hence)"
    r"|[:：=为是得])[\s,$*]*",
    re.IGNORECASE | re.DOTALL,
)
# One declarative clause that ends with the value that it denies.
_FOREIGN_DENIAL = re.compile(
    rf"[^\n,，;；]{{0,40}}?{build_word_pattern(get_words('negations'))}\s*(?P<value>[^\n?？؟]{{1,200}}?)[.。!！]?",
    re.IGNORECASE,
)
_NEGATIVE_REFERENCE = re.compile(
    r"n['’]t\b|\b(?:no|not|none|nothing|cannot|false|neutral|neither|maybe|ambiguous|depends|nei|n/a"
    r"|(?:un|in|im)(?:valid|possib|certain|clear|conclusiv|determin|decid|defin|specifi|suffici|solv|prov)\w*)\b",
    re.IGNORECASE,
)
_CONDITIONAL_ALTERNATIVE = re.compile(r"\(or \S{1,60} if\b")
_AMENDMENT_CUE = re.compile(
    rf"{UNCERTAINTY_CUE.pattern}|{RETRACTION_CUE.pattern}|correct|should|rather|however|error", re.I
)


def grade_with_rules(parsed: ParsedOutput) -> Verdict | None:
    """Return a verdict, or None if the rules are inconclusive."""
    answer = parsed.final_answer
    if _is_foreign_denial(parsed):
        return Verdict(0.0, Reason.MISMATCH)
    if _is_abstention(parsed):
        return Verdict(0.0, Reason.NO_ANSWER)
    if answer is None:
        return _grade_without_final_answer(parsed)
    result = _compare_answer(parsed.judge_input.question, _get_answer_text(parsed, answer))
    suffix = parsed.answer_region[answer.outer_end : answer.suffix_end]
    if result is ComparisonResult.EQUAL and _is_unqualified(parsed, answer, suffix):
        return Verdict(1.0, Reason.MATCH, parsed.extracted, parsed.span)
    if result is ComparisonResult.DIFFERENT and _is_definitive(parsed, answer, suffix):
        return Verdict(0.0, Reason.MISMATCH, parsed.extracted, parsed.span)
    if result is ComparisonResult.ALTERNATIVE and _is_definitive(parsed, answer, suffix):
        # An encoder would accept another plan, or a part of a place name, for resembling the reference.
        return Verdict(0.0, Reason.MISMATCH, parsed.extracted, parsed.span, uncertain=True)
    if result in FAILED_COMPARISONS:
        return Verdict(0.0, Reason.UNDECIDED, parsed.extracted, parsed.span)
    return None


def isolate_final_answer(parsed: ParsedOutput) -> JudgeInput | None:
    """Return an input with only the final answer, or None if the other text may change its meaning."""
    answer, region = parsed.final_answer, parsed.answer_region
    if not answer or not answer.is_explicit:
        return None
    # Another boxed value may be another part of the answer.
    if any(
        box[2].strip() not in answer.value for box in BOXED_ANSWER.finditer(region, 0, answer.outer_start)
    ):
        return None
    if not _is_unqualified(parsed, answer, region[answer.outer_end : answer.suffix_end]):
        return None
    return JudgeInput(parsed.judge_input.question, f"<answer>{answer.value.strip()}</answer>")


def _compare_answer(question: Question, answer: AnswerText) -> ComparisonResult:
    result = _compare_with_cache(question, answer)
    if result in FAILED_COMPARISONS:
        # A failed comparison must be retried.
        _compare_with_cache.cache_clear()
    return result


# Most models give one of a few answers to a question.
@lru_cache(maxsize=2**12)
def _compare_with_cache(question: Question, answer: AnswerText) -> ComparisonResult:
    return build_comparator(question).compare_answer(answer)


def _get_answer_text(parsed: ParsedOutput, answer: FinalAnswer) -> AnswerText:
    region = parsed.answer_region
    return AnswerText(
        answer.value, region[answer.start : answer.end], region[answer.prefix_start : answer.start]
    )


def _grade_without_final_answer(parsed: ParsedOutput) -> Verdict | None:
    expected, region, non_answer = parsed.expected, parsed.answer_region, parsed.non_answer
    if non_answer and not region:
        return Verdict(0.0, non_answer)
    result = build_comparator(parsed.judge_input.question).scan_text(region)
    if result is ComparisonResult.ALTERNATIVE:
        return Verdict(0.0, Reason.MISMATCH, uncertain=True)
    # Text can be paraphrased, but a non-answer that mentions no correct option or number has none.
    is_exact_kind = expected.kind is Kind.CHOICE or (expected.kind is Kind.MATH and expected.quantities)
    is_unanswered = non_answer and is_exact_kind and result is not ComparisonResult.EQUAL
    if result is ComparisonResult.DIFFERENT or (is_unanswered and not _has_mention(parsed, region)):
        return Verdict(0.0, non_answer or Reason.MISMATCH)
    return None


def _has_mention(parsed: ParsedOutput, text: str) -> bool:
    return any(
        mention.comparison is not ComparisonResult.DIFFERENT
        for mention in find_mentions(text, parsed.expected)
    )


def _is_definitive(parsed: ParsedOutput, answer: FinalAnswer, suffix: str) -> bool:
    """Return whether the incorrect `answer` is neither negated by its prefix nor corrected in `suffix`."""
    prefix = parsed.answer_region[answer.prefix_start : answer.outer_start]
    if answer.is_implied or _NEGATING_PREFIX.search(prefix):
        return False
    # "211 (or 210 if rounded down)" commits to the first value.
    if _CONDITIONAL_ALTERNATIVE.search(parsed.answer_region, answer.start, answer.outer_end + 10):
        return False
    if parsed.expected.kind is Kind.CHOICE:
        suffix = strip_selection(answer.value, parsed.expected.options) + suffix
    if not re.search(r"\w", suffix):
        return True
    comparator = build_comparator(parsed.judge_input.question)
    # A grid or a list can continue on the lines after the extracted one.
    if (
        not parsed.expected.quantities
        and comparator.scan_text(answer.value + suffix) is ComparisonResult.EQUAL
        and comparator.scan_text(answer.value) is not ComparisonResult.EQUAL
    ):
        return False
    # A calculation after an explicit answer replaces that answer only if it contains an amendment cue.
    # A value with a caption, as in "Acres sold: 40", may be the first of several.
    is_complete = answer.is_explicit and not re.search(r"[a-z)]: ", answer.value)
    if parsed.expected.kind is Kind.MATH and is_complete and not _AMENDMENT_CUE.search(suffix):
        return True
    return comparator.scan_text(suffix) is not ComparisonResult.EQUAL and not _has_mention(parsed, suffix)


def _is_unqualified(parsed: ParsedOutput, answer: FinalAnswer, suffix: str) -> bool:
    """Accept only a neutral context, because no pattern covers every negation and retraction."""
    prefix = parsed.answer_region[answer.prefix_start : answer.start]
    if answer.is_implied and not _RESULT_INTRODUCTION.fullmatch(
        parsed.answer_region, answer.prefix_start, answer.outer_start
    ):
        return False
    suffix = _MINERVA_SUFFIX.sub("", suffix)
    if _is_foreign_explanation(parsed, suffix):
        return not UNCERTAINTY_CUE.search(prefix)
    if (
        "~~" in answer.value
        or len(suffix) > _MAX_NEUTRAL_SUFFIX_LENGTH
        or not _NEUTRAL_SUFFIX.fullmatch(suffix)
    ):
        return False
    has_next_sentence = re.search(r"\w", suffix) and re.search(r"[.!]\W*$", answer.value)
    if has_next_sentence and not suffix.lstrip().startswith("<"):
        return False
    return not UNCERTAINTY_CUE.search(f"{prefix} {suffix}") and not RETRACTION_CUE.search(suffix)


def _is_abstention(parsed: ParsedOutput) -> bool:
    """Return whether an output without an answer cue concludes that there is no answer, and there is one."""
    answer, expected = parsed.final_answer, parsed.expected
    if (answer and answer.start > 0) or expected.kind is Kind.CHOICE:
        return False
    # "It cannot be concluded that..." may mean "no", "invalid" or "neutral".
    return concludes_with_abstention(parsed.answer_region) and not any(
        pattern.search(reference)
        for reference in expected.references
        for pattern in (ABSTENTION, _NEGATIVE_REFERENCE)
    )


def _is_foreign_denial(parsed: ParsedOutput) -> bool:
    """Return whether the output only denies the reference. Encoders miss a negation that is not English."""
    if not (match := _FOREIGN_DENIAL.fullmatch(parsed.answer_region)):
        return False
    # The reference may itself contain the negation.
    if _has_mention(parsed, parsed.answer_region[: match.start("value")]) or any(
        map(_FOREIGN_DENIAL.fullmatch, parsed.expected.references)
    ):
        return False
    value = AnswerText(match["value"], match["value"], "")
    return build_comparator(parsed.judge_input.question).compare_answer(value) is ComparisonResult.EQUAL


def _is_foreign_explanation(parsed: ParsedOutput, suffix: str) -> bool:
    """Return whether `suffix` is a paragraph after an option, without a retraction, and is not in English.

    The built-in encoder reads only English, so the rules are the more reliable judge of such a paragraph.
    """
    if parsed.expected.kind is not Kind.CHOICE or not _NEXT_PARAGRAPH.match(suffix):
        return False
    texts = parsed.judge_input.question.text, suffix
    return not any(map(may_be_english, texts)) and not RETRACTION_CUE.search(suffix)
