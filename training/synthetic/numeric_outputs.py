"""Numeric outputs: reformatted measurements, and worked solutions without an answer marker."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from judge.rules.reference import parse_reference
from judge.types import Answer, Question
from training.synthetic.answer_forms import change_one_digit
from training.synthetic.sources import (
    SYNTHETIC_MODEL,
    PoolQuestion,
    sample_phrase,
    split_sentences,
    strip_options,
)

_NUMBER = re.compile(r"(?<![\w.^{-])\d+(?:,\d{3})*(?:\.\d+)?")
_ALTERNATIVE_SPELLINGS = {
    "%": " percent", " m/s": " meters per second", " kg": " kilograms", " cm": " centimeters",
    " V": " volts", " amp": " A", " watts": " W", " ohms": " Ω", " sec": " s", " gm": " g", " × 10^": "e",
    " J": " joules", " x 10^": " \\times 10^", "°": " degrees", " and ": ", ", "$": "",
}  # fmt: skip
_RELATIVE_TOLERANCE = 0.02
# GSM8K's calculator annotation, such as <<48/2=24>>.
_CALCULATOR_STEP = re.compile(r"<<([^=>]+)=([^>]+)>>")
_BOXED_NUMBER = re.compile(r"\\boxed\{(\d+)\}")


def generate_measurement_answers(pool: Sequence[PoolQuestion], rng: Random) -> Iterator[Answer]:
    """Convert choice questions with numeric options to free form, with options as references and outputs."""
    for item in pool:
        stem, texts = strip_options(item.question), parse_reference(item.question).options.texts
        options = [text for text in texts if _NUMBER.search(text) and len(text) < 130]
        if len(options) < 4:
            continue
        sample_size = 7 if len(_parse_values(options[0])) > 1 else 2
        for reference in rng.sample(options, min(len(options), sample_size)):
            question = Question(stem, (reference,))
            distractor = rng.choice([text for text in options if text != reference] or [reference])
            cases = [(reference, True)] * 2 + [(change_one_digit(reference, rng), False), (distractor, False)]
            for text, label in cases:
                if label or _exceeds_tolerance(reference, text):
                    output = sample_phrase("marked", rng, X=_reformat_measurement(text, stem, rng), T="")
                    yield Answer(SYNTHETIC_MODEL, "measurements", item.id, question, output, label=label)


def _parse_values(text: str) -> list[float]:
    return [float(number.replace(",", "")) for number in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)]


def _exceeds_tolerance(reference: str, text: str) -> bool:
    pairs = zip(_parse_values(reference), _parse_values(text), strict=False)
    return any(abs(expected - actual) > _RELATIVE_TOLERANCE * expected for expected, actual in pairs)


def _reformat_measurement(text: str, stem: str, rng: Random) -> str:
    """Randomly round the values in `text`, respell or drop its units, and label its parts."""
    if rng.random() < 0.5:
        text = _NUMBER.sub(lambda match: _add_rounding_noise(match[0], rng), text)
    for spelling, alternative in _ALTERNATIVE_SPELLINGS.items():
        if rng.random() < 0.3:
            # The lookahead keeps " sec" from matching in " seconds".
            boundary = "(?![a-zA-Z])" if spelling[-1].isalpha() else ""
            text = re.sub(re.escape(spelling) + boundary, alternative.replace("\\", "\\\\"), text)
    parts = re.split(r", | and |; ", text)
    if len(parts) > 1 and rng.random() < 0.7:
        names = rng.choice([[f"({letter})" for letter in "abcdefghij"], _sample_quantity_names(stem, rng)])
        if len(parts) >= len(names):
            return text
        parts = [re.sub(r"^\(\w\) ?|^[\w ]+ ?= ?", "", part) for part in parts]
        return rng.choice([" ", ", ", "\n"]).join(map("{} {}".format, names, parts))
    if len(parts) == 1 and len(_parse_values(text)) == 1 and rng.random() < 0.3:
        text = re.sub(r"(?<=\d) ?[a-zA-Z°][\w/ .°-]{0,14}$", "", text)
    return rng.choice(["", "", "", "approximately ", "about ", "≈ "]) + text


def _sample_quantity_names(stem: str, rng: Random) -> list[str]:
    """Return ten headings such as "Efficiency:", from the words of `stem`."""
    long_words = re.findall(r"[a-z]{5,}", stem) or ["value"]
    separator = rng.choice([":", " ="])
    return [rng.choice(long_words).title() + separator for _ in range(10)]


def _add_rounding_noise(number: str, rng: Random) -> str:
    """Change `number` by a fraction of a percent, as different intermediate rounding would."""
    digits = number.replace(",", "")
    if "." not in digits:
        return digits + f".{rng.randint(0, 4)}" * (len(digits) > 2 and rng.random() < 0.3)
    value = float(digits) * (1 + rng.uniform(-0.003, 0.003))
    return f"{value:.{rng.choice([3, 4, 5])}g}"


def generate_solution_answers(pool: Sequence[PoolQuestion], rng: Random) -> Iterator[Answer]:
    """Yield unmarked solutions in which the reference is either the result or an intermediate value."""
    for item in pool:
        correct_value = item.question.references[0]
        sentences = split_sentences(_BOXED_NUMBER.sub(r"\1", _CALCULATOR_STEP.sub("", item.solution)))
        result_pattern = re.compile(rf"(?<![\d.,^{{]){re.escape(correct_value)}(?![.,]?\d)")
        if not correct_value.isdecimal() or not sentences or not result_pattern.search(sentences[-1]):
            continue
        steps = _CALCULATOR_STEP.findall(item.solution)
        solutions = [
            " ".join(sentences[-rng.randint(1, 3) :]),
            sample_phrase("unmarked", rng, X=correct_value),
        ]
        if steps and steps[-1][1] == correct_value:
            equations = [
                f"{re.sub(r'[-+*/]', r' \g<0> ', expression)} = {value}" for expression, value in steps[-3:]
            ]
            solutions.append(
                rng.choice([". ", "\n", ", and ", ", so ", "; ", ", then "]).join(equations) + "."
            )
        cases = [
            (correct_value, *_extend_solution(rng.choice(solutions), correct_value, result_pattern, rng))
            for _ in range(3)
        ]
        if len(steps) > 1 and (intermediate_value := steps[-2][1]) != correct_value and rng.random() < 0.5:
            solution = rng.choice(["\n".join(sentences), solutions[-1]])
            cases += [(correct_value, solution, True), (intermediate_value, solution, False)]
        for reference, output, label in cases:
            question = replace(item.question, references=(reference,))
            yield Answer(SYNTHETIC_MODEL, "workings", item.id, question, output, label=label)


def _extend_solution(
    solution: str, correct_value: str, result_pattern: re.Pattern[str], rng: Random
) -> tuple[str, bool]:
    """Append a further step or a check. The label depends on the suffix template, not on the value order."""
    numbers = [
        str(number)
        for number in range(2, 2 * min(int(correct_value), 500) + 20)
        if str(number) != correct_value
    ]
    incorrect_value, operand = rng.sample(numbers, 2)
    solution_value, suffix_value = (
        (correct_value, incorrect_value) if rng.random() < 0.7 else (incorrect_value, correct_value)
    )
    is_further_step = rng.random() < 0.5
    suffix = sample_phrase(
        "further_step" if is_further_step else "verification",
        rng,
        X=solution_value,
        Y=suffix_value,
        Z=operand,
    )
    solution = result_pattern.sub(solution_value, solution)
    if rng.random() < 0.35 and solution.endswith(".") and suffix[0].isalpha():
        output = solution[:-1] + rng.choice([", and ", "; ", ", "]) + suffix[0].lower() + suffix[1:]
    else:
        output = solution + (rng.choice([" ", " ", "\n"]) if solution.endswith(".") else "\n") + suffix
    return output, (suffix_value if is_further_step else solution_value) == correct_value
