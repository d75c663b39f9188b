"""Parses cells and JSON values into the types of an answer's fields."""

import ast
import json
import math
import re
import reprlib
import warnings
from datetime import date
from decimal import Decimal
from typing import Any

from judge.text import sanitize_text
from judge.types import ANSWER_KINDS, MAX_EXTRACTED_LENGTH, AnswerKind, FinishReason, Tolerance
from leaderboard.readers.errors import (
    ColumnMismatchError,
    InvalidValueError,
    build_column_hint,
    build_ignore_hint,
)
from leaderboard.readers.options import FIELDS

TRUE_WORDS = frozenset({"true", "t", "yes", "y", "correct", "right", "pass", "wahr", "vrai", "verdadero"})
FALSE_WORDS = frozenset({"false", "f", "no", "n", "incorrect", "wrong", "fail", "falsch", "faux", "falso"})
BLANK_WORDS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
# The providers' and harnesses' spellings, in lower case. Any other value shows nothing about truncation.
FINISH_REASONS = {
    **dict.fromkeys(
        ("stop", "end_turn", "stop_sequence", "endoftext", "eos", "eos_token"), FinishReason.STOP
    ),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), FinishReason.LENGTH),
}
USER_ROLES = frozenset({"user", "human"})
ASSISTANT_ROLES = frozenset({"assistant", "gpt", "bot", "model"})
# Python's parser needs hundreds of bytes of memory for each character.
MAX_LITERAL_LENGTH = 200_000
# NumPy prints ['a' 'b'] without commas, which Python would read as ['ab'].
QUOTED_ITEM = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|['"].*)(\s+(?=['"]))?""", re.DOTALL)
SECRET_NAME = re.compile(r"api.?key|secret|password|authorization|(access|auth|hf).?token", re.IGNORECASE)
SPREADSHEET_ERRORS = frozenset(
    {"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!"}
)


class CellText(str):
    """The text of a CSV or spreadsheet cell. These formats have no types, so it may be a list literal."""

    __slots__ = ()


def parse_text(value: object, field: str) -> str:
    if isinstance(value, str):
        return sanitize_text(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float):
        # Data frames convert 18 to 18.0, and a math parser reads the `e` of 1e-07 as Euler's number.
        return format(Decimal(repr(value)), "f").removesuffix(".0")
    if isinstance(value, int | Decimal | date):
        return str(value)
    hints = [build_column_hint(field)] if field in FIELDS else []
    reason = f"the {field} must be text or a number, not {describe_value(value)}."
    raise ColumnMismatchError(reason, hints=hints)


def parse_reported_answer(value: object) -> str | None:
    """The value is only displayed, so one of any type is accepted."""
    if value is None:
        return None
    text = parse_text(value, "reported_answer") if isinstance(value, float) else sanitize_text(str(value))
    return text.strip()[:MAX_EXTRACTED_LENGTH]


def parse_context(value: object) -> str:
    passages = value if isinstance(value, list) else [value]
    return "\n\n".join(parse_text(passage, "context") for passage in passages)


def describe_value(value: object) -> str:
    """Describe `value` for a message. An object is described by its keys, since logs may hold API keys."""
    if isinstance(value, dict):
        return f"an object with the keys {reprlib.repr(list(value))}"
    return "a list" if isinstance(value, list) else reprlib.repr(value)


def parse_grade(value: object, field: str = "reported") -> bool | float | None:
    if value is None or isinstance(value, bool):
        return value
    number = value
    if isinstance(value, str):
        word = value.strip().lower()
        if word in BLANK_WORDS:
            return None
        if word in TRUE_WORDS or word in FALSE_WORDS:
            return word in TRUE_WORDS
        number = _parse_number(word)
    if isinstance(number, float) and math.isnan(number):
        return None
    if isinstance(number, int | float | Decimal) and 0 <= number <= 1:
        return float(number)
    raise _build_grade_error(field, value)


def parse_label(value: object) -> bool | None:
    grade = parse_grade(value, "label")
    if grade not in (None, 0, 1):
        raise _build_grade_error("label", value)
    return None if grade is None else bool(grade)


def parse_kind(value: object) -> AnswerKind | None:
    name = parse_text(value, "answer_kind").strip().lower()
    if name and name not in ANSWER_KINDS:
        kinds = ", ".join(ANSWER_KINDS)
        raise InvalidValueError(f"`answer_kind` must be one of {kinds}, not {describe_value(value)}.")
    return ANSWER_KINDS.get(name)


def parse_tolerance(value: object) -> Tolerance | None:
    text = parse_text(value, "tolerance").strip()
    try:
        return None if text.lower() in BLANK_WORDS else Tolerance.from_text(text)
    except ValueError as error:
        reason = f"`tolerance` {error}, not {describe_value(value)}."
        raise ColumnMismatchError(reason, hints=[build_ignore_hint("tolerance")]) from None


def parse_finish_reasons(value: object) -> list[FinishReason | None]:
    """Return one reason per item of `value`, or an empty list if none is known."""
    if isinstance(value, CellText):
        value = parse_literal(value) or value
    # HELM stores an object such as {"reason": "length"}.
    items = [
        item.get("reason") if isinstance(item, dict) else item
        for item in (value if isinstance(value, list) else [value])
    ]
    reasons = [FINISH_REASONS.get(item.strip().lower()) if isinstance(item, str) else None for item in items]
    return reasons if any(reasons) else []


def _build_grade_error(field: str, value: object) -> ColumnMismatchError:
    expected = "true or false" if field == "label" else "true, false or a number from 0 to 1"
    return ColumnMismatchError(
        f"`{field}` is a verdict on the output, so it must be {expected}, not {describe_value(value)}.",
        hints=[build_ignore_hint(field)],
    )


def _parse_number(text: str) -> float | None:
    try:
        number = float(text.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    return number / 100 if text.endswith("%") else number


def parse_literal(text: str) -> list[Any] | dict[Any, Any] | None:
    """Return the list or dict that `text` encodes as JSON or as a Python literal, else None."""
    text = text.strip()
    if text[:1] + text[-1:] not in ("[]", "{}") or len(text) > MAX_LITERAL_LENGTH:
        return None
    for parse in (json.loads, _parse_python_literal):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list | dict) else None
    return None


def _parse_python_literal(text: str) -> object:
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(QUOTED_ITEM.sub(lambda item: item[1] + ("," if item[2] else ""), text))


def parse_choices(value: object) -> tuple[str, ...]:
    if isinstance(value, str) and (literal := parse_literal(value)) is not None:
        value = literal
    if isinstance(value, dict) and ("text" in value or all(len(str(label)) <= 2 for label in value)):
        value = value["text"] if "text" in value else list(value.values())
    if isinstance(value, list):
        options = [parse_text(option, "option") for option in value]
        # A table pads each row to the number of options of its largest question.
        while options and not options[-1].strip():
            options.pop()
        return tuple(options)
    if isinstance(value, dict) or parse_text(value, "choices").strip():
        raise ColumnMismatchError(
            f'the choices must be a list, as in ["Paris", "Rome"], not {describe_value(value)}. '
            "They are not needed if the question lists them.",
            hints=[build_ignore_hint("choices")],
        )
    return ()


def is_object_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def is_text_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str) for item in value)


def extract_last_exchange(turns: list[dict[str, Any]]) -> tuple[str, str | None]:
    """Return the last user turn and the last reply to it. Earlier turns are few-shot examples."""
    question, reply = "", None
    for turn in turns:
        role = parse_text(turn.get("role", turn.get("from")), "role").lower()
        content = turn.get("content", turn.get("value", turn.get("prompt")))
        if role in USER_ROLES:
            question, reply = parse_message_content(content), None
        elif role in ASSISTANT_ROLES:
            reply = parse_message_content(content)
    return question, reply


def parse_message_content(content: Any) -> str:
    """Return the text of a chat message, without its reasoning and image parts."""
    if not is_object_list(content):
        return "" if content == [] else parse_text(content, "message")
    parts = (part for part in content if part.get("type") in ("text", "input_text", "output_text"))
    return "\n".join(parse_text(part.get("text"), "message") for part in parts)


def parse_question(value: Any) -> str:
    text = extract_last_exchange(value)[0] if is_object_list(value) else parse_text(value, "question")
    return text.strip()


def is_missing(value: object) -> bool:
    """Whether `value` is null, NaN or an empty cell. An empty JSON string is not missing."""
    if isinstance(value, str):
        return isinstance(value, CellText) and not value
    return value is None or (isinstance(value, float) and math.isnan(value))


def parse_outputs(value: Any) -> list[str]:
    """Return one output per repeated sample. Null gives one empty output."""
    if isinstance(value, dict) and "content" in value:
        return [parse_message_content(value["content"])]
    if not isinstance(value, list):
        return [parse_text(value, "output")]
    if not is_object_list(value):
        return [parse_text(output, "output") for output in value] or [""]
    if "type" in value[0] and "role" not in value[0]:
        return [parse_message_content(value)]
    if not any("role" in turn or "from" in turn for turn in value):
        item = describe_value(value[0])
        raise InvalidValueError(f"the output must be text or chat messages, not a list of {item}.")
    return [extract_last_exchange(value)[1] or ""]
