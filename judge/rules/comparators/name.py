"""Names and short phrases. Another numeral or direction identifies another entity.

Another given name or surname proves nothing: Edwin Aldrin is Buzz Aldrin.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from judge.rules import ComparisonResult
from judge.rules.choices import is_other_alternative
from judge.rules.comparators.protocol import AnswerText, ComparisonContext, to_result
from judge.rules.matching import ORDINALS
from judge.rules.normalization import UNCERTAINTY_CUE, is_same_text, strip_markup, tokenize_words
from judge.rules.numbers import SMALL_NUMBERS
from judge.rules.quantities import get_unit
from judge.types import Kind

_BOOLEAN_WORDS = {"yes": True, "true": True, "no": False, "false": False}
_MAX_NAME_WORD_COUNT = 6
_MAX_EXTRA_LENGTH = 80
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN_TENS = ("", "x", "xx", "xxx", "xl", "l", "lx")
_NUMERALS = {
    **{
        tens + units: 10 * row + column
        for row, tens in enumerate(_ROMAN_TENS)
        for column, units in enumerate(_ROMAN_UNITS)
        if row or column
    },
    **{word: value for value, word in enumerate(SMALL_NUMBERS)},
    **{word: value for value, word in enumerate(ORDINALS, 1)},
}
_OPPOSITES = (
    "north south",
    "east west",
    "northern southern",
    "eastern western",
    "upper lower",
    "left right",
    "inner outer",
    "北 南",
    "东 西",
    "東 西",
)
_OPPOSITE_PAIRS = frozenset(frozenset(pair.split()) for pair in _OPPOSITES)
_PLACE_PREFIXES = frozenset({"new", "north", "south", "east", "west", "northern"})
# With another verb, such as "won", the reference may be a team or a country.
_AUTHOR_QUESTION = re.compile(
    r"(?!.*\bname)who (?:wrote|painted|composed|directed|designed|sculpted|discovered|invented)\b.*", re.I
)
_TITLE_QUESTION = re.compile(r"\b(?:what|give|state) (?:is |was )?the (?:\w+ )?title of\b", re.IGNORECASE)
_MIN_TITLE_WORD_COUNT = 4
_PLACE = re.compile(r"\bin ([A-Z]\w+(?:,? [A-Z]\w+){0,3})")
_PRONOUNS = frozenset({"it", "them", "did"})
# Titles, and words in the names of organizations.
_NON_NAME_WORDS = frozenset(
    """
    sir dame lord lady king queen prince princess duke earl count baron emperor empress pope saint st mr mrs
    ms miss dr doctor prof professor president senator governor justice judge general captain admiral
    colonel major sergeant chief rev reverend father mother sister brother uncle aunt mahatma pandit sri
    shri sheikh jr sr actor actress author singer coach astronaut chancellor minister union united republic
    empire kingdom congress parliament senate court council party army navy government company corporation
    inc group team club university people
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True, slots=True)
class NameComparator:
    reference: str
    words: tuple[str, ...]
    question: str

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        return (
            cls(reference, _tokenize_name(reference), context.question) if context.kind is Kind.TEXT else None
        )

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        reference, value = self.reference, answer.value
        if len(value) > len(reference) + _MAX_EXTRA_LENGTH:
            # A question can have hundreds of aliases, and the other checks apply to short answers only.
            return ComparisonResult.DIFFERENT if self.scan_text(value) is ComparisonResult.DIFFERENT else None
        if is_same_text(reference, value) and "?" not in value.replace(reference, ""):
            return ComparisonResult.EQUAL
        if self._is_surname(value) or self._is_qualified_name(value):
            return ComparisonResult.EQUAL
        booleans = [_BOOLEAN_WORDS.get(" ".join(tokenize_words(text))) for text in (reference, value)]
        if None not in booleans:
            return to_result(booleans[0] == booleans[1])
        if self.words[1:] == _tokenize_name(value) and self._has_distinguishing_prefix():
            return ComparisonResult.ALTERNATIVE
        is_different = (
            is_other_alternative(self.question, reference, value)
            or self.scan_text(value) is ComparisonResult.DIFFERENT
            or self._is_title_fragment(value)
        )
        return ComparisonResult.DIFFERENT if is_different else None

    def scan_text(self, text: str) -> ComparisonResult:
        """Return `DIFFERENT` if `text` has the name only with another numeral or the opposite direction."""
        expected = self.words
        if not 2 <= len(expected) <= _MAX_NAME_WORD_COUNT:
            return ComparisonResult.INCONCLUSIVE
        indices = [
            index
            for index, word in enumerate(expected)
            if word.isdecimal() or any(word in pair for pair in _OPPOSITE_PAIRS)
        ]
        # A count or a measurement, such as "Two weeks" or "About 90 km", may be rounded or in another unit.
        is_count = expected[0].isdecimal() and not any(map(str.isupper, self.reference[1:]))
        is_measurement = any(get_unit(word) for index in indices for word in expected[index + 1 : index + 2])
        if not indices or is_count or is_measurement:
            return ComparisonResult.INCONCLUSIVE
        words = _tokenize_name(text)
        if set(expected) <= set(words):
            return ComparisonResult.INCONCLUSIVE
        question_words = " ".join(_tokenize_name(self.question))
        for start in range(len(words) - len(expected) + 1):
            actual = words[start : start + len(expected)]
            pairs = [pair for pair in zip(expected, actual, strict=True) if pair[0] != pair[1]]
            if (
                len(pairs) == 1
                and _is_contrast(*pairs[0])
                and pairs[0][0] not in words
                and " ".join(actual) not in question_words
            ):
                return ComparisonResult.DIFFERENT
        return ComparisonResult.INCONCLUSIVE

    def _has_distinguishing_prefix(self) -> bool:
        """Return whether the name probably denotes another place without its first word: "West Virginia"."""
        is_name = len(self.words) > 1 and self.reference.istitle()
        return (
            is_name
            and self.words[0] in _PLACE_PREFIXES
            and self.words[0] not in _tokenize_name(self.question)
        )

    def _is_surname(self, value: str) -> bool:
        """Return whether `value` is the reference's surname, and otherwise only repeats the question."""
        name = _parse_full_name(self.reference)
        if not name or not _AUTHOR_QUESTION.fullmatch(self.question) or UNCERTAINTY_CUE.search(value):
            return False
        question_words = set(tokenize_words(self.question))
        words = [word for word in tokenize_words(strip_markup(value)) if word not in _PRONOUNS]
        is_first_word = words[:1] == name[-1:] and name[-1] not in question_words
        return is_first_word and name[-1] not in _NUMERALS and set(words[1:]) <= question_words

    def _is_qualified_name(self, value: str) -> bool:
        """Return whether `value` is the reference, then places from the question: "Elm Road, Leeds"."""
        head, *qualifiers = strip_markup(value).split(", ")
        if not qualifiers or not is_same_text(self.reference, head) or UNCERTAINTY_CUE.search(value):
            return False
        places = {word for place in _PLACE.findall(self.question) for word in tokenize_words(place)}
        return all(
            len(words := tokenize_words(qualifier)) <= 2 and places.intersection(words[:1])
            for qualifier in qualifiers
        )

    def _is_title_fragment(self, value: str) -> bool:
        """Return whether `value` has at most half of the requested title, which has no subtitle."""
        if not _TITLE_QUESTION.search(self.question) or re.search(
            r"[:;,(.?]| [-–—] | by | or ", self.reference.rstrip(".")
        ):
            return False
        expected, actual = (
            {word for word in tokenize_words(text) if len(word) > 3} for text in (self.reference, value)
        )
        return (
            len(expected) >= _MIN_TITLE_WORD_COUNT
            and actual < expected
            and 0 < 2 * len(actual) <= len(expected)
        )


@lru_cache(maxsize=16)
def _tokenize_name(text: str) -> tuple[str, ...]:
    """Return the words of `text` with each numeral in digits. Each Han character is a word."""
    words = tokenize_words(re.sub(r"[\u4e00-\u9fff]", r" \g<0> ", strip_markup(text)))
    return tuple(str(_NUMERALS.get(word, re.sub(r"(?<=\d)(?:st|nd|rd|th)$", "", word))) for word in words)


def _is_contrast(first: str, second: str) -> bool:
    return (
        first.isdecimal() and second.isdecimal() and first.lstrip("0") != second.lstrip("0")
    ) or frozenset({first, second}) in _OPPOSITE_PAIRS


@lru_cache(maxsize=16)
def _parse_full_name(text: str) -> list[str]:
    """Return the words of `text` if it is two to four capitalized words without a title."""
    text = strip_markup(text)
    parts = text.replace(".", ". ").split()
    if not 2 <= len(parts) <= 4 or not all(
        re.fullmatch(r"[^\W\d_]+\.?", part) and part[0].isupper() for part in parts
    ):
        return []
    words = tokenize_words(text)
    return words if len(words) == len(parts) and not _NON_NAME_WORDS.intersection(words) else []
