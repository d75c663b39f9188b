"""Codes such as catalogue numbers, in which every letter and digit is significant."""

import re
from dataclasses import dataclass
from typing import Self

from rapidfuzz.distance import Indel

from judge.rules import ComparisonResult
from judge.rules.comparators.protocol import AnswerText, ComparisonContext, to_result
from judge.rules.normalization import strip_markup
from judge.types import AnswerType, Kind

_TOKEN = re.compile(r"-?[A-Za-z\d]+(?:[-‑–./_:][A-Za-z\d]+)*")
_DOTTED_NUMBER = re.compile(r"\d+(?:\.\d+){2,}")
# A number with a unit or a suffix: "10km", "1990s", "21st", "5-year".
_SUFFIXED_NUMBER = re.compile(r"-?[\d.:/–-]+[A-Za-z/.-]+[23]?|(?:mid|early|late|pre|post)-.*")
_HEXADECIMAL = re.compile(r"-?0x[\da-f]+", re.IGNORECASE)
_MAX_CODE_LENGTH = 80
# A code in prose is a near miss, and not an unrelated code, from this similarity.
_MIN_NEAR_MISS_SIMILARITY = 0.5
_MIN_NEAR_MISS_LENGTH = 4


@dataclass(frozen=True, slots=True)
class IdentifierComparator:
    code: str
    # True if the type is stated, so that digits alone or letters alone are a code too.
    is_stated: bool = False

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        code = strip_markup(reference)
        if context.stated_type is AnswerType.IDENTIFIER and _get_key(code):
            return cls(code, is_stated=True)
        return cls(code) if context.kind is Kind.TEXT and is_code(code) else None

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        code = strip_markup(answer.value)
        if self.is_stated and code.casefold() == self.code.casefold():
            return ComparisonResult.EQUAL
        if self.is_stated and _TOKEN.fullmatch(code) and _get_key(code) != _get_key(self.code):
            return ComparisonResult.DIFFERENT
        if not is_code(code):
            return to_result(False) if self.scan_text(code) is ComparisonResult.DIFFERENT else None
        if _HEXADECIMAL.fullmatch(self.code) and _HEXADECIMAL.fullmatch(code):
            return to_result(int(self.code, 16) == int(code, 16))
        return None if self._may_be_same(code) else ComparisonResult.DIFFERENT

    def scan_text(self, text: str) -> ComparisonResult:
        key = _get_key(self.code)
        if key in _get_key(text):
            return ComparisonResult.EQUAL
        similar_codes = [
            token
            for token in set(_TOKEN.findall(text))
            if is_code(token)
            and Indel.normalized_similarity(key, _get_key(token)) >= _MIN_NEAR_MISS_SIMILARITY
        ]
        is_near_miss = (
            len(key) >= _MIN_NEAR_MISS_LENGTH
            and similar_codes
            and not any(map(self._may_be_same, similar_codes))
        )
        return ComparisonResult.DIFFERENT if is_near_miss else ComparisonResult.INCONCLUSIVE

    def _may_be_same(self, code: str) -> bool:
        """Return whether `code` only adds or omits whole fields, or orders a chemical formula differently."""
        expected, actual = (
            re.findall(r"[a-z]+|[1-9]\d*|0(?!\d)", text.lower().removeprefix("v"))
            for text in (self.code, code)
        )
        shorter, longer = sorted((" ".join(expected), " ".join(actual)), key=len)
        if f" {shorter} " in f" {longer} " or _get_key(self.code) in (
            _get_key(code),
            _get_key(code.removesuffix("s")),
        ):
            return True
        return _count_atoms(self.code) == _count_atoms(code) is not None


def is_code(text: str) -> bool:
    """Return whether `text` is one token of letters and digits, a version or a hexadecimal number."""
    if not 2 <= len(text) <= _MAX_CODE_LENGTH or not _TOKEN.fullmatch(text):
        return False
    if _DOTTED_NUMBER.fullmatch(text) or _HEXADECIMAL.fullmatch(text):
        return True
    return bool(re.search(r"\d", text) and re.search(r"[A-Za-z]", text)) and not _SUFFIXED_NUMBER.fullmatch(
        text
    )


def _get_key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def _count_atoms(text: str) -> list[str] | None:
    """Return the sorted atoms of `text` if it may be a chemical formula: C2H5OH has the atoms of C2H6O."""
    if not re.fullmatch(r"(?:[A-Z][a-z]?\d{0,2})+", text):
        return None
    return sorted(
        atom for atom, count in re.findall(r"([A-Z][a-z]?)(\d*)", text) for _ in range(int(count or 1))
    )
