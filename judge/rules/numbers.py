"""Number parsing: 1,200.50, 3 3/4, \\frac{1}{2}, 2 x 10^-3, forty-two, 1.5 million."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

SMALL_NUMBERS = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
).split()
TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_WORD_VALUES = {word: value for value, word in enumerate(SMALL_NUMBERS)} | {
    word: 20 + 10 * index for index, word in enumerate(TENS)
}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE = "|".join(_SCALES)
_WORD = "|".join(sorted(_WORD_VALUES, key=len, reverse=True))
# The first letters of the number words and of the sign words.
_INITIALS = "".join(sorted({word[0] for word in (*_WORD_VALUES, "minus", "negative")}))
_TO_ASCII_DIGITS = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")
_DIGITS = r"\d{1,200}"
_NUMBER = re.compile(
    rf"""(?=[-−–\\.\d{_INITIALS}])(?<![a-z\d_.])
    (?P<minus>(?<![)}}%])(?:[-−–](?:\\?[$€£])?|negative\ |minus\ (?<!\d\ minus\ )))?
    (?:
        (?:(?P<tex_integer>{_DIGITS})\ ?)?\\[dt]?frac\ ?
            (?:\{{(?P<tex_numerator>-?{_DIGITS})\}}|(?P<numerator_digit>\d))
            \ ?(?:\{{(?P<tex_denominator>{_DIGITS})\}}|(?P<denominator_digit>\d))
      | (?:(?P<integer>{_DIGITS})\ (?:and\ )?)?
        (?P<numerator>{_DIGITS})\ ?/\ ?(?P<denominator>{_DIGITS})(?![.,]?\d)
      | (?P<decimal>(?:\d{{1,3}}(?:(?:,|\{{,\}}|,\\!|\\,|[\u202f\u2009])\d{{3}}){{1,20}}(?!\d)|{_DIGITS})
            (?:\.{_DIGITS})?|\.{_DIGITS})(?!\d)
        (?:e(?P<exponent>[-+]?\d{{1,3}})\b
          | \ ?(?:x|×|\*|·|\\times|\\cdot)\ ?10\ ?
            (?:(?:\^|\*\*)\ ?[{{(]?(?P<power>[-−+]?\d{{1,3}})(?!\d)[}})]?|(?P<superscript>⁻?[⁰¹²³⁴-⁹]{{1,3}}))
          | \ (?P<scale>{_SCALE})\b)?
      | (?P<words>(?:{_WORD})\b(?:(?:[ -]|(?:(?<=hundred)|(?<=thousand)|(?<=illion))(?:,|\ and)\ )
            (?:{_WORD}|{_SCALE})\b){{0,16}})
    )""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Number:
    value: Fraction
    # The positional value of the last digit if the number may be rounded. None if it is exact.
    resolution: Fraction | None
    start: int
    end: int


def find_numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(text):
        value, resolution = _parse_magnitude(match)
        if value is not None:
            yield Number(-value if match["minus"] else value, resolution, *match.span())


def _parse_magnitude(match: re.Match[str]) -> tuple[Fraction | None, Fraction | None]:
    """Return the unsigned value and its resolution. The value is None if the denominator is zero."""
    if match["words"]:
        return Fraction(_parse_number_words(match["words"].lower())), None
    if match["decimal"]:
        exponent_text = match["exponent"] or match["power"] or match["superscript"] or "0"
        return _parse_decimal(match["decimal"], exponent_text, match["scale"] or "")
    numerator = int(match["tex_numerator"] or match["numerator_digit"] or match["numerator"])
    denominator = int(match["tex_denominator"] or match["denominator_digit"] or match["denominator"])
    if not denominator:
        return None, None
    return int(match["tex_integer"] or match["integer"] or 0) + Fraction(numerator, denominator), None


@lru_cache(maxsize=2**12)
def _parse_decimal(text: str, exponent_text: str, scale_name: str) -> tuple[Fraction, Fraction | None]:
    integer, _, decimals = re.sub(r"[^\d.]", "", text).partition(".")
    exponent = int(exponent_text.translate(_TO_ASCII_DIGITS))
    if not decimals and not exponent and not scale_name:
        return Fraction(int(integer)), None
    resolution = Fraction(10) ** (exponent - len(decimals)) * _SCALES.get(scale_name.lower(), 1)
    return int(integer + decimals) * resolution, resolution


def _parse_number_words(text: str) -> int:
    total = group = 0
    for word in re.findall(r"\w+", text):
        if word == "hundred":
            group *= 100
        elif word in _SCALES:
            total, group = total + group * _SCALES[word], 0
        else:
            group += _WORD_VALUES.get(word, 0)
    return total + group
