"""Python and JSON values, in which case, whitespace, order and nesting are significant."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from judge.rules import ComparisonResult
from judge.rules.comparators.instructions import (
    ANY_ORDER_INSTRUCTION,
    OPEN_ENDED_INSTRUCTION,
    ORDER_INSTRUCTION,
)
from judge.rules.comparators.protocol import AnswerText, ComparisonContext
from judge.types import AnswerType

_MAX_LITERAL_LENGTH = 5000
_MAX_NESTING_DEPTH = 50
_CODE_QUESTION = re.compile(
    r"\bdef \w+\(|\bassert \w+\(|```py|\w\(.{0,200}\)`? (?:returns?|evaluates? to)\b"
    r"|\b(?:python|code|program|snippet|call) (?:\w+ )?(?:returns?|prints?|outputs?|evaluates? to)\b"
    r"|\b(?:output|return value) of (?:the|this) (?:\w+ ){0,2}(?:code|program|snippet|call)\b",
    re.IGNORECASE,
)
_LITERAL_START = re.compile(r"""[-\[({'"\d]|b['"]|(?:True|False|None|true|false|null|set\(\))$""")
# Outside a question about code, "[1, 2]" may be an interval and "(1, 2)" a point.
_DATA_STRUCTURE = re.compile(r"""[\[{][\s\[{]*['"]|\[\s*\[""")
_WRAPPERS = (
    re.compile(r"```(?:\w+\n)?(.*?)(?:```)?", re.DOTALL),
    re.compile(r"`(.*)`\.?|\*\*(.*)\*\*\.?|\$(.*)\$\.?|\\text\w*\{(.*)\}", re.DOTALL),
    re.compile(r"(?:assert )?\w+\(.*?\) ?== ?(.*)", re.DOTALL),
    re.compile(r"(.*)\.", re.DOTALL),
)
_DESCRIPTION_CUE = re.compile(
    r"\b(?:returns?|output|results?|answer|string|list|tuple|dict\w*|set|empty|value|is|are|be)\b", re.I
)
_NO_SOLUTION = re.compile(r"\W*(?:no|none|no solution|impossible|infeasible)\W*", re.IGNORECASE)
_INSIGNIFICANT_CHARACTER = re.compile(r"""[\s'"\\`*$]""")


@dataclass(frozen=True, slots=True)
class LiteralComparator:
    expected: object
    reference: str
    # True if the value is the result of code, so that only an identical value is correct.
    is_exact: bool
    question: str

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        question = context.question
        if context.stated_type is AnswerType.LITERAL:
            # A reference that is not valid syntax is a string without its quotes.
            [expected] = parse_literal(reference) or [reference]
            return cls(expected, reference, is_exact=True, question=question)
        if not _LITERAL_START.match(reference):
            return None
        is_exact = bool(_CODE_QUESTION.search(question))
        if not (is_exact or _DATA_STRUCTURE.match(reference)) or not (values := parse_literal(reference)):
            return None
        return cls(values[0], reference, is_exact, question)

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        texts = list(_generate_spellings(answer))
        values = [value for text in texts for value in parse_literal(text)]
        if self.expected in values:
            return ComparisonResult.EQUAL
        if isinstance(self.expected, str):
            return self._compare_unquoted(self.expected, answer, texts, is_literal=bool(values))
        if not isinstance(self.expected, list | tuple | dict | set | bytes):
            # A number or a Boolean has other spellings, which the other comparators know.
            is_container = any(isinstance(value, list | dict | set) for value in values)
            return ComparisonResult.DIFFERENT if is_container else None
        if not self.is_exact:
            if self.expected and _NO_SOLUTION.fullmatch(answer.value):
                return ComparisonResult.DIFFERENT
            return self._compare_data(values)
        if any(not isinstance(value, str) for value in values):
            return ComparisonResult.DIFFERENT
        # The answer is not valid syntax. It may be a description, lack quotes, or be truncated.
        actual, expected = (_INSIGNIFICANT_CHARACTER.sub("", text) for text in (answer.value, self.reference))
        is_unclear = (
            expected in actual or expected.startswith(actual) or _DESCRIPTION_CUE.search(answer.value)
        )
        return ComparisonResult.INCONCLUSIVE if is_unclear else ComparisonResult.DIFFERENT

    def scan_text(self, text: str) -> ComparisonResult:
        """A `text` that is only a container, as a multi-line output without a cue may be, is compared."""
        answer = AnswerText(text, text)
        if text.startswith(("[", "{", "```")) and any(
            isinstance(value, list | dict)
            for spelling in _generate_spellings(answer)
            for value in parse_literal(spelling)
        ):
            return self.compare_answer(answer) or ComparisonResult.INCONCLUSIVE
        return ComparisonResult.EQUAL if self.reference in text else ComparisonResult.INCONCLUSIVE

    def _compare_unquoted(
        self, expected: str, answer: AnswerText, texts: list[str], *, is_literal: bool
    ) -> ComparisonResult:
        # An answer may omit the quotes, or the escapes between them.
        if {expected, repr(expected)[1:-1], f"'{expected}'", f'"{expected}"'}.intersection(texts):
            return ComparisonResult.EQUAL
        is_description = not is_literal and _DESCRIPTION_CUE.search(answer.value.replace(expected, " ", 1))
        is_quoted_in_answer = not is_literal and any(
            f"{mark}{expected}{mark}" in answer.value for mark in "'\"`"
        )
        if is_quoted_in_answer or (is_description and expected.strip() in answer.value):
            return ComparisonResult.INCONCLUSIVE
        return ComparisonResult.DIFFERENT

    def _compare_data(self, values: list[object]) -> ComparisonResult | None:
        """Compare data that answers a question in words, where case and order may be insignificant."""
        containers = [value for value in values if isinstance(value, list | tuple | dict)]
        if not containers:
            return None
        is_ordered = bool(ORDER_INSTRUCTION.search(self.question))
        expected = _to_canonical_form(self.expected, is_ordered)
        if any(_to_canonical_form(value, is_ordered) == expected for value in containers):
            is_equal = ANY_ORDER_INSTRUCTION.search(self.question)
            return ComparisonResult.EQUAL if is_equal else ComparisonResult.INCONCLUSIVE
        has_decimals = re.search(r"[\[ ,]-?\d+\.\d", self.reference)
        if OPEN_ENDED_INSTRUCTION.search(self.question):
            return ComparisonResult.ALTERNATIVE
        # The formula comparator allows for rounding.
        return None if has_decimals and self.reference.startswith("[[") else ComparisonResult.DIFFERENT


def parse_literal(text: str) -> list[object]:
    """Return a list of the one value that `text` spells in Python or JSON, or an empty list."""
    text = text.strip()
    if len(text) > _MAX_LITERAL_LENGTH or _get_nesting_depth(text) > _MAX_NESTING_DEPTH:
        return []
    with warnings.catch_warnings():
        # An invalid escape sequence emits a SyntaxWarning.
        warnings.simplefilter("ignore", SyntaxWarning)
        for parse in (ast.literal_eval, json.loads):
            with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError, OverflowError):
                return [parse(text)]
    return []


def _get_nesting_depth(text: str) -> int:
    depth = max_depth = 0
    for bracket in re.findall(r"[][(){}]", text):
        depth += 1 if bracket in "[({" else -1
        max_depth = max(max_depth, depth)
    return max_depth


def _generate_spellings(answer: AnswerText) -> Iterator[str]:
    """Yield the answer as written and with its JSON escapes decoded, each with and without wrappers."""
    texts = [answer.verbatim]
    if "\\" in answer.verbatim:
        with suppress(ValueError):
            texts.append(json.loads('"' + answer.verbatim.replace("\\'", "'") + '"', strict=False))
    is_quoted_field = answer.prefix.endswith('"')
    for text in texts:
        yield text
        if is_quoted_field and "`" not in text and "==" not in text:
            # Inside a JSON string, whitespace and a final period are part of the value.
            continue
        yield (text := text.strip())
        for wrapper in _WRAPPERS:
            if match := wrapper.fullmatch(text):
                yield (text := match[match.lastindex or 0].strip())


def _to_canonical_form(value: object, is_ordered: bool) -> str:
    """Return a text that ignores case, number formatting, container types and, if allowed, order."""
    if isinstance(value, dict):
        pairs = (
            _to_canonical_form(key, True) + ":" + _to_canonical_form(item, is_ordered)
            for key, item in value.items()
        )
        return "{" + ",".join(sorted(pairs)) + "}"
    if isinstance(value, list | tuple | set):
        items = [_to_canonical_form(item, is_ordered) for item in value]
        return "[" + ",".join(items if is_ordered and not isinstance(value, set) else sorted(items)) + "]"
    text = "".join(str(value).casefold().split())
    return text.rstrip("0").rstrip(".") if re.fullmatch(r"-?\d+\.\d+", text) else text
