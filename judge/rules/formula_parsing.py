"""Parses a formula into a list of values and groups. Math-Verify parses each value.

Runs only in `symbolic_worker`, under a CPU limit.
"""

import re
from dataclasses import dataclass, replace

import sympy
from math_verify import LatexExtractionConfig, parse

from judge.rules.quantities import Quantity, parse_quantity

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\\\\(?=[a-zA-Z{}]{2})", r"\\"),
        (r"[×·]", r"\\cdot "),
        (r"π|(?<![\\a-z])pi\b", r"\\pi "),
        (r"∞|(?<![\\a-z])inf(?:inity)?\b", r"\\infty "),
        (r"≤|<=|\\leqslant", r"\\le "),
        (r"≥|>=|\\geqslant", r"\\ge "),
        (r"±", r"\\pm "),
        (r"−", "-"),
        (r" ?\+ ?C$", ""),
        (r"≠", r"\\ne "),
        (r"\.(?=[)\]])", ""),
        (r"(?i)\b(max|min)(?:imum)?(?: value)? ?[=:]", ""),
        (r"÷", r"\\div "),
        (r"²", "^2"),
        (r"³", "^3"),
        (r"(?:√|\\?sqrt) ?\(([^()]*)\)", r"\\sqrt{\1}"),
        (r"√ ?(\d+|[a-z])", r"\\sqrt{\1}"),
        (r"(?:\^|\*\*) ?\(([^()]*)\)", r"^{\1}"),
        (r"(?<![\\a-z])(sin|cos|tan|log|ln|exp)\b", r"\\\1"),
        (r"°|\^ ?\{ ?\\circ ?\}|\^$| degrees?\b", r"^\\circ"),
        (r",? ?\(?(?:for all |for |\\forall )?\b[a-z] ?\\in ?(?:\\mathbb ?)?\{? ?[ZRN]\b\}?\)?", ""),
        (r",? for (?:all|any|some|every)\b.*", ""),
        (r"\\\{ ?[a-z] ?(?:\||\\mid|:)(.*?)\\\}", r"\1"),
        (r"^[a-z] ?\\in ", ""),
        (r",? ?\b(?:and|or)\b|;|\\cup|∪", ","),
        (r"^(\d+) ?: ?(\d+)$", r"\\frac{\1}{\2}"),
        (r"\\var(?=epsilon|phi|theta|rho)", r"\\"),
        (r"^= ?", ""),
        (r"\\_", "_"),
        (r"\\langle", "("),
        (r"\\rangle", ")"),
    ]
]
_VECTOR = re.compile(r"\\begin\{[pb]matrix\}([^&]*?)\\end\{[pb]matrix\}")
_ASSIGNMENT = re.compile(
    r"(?P<name>\\?[a-zA-Z]+(?:_\{[^{}]+\}|_\w)?(?: ?\([a-z, ]+\))?|\([a-z, ]+\)) ?=(?P<value>[^<>]+)"
)
# Unlike "f(x)" or "m_\max", such a name can be an unknown of an equation.
_VARIABLE = re.compile(r"\\?[a-zA-Z]+(?:_[\w+-]+)?")
_MAX_ITEM_COUNT = 64
# By default, Math-Verify removes a trailing "m" as a unit.
_EXTRACTION_CONFIGS = [
    LatexExtractionConfig(
        boxed_match_priority=0,
        normalization_config=replace(LatexExtractionConfig().normalization_config, units=False),
    )
]


class FormulaParseError(ValueError):
    """The text is not a formula that can be evaluated."""


@dataclass(frozen=True)
class Value:
    expression: sympy.Basic
    # The "x" of "x = 3".
    name: str = ""
    is_degrees: bool = False
    # Set if the value is a numeric literal, which may be rounded.
    literal: Quantity | None = None
    # The full text of an assignment that is also an equation, such as "y = 2x".
    equation_text: str = ""


@dataclass(frozen=True)
class Group:
    """A tuple or an interval."""

    brackets: str
    items: tuple["Item", ...]


type Item = Value | Group


def parse_formula(text: str) -> list[Item]:
    """Return the comma-separated items of `text`. Raises `FormulaParseError`."""
    text = _VECTOR.sub(lambda vector: "(" + vector[1].replace("\\\\", ",").strip(" ,") + ")", text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text).strip()
    if text.startswith("\\{") and text.endswith("\\}") and text.count("\\{") == 1:
        text = text[2:-2]
    parts = [expanded for part in _split_list(text) for expanded in _expand_plus_minus(part)]
    if not 0 < len(parts) <= _MAX_ITEM_COUNT:
        raise FormulaParseError
    return [item for part in parts for item in _parse_items(part)]


def _split_list(text: str) -> list[str]:
    """Split `text` at the commas that are outside brackets."""
    if re.fullmatch(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?", text):
        return [text]
    # A comma is a thousands separator only if every list separator is followed by a space.
    if ", " in text and not re.search(r"\d,(?! |\d{3}\b)", text):
        text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    parts, depth, start = [], 0, 0
    for match in re.finditer(r"[(\[{]|[)\]}]|,", text):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if match[0] == "," and not depth:
            parts.append(text[start : match.start()])
            start = match.end()
    return [part.strip() for part in (*parts, text[start:]) if part.strip()]


def _expand_plus_minus(text: str) -> list[str]:
    if "\\pm" not in text:
        return [text]
    if "\\mp" in text or text.count("\\pm") > 4:
        return [text.replace("\\pm", sign).replace("\\mp", opposite) for sign, opposite in ("+-", "-+")]
    return [expanded for sign in "+-" for expanded in _expand_plus_minus(text.replace("\\pm", sign, 1))]


def _parse_items(text: str) -> list[Item]:
    name, equation_text = "", ""
    if assignment := _ASSIGNMENT.fullmatch(text):
        name = re.sub(r"[\s{}]", "", assignment["name"])
        equation_text = text if _VARIABLE.fullmatch(name) else ""
        text = re.split(r"=|\\approx|≈", assignment["value"])[-1].strip()
    elif not re.search(r"[a-z]", re.sub(r"\\[a-z]+", "", text)):
        # In "3 + 4 = 7" and "\sqrt2 \approx 1.41", the result is the last exact step.
        text = re.split(r"\\approx|≈", text.rpartition("=")[2])[0].strip() or text.split()[-1]
    if text[:1] in ("(", "[") and text[-1:] in (")", "]") and len(parts := _split_list(text[1:-1] + " ")) > 1:
        return [Group(text[0] + text[-1], tuple(item for part in parts for item in _parse_items(part)))]
    expression = parse_expression(text.replace("^\\circ", ""))
    if isinstance(expression, sympy.And | sympy.Rel) and not isinstance(expression, sympy.Eq):
        return _solve_inequality(expression) or [Value(expression)]
    return [Value(expression, name, "^\\circ" in text, parse_quantity(text), equation_text)]


def parse_expression(text: str) -> sympy.Basic:
    boxed = f"\\boxed{{{text}}}"
    if expressions := parse(boxed, _EXTRACTION_CONFIGS, "no_fallback", "first_match", parsing_timeout=None):
        return expressions[0]
    raise FormulaParseError


def _solve_inequality(inequality: sympy.Basic) -> list[Item]:
    """Return the solution set as intervals, or an empty list if it has another form."""
    if len(inequality.free_symbols) != 1:
        return []
    solutions = inequality.as_set()
    intervals = solutions.args if isinstance(solutions, sympy.Union) else (solutions,)
    if not all(isinstance(interval, sympy.Interval) for interval in intervals):
        return []
    return [
        Group(
            ("(" if interval.left_open else "[") + (")" if interval.right_open else "]"),
            (Value(interval.start), Value(interval.end)),
        )
        for interval in intervals
    ]
