"""Reference parsing: the final answer of a worked solution, the answer kind, and the accepted values."""

import re
from dataclasses import dataclass
from functools import lru_cache

import regex

from judge.rules.candidates import find_candidates
from judge.rules.choices import Options, parse_leading_labels, parse_options
from judge.rules.conclusions import extract_concluded_number
from judge.rules.normalization import strip_markup
from judge.rules.quantities import Quantity, parse_quantity, strip_unit
from judge.types import AnswerKind, AnswerType, Kind, Question, Tolerance

_TRAILING_HASHES_ANSWER = re.compile(r"(?:\A|\s)#### *([^\n#]{1,100})\Z")
_TRAILING_ANSWER_SENTENCE = re.compile(r"\S[.\n]\s*(?:So t|T)he (?:final )?answer is:? ([^\n]{1,60}?)\.?\Z")
BOXED_ANSWER = regex.compile(r"\\boxed(?<braces>\{((?:[^{}]++|(?&braces))*+)\})")
_SOLUTION_WORD = re.compile(r"(?<![\\\w])[A-Za-z]{2,}\b")
_MIN_SOLUTION_WORD_COUNT = 4
# A longer reference is assumed to be a worked solution.
_MAX_SHORT_REFERENCE_LENGTH = 300

_MAX_PROSE_WORDS_IN_LATEX = 4
_STANDALONE_LABEL = re.compile(r"[A-J]|\([A-Z]\)(?: .+)?|[A-Z]\)(?: .+)?", re.DOTALL)
_OPTION_LABELS = re.compile(r"[A-E](?:,? ?[A-E]){0,4}")
_LABEL_PATH = re.compile(r"[A-Z](?: ?(?:→|->) ?[A-Z])+")
_DATE_QUESTION = re.compile(r"\b(?:^when|(?:what|which) (?:\w+ )?(?:year|date))\b", re.IGNORECASE)
REQUESTED_SCALE = re.compile(
    r"\b(?:in|how many) (?:(?:USD|EUR|GBP|US ?\$|[$€£]|units of) ?)?(thousand|million|billion|trillion)s?\b",
    re.IGNORECASE,
)
_MATH_NOTATION = re.compile(
    r"\\[a-zA-Z]|[=^<>≤≥≠√π∞]|\d ?[-+*/×,:] ?[-\d(a-z]|[a-z)] ?[-+*/] ?\d"
    r"|\b[A-Z] [-+*/] \d|^[-(\[{ ]*\d+[a-z)\]}]?$"
)
# Excludes function names, and products of variables such as "xyz" or "2abc".
_PROSE_WORD = re.compile(
    r"(?<![\\\w{^])(?!(?:and|sin|cos|tan|log|exp|sqrt|mod|for|all|inf|[b-df-hj-np-tv-z]+|abcd?)\b)[^\W\d_]{3,}\b"
)
_NOTATION_PHRASE = re.compile(
    r"(?i)\\(?:begin|end)\{\w+\}|\b(?:max|min)(?:imum)?(?: value)? ?[=:]"
    r"| for (?:all|any|some|every) (?:(?:positive|nonnegative|real|integer|number)s? )+[a-z]$"
)
_DATE_OR_SCORE = re.compile(r"\d+ ?[-–] ?\d+|\d+[-/.]\d+[-/.]\d+")
# A literal or a sequence may consist of numbers or of words, so its `Kind` is inferred.
_KINDS_BY_STATED_KIND: dict[AnswerKind | None, Kind] = {
    **dict.fromkeys((Kind.MATH, AnswerType.QUANTITY, AnswerType.FORMULA), Kind.MATH),
    **dict.fromkeys(
        (Kind.TEXT, AnswerType.DATE, AnswerType.SET, AnswerType.IDENTIFIER, AnswerType.NAME), Kind.TEXT
    ),
}


@dataclass(frozen=True, slots=True)
class ParsedReference:
    kind: Kind
    # Worked solutions are reduced to their final answers.
    references: tuple[str, ...]
    quantities: tuple[Quantity, ...] = ()
    options: Options = Options(())  # noqa: RUF009
    # Each element is one accepted set of option indices.
    selections: frozenset[frozenset[int]] = frozenset()
    # Numeric references with the scale word that the question asks for.
    scaled_references: tuple[str, ...] = ()
    # Set only if `kind` is math, so that a tolerance for a whole file does not apply to years.
    tolerance: Tolerance | None = None


def strip_worked_solution(reference: str) -> str:
    """Return the final answer if `reference` is clearly a worked solution, and otherwise `reference`.

    Readers store and display the result, so a reference that is only `\\boxed{5}` is unchanged.
    `parse_reference` also removes such markers, for grading only.
    """
    tail = reference[-200:]
    if match := _TRAILING_HASHES_ANSWER.search(tail):
        return match[1].strip() or reference
    if reference.count("\\boxed") == 1 and (box := BOXED_ANSWER.search(reference)):
        solution = reference[: box.start()]
        if len(_SOLUTION_WORD.findall(solution)) >= _MIN_SOLUTION_WORD_COUNT:
            return box[2].strip() or reference
    match = _TRAILING_ANSWER_SENTENCE.search(tail)
    return match[1] if match else reference


@lru_cache(maxsize=2**14)
def parse_reference(question: Question) -> ParsedReference:
    references = tuple(_extract_answer(text.strip(" \r\n"), question.text) for text in question.references)
    if question.kind in (None, Kind.CHOICE) and (choice := _parse_choice_reference(question, references)):
        return choice
    scaled_references = _append_requested_scale(question.text, references)
    quantities = tuple(
        quantity for text in (*references, *scaled_references) if (quantity := parse_quantity(text))
    )
    kind = _KINDS_BY_STATED_KIND.get(question.kind) or _infer_kind(question, references)
    tolerance = question.tolerance if kind is Kind.MATH else None
    return ParsedReference(
        kind, references, quantities, scaled_references=scaled_references, tolerance=tolerance
    )


def get_kind(question: Question) -> AnswerKind:
    """Return `question.kind`, or else the kind inferred from its references and options."""
    return question.kind or parse_reference(question).kind


def is_formula(text: str) -> bool:
    """Return whether `text` is mathematical notation without prose."""
    text = strip_unit(strip_markup(text))
    return not _find_prose_words(text) and (bool(re.search(r"[\d\\=^<>≤≥≠+/π∞√]", text)) or len(text) == 1)


def may_be_partly_extracted(reference: str) -> bool:
    """Return whether `reference` is a worked solution with several boxed values, or no explicit answer cue.

    `parse_reference` keeps only the last candidate, which may then be one part of the answer or a step.
    """
    values = [box[2].strip() for box in BOXED_ANSWER.finditer(reference)]
    if len(set(values)) > 1:
        # The boxes before a solution's only selection of options are its steps.
        selections = {value for value in values if _OPTION_LABELS.fullmatch(strip_markup(value).strip())}
        return selections != {values[-1]}
    candidates = find_candidates(reference) if len(reference) > _MAX_SHORT_REFERENCE_LENGTH else []
    return bool(candidates) and not candidates[-1].is_explicit


def _append_requested_scale(question: str, references: tuple[str, ...]) -> tuple[str, ...]:
    numbers = [text for text in references if re.fullmatch(r"-?\$?[\d.,]+", text)]
    scale = REQUESTED_SCALE.search(question) if numbers else None
    return tuple(f"{text} {scale[1].lower()}" for text in numbers) if scale else ()


def _extract_answer(reference: str, question: str) -> str:
    is_long = len(reference) > _MAX_SHORT_REFERENCE_LENGTH
    candidates = [candidate for candidate in find_candidates(reference) if candidate.is_explicit or is_long]
    if candidates:
        return candidates[-1].get_value(reference).strip() or reference
    return extract_concluded_number(reference, question) or reference


def _infer_kind(question: Question, references: tuple[str, ...]) -> Kind:
    if _DATE_QUESTION.search(question.text) and any(re.fullmatch(r"[12]\d{3}", text) for text in references):
        return Kind.TEXT
    # An alias may be a number in words, but a list that also contains names is text.
    is_numeric = all(_is_math_reference(text) or parse_quantity(text) for text in references)
    return Kind.MATH if is_numeric and any(map(_is_math_reference, references)) else Kind.TEXT


def _is_math_reference(reference: str) -> bool:
    quantity = parse_quantity(reference)
    if quantity and quantity.is_bare:
        return bool(re.search(r"\d", reference))
    text = strip_markup(reference)
    if _DATE_OR_SCORE.fullmatch(text):
        return False
    if re.search(r"\\[a-zA-Z]", text):
        return len(_find_prose_words(text)) <= _MAX_PROSE_WORDS_IN_LATEX
    return is_formula(text) and (bool(_MATH_NOTATION.search(text)) or reference.startswith("$"))


def _find_prose_words(text: str) -> list[str]:
    return _PROSE_WORD.findall(_NOTATION_PHRASE.sub("", text))


def _parse_choice_reference(question: Question, references: tuple[str, ...]) -> ParsedReference | None:
    if not question.choices and any(map(_LABEL_PATH.fullmatch, references)):
        return None
    options = parse_options(question.text)
    if question.choices:
        has_numbered_reference = any(re.match(r"\d+\) ", text) for text in references)
        options = Options(question.choices, bool(options and options.is_numbered) or has_numbered_reference)
    is_explicit = bool(question.choices) or question.kind is Kind.CHOICE
    if options and options.is_numbered and not is_explicit and not _has_option_cue(question, references):
        options = None
    selections = _parse_selections(references, options) if options else None
    if not selections and (is_explicit or all(map(_STANDALONE_LABEL.fullmatch, references))):
        options = _build_placeholder_options(references)
        selections = _parse_selections(references, options)
    if not options or not selections:
        return None
    return ParsedReference(Kind.CHOICE, references, (), options, selections)


def _has_option_cue(question: Question, references: tuple[str, ...]) -> bool:
    """Return whether numbered lines are options. Without a cue, they are as often the clues of a puzzle."""
    has_label = any(re.match(r"\(?\d+[).] \S", text) for text in references)
    return has_label or bool(re.search(r"\b(?:options?|choices)\b|of the following", question.text, re.I))


def _build_placeholder_options(references: tuple[str, ...]) -> Options:
    """Return options A to Z, which are empty except for the texts that `references` provide."""
    empty_options = Options(("",) * 26)
    texts = list(empty_options.texts)
    for reference in references:
        indices, text = parse_leading_labels(reference, empty_options)
        for index in indices:
            texts[index] = text
    return Options(tuple(texts))


def _parse_selections(references: tuple[str, ...], options: Options) -> frozenset[frozenset[int]]:
    return frozenset(filter(None, (_parse_selection(reference, options) for reference in references)))


def _parse_selection(reference: str, options: Options) -> frozenset[int]:
    indices, remainder = parse_leading_labels(reference, options)
    if indices and not remainder:
        return indices
    confirmed_indices = indices & options.match_text(remainder)
    return confirmed_indices or frozenset(sorted(options.match_text(reference))[:1]) or indices
