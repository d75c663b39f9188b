"""Real leaderboard outputs, labelled where `reported` and the rules agree, and variants of them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from judge.rules import ComparisonResult
from judge.rules.choices import parse_leading_labels
from judge.rules.extraction import FinalAnswer, ParsedOutput, parse_output
from judge.rules.matching import find_mentions
from judge.rules.normalization import RETRACTION_CUE, UNCERTAINTY_CUE, tokenize_words
from judge.rules.numbers import find_numbers
from judge.rules.quantities import parse_quantity
from judge.types import Answer, Kind, Question
from training.synthetic.sources import split_sentences, strip_options

_TRAILING_JSON_SYNTAX = re.compile(r'[\s",]*$')
_MAX_MAGNITUDE = 10**12


def generate_leaderboard_answers(answer: Answer, rng: Random) -> Iterator[Answer]:
    parsed = parse_output(answer.judge_input)
    final_answer = parsed.final_answer
    if final_answer is None:
        yield from _generate_non_answers(answer, parsed, rng)
        return
    prediction = _format_prediction(parsed, final_answer)
    if prediction is None or _mentions_reference(prediction.split(" ")[0], parsed) != bool(answer.reported):
        return
    if RETRACTION_CUE.search(parsed.answer_region, final_answer.outer_end, final_answer.suffix_end):
        return
    yield replace(answer, label=bool(answer.reported))
    has_suffix = (
        len(tokenize_words(parsed.answer_region[final_answer.outer_end : final_answer.suffix_end][:200])) > 3
    )
    if has_suffix or rng.random() < 0.3:
        yield _replace_reference(answer, prediction, label=True)
        if distractor := _sample_distractor(parsed, prediction, rng):
            yield _replace_reference(answer, distractor, label=False)
    if parsed.expected.kind is Kind.MATH:
        yield from _generate_unmarked_variants(answer, parsed, prediction, rng)
    elif not parsed.expected.options.is_numbered:
        yield from _generate_free_form_variants(answer, parsed, prediction, rng)
    if rng.random() < 0.12:
        yield from _generate_truncated_variant(answer, parsed, prediction, rng)


def extract_reasoning(parsed: ParsedOutput) -> str:
    """Return the text that precedes the final answer."""
    end = parsed.final_answer.prefix_start if parsed.final_answer else None
    return _TRAILING_JSON_SYNTAX.sub("", parsed.answer_region[:end])


def _replace_reference(answer: Answer, reference: str, *, label: bool, output: str | None = None) -> Answer:
    question = replace(answer.question, references=(reference,))
    return replace(answer, question=question, output=output or answer.output, reported=None, label=label)


def _format_prediction(parsed: ParsedOutput, final_answer: FinalAnswer) -> str | None:
    """Return `final_answer` in the format of a reference, or None if it is not one option or number."""
    if parsed.expected.kind is Kind.CHOICE:
        selected_indices = parse_leading_labels(final_answer.value, parsed.expected.options)[0]
        return _format_option(parsed, min(selected_indices)) if len(selected_indices) == 1 else None
    quantity = parse_quantity(final_answer.value)
    return f"{float(quantity.value):.12g}" if quantity and abs(quantity.value) < _MAX_MAGNITUDE else None


def _format_option(parsed: ParsedOutput, index: int) -> str:
    return f"{parsed.expected.options.get_label(index)}) {parsed.expected.options.texts[index]}"


def _mentions_reference(text: str, parsed: ParsedOutput) -> bool:
    return any(
        mention.comparison is ComparisonResult.EQUAL for mention in find_mentions(text, parsed.expected)
    )


def _sample_distractor(
    parsed: ParsedOutput, prediction: str, rng: Random, text: str | None = None
) -> str | None:
    """Return an option, or an integer near the end of `text`, that differs from `prediction`."""
    if parsed.expected.kind is Kind.CHOICE:
        candidates = [_format_option(parsed, index) for index in range(len(parsed.expected.options.texts))]
    else:
        values = [number.value for number in find_numbers((text or parsed.answer_region)[-400:])]
        candidates = [
            str(value) for value in values if value.denominator == 1 and abs(value) < _MAX_MAGNITUDE
        ]
    distractors = [candidate for candidate in candidates if candidate != prediction]
    return rng.choice(distractors) if distractors else None


def _generate_non_answers(answer: Answer, parsed: ParsedOutput, rng: Random) -> Iterator[Answer]:
    """Label a truncated or looping output as incorrect, also with an intermediate value as the reference."""
    if answer.reported or not parsed.non_answer or "answer" in parsed.answer_region.lower():
        return
    if not _mentions_reference(parsed.answer_region, parsed):
        yield replace(answer, label=False)
    if parsed.expected.kind is Kind.MATH and (
        distractor := _sample_distractor(parsed, "", rng, parsed.answer_region[:-60])
    ):
        yield _replace_reference(answer, distractor, label=False)


def _generate_unmarked_variants(
    answer: Answer, parsed: ParsedOutput, prediction: str, rng: Random
) -> Iterator[Answer]:
    """Remove the marked answer, if the reasoning already ends with `prediction`."""
    reasoning = extract_reasoning(parsed)
    last_values = [number.value for number in find_numbers(reasoning[-60:])][-2:]
    if rng.random() < 0.5 and any(
        abs(value) < _MAX_MAGNITUDE and f"{float(value):.12g}" == prediction for value in last_values
    ):
        output = reasoning + rng.choice(["", "", '"\n}', '"\n}\n```'])
        yield _replace_reference(answer, prediction, label=True, output=output)
        distractor = _sample_distractor(parsed, prediction, rng, reasoning)
        if distractor and distractor != str(last_values[-1]):
            yield _replace_reference(answer, distractor, label=False, output=output)


def _generate_free_form_variants(
    answer: Answer, parsed: ParsedOutput, prediction: str, rng: Random
) -> Iterator[Answer]:
    """Remove the options, if the last sentence of the reasoning paraphrases the selected one."""
    sentences, selected_text = split_sentences(extract_reasoning(parsed)), prediction.partition(") ")[2]
    if not sentences:
        return
    conclusion = sentences[-1]
    if re.search(r"\([A-J]\)|[Oo]ption|\d", conclusion + selected_text) or UNCERTAINTY_CUE.search(conclusion):
        return
    stem, conclusion_words = strip_options(answer.question), set(tokenize_words(conclusion))

    def compute_overlap(option: str) -> float:
        distinctive_words = set(tokenize_words(option)) - set(tokenize_words(stem))
        return len(distinctive_words & conclusion_words) / max(1, len(distinctive_words))

    other_texts = [text for text in parsed.expected.options.texts if text != selected_text]
    overlap = compute_overlap(selected_text)
    if not other_texts or overlap < 0.4 or overlap < max(map(compute_overlap, other_texts)) + 0.15:
        return
    output = rng.choice([conclusion, f"<answer>{conclusion}</answer>", " ".join(sentences[-3:])])
    distractor = max(rng.sample(other_texts, min(3, len(other_texts))), key=compute_overlap)
    for reference, label in (selected_text, True), (distractor, False):
        question = Question(stem, (reference,))
        yield replace(answer, task="free-form", question=question, output=output, reported=None, label=label)


def _generate_truncated_variant(
    answer: Answer, parsed: ParsedOutput, prediction: str, rng: Random
) -> Iterator[Answer]:
    reasoning = extract_reasoning(parsed)
    if len(reasoning) < 300:
        return
    output = reasoning[: rng.randint(80, len(reasoning) * 2 // 3)].rpartition(" ")[0].rstrip(".")
    is_choice = parsed.expected.kind is Kind.CHOICE
    reference = prediction if is_choice else _sample_distractor(parsed, prediction, rng, output)
    if output and reference:
        yield _replace_reference(answer, reference, label=False, output=output)
