"""Formats numbers and names for display, and escapes user text. HTML is escaped by the templates."""

import math
import re
from collections.abc import Sequence
from typing import Any

import orjson

MAX_LISTED_NAMES = 5
MAX_DISPLAY_NAME_LENGTH = 80

# Control characters, line separators and bidirectional marks.
_CONTROLS = r"\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
_LINE_CONTROLS = re.compile(rf"[\t\n\r{_CONTROLS}]")
_DOCUMENT_CONTROLS = re.compile(f"[{_CONTROLS}]")
# Inside a line, a dot or a colon is syntax only in a bare link or an emoji shortcode.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&$#@]|:(?=\S)|(?<=www)\.", re.IGNORECASE)
_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_FORMULA_PREFIXES = ("=", "+", "-", "@")


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def replace_backticks(message: str) -> str:
    """Replace the backticks around each name in `message` with quotation marks, for a page."""
    return _CODE_SPAN.sub(r"“\1”", message)


def format_ordinal(number: int) -> str:
    suffix = "th" if 10 < number % 100 < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def format_list(names: Sequence[str], total: int | None = None) -> str:
    """Join `names` for a sentence. With `total`, only the first `MAX_LISTED_NAMES` need to be passed."""
    total = total or len(names)
    if total > MAX_LISTED_NAMES:
        names = [*names[: MAX_LISTED_NAMES - 1], f"{total - MAX_LISTED_NAMES + 1:,} others"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def format_signed(value: float, digits: int = 1) -> str:
    rounded = round(value, digits)
    return f"{rounded:+.{digits}f}" if rounded else f"{0:.{digits}f}"


def format_interval(bounds: Sequence[float], digits: int = 1) -> str:
    low, high = (f"{bound:.{digits}f}" for bound in bounds)
    return low if low == high else f"{low}–{high}"


def format_signed_interval(bounds: Sequence[float], digits: int = 1) -> str:
    low, high = (format_signed(bound, digits) for bound in bounds)
    return low if low == high else f"{low} to {high}"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} hours"


def truncate_middle(name: str, max_length: int = MAX_DISPLAY_NAME_LENGTH) -> str:
    """Keep both ends of `name`: long model names usually differ in a trailing size, date or checkpoint."""
    end_length = (max_length - 1) // 2
    return name if len(name) <= max_length else f"{name[:end_length]}…{name[-end_length:]}"


def escape_line(text: str) -> str:
    """Return `text` as one line with escaped control characters, safe to print to a terminal."""
    return _LINE_CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_document(document: str) -> str:
    """Replace control characters, except tabs and newlines, with escapes that are also valid in JSON."""
    return _DOCUMENT_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", document)


def dump_json_line(record: Any) -> bytes:
    """Return `record` as a line of JSONL that contains no raw control character."""
    line = orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS)
    return escape_document(line.decode()).encode()


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", escape_line(text))


def escape_markdown_paragraph(text: str) -> str:
    """Also escape a leading hyphen or numbered dot, which would start a list."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", escape_markdown(text.strip()))


def escape_spreadsheet_cell(text: str) -> str:
    """Prefix an apostrophe where a spreadsheet would evaluate `text` as a formula."""
    return escape_line(f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text)
