"""The baseline judge. Like a leaderboard, it extracts with a pattern and applies a fixed comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

from rapidfuzz.distance import LCSseq

from judge.markers import Markers
from judge.rules import FAILED_COMPARISONS, RULES_VERSION, ComparisonResult
from judge.rules.extraction import find_selected_options
from judge.rules.normalization import is_same_text, strip_markup, tokenize_words
from judge.rules.quantities import parse_quantity
from judge.rules.reference import ParsedReference, parse_reference
from judge.rules.symbolic import compare_with_math_verify
from judge.types import MAX_EXTRACTED_LENGTH, JudgeInput, Kind, Reason, Verdict

ROUGE_THRESHOLD = 0.5


@dataclass(frozen=True)
class RegexJudge:
    markers: Markers

    @property
    def version(self) -> str:
        return f"regex {RULES_VERSION} ({self.markers.describe()})"

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        return [self._grade_output(judge_input) for judge_input in judge_inputs]

    def _grade_output(self, judge_input: JudgeInput) -> Verdict:
        try:
            span = self.markers.find_span(judge_input.output, judge_input.question.text)
        except TimeoutError:
            return Verdict(0.0, Reason.UNDECIDED)
        if span is None:
            return Verdict(0.0, Reason.NOT_PARSED)
        extracted = judge_input.output[slice(*span)].strip()
        reason = _compare_answer(parse_reference(judge_input.question), extracted)
        return Verdict(float(reason is Reason.MATCH), reason, extracted[:MAX_EXTRACTED_LENGTH], span)


def compute_rouge_l(reference: str, answer: str) -> float:
    """Return the F-measure of the longest common subsequence of words."""
    reference_words, answer_words = tokenize_words(reference), tokenize_words(answer)
    if not reference_words or not answer_words:
        return float(is_same_text(reference, answer))
    common_count = LCSseq.similarity(reference_words, answer_words)
    return 2 * common_count / (len(reference_words) + len(answer_words))


def _compare_answer(expected: ParsedReference, extracted: str) -> Reason:
    if expected.kind is Kind.CHOICE:
        is_match = find_selected_options(extracted, expected) in expected.selections
    elif expected.kind is Kind.TEXT:
        is_match = any(compute_rouge_l(text, extracted) >= ROUGE_THRESHOLD for text in expected.references)
    elif (
        expected.tolerance
        and expected.quantities
        and (actual := parse_quantity(extracted[:MAX_EXTRACTED_LENGTH]))
    ):
        bounds = (expected.tolerance.get_bounds(quantity.value) for quantity in expected.quantities)
        is_match = any(low <= actual.value <= high for low, high in bounds)
    else:
        results = {_compare_math(reference, extracted) for reference in expected.references}
        is_match = ComparisonResult.EQUAL in results
        if not is_match and results.intersection(FAILED_COMPARISONS):
            return Reason.UNDECIDED
    return Reason.MATCH if is_match else Reason.MISMATCH


def _compare_math(reference: str, extracted: str) -> ComparisonResult:
    if reference == extracted:
        return ComparisonResult.EQUAL
    expected, actual = parse_quantity(reference), parse_quantity(extracted) if len(extracted) < 200 else None
    # Two numbers need no SymPy, unless Math-Verify's rounding or its handling of "%" could matter.
    if expected and actual and "%" not in reference + extracted and any(map(str.isdigit, extracted)):
        difference = abs(expected.value - actual.value)
        if not 0 < difference < 1e-5:
            return ComparisonResult.DIFFERENT if difference else ComparisonResult.EQUAL
    extracted = extracted.replace("\\\\", "\\") if "\\begin" not in extracted else extracted
    is_prose = "\n" in extracted or any(word.isalpha() and len(word) > 2 for word in extracted.split())
    # Math-Verify finds formulas only between delimiters, which the extracted text often lacks.
    return compare_with_math_verify(reference, extracted if is_prose else f"${strip_markup(extracted)}$")
