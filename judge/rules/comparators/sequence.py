"""Sequences of tokens that have no paraphrase: brackets, grids, labels, sorted words and decoded text."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from judge.rules import ComparisonResult
from judge.rules.choices import is_misordered
from judge.rules.comparators.instructions import (
    MULTI_SELECT_INSTRUCTION,
    OPEN_ENDED_INSTRUCTION,
    ORDER_INSTRUCTION,
    SHORTEST_PLAN_INSTRUCTION,
)
from judge.rules.comparators.protocol import AnswerText, ComparisonContext, to_result
from judge.rules.normalization import normalize_case, strip_markup
from judge.types import AnswerType, Kind

_MIN_ITEM_COUNT = 3
_MIN_SYMBOL_GRID_SIZE = 16
# Replaces the question of a stated sequence, whose wording must not make the order optional.
_STATED_ORDER = "in order"
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}(?!\w)|[^\W_]+(?:['’-][^\W_]+)*|[^\s,;]")
_CODE_FENCE = re.compile(r"```(?:\w+\n)?")
_LAYOUT = re.compile(r"\\(?:begin|end)\{\w+\}(?:\{[lcr]+\})?|\\\\|\\n(?![a-z])|&|\\(?=[{}])")
_PUNCTUATION = frozenset("[](){}'\"“”‘’.:!?|→<>")
_CONNECTIVES = frozenset({"and", "then"})
_LABEL_WORDS = frozenset({"yes", "no", "true", "false", "unknown"})
_FIRST_OPTION = re.compile(r"(?<!\S)\(?A[.)．][^\n]{1,200}\s\(?B[.)．]")
_SUB_QUESTION = re.compile(r"\bsub-?questions?\b", re.IGNORECASE)
# An imperative whose object is a text, unlike "Who was the first to decode it?" and "Decode the metaphor".
_TRANSFORMATION_INSTRUCTION = re.compile(
    r"(?:^|[.:!\n,] ?|\b(?:please|task is to|you must) )(?:decrypt|encrypt|unscramble|concatenate"
    r"|(?:decode|encode|decipher|reverse|rearrange|restore)\b[^.\n]{0,40}"
    r"(?::|\b(?:string|words?|letters|sentence|text|message)\b))|\bexact output\b",
    re.IGNORECASE,
)
_STRING_REQUEST = re.compile(
    r"\b(?:(?:resulting|final) string|(?:transform|given) the following string)\b", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class SymbolSequenceComparator:
    """A reference without letters or digits, such as closing brackets."""

    expected: str

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        return None if re.search(r"\w", reference) else cls("".join(reference.split()))

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        if "".join(answer.value.split()) == self.expected:
            return ComparisonResult.EQUAL
        actual = "".join(re.sub(r"\\(?=[{}])", "", strip_markup(answer.value)).split())
        # "≥" may be written ">=".
        if not actual or re.search(r"\w", actual) or actual.isascii() != self.expected.isascii():
            return None
        # An answer that repeats the input before its completion starts with an opening bracket.
        if actual != self.expected and actual.endswith(self.expected) and actual[0] in "([{<":
            return ComparisonResult.INCONCLUSIVE
        return to_result(actual == self.expected)

    def scan_text(self, text: str) -> ComparisonResult:
        """Return `DIFFERENT` if `text` ends in another grid of the reference's symbols."""
        symbols, length = "".join(text.replace("```", "").split()), len(self.expected)
        if length < _MIN_SYMBOL_GRID_SIZE:
            return ComparisonResult.INCONCLUSIVE
        if self.expected in symbols:
            return ComparisonResult.EQUAL
        is_grid = len(symbols) >= length and set(symbols[-length:]) <= set(self.expected)
        return ComparisonResult.DIFFERENT if is_grid else ComparisonResult.INCONCLUSIVE


@dataclass(frozen=True, slots=True)
class SequenceComparator:
    expected: tuple[str, ...]
    reference: str
    question: str
    # True if the question asks for a transformation of a text, so that any word can be an item.
    is_transformation: bool

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        question = context.question
        if context.stated_type is AnswerType.SEQUENCE:
            items = _tokenize_items(" ".join(reference) if re.fullmatch(r"[A-J]+", reference) else reference)
            return cls(items, reference, _STATED_ORDER, is_transformation=False) if len(items) > 1 else None
        if context.kind is Kind.TEXT and _is_transformation(reference, question):
            return cls(_tokenize_items(reference), reference, question, is_transformation=True)
        if _SUB_QUESTION.search(question) and (labels := cls.from_labels(reference, context)):
            return labels
        if not re.search(r"[\s,]", reference) or len(items := _tokenize_items(reference)) < 2:
            return None
        is_sequence = _is_label_sequence(items, question) or (
            len(items) >= _MIN_ITEM_COUNT
            and (
                _is_plan(context) or _is_grid(reference, items) or _is_permutation(reference, items, context)
            )
        )
        return cls(items, reference, question, is_transformation=False) if is_sequence else None

    @classmethod
    def from_labels(cls, reference: str, context: ComparisonContext) -> Self | None:
        """Return a comparator if the option labels in `reference` are an ordering or answer sub-questions."""
        if not re.fullmatch(r"[A-J]+(?:, ?[A-J]+)+|[A-J]{2,}", reference):
            return None
        items = _tokenize_items(reference if "," in reference else " ".join(reference))
        # A set of options has no repeats, and its key lists them in alphabetical order.
        is_set = list(items) == sorted(set(items)) or MULTI_SELECT_INSTRUCTION.search(context.question)
        has_parts = _SUB_QUESTION.search(context.question) or len(_FIRST_OPTION.findall(context.question)) > 1
        is_ordering = len(items) >= _MIN_ITEM_COUNT or _is_label_sequence(items, context.question)
        if (has_parts and "," in reference) or (is_ordering and not is_set):
            return cls(items, reference, context.question, is_transformation=False)
        return None

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        actual = _tokenize_items(answer.value)
        if len(actual) == 1 and re.fullmatch(r"[A-J](?:(?:, ?)?[A-J])+", self.reference):
            # "CAB" is "C, A, B".
            is_label_run = len(actual[0]) == len(self.expected) and strip_markup(answer.value).isupper()
            actual = tuple(actual[0]) if is_label_run and max(map(len, self.expected)) == 1 else actual
        is_other_relation = _find_relations(answer.value) != _find_relations(self.reference)
        if not actual or (is_other_relation and "\n" not in self.reference):
            return None
        if actual == self.expected:
            return None if "?" in answer.value else _compare_rows(self.reference, answer.value)
        # The labels that answer one sub-question are a set.
        if (
            self.reference.isupper()
            and [*map(sorted, actual)] == [*map(sorted, self.expected)]
            and not self.is_transformation
        ):
            return ComparisonResult.INCONCLUSIVE
        if "".join(actual) == "".join(self.expected) or _is_rounded_copy(self.expected, actual):
            return ComparisonResult.INCONCLUSIVE
        if OPEN_ENDED_INSTRUCTION.search(self.question):
            is_other_length = len(actual) != len(self.expected) and set(actual) <= set(self.expected)
            is_wrong = is_other_length and SHORTEST_PLAN_INSTRUCTION.search(self.question)
            if is_wrong:
                return ComparisonResult.DIFFERENT
            return (
                ComparisonResult.ALTERNATIVE if self._is_other_plan(actual) else ComparisonResult.INCONCLUSIVE
            )
        if self.is_transformation:
            letters, expected_letters = ("".join(items).replace("-", "") for items in (actual, self.expected))
            is_prose = len(actual) > len(self.expected) and expected_letters in letters
            is_prose = is_prose or letters == expected_letters
            return ComparisonResult.INCONCLUSIVE if is_prose else ComparisonResult.DIFFERENT
        if _may_be_set(self.reference, self.question) and sorted(actual) == sorted(self.expected):
            return ComparisonResult.INCONCLUSIVE
        if self._is_list(actual) or is_misordered(self.question, self.reference, answer.value):
            return ComparisonResult.DIFFERENT
        return None

    def scan_text(self, text: str) -> ComparisonResult:
        items = _tokenize_items(text)
        if _contains_run(items, self.expected):
            return ComparisonResult.EQUAL
        if OPEN_ENDED_INSTRUCTION.search(self.question) and self._is_other_plan(items):
            return ComparisonResult.ALTERNATIVE
        is_wrong = self._has_other_grid(items) or is_misordered(self.question, self.reference, text)
        return ComparisonResult.DIFFERENT if is_wrong else ComparisonResult.INCONCLUSIVE

    def _is_list(self, actual: tuple[str, ...]) -> bool:
        """Return whether `actual` consists of items like those of the reference, and so is not prose."""
        foreign_items = [item for item in actual if item not in self.expected]
        if set(self.expected) <= _LABEL_WORDS:
            # "true" may stand for "yes".
            synonyms = {"true", "false"} if {"yes", "no"} & set(self.expected) else {"yes", "no"}
            return set(foreign_items) <= _LABEL_WORDS - synonyms
        if all(map(_NUMBER.fullmatch, self.expected)):
            return all(map(_NUMBER.fullmatch, foreign_items))
        if any(map(_NUMBER.fullmatch, foreign_items)) and not any(map(_NUMBER.fullmatch, self.expected)):
            # The answer numbers its items.
            return False
        # One foreign word can be a misspelled or replaced item.
        return sum(map(_is_word, foreign_items)) <= (len(actual) == len(self.expected))

    def _is_other_plan(self, actual: tuple[str, ...]) -> bool:
        """Return whether both are formal plans: a few moves that repeat, or words of one length."""
        items = (*self.expected, *actual)
        if len(actual) < 2:
            return False
        if len(set(map(len, items))) == 1:
            return True
        has_repeats = 3 * len(set(self.expected)) <= 2 * len(self.expected)
        return has_repeats and not any(_is_word(item) for item in set(actual) - set(self.expected))

    def _has_other_grid(self, items: tuple[str, ...]) -> bool:
        """Return whether `items` end in as many integers as the reference has, as a final grid does."""
        tail = items[-len(self.expected) :]
        is_grid = len(tail) == len(self.expected) and all(map(str.isdecimal, (*tail, *self.expected)))
        return is_grid and not OPEN_ENDED_INSTRUCTION.search(self.question)


def _compare_rows(reference: str, value: str) -> ComparisonResult:
    """Compare the shapes of two grids that have the same items. One line has no shape."""
    expected, actual = (
        [len(row) for line in text.splitlines() if (row := _tokenize_items(line))]
        for text in (reference, _CODE_FENCE.sub("", value))
    )
    return to_result(expected == actual or min(len(expected), len(actual)) == 1)


def _tokenize_items(text: str) -> tuple[str, ...]:
    text = strip_markup(_LAYOUT.sub(" ", _CODE_FENCE.sub(" ", text)).replace("->", " "))
    tokens = _TOKEN.findall(normalize_case(text))
    return tuple(
        token.rstrip("0").rstrip(".") if "." in token else token
        for token in tokens
        if token not in _PUNCTUATION and token not in _CONNECTIVES
    )


def _find_relations(text: str) -> set[str]:
    """Return the inequality signs of `text`: "c > b > a" is the same order as "a < b < c"."""
    return set(re.findall(r"(?<!-)[<>]", text))


def _is_word(item: str) -> bool:
    return len(item) > 1 and item[0].isalpha()


def _contains_run(items: tuple[str, ...], run: tuple[str, ...]) -> bool:
    return f" {' '.join(run)} " in f" {' '.join(items)} "


def _is_rounded_copy(expected: tuple[str, ...], actual: tuple[str, ...]) -> bool:
    """Return whether the sequences differ only in decimals that are within 1% of each other."""
    return len(expected) == len(actual) and all(
        first == second
        or (
            "." in first
            and all(map(_NUMBER.fullmatch, (first, second)))
            and abs(float(first) - float(second)) <= abs(float(first)) / 100
        )
        for first, second in zip(expected, actual, strict=True)
    )


def _is_label_sequence(items: tuple[str, ...], question: str) -> bool:
    """Return whether `items` answer several sub-questions, as "B, B, A" and "yes, no" do."""
    if all(item in _LABEL_WORDS for item in items):
        return True
    are_labels = all(re.fullmatch(r"[a-j]", item) for item in items)
    return are_labels and (len(set(items)) < len(items) or bool(ORDER_INSTRUCTION.search(question)))


def _is_grid(reference: str, items: tuple[str, ...]) -> bool:
    """Return whether `reference` consists of numbers or short cells, separated by whitespace only."""
    if re.search(r"[,;=+*/^\\$()\[\]]|\s-\s", reference) or re.fullmatch(r"-?\d{1,3}(?: \d{3})+", reference):
        return False
    cells = reference.split()
    is_short = len(cells) > _MIN_ITEM_COUNT and all(len(cell) <= 2 and not cell.islower() for cell in cells)
    return is_short or (len(cells) >= _MIN_ITEM_COUNT and all(map(_NUMBER.fullmatch, cells)))


def _is_permutation(reference: str, items: tuple[str, ...], context: ComparisonContext) -> bool:
    """Return whether the question asks to order items that it lists itself."""
    if context.kind is Kind.CHOICE or not ORDER_INSTRUCTION.search(context.question):
        return False
    if re.search(r"[=+*/^\\×]", reference) or re.fullmatch(r"[\d,.]+", reference):
        return False
    return set(items) <= set(_tokenize_items(context.question))


def _is_plan(context: ComparisonContext) -> bool:
    return context.kind is Kind.TEXT and bool(OPEN_ENDED_INSTRUCTION.search(context.question))


def _is_transformation(reference: str, question: str) -> bool:
    if reference.lower() in _LABEL_WORDS:
        return False
    is_string = reference.isalnum() and _STRING_REQUEST.search(question)
    return bool(is_string or _TRANSFORMATION_INSTRUCTION.search(question))


def _may_be_set(reference: str, question: str) -> bool:
    """Return whether `reference` is a line of ascending numbers, and `question` asks for no order."""
    cells = reference.split(" ")
    if not all(map(_NUMBER.fullmatch, cells)) or ORDER_INSTRUCTION.search(question):
        return False
    return all(float(first) < float(second) for first, second in pairwise(cells))
