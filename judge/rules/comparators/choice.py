"""The options of a multiple-choice question, compared as a set."""

import re
from dataclasses import dataclass
from typing import Self

from judge.rules import ComparisonResult
from judge.rules.choices import Options, parse_leading_labels
from judge.rules.comparators.instructions import MULTI_SELECT_INSTRUCTION
from judge.rules.comparators.protocol import AnswerText, ComparisonContext, to_result
from judge.rules.reference import ParsedReference

_AFFIRMATION = re.compile(
    r"[^\w?]*|is (?:the )?(?:correct|right)(?: answer| option| choice)?|是?(?:对|正确)的?"
)


@dataclass(frozen=True, slots=True)
class ChoiceComparator:
    options: Options
    # Each element is one accepted set of option indices.
    selections: frozenset[frozenset[int]]

    @classmethod
    def from_selections(cls, expected: ParsedReference, context: ComparisonContext) -> Self:
        """Several one-option references are aliases, unless the question asks for several options."""
        selections = expected.selections
        is_list = len(selections) > 1 and all(len(selection) == 1 for selection in selections)
        if is_list and MULTI_SELECT_INSTRUCTION.search(context.question):
            selections = frozenset({frozenset[int]().union(*selections)})
        return cls(expected.options, selections)

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        label_indices, remainder = parse_leading_labels(answer.value, self.options)
        text_indices = self.options.match_text(remainder) if remainder else frozenset()
        if label_indices:
            if label_indices not in self.selections:
                return ComparisonResult.DIFFERENT
            is_redundant = label_indices & text_indices or _AFFIRMATION.fullmatch(remainder)
            return ComparisonResult.EQUAL if is_redundant else ComparisonResult.INCONCLUSIVE
        if text_indices:
            return to_result(any(frozenset({index}) in self.selections for index in text_indices))
        alternatives = [self.options.match_text(text) for text in remainder.split(" or ", 3)]
        is_hedge = all(alternatives) and len(set(alternatives)) > 1
        is_single_select = all(len(selection) == 1 for selection in self.selections)
        return ComparisonResult.DIFFERENT if is_hedge and is_single_select else None

    def scan_text(self, text: str) -> ComparisonResult:
        return ComparisonResult.INCONCLUSIVE


def strip_selection(value: str, options: Options) -> str:
    """Return the text after the labels of `value`, unless it is the text of a selected option."""
    if re.fullmatch(r"\W*\w\W*", value):
        return ""
    label_indices, remainder = parse_leading_labels(value, options)
    return "" if not label_indices or label_indices & options.match_text(remainder) else remainder
