"""Comparators: one per type of answer, selected for each reference from its form and its question."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from judge.rules import FAILED_COMPARISONS, ComparisonResult
from judge.rules.comparators.choice import ChoiceComparator
from judge.rules.comparators.date import DateComparator
from judge.rules.comparators.formula import FormulaComparator
from judge.rules.comparators.identifier import IdentifierComparator
from judge.rules.comparators.item_set import ItemSetComparator
from judge.rules.comparators.literal import LiteralComparator
from judge.rules.comparators.name import NameComparator
from judge.rules.comparators.protocol import AnswerText, Comparator, ComparisonContext, ReferenceComparator
from judge.rules.comparators.quantity import QuantityComparator
from judge.rules.comparators.sequence import SequenceComparator, SymbolSequenceComparator
from judge.rules.reference import may_be_partly_extracted, parse_reference
from judge.types import AnswerType, Kind, Question

__all__ = ["AnswerText", "QuestionComparator", "build_comparator"]

# From the most specific type to the most general.
_COMPARATOR_TYPES: tuple[type[ReferenceComparator], ...] = (
    LiteralComparator,
    SymbolSequenceComparator,
    DateComparator,
    SequenceComparator,
    QuantityComparator,
    FormulaComparator,
    IdentifierComparator,
    ItemSetComparator,
    NameComparator,
)
# The comparators of a stated type. A reference that the first one rejects gets the inferred comparators.
_COMPARATORS_BY_TYPE: dict[AnswerType | None, tuple[type[ReferenceComparator], ...]] = {
    AnswerType.QUANTITY: (QuantityComparator, FormulaComparator),
    AnswerType.FORMULA: (FormulaComparator,),
    AnswerType.DATE: (DateComparator, NameComparator),
    AnswerType.LITERAL: (LiteralComparator, QuantityComparator, NameComparator),
    AnswerType.SEQUENCE: (SequenceComparator,),
    AnswerType.SET: (ItemSetComparator,),
    AnswerType.IDENTIFIER: (IdentifierComparator,),
    AnswerType.NAME: (NameComparator,),
}
# With several references, the first of these results that occurs applies.
_RESULT_PRECEDENCE = (
    ComparisonResult.EQUAL,
    *FAILED_COMPARISONS,
    ComparisonResult.CLOSE,
    ComparisonResult.INCONCLUSIVE,
    ComparisonResult.ALTERNATIVE,
    ComparisonResult.DIFFERENT,
)
# A decade is neither a number of seconds nor a product, and the season 1979/80 is not a fraction.
_PERIOD = re.compile(r"(?:1\d|20)\d(?:0s|\d/\d\d)")
# The references of such a question may be its items, and not aliases.
_ENUMERATION_QUESTION = re.compile(
    r"\b(?:(?:what|which|who) (?:are|were)|name|list) the (?:two|three|four|five|six|seven|[2-9]) ",
    re.IGNORECASE,
)
# Characters kept at each end of a long question, where its instructions are.
_QUESTION_END_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class QuestionComparator:
    """Compares with all references of a question. An answer is different only if it differs from each."""

    # For each reference, the comparators that accept it, in order of precedence.
    chains: tuple[tuple[Comparator, ...], ...]
    # True if the reference may be only a part of the answer, so that it proves nothing.
    is_partial: bool

    def compare_answer(self, answer: AnswerText) -> ComparisonResult:
        if self.is_partial:
            return ComparisonResult.INCONCLUSIVE
        return _select_result(
            next(filter(None, (comparator.compare_answer(answer) for comparator in chain)), None)
            for chain in self.chains
        )

    def scan_text(self, text: str) -> ComparisonResult:
        """Scan with the most specific comparator of each reference."""
        return _select_result(chain[0].scan_text(text) for chain in self.chains)


@lru_cache(maxsize=2**14)
def build_comparator(question: Question) -> QuestionComparator:
    expected, text = parse_reference(question), question.text
    if len(text) > 2 * _QUESTION_END_LENGTH:
        text = f"{text[:_QUESTION_END_LENGTH]}\n{text[-_QUESTION_END_LENGTH:]}"
    stated_type = question.kind if isinstance(question.kind, AnswerType) else None
    context = ComparisonContext(text, expected.kind, stated_type, expected.tolerance)
    is_partial = any(map(may_be_partly_extracted, question.references))
    if expected.kind is Kind.TEXT and len(expected.references) > 1 and _ENUMERATION_QUESTION.search(text):
        is_partial = is_partial or not any(re.search(r",| and ", text) for text in expected.references)
    if expected.kind is not Kind.CHOICE:
        return QuestionComparator(
            tuple(_build_chain(text, context) for text in expected.references), is_partial
        )
    # Labels that answer several sub-questions are a sequence, not a set.
    sequences = [SequenceComparator.from_labels(text, context) for text in expected.references]
    chains: tuple[tuple[Comparator, ...], ...] = tuple((sequence,) for sequence in sequences if sequence)
    return QuestionComparator(chains or ((ChoiceComparator.from_selections(expected, context),),), is_partial)


def _build_chain(reference: str, context: ComparisonContext) -> tuple[Comparator, ...]:
    stated = [
        type_.from_reference(reference, context)
        for type_ in _COMPARATORS_BY_TYPE.get(context.stated_type, ())
    ]
    if stated and stated[0]:
        return tuple(comparator for comparator in stated if comparator)
    if _PERIOD.fullmatch(reference):
        return (NameComparator(reference, (), context.question),)
    comparators = (type_.from_reference(reference, context) for type_ in _COMPARATOR_TYPES)
    return tuple(comparator for comparator in comparators if comparator)


def _select_result(results: Iterable[ComparisonResult | None]) -> ComparisonResult:
    return min(
        (result or ComparisonResult.INCONCLUSIVE for result in results),
        key=_RESULT_PRECEDENCE.index,
        default=ComparisonResult.INCONCLUSIVE,
    )
