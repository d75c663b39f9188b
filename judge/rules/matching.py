"""Finds mentions in a text: of the reference, of a number close to it, or of a distractor option."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from judge.rules import ComparisonResult
from judge.rules.normalization import normalize_case, strip_markup, tokenize_words
from judge.rules.numbers import find_numbers
from judge.rules.quantities import Quantity, compare_quantities, find_unit_name
from judge.rules.reference import ParsedReference
from judge.types import Kind

_MAX_PHRASE_LENGTH = 300
_LETTER_LABEL = re.compile(
    r"(?<![a-zA-Z\d_'’\\^/-])(?<![A-Z]\.)[A-Z](?![a-zA-Z\d_'’^/(-]|\.[A-Z]\.|\s?[=+])|(?<=\()[a-z](?=\))"
)
_DIGIT_LABEL = re.compile(r"(?<![\w.,])\d{1,2}(?![\w%]|[.,]\d)")
_LABEL_PREFIX = re.compile(r"(?:[(\[{>*\"$]|(?:option|choice|answer|is|be|or|and|with|not|pick):? )$", re.I)
_LABEL_SUFFIX = re.compile(r"[)\].,:;}*\"\n<]|$| (?:is|and|or|fits|would be|seems)\b")
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_OPTION_POSITION = re.compile(
    rf"\b({'|'.join(ORDINALS)}) (?:option|choice|answer|one)\b|\b(?:option|choice) #?(\d\d?|[a-z])\b", re.I
)
# Text copied from a web page loses spaces and keeps footnote numbers: "starringJane Doe1."
_CONCATENATED_START = re.compile(r"(?<![^\W_])|(?P<joined>(?<=\b[a-z]{2})|(?<=[a-z]{3}))(?=[A-Z\d])")
_CONCATENATED_END = re.compile(
    r"(?![^\W_])|(?P<joined>(?:(?<=[A-Za-z]{3})|(?<=[12]\d{3}))\d\d?)(?:[.,;]? |\.?$)"
)
_MONTH_AND_YEAR = re.compile(
    r"(?:in )?((?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}),? (\d{4})"
)
# The "no" of "no idea" is not an answer, unlike that of "no it is not".
_NO_AS_DETERMINER = re.compile(
    r"no[ -](?!(?:i|it|he|she|they|we|you|th(?:e|at|is|ere)|an?|not|and|or|but|because|since|as|is)\b)[a-z]"
)

_IRREGULAR_PLURAL_ENDINGS = (
    ("lf", "lves"), ("eaf", "eaves"), ("knife", "knives"), ("mouse", "mice"), ("goose", "geese"),
    ("tooth", "teeth"), ("child", "children"), ("woman", "women"), ("rry", "rries"), ("fly", "flies"),
)  # fmt: skip
_TRAILING_PARENTHETICAL = re.compile(r"(?<=\w\w) \([^()]*\)$")
_PARENTHETICAL = re.compile(r" ?\([^()]*\)")
# Answer-key notation: "turlough, or turlach", "Prince William (accept Duke of Cambridge)".
_ALIAS_SEPARATOR = re.compile(r", or | \((?:or|accept|also|aka) (?=[^()]+\)$)| / ", re.IGNORECASE)
_DESCRIPTION_START = re.compile(r", (?:who|which|whose|where|when|an?|the) | [-–] ")
_FULL_NAME = re.compile(r"([A-Z][\w'’-]+)(?: [A-Z][\w'’.-]*){1,3} ([A-Z][\w'’-]{2,})")

_compile_pattern = lru_cache(maxsize=2**14)(re.compile)


@dataclass(frozen=True, slots=True)
class Mention:
    start: int
    end: int
    # EQUAL for the reference, CLOSE for a part of it or a number near it, DIFFERENT for a distractor.
    comparison: ComparisonResult


def find_mentions(text: str, expected: ParsedReference) -> list[Mention]:
    """Return non-overlapping mentions in order: "not very good" excludes the "very good" inside it."""
    if expected.kind is Kind.CHOICE:
        mentions = [
            Mention(*span, _compare_option(index, expected)) for span, index in _find_options(text, expected)
        ]
    else:
        mentions = [*_find_number_mentions(text, expected), *_find_text_mentions(text, expected)]
    mentions.sort(
        key=lambda mention: (mention.start, -mention.end, mention.comparison is not ComparisonResult.EQUAL)
    )
    disjoint: list[Mention] = []
    for mention in mentions:
        if not disjoint or mention.start >= disjoint[-1].end:
            disjoint.append(mention)
    return disjoint


def _compare_option(index: int, expected: ParsedReference) -> ComparisonResult:
    is_correct = any(index in selection for selection in expected.selections)
    return ComparisonResult.EQUAL if is_correct else ComparisonResult.DIFFERENT


def _find_options(text: str, expected: ParsedReference) -> Iterator[tuple[tuple[int, int], int]]:
    """Yield the span and option index of each mention by label, by position and by text."""
    options = expected.options
    for match in (_DIGIT_LABEL if options.is_numbered else _LETTER_LABEL).finditer(text):
        if (index := options.get_index(match[0])) is None:
            continue
        has_suffix = _LABEL_SUFFIX.match(text, match.end())
        has_prefix = _LABEL_PREFIX.search(text, max(0, match.start() - 9), match.start())
        if match[0] not in "AI" or has_suffix or (has_prefix and match[0] == "A"):
            yield match.span(), index
    for match in _OPTION_POSITION.finditer(text):
        label = match[2] or str(ORDINALS.index(match[1].lower()) + 1)
        if (index := options.get_index(label)) is not None:
            yield match.span(2 if match[2] else 1), index
    normalized = normalize_case(text)
    for index, option in enumerate(options.texts):
        yield from ((span, index) for span in _find_phrase(option, normalized, Kind.TEXT))


def _find_text_mentions(text: str, expected: ParsedReference) -> Iterator[Mention]:
    normalized = normalize_case(text)
    for reference in expected.references:
        variants = {reference: ComparisonResult.EQUAL}
        if expected.kind is Kind.TEXT:
            yield from _find_concatenated_mentions(reference, text, normalized)
            yield from _find_dates_in_month(reference, normalized)
            variants = _generate_variants(reference)
        # Numbers are matched by value instead, so that 5 does not match -5 or 5/6.
        if re.fullmatch(r"[-\d.,/ ]+", strip_markup(reference)):
            continue
        for variant, comparison in variants.items():
            yield from (
                Mention(*span, comparison) for span in _find_phrase(variant, normalized, expected.kind)
            )


@lru_cache(maxsize=2**16)
def _generate_variants(reference: str) -> dict[str, ComparisonResult]:
    """Map other spellings of `reference` to EQUAL, and parts that are often a sufficient answer to CLOSE."""
    base = _TRAILING_PARENTHETICAL.sub("", reference).rstrip(".")
    spellings = {
        reference,
        base,
        base.replace(" & ", " and "),
        re.sub(r"^(\d\d?)\s([A-Z][a-z]{2,8}),?\s(\d{4})$", r"\2 \1 \3", base),
        re.sub(r"^([A-Z][a-z]{2,8})\s(\d\d?),?\s(\d{4})$", r"\2 \1 \3", base),
    }
    if re.search(r"[a-z]{4}$", base):
        spellings.add(base[:-1] if base.endswith("s") else f"{base}s")
    spellings.update(
        base.removesuffix(ending) + other
        for pair in _IRREGULAR_PLURAL_ENDINGS
        for ending, other in (pair, pair[::-1])
        if base.endswith(ending)
    )
    parts = {
        _PARENTHETICAL.sub("", base),
        _DESCRIPTION_START.split(base)[0],
        *_ALIAS_SEPARATOR.split(reference),
    }
    if name := _FULL_NAME.fullmatch(base):
        parts.add(f"{name[1]} {name[2]}")
    variants = {part: ComparisonResult.CLOSE for part in parts if re.search(r"[^\W\d]{3}", part)}
    return variants | dict.fromkeys(spellings, ComparisonResult.EQUAL)


def _find_concatenated_mentions(reference: str, text: str, normalized: str) -> Iterator[Mention]:
    keywords, pattern = _build_search_pattern(reference, Kind.TEXT)
    is_searchable = any(map(str.isalpha, keywords)) or re.fullmatch(r"[12]\d{3}", reference)
    if pattern and is_searchable and all(map(normalized.__contains__, keywords)):
        for match in _compile_pattern(pattern).finditer(normalized):
            start = _CONCATENATED_START.match(text, match.start())
            end = _CONCATENATED_END.match(text, match.end())
            if start and end and (start["joined"] is not None or end["joined"]):
                yield Mention(*match.span(), ComparisonResult.CLOSE)


def _find_dates_in_month(reference: str, normalized: str) -> Iterator[Mention]:
    """Match a full date such as "May 4, 1979" to the reference "May 1979"."""
    if month := _MONTH_AND_YEAR.fullmatch(normalize_case(reference)):
        pattern = _compile_pattern(rf"\b{month[1]}\s\d\d?(?:st|nd|rd|th)?,?\s{month[2]}\b")
        yield from (Mention(*match.span(), ComparisonResult.EQUAL) for match in pattern.finditer(normalized))


def _find_phrase(phrase: str, normalized: str, kind: Kind) -> Iterator[tuple[int, int]]:
    keywords, pattern = _build_search_pattern(phrase, kind)
    # Most texts lack a keyword, which avoids compiling the pattern.
    if pattern and all(map(normalized.__contains__, keywords)):
        bounded_pattern = _compile_pattern(rf"(?<![^\W_])(?<!\d[.,]){pattern}(?![^\W_]|[.,]\d|\+\+)")
        for match in bounded_pattern.finditer(normalized):
            if pattern != "no" or not _NO_AS_DETERMINER.match(normalized, match.start()):
                yield match.span()


@lru_cache(maxsize=2**16)
def _build_search_pattern(phrase: str, kind: Kind) -> tuple[tuple[str, ...], str]:
    """Return the tokens that every match contains, and a pattern for `phrase`, if it is searchable."""
    phrase = strip_markup(phrase)
    if not phrase or len(phrase) > _MAX_PHRASE_LENGTH:
        return (), ""
    tokens = tokenize_words(phrase)
    separator = r"(?:[^\w\n]{1,4}(?:(?:the|an?) )?)?"
    if kind is Kind.MATH or not tokens or re.search(r"[=<>^\\]", phrase):
        formula = re.sub(r"\\[dt]frac", r"\\frac", normalize_case(phrase))
        tokens = [token for token in re.findall(r"\\?[^\W_]+|\S", formula) if token not in "{}×"]
        separator = r"(?:[\s${}×~]|\\left|\\right|\\text|\\mathrm|\\,){0,8}"
    patterns = list(map(_build_token_pattern, tokens))
    literals = [token for token, pattern in zip(tokens, patterns, strict=True) if pattern == re.escape(token)]
    return tuple(sorted(literals, key=len, reverse=True)), separator.join(patterns)


def _build_token_pattern(token: str) -> str:
    if re.fullmatch(r"[1-9][0-9]{3,20}", token):
        return f"{int(token):,}".replace(",", ",?")
    return re.escape(token).replace(r"\\frac", r"\\[dt]?frac")


def _find_number_mentions(text: str, expected: ParsedReference) -> Iterator[Mention]:
    quantities = [
        quantity for quantity in expected.quantities if quantity.is_bare or expected.kind is Kind.MATH
    ]
    if not quantities:
        return
    for number in find_numbers(text):
        actual = Quantity(number.value, number.resolution, find_unit_name(text, number.end), is_bare=True)
        results = {compare_quantities(quantity, actual) for quantity in quantities}
        if expected.tolerance:
            bounds = (expected.tolerance.get_bounds(quantity.value) for quantity in quantities)
            if any(low <= number.value <= high for low, high in bounds):
                results.add(ComparisonResult.EQUAL)
        has_same_value = any(quantity.value == number.value for quantity in quantities)
        if ComparisonResult.EQUAL in results or (ComparisonResult.INCONCLUSIVE in results and has_same_value):
            yield Mention(number.start, number.end, ComparisonResult.EQUAL)
        elif ComparisonResult.CLOSE in results:
            yield Mention(number.start, number.end, ComparisonResult.CLOSE)
