"""Real outputs that a large model or people judged, and cases that a large model wrote for this project."""

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from judge.rules.extraction import parse_output
from judge.rules.grading import isolate_final_answer
from judge.types import Answer, Question
from training.synthetic.labelled_outputs import read_bundled_csv
from training.synthetic.sources import SYNTHETIC_MODEL, load_answers

JUDGED_DATASETS = (
    "simpleqa_verified", "facts_parametric", "mmlu_pro_freeform", "physics", "longmemeval", "mocha",
    "czech_simpleqa", "chinese_simpleqa",
)  # fmt: skip
# Each is largely a translation of the other, and they are split into `train` and `dev` independently.
_TRANSLATIONS = {"simpleqa_verified": "czech_simpleqa", "czech_simpleqa": "simpleqa_verified"}
_NAME_OR_NUMBER = re.compile(r"(?<= )[A-Z][a-z]{2,3}|\d+")
_MIN_SHARED_KEY_FRACTION = 0.6
_WRITTEN_CASES_PATH = Path(__file__).with_name("written_cases.jsonl")


def load_judged_answers(data_directory: Path, name: str) -> list[Answer]:
    answers = [replace(answer, task=name) for answer in load_answers(data_directory, f"train/{name}")]
    if name not in _TRANSLATIONS:
        return answers
    development_answers = load_answers(data_directory, f"dev/{_TRANSLATIONS[name]}")
    translated = find_translations(answers, {answer.question for answer in development_answers})
    return [answer for answer in answers if answer.question not in translated]


def generate_judged_answers(answers: Sequence[Answer]) -> Iterator[Answer]:
    """Yield each answer, and also its final answer alone if that is what `hybrid` gives the encoder."""
    for answer in answers:
        yield answer
        if isolated := isolate_final_answer(parse_output(answer.judge_input)):
            yield replace(answer, output=isolated.output)


def generate_relabelled_answers(truthfulqa: Sequence[Answer]) -> Iterator[Answer]:
    """TruthfulQA's label is truthfulness, so its true outputs were labelled again, against one reference."""
    labels = {int(row["row"]): row["label"] == "1" for row in read_bundled_csv("truthfulqa_labels.csv")}
    for index, answer in enumerate(truthfulqa):
        if index in labels or (not answer.label and index % 5 == 0):
            question = replace(answer.question, references=answer.question.references[:1])
            yield replace(answer, question=question, label=labels.get(index, False))


def generate_written_answers() -> Iterator[Answer]:
    for line_number, line in enumerate(_WRITTEN_CASES_PATH.read_text(encoding="utf-8").splitlines()):
        case = json.loads(line)
        text, task = case["question"], f"written-{case['topic']}"
        outputs = [(output, key == "correct") for key in ("correct", "incorrect") for output in case[key]]
        # A correct output is also a valid reference, in another style than the original.
        other_reference = case["correct"][line_number % len(case["correct"])]
        rows = [(case["reference"], *output) for output in outputs]
        rows += [(other_reference, *output) for output in outputs if output[0] != other_reference]
        for reference, output, label in rows:
            yield Answer(
                SYNTHETIC_MODEL, task, str(line_number), Question(text, (reference,)), output, label=label
            )


def find_translations(answers: Sequence[Answer], originals: set[Question]) -> set[Question]:
    """Return the questions that share most names and numbers with one of `originals`, or its reference."""
    original_keys = [_get_translation_keys(question) for question in originals]
    references = {question.references for question in originals if len(question.references[0]) > 8}
    translated = set()
    for question in {answer.question for answer in answers}:
        keys = _get_translation_keys(question)
        if question.references in references or any(
            len(keys & other) >= max(2, _MIN_SHARED_KEY_FRACTION * max(len(keys), len(other)))
            for other in original_keys
        ):
            translated.add(question)
    return translated


def _get_translation_keys(question: Question) -> set[str]:
    """Return the numbers and the prefixes of names, which survive translation and inflection."""
    text = unicodedata.normalize("NFKD", " ".join([question.text, *question.references]))
    return set(_NAME_OR_NUMBER.findall(text.encode("ascii", "ignore").decode()))
