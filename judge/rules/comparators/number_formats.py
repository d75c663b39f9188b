"""Rewrites the number formats of other locales and of accounting into the format that `numbers` parses."""

import re
import unicodedata
from decimal import Decimal

_SEPARATORS = str.maketrans({"٫": ".", "٬": ",", "．": ".", "％": "%", "٪": "%", "－": "-", "\u00a0": " "})
_NON_ASCII_DIGIT = re.compile(r"(?![0-9])\d")
# The lookbehind follows the digit, so that the engine skips to the digits instead of testing every offset.
_FIRST_DIGIT = r"\d(?<![\d.,]\d)"
_SPACED_THOUSANDS = re.compile(_FIRST_DIGIT + r"\d{0,2}(?:[ '’\u202f\u2009]\d{3}){1,6}(?![\d/])")
_INDIAN_THOUSANDS = re.compile(_FIRST_DIGIT + r"\d?(?:,\d\d){1,4},\d{3}(?![\d]|,\d)")
_DECIMAL_COMMA = re.compile(
    rf"({_FIRST_DIGIT}(?:\d{{0,2}}(?:\.\d{{3}}){{1,6}}|\d{{0,29}}))"
    r"(?:(?:,|\{,\})(\d{1,30}))?(?![.,]?\d)"
)
# The 2 of "km2".
_PLAIN_EXPONENT = re.compile(r"[23]\b(?:(?<=\d [kcm]m.)|(?<=\d m.)|(?<=\d ft.))")
_MAGNITUDE = _FIRST_DIGIT + r"[\d,]{0,30}(?:\.\d{1,30})?"
_CJK_EXPONENTS = {"百": 2, "千": 3, "천": 3, "万": 4, "萬": 4, "만": 4, "亿": 8, "億": 8, "억": 8, "兆": 12}
_CJK_SCALE = f"[{''.join(_CJK_EXPONENTS)}]"
# 千米 and 千克 are units, not scales.
_CJK_TERM = re.compile(rf"({_MAGNITUDE}) ?({_CJK_SCALE}{{1,2}})(?![米克瓦卡焦帕赫])")
_CJK_NUMBER = re.compile(rf"(?:{_CJK_TERM.pattern}){{1,4}}(?P<rest>\d{{1,4}}(?![\d.]))?")
_HAN_DIGITS = dict(zip("〇零一二两三四五六七八九", "001223456789", strict=True))
_HAN_NUMERAL = re.compile(f"[{''.join(_HAN_DIGITS)}十][{''.join(_HAN_DIGITS)}十百千]{{0,8}}")
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000}
_SCALE_NAMES = {
    3: "tausend mille тыс тысяч тысячи tisíc",
    5: "lakh lakhs",
    6: "millions millionen millones millón milhões milioni milionů mio mn млн миллиона миллионов",
    7: "crore crores",
    9: "billions milliarden milliarde milliard milliards miliard mrd bn млрд миллиарда миллиардов",
}
_SCALE_EXPONENTS = {name: exponent for exponent, names in _SCALE_NAMES.items() for name in names.split()}
_SCALE_WORD = re.compile(rf"({_MAGNITUDE}) ?({'|'.join(_SCALE_EXPONENTS)})\b", re.IGNORECASE)
# Without a currency sign, these letters may be units or variables.
_SCALE_LETTER = re.compile(rf"([$€£¥]{_MAGNITUDE}) ?([kK]|MM?|m|B)\b")
_LETTER_EXPONENTS = {"k": 3, "m": 6, "b": 9}


def normalize_numbers(text: str, *, has_decimal_comma: bool = False) -> str:
    """Return `text` with ASCII digits, a decimal point, and no scale words: "2 lakh" becomes "2e5"."""
    if not text.isascii():
        text = _NON_ASCII_DIGIT.sub(
            lambda match: str(unicodedata.decimal(match[0])), text.translate(_SEPARATORS)
        )
    text = _SPACED_THOUSANDS.sub(lambda match: re.sub(r"\D", "", match[0]), text)
    text = _PLAIN_EXPONENT.sub(r"^\g<0>", text)
    text = _INDIAN_THOUSANDS.sub(lambda match: match[0].replace(",", ""), text)
    if has_decimal_comma:
        text = _DECIMAL_COMMA.sub(
            lambda match: match[1].replace(".", "") + (f".{match[2]}" if match[2] else ""), text
        )
    text = _SCALE_WORD.sub(lambda match: f"{match[1]}e{_SCALE_EXPONENTS.get(match[2].lower(), 0)}", text)
    text = _SCALE_LETTER.sub(lambda match: f"{match[1]}e{_LETTER_EXPONENTS[match[2][0].lower()]}", text)
    return text if text.isascii() else _CJK_NUMBER.sub(_convert_cjk_number, text)


def read_separators(text: str) -> list[str]:
    """Return `text` normalized with a decimal point, then with a decimal comma if the result differs."""
    readings = [normalize_numbers(text)]
    if re.search(r"\d(?:[.,]|\{,\})\d", text):
        readings.append(normalize_numbers(text, has_decimal_comma=True))
    return list(dict.fromkeys(readings))


def convert_han_numerals(text: str) -> str:
    """Return `text` with 五十 as 50. These characters also occur in words, so a match proves nothing."""
    return text if text.isascii() else _HAN_NUMERAL.sub(_convert_han_numeral, text)


def _convert_han_numeral(match: re.Match[str]) -> str:
    total, digits = 0, ""
    for character in match[0]:
        if character in _HAN_SCALES:
            total, digits = total + int(digits or 1) * _HAN_SCALES[character], ""
        else:
            digits += _HAN_DIGITS[character]
    return f" {total + int(digits or 0)} "


def _convert_cjk_number(match: re.Match[str]) -> str:
    total = group = Decimal(0)
    for magnitude, scales in _CJK_TERM.findall(match[0]):
        exponents = [_CJK_EXPONENTS[scale] for scale in scales]
        value = Decimal(magnitude.replace(",", "")).scaleb(sum(exponents[:-1]))
        # 万 and larger scales also multiply the smaller terms before them: 2千500万 is 2500万.
        if exponents[-1] >= _CJK_EXPONENTS["万"]:
            total, group = total + (group + value).scaleb(exponents[-1]), Decimal(0)
        else:
            group += value.scaleb(exponents[-1])
    return f"{(total + group + int(match['rest'] or 0)).normalize():f} "
