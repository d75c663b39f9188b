"""Variants of real outputs in which one detail of the output or the reference determines the label."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from judge.rules.extraction import parse_output
from judge.types import Answer, Question
from training.synthetic.answer_forms import change_one_digit

_FULL_NAME = re.compile(r"[A-Z][^\W\d_]{2,} [A-Z][^\W\d_]{2,}")
_HAN_PHRASE = re.compile(r"[\u4e00-\u9fff]{2,8}")
_LIST_SEPARATOR = re.compile(r",? and |[,;] ")
_SIGN = re.compile(r"(?<=[\w})]) ?[-+] ?(?=[\w\\(])")
_MAX_SENTENCE_LENGTH = 320
_MAX_PART_LENGTH = 160


def generate_near_miss_answers(answers: Sequence[Answer], rng: Random) -> Iterator[Answer]:
    """Change a detail of the reference that a correct output quotes: in one of them, and in both.

    The pair in which both change is correct, so an implausible name cannot predict the label.
    """
    references = sorted({answer.question.references[0] for answer in answers})
    names = [text for text in references if _FULL_NAME.fullmatch(text)]
    han_phrases = [text for text in references if _HAN_PHRASE.fullmatch(text)]
    short_references = [text for text in references if len(text) < 20]
    for answer in answers:
        reference = answer.question.references[0]
        if not answer.label or reference not in answer.output or reference in answer.question.text:
            continue
        if _FULL_NAME.fullmatch(reference):
            edited = _replace_item(reference.split(), rng.choice(names).split(), " ", rng)
        elif _HAN_PHRASE.fullmatch(reference):
            edited = _replace_item(list(reference), list(rng.choice(han_phrases)), "", rng)
        elif re.search(r"\d", reference):
            edited = change_one_digit(reference, rng)
        elif len(items := _LIST_SEPARATOR.split(reference)) > 2:
            edited = reference.replace(rng.choice(items), rng.choice(short_references))
        else:
            continue
        if edited in answer.output or rng.random() < 0.4:
            continue
        output = answer.output.replace(reference, edited)
        variant = replace(answer, task="near-miss", question=replace(answer.question, references=(edited,)))
        yield replace(variant, label=False)
        yield replace(variant, output=output)


def generate_formula_answers(answers: Sequence[Answer], rng: Random) -> Iterator[Answer]:
    """Use each output's own final formula as the reference, unchanged and with another sign or digit."""
    for answer in answers:
        final_answer = parse_output(answer.judge_input).final_answer
        if not final_answer or not final_answer.is_explicit or answer.output.count("\\boxed") != 1:
            continue
        formula = final_answer.value.rpartition("=")[2].strip()
        if len(formula) > _MAX_PART_LENGTH or not re.search(r"\d", formula):
            continue
        signs = list(_SIGN.finditer(formula))
        if signs and rng.random() < 0.6:
            sign = rng.choice(signs)
            edited = formula[: sign.start()] + (" + " if "-" in sign[0] else " - ") + formula[sign.end() :]
        else:
            edited = change_one_digit(formula, rng)
        for reference, label in (formula, True), (edited, False):
            question = replace(answer.question, references=(reference,))
            yield replace(answer, task="own-formula", question=question, label=label)


def generate_sentence_reference_answers(answers: Sequence[Answer], rng: Random) -> Iterator[Answer]:
    """Use one model's output as the reference for another's, since many real references are sentences."""
    for group in _group_by_question(answers):
        correct = [answer for answer in group if answer.label]
        incorrect = [answer for answer in group if not answer.label]
        sentences = [answer for answer in group if 40 < len(answer.output) < _MAX_SENTENCE_LENGTH]
        if not correct or not sentences:
            continue
        source = rng.choice(sentences)
        others = [answer for answer in correct if answer.output != source.output]
        # Two incorrect outputs may or may not agree, so they are never paired.
        targets = rng.sample(others, min(len(others), 2 if source.label else 1))
        targets += rng.sample(incorrect, min(len(incorrect), 1)) if source.label else []
        question = replace(source.question, references=(source.output.replace("*", ""),))
        for target in targets:
            label = bool(source.label and target.label)
            yield replace(target, task="sentence-reference", question=question, label=label)


def generate_multipart_answers(answers: Sequence[Answer], count: int, rng: Random) -> Iterator[Answer]:
    """Join two or three questions. The joined output is correct only if every part is present and correct."""
    parts = [answer for answer in answers if len(answer.output) < _MAX_PART_LENGTH]
    correct = [answer for answer in parts if answer.label]
    incorrect = [answer for answer in parts if not answer.label]
    for _ in range(count if correct and incorrect else 0):
        selected = rng.choices(correct, k=rng.choice([2, 2, 3]))
        index, edit = rng.randrange(len(selected)), rng.choice(["none"] * 4 + ["replace"] * 3 + ["omit"])
        if edit == "replace":
            selected[index] = rng.choice(incorrect)
        outputs = [answer.output for answer in selected]
        if edit == "omit":
            del outputs[index]
        reference = rng.choice([", ", "; ", " and "]).join(part.question.references[0] for part in selected)
        question = Question(" ".join(part.question.text for part in selected), (reference,))
        output = rng.choice([" ", "\n", "\n- "]).join(outputs)
        yield replace(selected[0], task="multipart", question=question, output=output, label=edit == "none")


def _replace_item(items: list[str], substitutes: list[str], separator: str, rng: Random) -> str:
    index = rng.randrange(len(items))
    return separator.join([*items[:index], substitutes[index % len(substitutes)], *items[index + 1 :]])


def _group_by_question(answers: Sequence[Answer]) -> list[list[Answer]]:
    groups = defaultdict(list)
    for answer in answers:
        groups[answer.question].append(answer)
    return list(groups.values())
