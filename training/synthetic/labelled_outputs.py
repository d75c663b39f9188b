"""Outputs that were labelled individually, and augmented variants of them.

The public data sets have human labels. The CSV files in this package were written or labelled by a large
language model, and refer to their source rows by id.
"""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

from judge.rules.extraction import parse_output
from judge.rules.matching import find_mentions
from judge.rules.normalization import tokenize_words
from judge.rules.reference import parse_reference
from judge.types import Answer, Question
from training.synthetic.answer_forms import AnswerSampler
from training.synthetic.leaderboard_outputs import extract_reasoning
from training.synthetic.sources import SYNTHETIC_MODEL, sample_phrase, split_sentences, strip_options

type QuestionsBySource = Mapping[str, Mapping[str, Question]]


def generate_human_labelled_answers(answers: Sequence[Answer], rng: Random) -> Iterator[Answer]:
    references = (answer.question.references[0] for answer in answers)
    short_references = [reference for reference in references if len(reference) < 40]
    for answer in answers:
        if answer.task == "efficientqa" and answer.label and not _overlaps_reference(answer):
            # Most of these are valid alternative answers, which a reference-based judge cannot recognize.
            continue
        yield answer
        if answer.model != "unknown":
            yield from _generate_format_variants(answer, rng)
        if answer.label:
            sampler = AnswerSampler(answer.question, rng.sample(short_references, 3), rng)
            yield from _generate_edited_variants(answer, sampler, rng)


def _generate_format_variants(answer: Answer, rng: Random) -> Iterator[Answer]:
    """Labelled natural outputs are scarce, so repeat `answer` with formatting that preserves its label."""
    text = answer.question.text
    for variant in text.removesuffix("?") if text.endswith("?") else f"{text}?", f"{text}\nAnswer:":
        yield replace(answer, question=replace(answer.question, text=variant))
    if len(answer.output) < 300 and "\n" not in answer.output:
        template = rng.choice(["<answer>{}</answer>", '"answer": "{}"'])
        yield replace(answer, output=template.format(answer.output))


def _overlaps_reference(answer: Answer) -> bool:
    return bool(
        set(tokenize_words(answer.output)) & set(tokenize_words(" ".join(answer.question.references)))
    )


def _generate_edited_variants(answer: Answer, sampler: AnswerSampler, rng: Random) -> Iterator[Answer]:
    """Replace, retract or negate the only mention of the reference in a correct `answer`."""
    mentions = find_mentions(answer.output, parse_reference(answer.question))
    if len(mentions) != 1 or len(answer.output) > 250:
        return
    prefix, suffix = answer.output[: mentions[0].start], answer.output[mentions[0].end :]
    variant = replace(answer, task=f"{answer.task}-changed")
    if rng.random() < 0.3 and (incorrect := sampler.sample_incorrect_answer()):
        yield replace(variant, output=prefix + incorrect + suffix, label=False)
    if rng.random() < 0.3:
        yield replace(variant, output=prefix + sampler.sample_correct_answer() + suffix)
    if rng.random() < 0.15:
        yield replace(variant, output=f"{answer.output} {sample_phrase('retraction', rng)}", label=False)
    if rng.random() < 0.3 and prefix.endswith((" is ", " was ", " are ", " were ")):
        negation = rng.choice(["not ", "never ", "certainly not ", "anything but "])
        yield replace(variant, output=prefix + negation + answer.output[len(prefix) :], label=False)


def generate_model_labelled_answers(leaderboards: Mapping[str, Sequence[Answer]]) -> Iterator[Answer]:
    """Yield rows that the rules cannot decide: the full output, or its last sentence of reasoning."""
    answer_by_key = {
        (name, answer.model, answer.id): answer
        for name, answers in leaderboards.items()
        for answer in answers
    }
    for row in read_bundled_csv("model_labels.csv"):
        answer = answer_by_key[row["board"], row["model"], row["id"]]
        answer = replace(answer, task="model-labelled", reported=None, label=row["label"] == "1")
        if row["part"] == "whole":
            yield answer
        elif sentences := split_sentences(extract_reasoning(parse_output(answer.judge_input))):
            yield replace(answer, question=_convert_to_free_form(answer.question), output=sentences[-1])


def generate_model_written_answers(questions: QuestionsBySource, rng: Random) -> Iterator[Answer]:
    """Yield two correct and two incorrect paraphrases per choice question, with its options removed."""
    for row in read_bundled_csv("model_written.csv"):
        original = _convert_to_free_form(questions[row["source"]][row["id"]])
        correct, incorrect = [row["right_1"], row["right_2"]], [row["wrong_1"], row["wrong_2"]]
        cases = [(original, text, text in correct) for text in (*correct, *incorrect)]
        # The longer correct paraphrase also serves as a reference, so equivalence is learned symmetrically.
        swapped = replace(original, references=(max(correct, key=len),))
        swapped_texts = original.references[0], min(correct, key=len), *incorrect
        cases += [(swapped, text, text not in incorrect) for text in swapped_texts]
        for question, text, label in cases:
            forms = [text, f"<answer>{text}</answer>", sample_phrase("marked", rng, X=text.rstrip("."), T="")]
            for output in rng.sample(forms, 2 if label and question is original else 1):
                yield Answer(SYNTHETIC_MODEL, "model-written", row["id"], question, output, label=label)


def generate_blind_answers(questions: QuestionsBySource, rng: Random) -> Iterator[Answer]:
    """Yield outputs written without access to the reference or options, which vary as real outputs do."""
    for row in read_bundled_csv("blind_answers.csv"):
        question = _convert_to_free_form(questions[row["source"]][row["id"]])
        answer = Answer(row["model"], "blind", row["id"], question, row["output"], label=row["label"] == "1")
        yield answer
        yield from _generate_format_variants(answer, rng)
        if row["source"] != "train/efficientqa":
            # Swapping output and reference prevents the output's style from leaking the label.
            swapped = replace(question, references=(answer.output,))
            yield replace(answer, question=swapped, output=f"<answer>{question.references[0]}</answer>")


def read_bundled_csv(filename: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(filename).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _convert_to_free_form(question: Question) -> Question:
    if (stem := strip_options(question)) == question.text:
        return question
    return Question(stem, (question.references[0].partition(") ")[2].strip(),))
