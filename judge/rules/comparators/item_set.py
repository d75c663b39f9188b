"""Unordered lists of named items, such as "Oslo, Bergen and Tromsø"."""

import re
from dataclasses import dataclass
from itertools import product
from typing import Self

from rapidfuzz.distance import Indel

from judge.rules import ComparisonResult
from judge.rules.comparators.instructions import ORDER_INSTRUCTION
from judge.rules.comparators.protocol import AnswerText, ComparisonContext, to_result
from judge.rules.normalization import strip_markup, tokenize_words
from judge.rules.numbers import SMALL_NUMBERS
from judge.types import AnswerType, Kind

_MIN_ITEM_COUNT = 3
_MAX_ITEM_COUNT = 19
_MAX_ITEM_WORD_COUNT = 5
_MAX_LIST_LENGTH = 1000
_SEPARATOR = re.compile(r"[,;](?!\d{3}\b) ?(?:and |& )?| and | & |\n+|[、，]")
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\d\d?[.)]) ", re.MULTILINE)
_INTRODUCTION = re.compile(r"[^,\n]{0,150}?(?::\s*|\b(?:are|were)\b:?\s*)")
# Spellings of one word are at least this similar.
_MIN_VARIANT_SIMILARITY = 0.7

type _Item = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class ItemSetComparator:
    items: tuple[_Item, ...]
    is_ordered: bool
    # True if the question states the number of items, so that the reference is the complete list.
    is_complete: bool
    question: str
    # True if the type is stated, so that a further item is an error and not a qualifier.
    is_stated: bool = False

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        items = _parse_items(reference) if context.kind is Kind.TEXT else ()
        if context.stated_type is AnswerType.SET and items:
            return cls(items, is_ordered=False, is_complete=True, question=context.question, is_stated=True)
        if not _MIN_ITEM_COUNT <= len(items) <= _MAX_ITEM_COUNT:
            return None
        count_pattern = rf"\b(?:{SMALL_NUMBERS[len(items)]}|{len(items)})\b"
        is_complete = bool(re.search(count_pattern, context.question, re.IGNORECASE))
        return cls(items, bool(ORDER_INSTRUCTION.search(context.question)), is_complete, context.question)

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        actual = _parse_items(answer.value)
        if self.is_stated and "?" not in answer.value:
            is_numeric = all(re.fullmatch(r"-?\d+", " ".join(item)) for item in (*actual, *self.items))
            if set(actual) >= set(self.items) or (actual and is_numeric):
                return to_result(set(actual) == set(self.items))
        if actual != self.items and sorted(actual) == sorted(self.items):
            if self.is_ordered:
                return ComparisonResult.DIFFERENT
            return ComparisonResult.EQUAL if self.is_complete and "?" not in answer.value else None
        return (
            ComparisonResult.DIFFERENT if self.scan_text(answer.value) is ComparisonResult.DIFFERENT else None
        )

    def scan_text(self, text: str) -> ComparisonResult:
        """Return `DIFFERENT` if `text` is a list in which an item of a complete reference is missing."""
        if {word for item in self.items for word in item} <= set(tokenize_words(text)):
            return ComparisonResult.EQUAL
        introduction = _INTRODUCTION.match(text)
        actual = _parse_items(text[introduction.end() if introduction else 0 :])
        if not self.is_complete or not actual:
            return ComparisonResult.INCONCLUSIVE
        words = {word for item in actual for word in item}
        missing = [
            item
            for item in self.items
            if not any(_has_variant(word, words) for word in self._get_distinctive_words(item))
        ]
        if any(_is_abbreviation(*pair) or _is_abbreviation(*pair[::-1]) for pair in product(missing, actual)):
            return ComparisonResult.INCONCLUSIVE
        present_count = len(self.items) - len(missing)
        is_subset = len(actual) == present_count
        # Another item may be a synonym, as "Holland" is for "Netherlands", unless the question lists both.
        is_substitution = len(actual) == len(self.items) and self._is_listed_in_question((*missing, *actual))
        is_different = missing and present_count and (is_subset or is_substitution)
        return ComparisonResult.DIFFERENT if is_different else ComparisonResult.INCONCLUSIVE

    def _is_listed_in_question(self, items: tuple[_Item, ...]) -> bool:
        return {word for item in items for word in item} <= set(tokenize_words(self.question))

    def _get_distinctive_words(self, item: _Item) -> set[str]:
        other_words = {word for other in self.items if other != item for word in other}
        return set(item) - other_words or set(item)


def _parse_items(text: str) -> tuple[_Item, ...]:
    """Return the words of each item, or an empty tuple if `text` is not a list of short items."""
    if len(text) > _MAX_LIST_LENGTH:
        return ()
    parts = _SEPARATOR.split(_BULLET.sub("", text))
    items = tuple(words for part in parts if (words := tuple(tokenize_words(strip_markup(part)))))
    return items if all(len(item) <= _MAX_ITEM_WORD_COUNT for item in items) else ()


def _has_variant(word: str, words: set[str]) -> bool:
    return any(Indel.normalized_similarity(word, other) >= _MIN_VARIANT_SIMILARITY for other in words)


def _is_abbreviation(item: _Item, other: _Item) -> bool:
    """Return whether `item` may abbreviate `other`, as "USA" does "United States"."""
    return len(item) == 1 < len(other) and len(item[0]) <= 6 and item[0][0] == other[0][0]
