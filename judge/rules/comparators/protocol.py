"""The `Comparator` protocol and its input types."""

from dataclasses import dataclass
from typing import Protocol, Self

from judge.rules import ComparisonResult
from judge.types import AnswerType, Kind, Tolerance


@dataclass(frozen=True, slots=True)
class ComparisonContext:
    """What a comparator may use, besides the reference, to infer the type of the answer."""

    # The question. The middle of a long one is omitted.
    question: str
    kind: Kind
    # The comparator of this type applies without a cue in the question.
    stated_type: AnswerType | None = None
    tolerance: Tolerance | None = None


@dataclass(frozen=True, slots=True)
class AnswerText:
    """A final answer."""

    value: str
    # The text of `value` in the output, with its escapes, outer whitespace and final period.
    verbatim: str
    # The words of the sentence before `value`, which can change its sign or make it a bound.
    prefix: str = ""


class Comparator(Protocol):
    """Compares answers with one reference. `INCONCLUSIVE` is the result wherever an error is plausible."""

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        """Return the result, or None if `answer` is not of this type, so that the next comparator applies."""

    def scan_text(self, text: str) -> ComparisonResult:
        """Return `EQUAL` if `text` mentions the reference, and `DIFFERENT` if it has only other values."""


class ReferenceComparator(Comparator, Protocol):
    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        """Return a comparator for `reference`, or None if `reference` is not of this type."""


def to_result(is_equal: bool) -> ComparisonResult:
    return ComparisonResult.EQUAL if is_equal else ComparisonResult.DIFFERENT
