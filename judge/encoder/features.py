"""Features of the `evidence` layout: mention markup in the excerpt, and hint tokens in the header.

A small encoder matches numbers and letters poorly, so the rules mark the mentions. The encoder decides
whether a mention is the final answer, and whether unmarked text is a paraphrase. The built-in judge was
trained on these exact marks and hint tokens.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from judge.rules import ComparisonResult
from judge.rules.extraction import ParsedOutput
from judge.rules.matching import Mention
from judge.rules.normalization import tokenize_words
from judge.rules.numbers import Number, find_numbers
from judge.rules.quantities import Unit, find_unit_name, get_unit
from judge.rules.reference import ParsedReference
from judge.types import Kind, Reason

_MARKS = {
    ComparisonResult.EQUAL: ("«", "»"),
    ComparisonResult.CLOSE: ("≈«", "»"),
    ComparisonResult.DIFFERENT: ("‹", "›"),
}
# Replaces the reserved characters in untrusted text, so that an output cannot forge a mark.
_RESERVED_REPLACEMENTS = str.maketrans("«»‹›≈|¶", '""""~/ ')
_WHITESPACE_OR_MARKUP = re.compile(
    r"(?:\s|\\+n(?![a-z])|[*`]{2,}|\\+(?:left|right|text|mathrm|displaystyle)\b|\\+[()\[\],;!]|\$(?!\d))+"
)

# All lengths are in characters.
_QUESTION_TAIL_LENGTHS = {Kind.CHOICE: 0, Kind.MATH: 80, Kind.TEXT: 160}
_REFERENCE_LENGTH = 260
_OPTION_LENGTH = 120
# Words with a common prefix of this length have the same stem: "Himalaya" and "Himalayas".
_STEM_LENGTH = 5
_LIST_CONTEXT_LENGTH = 200

_MAX_REFERENCE_COUNT = 3
_MAX_NUMERIC_VALUE_COUNT = 12
_OVERLAP_HINTS = ("none", "some", "most", "all")
_STOP_WORDS = "of in on at to by for from with as and or is are was were be it its that this which"

_ITEM = r"[^\s,;](?:[^\n,;.:!?]|\.(?=\S)|(?<=\b[A-Z])\.){0,50}?"
_SEPARATOR = r"(?:,? (?:or|and) |[,;] | / |\.?[ \t]*\n\s*(?:[-*•] |\d\d?[.)] )?)"
_QUOTES = r"[*\"”“']{0,2}"
# The patterns of each list match one adjacent item and two adjacent items.
_FOLLOWING_ITEMS = [
    re.compile(rf"{_QUOTES}(?:{_SEPARATOR}{_ITEM}){{{count}}}(?:[\n,;.!?]|$)") for count in (1, 2)
]
_PRECEDING_ITEMS = [
    re.compile(rf"\w{_QUOTES}\)?{_SEPARATOR}{extra_item}{_QUOTES}(?:[Tt]he |[Aa]n? )?$")
    for extra_item in ("", rf"{_ITEM}{_SEPARATOR}")
]


@dataclass(frozen=True, slots=True)
class _NumericValue:
    """One of the numbers in a text such as "88.1%, 190.3 hp"."""

    number: Number
    unit: Unit | None

    def matches(self, actual: "_NumericValue") -> bool:
        """Compare with a tolerance of 1% or the rounding error. A small count or a year must be exact."""
        expected, value = self.number, actual.number.value
        if self.unit and actual.unit and self.unit.dimension == actual.unit.dimension:
            value *= actual.unit.factor / self.unit.factor
        is_year = 1000 <= expected.value <= 2100 and not self.unit and actual.number.resolution is None
        if expected.resolution is None and (abs(expected.value) < 100 or is_year):
            return expected.value == value
        tolerance = max(abs(expected.value) / 100, (expected.resolution or Fraction(0)) / 2)
        return abs(expected.value - value) <= tolerance


def mark_mentions(text: str, start: int, end: int, mentions: Iterable[Mention]) -> str:
    """Return `text[start:end]` with `mentions` enclosed in marks, and whitespace and markup collapsed."""
    parts, offset = [], start
    for mention in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        if offset <= mention.start and mention.end <= end:
            opening, closing = _MARKS[mention.comparison]
            prefix = text[offset : mention.start].translate(_RESERVED_REPLACEMENTS)
            parts += [
                prefix,
                opening,
                text[mention.start : mention.end].translate(_RESERVED_REPLACEMENTS),
                closing,
            ]
            offset = mention.end
    marked = "".join([*parts, text[offset:end].translate(_RESERVED_REPLACEMENTS)])
    collapsed = _WHITESPACE_OR_MARKUP.sub(lambda match: " ¶ " if "\n" in match[0] else " ", marked)
    return collapsed.replace("\\\\", "\\").strip(" ¶")


def build_header(parsed: ParsedOutput, references: list[str], excerpt: str, *, is_list_item: bool) -> str:
    """Return "question tail | hint tokens | references". The hints compare `excerpt` with `references[0]`."""
    kind, question = parsed.expected.kind, parsed.judge_input.question.text.strip()
    reference = references[0]
    stems = find_distinctive_stems(reference, question) if kind is Kind.TEXT else _find_stems(reference)
    hints = [kind, _OVERLAP_HINTS[round(3 * _compute_recall(stems, _find_stems(excerpt)))]]
    if kind is not Kind.CHOICE and (matches := _match_numeric_values(parsed.expected, reference, excerpt)):
        hints.append("same" if all(matches) else "partly" if any(matches) else "other")
    if is_list_item:
        hints.append("listed")
    if parsed.non_answer in (Reason.CUT_OFF, Reason.LOOPING):
        hints.append("unfinished")
    tail = question[len(question) - min(len(question), _QUESTION_TAIL_LENGTHS[kind]) :]
    if len(tail) < len(question):
        tail = tail.partition(" ")[2]
    fields = tail, " ".join(hints), " ; ".join(references)[:_REFERENCE_LENGTH]
    return " | ".join(mark_mentions(field, 0, len(field), ()) for field in fields)


def select_references(expected: ParsedReference, excerpt: str) -> list[str]:
    """Return the references that overlap most with `excerpt`, best first."""
    excerpt_stems = _find_stems(excerpt)
    references = _format_references(expected)
    references.sort(key=lambda reference: -_compute_recall(_find_stems(reference), excerpt_stems))
    return references[:_MAX_REFERENCE_COUNT] or [""]


def find_distinctive_stems(reference: str, question: str) -> set[str]:
    """Exclude stop words and the words of `question`, which incorrect outputs also contain."""
    stems = _find_stems(reference)
    return stems - _find_stems(f"{_STOP_WORDS} {question[-_REFERENCE_LENGTH:]}") or stems


def find_numeric_mentions(
    text: str, spans: list[tuple[int, int]], expected: ParsedReference, reference: str
) -> Iterator[Mention]:
    """Yield a partial mention for each number of `reference` in `spans`, unless it is a single quantity."""
    if expected.kind is Kind.CHOICE or any(quantity.is_bare for quantity in expected.quantities):
        return
    expected_values = _find_reference_values(reference)
    for start, end in spans if expected_values else ():
        for actual in _find_numeric_values(text[start:end]):
            if any(value.matches(actual) for value in expected_values):
                yield Mention(start + actual.number.start, start + actual.number.end, ComparisonResult.CLOSE)


def is_in_list(text: str, mentions: Sequence[Mention]) -> bool:
    """Return whether the mentions occur only in lists of three or more items, which may be guesses."""
    return bool(mentions) and all(_count_adjacent_items(text, mention) >= 2 for mention in mentions[:3])


def _count_adjacent_items(text: str, mention: Mention) -> int:
    prefix = text[max(0, mention.start - _LIST_CONTEXT_LENGTH) : mention.start]
    suffix = text[mention.end : mention.end + _LIST_CONTEXT_LENGTH]
    item_count = sum(bool(pattern.match(suffix)) for pattern in _FOLLOWING_ITEMS)
    if re.match(rf"{_QUOTES}(?:{_SEPARATOR}|[.!?]|$)", suffix):
        item_count += sum(bool(pattern.search(prefix)) for pattern in _PRECEDING_ITEMS)
    return item_count


def _find_stems(text: str) -> set[str]:
    return {
        word[:_STEM_LENGTH].removesuffix("s") if word.isalpha() else word for word in tokenize_words(text)
    }


def _compute_recall(expected: set[str], actual: set[str]) -> float:
    return len(expected & actual) / max(1, len(expected))


def _format_references(expected: ParsedReference) -> list[str]:
    if expected.kind is not Kind.CHOICE:
        # A very long reference is a worked solution, which ends with its answer.
        return [
            text[-_REFERENCE_LENGTH:] if len(text) > 2 * _REFERENCE_LENGTH else text[:_REFERENCE_LENGTH]
            for text in (*expected.references, *expected.scaled_references)
        ]
    options = expected.options
    return [
        " and ".join(
            f"{options.get_label(index)}) {options.texts[index][:_OPTION_LENGTH]}" for index in indices
        )
        for indices in sorted(map(sorted, expected.selections))
    ]


def _match_numeric_values(expected: ParsedReference, reference: str, excerpt: str) -> list[bool]:
    """Return, for each number in `reference`, whether `excerpt` contains it."""
    expected_values = _find_reference_values(reference)
    actual_values = _find_numeric_values(excerpt) if expected_values else []
    # A single integer is a count, for which 131 is not 130.
    if any(value.is_bare and value.resolution is None and not value.suffix for value in expected.quantities):
        numbers = {actual.number.value for actual in actual_values}
        return [value.number.value in numbers for value in expected_values]
    return [any(map(value.matches, actual_values)) for value in expected_values]


def _find_numeric_values(text: str) -> list[_NumericValue]:
    return [
        _NumericValue(number, get_unit(find_unit_name(text, number.end))) for number in find_numbers(text)
    ]


def _find_reference_values(reference: str) -> list[_NumericValue]:
    """Exclude numbers in words, which are usually prose, and the exponents of units."""
    return [
        value
        for value in _find_numeric_values(reference)
        if not reference[value.number.start].isalpha()
        and not reference[: value.number.start].endswith(("^", "^{"))
    ][:_MAX_NUMERIC_VALUE_COUNT]
