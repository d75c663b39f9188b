"""Compares formulas with SymPy. Runs only in `symbolic_worker`, under a CPU limit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import sympy
from math_verify import verify

from judge.rules import ComparisonResult
from judge.rules.formula_parsing import FormulaParseError, Group, Item, Value, parse_expression, parse_formula
from judge.rules.normalization import strip_markup
from judge.rules.quantities import Quantity, compare_quantities, is_same_unit, strip_unit

_INTEGRATION_CONSTANT = re.compile(r"\+ ?C$")
# Expressions that agree to twenty digits at these arbitrary points are considered the same function.
_SAMPLE_POINTS = ("0.3719", "0.8243", "2.6571")
_PRECISION_DIGITS = 40
_RELATIVE_TOLERANCE = sympy.Float("1e-20")
_DECIMAL_TOLERANCE = Fraction(2, 100)
# "\frac{\pi}{2} + k\pi" and "\frac{\pi}{2} + n\pi" are the same family of solutions.
_INTEGER_PARAMETERS = frozenset("kmn")
# Notation that parses with the wrong meaning. It is matched against "{reference}\n{answer}".
_AMBIGUOUS_NOTATION = re.compile(
    # "1, 2, ..., n", "(a) 5 (b) 6", "1:2:3", "3 kg, 4 kg".
    r"dots|\.\.\.|\([ab]\) |:|\\setminus|\\\} ?-|\\begin\{(?!.matrix)|\d [a-zA-Z]{1,3}[,/]|\\overline"
    # A number and a remark: "5!", "50% (1/2)", "84[1]", "84, 84/7 = 12".
    r"|\n[\d./]+%?(?:!| \(.*\)|\[\d\])$|\d[.,]? [\d(][-\d.+*×/() ]*="
    # An "x" for times, and unit vectors: "2x (5 + 4)", "2i_x".
    r"|^\d+ ?x ?\([-+\d ]+\)|\bi_\{?[xyz]|\di_\{?[xyz]"
    # A variable that would parse as Euler's number, an excluded point, and a matrix with a coefficient.
    r"|(?<![a-z\\])e ?(?:[<>≤≥]|\\[gl]e)|\\neq?(?![a-z])|≠|[\d}] ?\\begin"
    # A matrix as nested lists, or with rows separated by semicolons.
    r"|\[ ?\[|\[[^][;]*;"
    # Short words, which would be products: "it is 5".
    r"|(?<!\\)\b(?:[Ii][tsn]|[Ss]o|[Ww]e|as|of|to|be)[ '’]"
    # Shorthand for a plain number: "1.5k", "1h30", "0,5".
    r"|^[\d,.]+\n[\d.]+(?:[kKM]|h\d\d)$|^\d*\.\d+\n\d+,\d+$|^\d+,\d+ ?%?\n\d+\.\d+ ?%?$"
)


def compare_formulas(reference: str, answer: str) -> ComparisonResult:
    reference, answer = strip_markup(reference), strip_markup(answer)
    expected_text, actual_text = strip_unit(reference), strip_unit(answer)
    expected_unit, actual_unit = reference[len(expected_text) :], answer[len(actual_text) :]
    if expected_unit and actual_unit and not is_same_unit(expected_unit, actual_unit):
        return ComparisonResult.INCONCLUSIVE
    if expected_text.count(":") > 1 and re.fullmatch(r"[\d: ]+", expected_text):
        # Math-Verify parses only a part of "1:2:3".
        return ComparisonResult.INCONCLUSIVE
    try:
        expected, actual = parse_formula(expected_text), parse_formula(actual_text)
        if _INTEGRATION_CONSTANT.search(reference) and _is_same_antiderivative(expected, actual):
            return ComparisonResult.EQUAL
        if _is_same_list(expected, actual) or (
            expected_unit and _is_exact_form(expected, actual, expected_unit)
        ):
            return ComparisonResult.EQUAL
        if _is_regrouped(expected, actual) or _has_other_symbols(expected, actual):
            return ComparisonResult.INCONCLUSIVE
        if _is_approximation(expected, actual):
            return ComparisonResult.CLOSE
    except (ArithmeticError, AttributeError, NotImplementedError, RecursionError, TypeError, ValueError):
        # SymPy raises each of these for input that parses but is meaningless.
        return ComparisonResult.INCONCLUSIVE
    is_ambiguous = _AMBIGUOUS_NOTATION.search(f"{expected_text}\n{actual_text}")
    return ComparisonResult.INCONCLUSIVE if is_ambiguous else ComparisonResult.DIFFERENT


def _is_exact_form(expected: Sequence[Item], actual: Sequence[Item], unit: str) -> bool:
    """Accept 600π V/m for a measurement such as 1883 V/m, which was computed from rounded constants."""
    match expected, actual:
        case [Value(literal=Quantity() as measurement)], [Value(literal=None) as exact]:
            if exact.expression.is_number and (evaluated := _to_quantity(exact)):
                quantities = (replace(quantity, suffix=unit.strip()) for quantity in (measurement, evaluated))
                return compare_quantities(*quantities) in (ComparisonResult.EQUAL, ComparisonResult.CLOSE)
    return False


def _is_same_antiderivative(expected: Sequence[Item], actual: Sequence[Item]) -> bool:
    match expected, actual:
        case [Value(expression=sympy.Expr() as first)], [Value(expression=sympy.Expr() as second)]:
            symbols = first.free_symbols | second.free_symbols
            return len(symbols) == 1 and _is_same_function(first.diff(*symbols), second.diff(*symbols))
    return False


def _is_same_list(expected: Sequence[Item], actual: Sequence[Item]) -> bool:
    # One value in several forms: "1/4, or 0.25".
    may_be_restated = len(expected) == 1 < len(actual) and not _has_distinct_names(actual)
    if may_be_restated and all(_is_same_item(expected[0], item) for item in actual):
        return True
    for first, second in ((expected, actual), (actual, expected)):
        if len(first) == 1 and isinstance(first[0], Group) and len(second) > 1:
            return first[0].brackets == "()" and _is_same_sequence(first[0].items, second)
    if len(expected) != len(actual):
        return False
    if _has_distinct_names(expected) and _has_distinct_names(actual):
        expected, actual = sorted(expected, key=_get_base_name), sorted(actual, key=_get_base_name)
    if _has_distinct_names(expected) or _has_distinct_names(actual):
        return _is_same_sequence(expected, actual)
    unmatched = list(actual)
    for item in expected:
        index = next((index for index, other in enumerate(unmatched) if _is_same_item(item, other)), None)
        if index is None:
            return False
        del unmatched[index]
    return True


def _is_regrouped(expected: Sequence[Item], actual: Sequence[Item]) -> bool:
    """Return whether a list without names has the named values of `expected`, whose order is unclear."""
    named, unnamed = _flatten_items(expected), _flatten_items(actual)
    names = [value.name for value in named]
    if not all(names) or names == sorted(names) or any(value.name for value in unnamed):
        return False
    return _is_same_list([replace(value, name="", equation_text="") for value in named], unnamed)


def _has_other_symbols(expected: Sequence[Item], actual: Sequence[Item]) -> bool:
    """Return whether each side has a symbol that the other lacks, and so may use another notation."""
    first, second = (
        {symbol for value in _flatten_items(items) for symbol in value.expression.free_symbols}
        for items in (expected, actual)
    )
    return bool(first - second and second - first) and len(first | second) > 2


def _is_approximation(expected: Sequence[Item], actual: Sequence[Item]) -> bool:
    """Return whether the values differ, and only where a decimal or an irrational is near the other value."""
    first, second = _flatten_items(expected), _flatten_items(actual)
    if len(first) != len(second):
        return False
    pairs = [pair for pair in zip(first, second, strict=True) if not _is_same_item(*pair)]
    return bool(pairs) and all(_is_near_value(*pair) for pair in pairs)


def _is_near_value(expected: Value, actual: Value) -> bool:
    expressions = expected.expression, actual.expression
    if all(isinstance(expression, sympy.MatrixBase) for expression in expressions):
        return _is_approximation(*([*map(Value, matrix)] for matrix in expressions))
    if not all(isinstance(expression, sympy.Expr) and expression.is_number for expression in expressions):
        return False
    reference, answer = _to_quantity(expected), _to_quantity(actual)
    if not reference or not answer:
        return False
    difference = abs(reference.value - answer.value)
    if reference.resolution or answer.resolution or any(item.has(sympy.Float) for item in expressions):
        return difference <= abs(reference.value) * _DECIMAL_TOLERANCE
    # An integer reference may be computed with π = 22/7.
    is_rounded = reference.value.denominator == 1 and actual.expression.has(sympy.pi)
    return is_rounded and difference <= abs(reference.value) / 1000


def _flatten_items(items: Sequence[Item]) -> list[Value]:
    return [
        value
        for item in items
        for value in (_flatten_items(item.items) if isinstance(item, Group) else [item])
    ]


def _get_base_name(item: Item) -> str:
    return item.name.partition("_")[0] if isinstance(item, Value) else ""


def _has_distinct_names(items: Sequence[Item]) -> bool:
    """True for "x = 1, y = 2", whose order matters. False for the roots "x_1 = 1, x_2 = 2"."""
    return len(set(map(_get_base_name, items)) - {""}) > 1


def _is_same_sequence(expected: Sequence[Item], actual: Sequence[Item]) -> bool:
    return len(expected) == len(actual) and all(map(_is_same_item, expected, actual))


def _is_same_item(expected: Item, actual: Item) -> bool:
    if isinstance(expected, Group) and isinstance(actual, Group):
        return expected.brackets == actual.brackets and _is_same_sequence(expected.items, actual.items)
    if isinstance(expected, Group) or isinstance(actual, Group):
        return False
    if isinstance(expected.expression, sympy.Eq) or isinstance(actual.expression, sympy.Eq):
        return _is_same_equation(expected, actual)
    match expected.expression, actual.expression:
        case sympy.MatrixBase() as first, sympy.MatrixBase() as second:
            return first.shape == second.shape and _is_same_sequence(
                [*map(Value, first)], [*map(Value, second)]
            )
        case sympy.And() as first, sympy.And() as second if _is_variable_chain(first) and _is_variable_chain(
            second
        ):
            return {link.canonical for link in first.args} == {link.canonical for link in second.args}
    if not (expected.expression.is_scalar and actual.expression.is_scalar):
        return bool(verify(expected.expression, actual.expression, timeout_seconds=None))
    actual = _rename_argument(expected, actual)
    if expected.is_degrees != actual.is_degrees and _is_same_function(
        _to_radians(expected), _to_radians(actual)
    ):
        return True
    if _is_same_function(expected.expression, actual.expression) or _is_equal_after_rounding(
        expected, actual
    ):
        return True
    is_rearranged = expected.name != actual.name and bool(expected.equation_text or actual.equation_text)
    return is_rearranged and _is_same_equation(expected, actual)


def _is_variable_chain(inequalities: sympy.And) -> bool:
    """Return whether `inequalities` only orders variables, as "b > c > a" does."""
    return all(side.is_Symbol for link in inequalities.args for side in link.args)


def _rename_argument(expected: Value, actual: Value) -> Value:
    """Return `actual` with the argument name of `expected`, so that f(m) = 2m equals f(n) = 2n."""
    target, source = (re.fullmatch(r"\w+\(([a-z])\)", value.name) for value in (expected, actual))
    if not target or not source or target[1] in map(str, actual.expression.free_symbols):
        return actual
    expression = actual.expression.subs(parse_expression(source[1]), parse_expression(target[1]))
    return replace(actual, expression=expression)


def _to_radians(value: Value) -> sympy.Expr:
    return value.expression * sympy.pi / 180 if value.is_degrees else value.expression


def _is_equal_after_rounding(expected: Value, actual: Value) -> bool:
    if not expected.literal and not actual.literal:
        return False
    reference, answer = _to_quantity(expected), _to_quantity(actual)
    return bool(reference and answer and compare_quantities(reference, answer) is ComparisonResult.EQUAL)


def _to_quantity(value: Value) -> Quantity | None:
    number = value.expression.evalf(_PRECISION_DIGITS)
    if value.literal or not number.is_Float or not 1e-300 < abs(number) < 1e300:
        return value.literal
    return Quantity(Fraction(str(number)), None, "", is_bare=True)


def _is_same_function(expected: sympy.Expr, actual: sympy.Expr) -> bool:
    if expected == actual:
        return True
    missing, extra = expected.free_symbols - actual.free_symbols, actual.free_symbols - expected.free_symbols
    differs_in_parameter = (
        len(missing) == len(extra) == 1 and set(map(str, missing | extra)) <= _INTEGER_PARAMETERS
    )
    if differs_in_parameter and expected.has(sympy.pi):
        actual = actual.subs(extra.pop(), missing.pop())
    pairs = _evaluate_at_sample_points(expected, actual)
    real_pairs = [pair for pair in pairs if pair[0].is_real and pair[1].is_real]
    return all(_is_close(*pair) for pair in real_pairs or pairs)


def _is_close(first: sympy.Expr, second: sympy.Expr) -> bool:
    """The tolerance is relative, so that two different numbers near zero remain different."""
    if not (first.is_finite and second.is_finite):
        return first == second
    return bool(abs(first - second) <= _RELATIVE_TOLERANCE * max(abs(first), abs(second)))


def _evaluate_at_sample_points(first: sympy.Expr, second: sympy.Expr) -> list[tuple[sympy.Expr, sympy.Expr]]:
    exact_sides = [
        side.xreplace({number: sympy.Rational(str(number)) for number in side.atoms(sympy.Float)})
        for side in (first, second)
    ]
    symbols = sorted(first.free_symbols | second.free_symbols, key=str)
    pairs = []
    for point in _SAMPLE_POINTS if symbols else _SAMPLE_POINTS[:1]:
        substitutions = {
            symbol: sympy.I if str(symbol) == "i" else _get_coordinate(point, index)
            for index, symbol in enumerate(symbols)
        }
        pair = tuple(side.xreplace(substitutions).doit().evalf(_PRECISION_DIGITS) for side in exact_sides)
        if not all(value.is_number for value in pair):
            raise FormulaParseError
        pairs.append(pair)
    return pairs


def _get_coordinate(point: str, index: int) -> sympy.Expr:
    """Return the value of symbol `index`. Collinear points would equate all lines through the origin."""
    base = sympy.Float(point, _PRECISION_DIGITS)
    return (base ** (1 + sympy.Rational(index, 17)) / sympy.sqrt(1 + index)).evalf(_PRECISION_DIGITS)


def _is_same_equation(expected: Value, actual: Value) -> bool:
    first, second = _to_equation(expected), _to_equation(actual)
    if first is not None and second is not None:
        pairs = _evaluate_at_sample_points(first.lhs - first.rhs, second.lhs - second.rhs)
        if not all(left and right for left, right in pairs):
            return False
        ratios = [left / right for left, right in pairs]
        return all(_is_close(ratio, ratios[0]) for ratio in ratios)
    equation, value = (first, actual.expression) if first is not None else (second, expected.expression)
    if equation is None:
        # A chain such as "x = y = 1" does not parse as one equation.
        raise FormulaParseError
    if not value.free_symbols:
        # The answer "a + b = 4" matches the reference 4, but the answer 0 does not match "2x - y + 5 = 0".
        return first is None and _is_same_function(equation.rhs, value)
    unknowns = equation.free_symbols - value.free_symbols
    substituted = [[side.subs(unknown, value) for side in equation.args] for unknown in unknowns]
    return len(substituted) == 1 and _is_same_function(*substituted[0])


def _to_equation(value: Value) -> sympy.Eq | None:
    expression = parse_expression(value.equation_text) if value.equation_text else value.expression
    return expression if isinstance(expression, sympy.Eq) else None
