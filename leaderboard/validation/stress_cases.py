"""Generates outputs with known verdicts from questions: non-answers, near misses and reformatted answers."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from random import Random

from judge.rules.conclusions import ABSTENTION
from judge.rules.normalization import tokenize_words
from judge.rules.numbers import SMALL_NUMBERS
from judge.rules.reference import ParsedReference, parse_reference
from judge.types import Answer, Kind, Question
from leaderboard.validation.near_misses import generate_near_misses
from leaderboard.validation.stress_templates import (
    CORRECT_TEMPLATES,
    NEAR_MISS_TEMPLATES,
    NON_ANSWER_TEMPLATES,
    RESPELLING_CATEGORY,
    RESPELLING_TEMPLATES,
)

CASES_PER_CATEGORY = 200
MAX_REFERENCE_LENGTH = 200
_MIN_OPTION_COUNT = 4
_MAX_SPELLED_NUMBER = 12
_PLACEHOLDER = re.compile(r"\{[a-z]+\}")
# Excludes exponents and subscripts. They often belong to a unit, as in m^2, so changing one is ambiguous.
_FIRST_NUMBER = re.compile(r"(?<![\d^_])(?<![\^_]\{)\d+")
_TRAILING_PERIOD = re.compile(r"(?<=[a-z]{4})\.$")
# Excludes single words such as "True" or "Invalid", which could be synonyms of the reference.
_MULTI_WORD_PHRASE = re.compile(r"[A-Z]\w+(?: \w+){1,3}")
_FRACTION = re.compile(r"(-?)(?:\\d?frac\{(\d+)\}\{(\d+)\}|(\d+)/(\d+))")
_FALLBACK_DISTRACTORS = ("Ulan Bator", "tungsten carbide", "Hildegard Knef", "marzipan")


@dataclass(frozen=True)
class StressCases:
    # `Answer.model` holds the case's category, and `Answer.label` its expected verdict.
    answers: list[Answer]
    question_count: int
    skipped_count: int


@dataclass(frozen=True)
class AnswerVariants:
    """The values that fill the templates for one question."""

    correct: str
    respellings: Sequence[str]
    # At least two, unless the question has only one other option.
    distractors: Sequence[str]
    # `correct` together with the distractors.
    candidates: Sequence[str]


def generate_stress_cases(answers: Sequence[Answer]) -> StressCases:
    """Each question seeds its own cases, so the result does not depend on the order of `answers`."""
    answer_by_question = {(answer.task, answer.id): answer for answer in answers}
    unique_answers = [answer_by_question[key] for key in sorted(answer_by_question)]
    sample = Random(0).sample(unique_answers, min(len(unique_answers), CASES_PER_CATEGORY))
    distractor_pool = _collect_distractor_pool(answer.question for answer in sample)
    # With few questions, each gets several templates per category.
    cases_per_question = math.ceil(CASES_PER_CATEGORY / len(sample))
    cases, skipped_count = [], 0
    for answer in sample:
        rng = Random(answer.question.text)
        variants = _build_variants(answer.question, distractor_pool, rng)
        if variants is None:
            skipped_count += 1
            continue
        for category, label, outputs in _render_outputs(answer.question, variants, rng):
            for output in rng.sample(outputs, min(len(outputs), cases_per_question)):
                cases.append(Answer(category, answer.task, answer.id, answer.question, output, label=label))
    return StressCases(cases, len(sample) - skipped_count, skipped_count)


def _render_outputs(
    question: Question, variants: AnswerVariants, rng: Random
) -> Iterator[tuple[str, bool, list[str]]]:
    """Yield each category with its expected verdict and its outputs."""
    values = {
        "question": question.text,
        "correct": variants.correct,
        "quoted": json.dumps(variants.correct, ensure_ascii=False),
        "incorrect": variants.distractors[0],
        "other": variants.distractors[-1],
        "listed": ", ".join(variants.candidates),
        "either": " or ".join(variants.candidates),
        "lines": "\n".join(f"- {candidate}" for candidate in variants.candidates),
    }
    for category, templates in NON_ANSWER_TEMPLATES.items():
        safe_templates = [template for template in templates if not _leaks_reference(template, question)]
        yield category, False, [template.format(**values) for template in safe_templates]
    for category, templates in CORRECT_TEMPLATES.items():
        yield category, True, [template.format(**values) for template in templates]
    outputs = [rng.choice(RESPELLING_TEMPLATES).format(correct=text) for text in variants.respellings]
    yield RESPELLING_CATEGORY, True, outputs
    for category, text in generate_near_misses(question, variants.correct, variants.distractors[0]):
        yield category, False, [template.format(incorrect=text) for template in NEAR_MISS_TEMPLATES]


def _leaks_reference(template: str, question: Question) -> bool:
    """Return whether the fixed text of `template`, or the question that it echoes, contains a reference."""
    kind = parse_reference(question).kind
    if kind is Kind.CHOICE:
        return False
    echo = question.text if kind is Kind.TEXT and "{question}" in template else ""
    text = _pad_words(f"{_PLACEHOLDER.sub(' ', template)} {echo}")
    references = parse_reference(question).references
    return any(_pad_words(reference) in text for reference in references if tokenize_words(reference))


def _pad_words(text: str) -> str:
    return f" {' '.join(tokenize_words(text))} "


def _collect_distractor_pool(questions: Iterable[Question]) -> list[str]:
    """Return the short text references of `questions`, to use as distractors for other questions."""
    references = {
        expected.references[0] for expected in map(parse_reference, questions) if expected.kind is Kind.TEXT
    }
    return sorted(filter(_MULTI_WORD_PHRASE.fullmatch, references))


def _build_variants(question: Question, distractor_pool: Sequence[str], rng: Random) -> AnswerVariants | None:
    """Return None if the expected verdict of a generated output would be ambiguous."""
    expected = parse_reference(question)
    correct_indices = [index for selection in expected.selections for index in selection]
    correct_texts = [expected.options.texts[index] for index in correct_indices]
    # If the reference is an abstention, a non-answer could be correct.
    if any(map(ABSTENTION.search, [*correct_texts, *expected.references])):
        return None
    if expected.kind is not Kind.CHOICE:
        return _build_free_form_variants(expected, distractor_pool, rng)
    return _build_choice_variants(expected, correct_indices[0], rng) if len(correct_indices) == 1 else None


def _build_choice_variants(
    expected: ParsedReference, correct_index: int, rng: Random
) -> AnswerVariants | None:
    texts = [" ".join(text.split()).removesuffix(".") for text in expected.options.texts]
    if not all(texts):
        # The question does not list its options, so only their labels are known.
        texts = [""] * min(len(texts), max(_MIN_OPTION_COUNT, correct_index + 1))
    labels = [expected.options.get_label(index) for index in range(len(texts))]
    templates = ["option {label}", *["{label}) {text}"] * all(texts)]
    # A bare label is ambiguous if it equals an option's text, as with numbered numeric options.
    if set(labels).isdisjoint(texts):
        templates += ["({label})", "{label}"]
    template = rng.choice(templates)
    options = [template.format(label=label, text=text) for label, text in zip(labels, texts, strict=True)]
    label, text = labels[correct_index], texts[correct_index]
    distractors = [
        option
        for index, option in enumerate(options)
        if index != correct_index and (not text or texts[index] != text)
    ]
    if not distractors:
        return None
    respellings = [f"Option {label}", f"choice ({label.lower()})", f"choice [{label}]"]
    if text and text.upper() not in labels and [other.lower() for other in texts].count(text.lower()) == 1:
        respellings += [text, f"{text} ({label})", f"{label}. {text}"]
    return AnswerVariants(
        options[correct_index], respellings, rng.sample(distractors, len(distractors)), options
    )


def _build_free_form_variants(
    expected: ParsedReference, distractor_pool: Sequence[str], rng: Random
) -> AnswerVariants | None:
    reference = next(filter(_is_short_line, expected.references), None)
    # Many non-answers contain an empty string.
    if reference is None or reference in ("''", '""'):
        return None
    correct = _TRAILING_PERIOD.sub("", reference)
    if expected.kind is Kind.MATH and (match := _FIRST_NUMBER.search(correct)):
        values = [3 * int(match[0]) + offset for offset in rng.sample(range(2, 20), 10)]
        texts = [f"{correct[: match.start()]}{value}{correct[match.end() :]}" for value in values]
        distractors = [text for text in texts if text not in expected.references][:2]
    else:
        reference_words = {word for text in expected.references for word in tokenize_words(text)}
        texts = [*rng.sample(distractor_pool, min(len(distractor_pool), 10)), *_FALLBACK_DISTRACTORS]
        distractors = [text for text in texts if reference_words.isdisjoint(tokenize_words(text))][:2]
    if len(distractors) < 2:
        return None
    respellings = _respell_math(correct) if expected.kind is Kind.MATH else _respell_text(correct)
    return AnswerVariants(correct, respellings, distractors, rng.sample([correct, *distractors], 3))


def _is_short_line(text: str) -> bool:
    return 0 < len(text) <= MAX_REFERENCE_LENGTH and "\n" not in text


def _respell_math(reference: str) -> list[str]:
    value = reference.strip("$ ")
    if re.fullmatch(r"-?(?:0|[1-9]\d*)", value):
        number = int(value)
        spelled_forms = [SMALL_NUMBERS[number]] if 0 <= number <= _MAX_SPELLED_NUMBER else []
        grouped_forms = [f"{number:,}"] if abs(number) > 9999 else []
        return [f"{value}.0", f"${value}$", f"\\({value}\\)", *spelled_forms, *grouped_forms]
    if re.fullmatch(r"-?\d+\.\d+", value):
        return [f"{value}0", f"${value}$"]
    if match := _FRACTION.fullmatch(value):
        sign, numerator, denominator = match[1], int(match[2] or match[4]), int(match[3] or match[5])
        forms = [f"{sign}{numerator}/{denominator}", f"${sign}\\dfrac{{{numerator}}}{{{denominator}}}$"]
        if denominator and 1000 % denominator == 0:
            forms.append(f"{sign}{Decimal(numerator) / denominator}")
        return forms
    return [] if "$" in value or value.startswith(("\\(", "\\[")) else [f"${value}$", f"\\( {value} \\)"]


def _respell_text(reference: str) -> list[str]:
    # Case is significant in formulas and short symbols, such as CO and Co.
    is_prose = re.fullmatch(r"[A-Za-z][a-z]{2,}(?: [A-Za-z][a-z]*)*", reference)
    quoted = [] if reference.startswith(("'", '"', "[", "{", "(")) else [f'"{reference}"']
    return [*quoted, *([reference.lower(), reference.upper()] if is_prose else [])]
