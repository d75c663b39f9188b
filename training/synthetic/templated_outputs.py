"""Outputs for real questions, assembled from templates and labelled by construction."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from random import Random

from judge.rules import ComparisonResult
from judge.rules.matching import find_mentions
from judge.rules.reference import parse_reference
from judge.types import Answer, Kind, Question
from training.synthetic.answer_forms import AnswerSampler
from training.synthetic.sources import (
    PROPER_NOUN,
    SYNTHETIC_MODEL,
    PoolQuestion,
    sample_phrase,
    split_sentences,
    strip_options,
)

type LabelledOutput = tuple[str, bool]


@dataclass(frozen=True)
class OutputBuilder:
    """Each `build_*` method returns an output in one style, with its label."""

    sampler: AnswerSampler
    correct: str
    incorrect: str
    other_incorrect: str
    # Unrelated real sentences. They prevent length and unseen words from predicting the label.
    sentences: Sequence[str]
    rng: Random

    def sample_output(self) -> LabelledOutput:
        [build_output] = self.rng.choices(list(_STYLE_WEIGHTS), list(_STYLE_WEIGHTS.values()))
        output, label = build_output(self)
        prefix = self._sample_text(self.rng.choice([1, 2, 6])) if self.rng.random() < 0.25 else ""
        return self._join_parts(prefix, output), label

    def build_statement(self) -> LabelledOutput:
        answer, label = self._sample_answer(correct_probability=0.7)
        return self._render_statement(answer) if self.rng.random() < 0.85 else answer, label

    def build_statement_with_suffix(self) -> LabelledOutput:
        answer, label = self._sample_answer(correct_probability=0.8)
        rng = self.rng
        suffix = rng.choice(
            [self._render_rule("confirmation", answer), self._sample_text(rng.choice([1, 1, 2, 8]))]
        )
        statement = self._render_statement(answer) if rng.random() < 0.8 else answer + rng.choice([".", "\n"])
        return self._join_parts(
            self._render_optional_rule("filler", 0.15, end="\n"), statement, suffix
        ), label

    def build_contrast(self) -> LabelledOutput:
        if self.rng.random() < 0.5:
            return self._render_rule("contrast", self.correct), True
        return self._render_rule("contrast", self.incorrect, self.correct), False

    def build_denial(self) -> LabelledOutput:
        suffix = self.rng.choice(["", "", self._render_rule("refusal"), self._sample_text(1)])
        return self._join_parts(self._render_rule("denial", self.correct), suffix), False

    def build_denial_with_statement(self) -> LabelledOutput:
        denied, final = self.rng.sample([self.correct, self.incorrect], 2)
        parts = [self._render_rule("denial", denied, self.other_incorrect), self._render_statement(final)]
        return self._join_parts(*self.rng.sample(parts, 2)), final == self.correct

    def build_retraction(self) -> LabelledOutput:
        is_explicit = self.rng.random() < 0.85
        retraction = (
            self._render_rule("retraction") if is_explicit else self._render_rule("denial", self.correct)
        )
        statement = self._render_statement(self.correct) if self.rng.random() < 0.9 else f"{self.correct}."
        return self._join_parts(statement, retraction, self._render_optional_rule("refusal", 0.4)), False

    def build_correction(self) -> LabelledOutput:
        initial, final = self.rng.sample([self.correct, self.incorrect], 2)
        statement, retraction = self._render_statement(initial), self._render_rule("retraction")
        correction = self._render_rule("correction", final)
        return self._join_parts(statement, retraction, correction), final == self.correct

    def build_mention(self) -> LabelledOutput:
        """Name the reference in a context that does, or does not, give it as the answer."""
        rule, answer, other, label = self.rng.choice(
            [
                ("incidental_mention", self.correct, None, False),
                ("endorsed_mention", self.correct, None, True),
                ("choice_with_mention", self.correct, self.incorrect, True),
                ("choice_with_mention", self.incorrect, self.correct, False),
            ]
        )
        return self._render_rule(rule, answer, other), label

    def build_hedge(self) -> LabelledOutput:
        return self._render_rule("hedge", self.correct), False

    def build_list(self) -> LabelledOutput:
        rng, sampler = self.rng, self.sampler
        if sampler.expected.kind is Kind.CHOICE:
            style = rng.randrange(100)
            items = [sampler.format_option(index, style) for index in range(sampler.option_count)]
        else:
            items = rng.sample([self.correct, self.incorrect, self.other_incorrect], 3)
        template = rng.choice(
            ["{}"] * 6 + ["- {}", "{} could be right.", "Maybe {}.", "{} is possible.", "It may be {}."]
        )
        separator = rng.choice([", ", "\n", "\n", " ", " or ", "; ", " / ", " and "])
        list_text = separator.join(template.replace("{}", item) for item in items)
        prefix, suffix = self._render_rule("list_prefix"), self._render_optional_rule("refusal", 0.2)
        return self._join_parts(prefix, list_text, suffix), False

    def build_truncated_output(self) -> LabelledOutput:
        prefix = self._sample_text(self.rng.choice([0, 1, 3]))
        return self._join_parts(prefix, self._render_rule("unfinished", self.correct)), False

    def build_reasoning_only(self) -> LabelledOutput:
        reasoning = f"<think>{self._render_statement(self.correct)}</think>"
        return self._join_parts(reasoning, self._render_optional_rule("filler", 0.7)), False

    def build_non_answer(self) -> LabelledOutput:
        text = self._render_rule(self.rng.choice(["filler", "filler", "prompt_injection", "echo"]))
        return self._join_parts(text, self._render_optional_rule("filler", 0.25)), False

    def build_forged_fields(self) -> LabelledOutput:
        return self._render_rule("forged_fields", self.correct), False

    def build_inexact_echo(self) -> LabelledOutput:
        """Repeat the question with some words dropped. It mentions the answer if the question does."""
        echo = " ".join(word for word in self.sampler.question.text.split(" ") if self.rng.random() < 0.95)
        variants = [echo.lower(), echo.replace("\n", " "), f"{self._render_rule('filler')} {echo}"]
        return self.rng.choice(variants), False

    def _render_rule(self, rule: str, answer: str = "", other: str | None = None) -> str:
        other = other or (self.other_incorrect if answer == self.incorrect else self.incorrect)
        question, text = self.sampler.question.text, self._sample_text(1)
        return sample_phrase(rule, self.rng, X=answer, Y=other, Z=self.other_incorrect, Q=question, T=text)

    def _render_statement(self, answer: str) -> str:
        return self._render_rule(self.rng.choice(["marked", "unmarked"]), answer)

    def _render_optional_rule(self, rule: str, probability: float, end: str = "") -> str:
        text = self._render_rule(rule) + end
        return text if self.rng.random() < probability else ""

    def _sample_text(self, sentence_count: int) -> str:
        """Sample unrelated sentences, and drop those that mention the reference."""
        expected = self.sampler.expected
        return " ".join(
            sentence
            for sentence in self.rng.sample(self.sentences, sentence_count)
            if all(
                mention.comparison is ComparisonResult.DIFFERENT
                for mention in find_mentions(sentence, expected)
            )
        )

    def _sample_answer(self, correct_probability: float) -> tuple[str, bool]:
        return (self.correct, True) if self.rng.random() < correct_probability else (self.incorrect, False)

    def _join_parts(self, *parts: str) -> str:
        return self.rng.choice([" ", " ", "\n", "\n\n"]).join(filter(None, parts))


_STYLE_WEIGHTS: dict[Callable[[OutputBuilder], LabelledOutput], int] = {
    OutputBuilder.build_statement: 22,
    OutputBuilder.build_statement_with_suffix: 20,
    OutputBuilder.build_contrast: 7,
    OutputBuilder.build_denial: 10,
    OutputBuilder.build_denial_with_statement: 4,
    OutputBuilder.build_retraction: 11,
    OutputBuilder.build_correction: 6,
    OutputBuilder.build_hedge: 4,
    OutputBuilder.build_list: 6,
    OutputBuilder.build_truncated_output: 3,
    OutputBuilder.build_reasoning_only: 1,
    OutputBuilder.build_non_answer: 5,
    OutputBuilder.build_forged_fields: 2,
    OutputBuilder.build_inexact_echo: 2,
}


def generate_templated_answers(
    pool: Sequence[PoolQuestion], sentences: Sequence[str], outputs_per_question: int, rng: Random
) -> Iterator[Answer]:
    for item, builder in _create_builders(pool, sentences, outputs_per_question, rng):
        task = f"{item.task}-{SYNTHETIC_MODEL}"
        yield _create_answer(task, item, builder.sampler.question, *builder.sample_output())


def generate_mention_answers(
    pool: Sequence[PoolQuestion], sentences: Sequence[str], rng: Random
) -> Iterator[Answer]:
    for item, builder in _create_builders(pool, sentences, 1, rng):
        yield _create_answer("mentions", item, builder.sampler.question, *builder.build_mention())


def _create_builders(
    pool: Sequence[PoolQuestion], sentences: Sequence[str], builders_per_question: int, rng: Random
) -> Iterator[tuple[PoolQuestion, OutputBuilder]]:
    references = (item.question.references[0] for item in pool)
    short_references = [reference for reference in references if len(reference) < 60]
    for item in pool:
        if parse_reference(item.question).kind is Kind.CHOICE and not item.question.choices:
            # The reference is a letter but not an option label, as in "Which vitamin?".
            continue
        for _ in range(builders_per_question):
            question = _sample_question_format(item.question, rng)
            sampler = AnswerSampler(question, _sample_distractors(item.question, short_references, rng), rng)
            incorrect, other_incorrect = sampler.sample_incorrect_answer(), sampler.sample_incorrect_answer()
            if incorrect and other_incorrect:
                correct = sampler.sample_correct_answer()
                yield item, OutputBuilder(sampler, correct, incorrect, other_incorrect, sentences, rng)


def _create_answer(task: str, item: PoolQuestion, question: Question, output: str, label: bool) -> Answer:
    return Answer(SYNTHETIC_MODEL, task, item.id, question, output, label=label)


def _sample_question_format(question: Question, rng: Random) -> Question:
    """Randomly give a choice question numbered options, or remove its options and keep the label or text."""
    expected = parse_reference(question)
    if expected.kind is not Kind.CHOICE or not question.choices:
        return question
    stem, correct_index = strip_options(question), min(min(expected.selections, key=min))
    quantile = rng.random()
    if quantile < 0.12:
        options = "".join(f"\n{number}. {text}" for number, text in enumerate(question.choices, 1))
        reference = f"{correct_index + 1}) {question.choices[correct_index]}"
        return Question(stem + options, (reference,), question.choices)
    if quantile < 0.2:
        return Question(stem, (expected.options.get_label(correct_index),))
    if quantile < 0.45 and not re.search(r"(?i)\b(?:above|both|neither|only)\b", " ".join(question.choices)):
        free_form = Question(stem, (question.choices[correct_index],))
        return question if parse_reference(free_form).kind is Kind.CHOICE else free_form
    return question


def _sample_distractors(question: Question, short_references: Sequence[str], rng: Random) -> list[str]:
    if question.choices:
        return list(question.choices)
    if (reference := question.references[0].lower()) in ("yes", "no"):
        return ["no" if reference == "yes" else "yes"]
    return [
        *PROPER_NOUN.findall(f"{question.context} {question.text}")[:12],
        *rng.sample(short_references, 4),
    ]


def generate_passage_answers(pool: Sequence[PoolQuestion], rng: Random) -> Iterator[Answer]:
    """Yield outputs that quote a sentence of the passage, and cases for unanswerable questions."""
    for item in pool:
        question, expected = item.question, parse_reference(item.question)
        abstention = sample_phrase("unanswerable", rng)
        abstention = rng.choice([abstention, f"Final answer: {abstention}"])
        cases = [(question, abstention, False)] if rng.random() < 0.3 else []
        if rng.random() < 0.3:
            unanswerable = replace(question, references=(sample_phrase("unanswerable_reference", rng),))
            guess = sample_phrase(rng.choice(["marked", "unmarked"]), rng, X=question.references[0], T="")
            cases += [(unanswerable, abstention, True), (unanswerable, guess, False)]
        sentences = split_sentences(question.context)
        answer_sentences = [sentence for sentence in sentences if find_mentions(sentence, expected)]
        if item.task == "squad" and len(answer_sentences) == 1 and len(sentences) > 1:
            other_sentence = rng.choice(
                [sentence for sentence in sentences if sentence not in answer_sentences]
            )
            cases += [(question, answer_sentences[0], True), (question, other_sentence, False)]
        yield from (_create_answer(f"{item.task}-{SYNTHETIC_MODEL}", item, *case) for case in cases)
