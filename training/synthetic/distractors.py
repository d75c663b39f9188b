"""Text outputs that mention both the reference and a distractor. Only the phrasing determines the label."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from random import Random

from judge.rules.matching import Mention, find_mentions
from judge.rules.normalization import tokenize_words
from judge.rules.reference import parse_reference
from judge.types import Answer, Kind, Question
from training.synthetic.answer_forms import AnswerSampler
from training.synthetic.sources import (
    PROPER_NOUN,
    SYNTHETIC_MODEL,
    PoolQuestion,
    sample_phrase,
    split_sentences,
)

_REMARK_TASK = "in-passing"
_MAX_DISTRACTOR_LENGTH = 40
_MAX_SENTENCE_LENGTH = 220
_BULLETS = ("- {item}", "- {item}", "* {item}", "• {item}", "{number}. {item}", "{number}) {item}", "{item}")
_SEPARATORS = (", ", ", ", ", ", "; ", " or ", " / ")
_REMARK_RULES = {"who": "name_remark", "when": "date_remark"}
_QUESTION_WORD = re.compile(r"\b(?:who|when|how many)\b", re.IGNORECASE)
_YEAR = re.compile(r"\b(?:1[5-9]|20)\d\d\b")
# The text that precedes an alias of the answer, or another item of a list answer.
_ALIAS_PREFIX = re.compile(r"(?:\b(?:as|or|and|called|named|name|of)|[(,]) ?(?:the )?\W?$")


def generate_guess_list_answers(pool: Sequence[PoolQuestion], rng: Random) -> Iterator[Answer]:
    """Yield lists of guesses, which are incorrect, and the same lists followed by a selection."""
    pool = [item for item in pool if parse_reference(item.question).kind is Kind.TEXT]
    references_by_word = _group_references(item.question for item in pool)
    for item in pool:
        is_same_type = rng.random() < 0.5
        word = _find_question_word(item.question) if is_same_type else rng.choice(sorted(references_by_word))
        sampler = AnswerSampler(item.question, rng.choices(references_by_word[word], k=8), rng)
        samples = [sampler.sample_incorrect_answer() for _ in range(rng.choice([2, 2, 3, 5]))]
        distractors = list(dict.fromkeys(filter(None, samples)))
        if len(distractors) < 2:
            continue
        correct = sampler.sample_correct_answer()
        list_text = _render_list(rng.sample([correct, *distractors], len(distractors) + 1), rng)
        cases = [(sample_phrase("guesses", rng, X=list_text), False)]
        if rng.random() < 0.3:
            selection = rng.choice([correct, correct, distractors[0]])
            guesses = sample_phrase("guesses", rng, X=list_text)
            cases.append((f"{guesses}\n{sample_phrase('selection', rng, X=selection)}", selection == correct))
        if rng.random() < 0.3:
            cases.append((sample_phrase("aside", rng, X=correct), True))
        if len(items := _get_list_answer(item.question)) > 2:
            cases.append((_render_list(rng.sample(items, rng.randint(3, len(items))), rng), True))
        for output, label in cases:
            yield Answer(SYNTHETIC_MODEL, "guesses", item.id, item.question, output, label=label)


def generate_remark_answers(correct_answers: Sequence[Answer], rng: Random) -> Iterator[Answer]:
    """Add a remark to the first sentence of each output. The reference is in the sentence or the remark."""
    references_by_word = _group_references(answer.question for answer in correct_answers)
    for answer in correct_answers:
        sentence = (split_sentences(answer.output) or [answer.output])[0]
        word, mention = _find_question_word(answer.question), _find_single_mention(answer, sentence)
        sampler = AnswerSampler(answer.question, rng.choices(references_by_word[word], k=4), rng)
        distractor = sampler.sample_incorrect_answer()
        if not mention or not distractor or len(sentence) > _MAX_SENTENCE_LENGTH or word == "how many":
            continue
        prefix, suffix = sentence[: mention.start], sentence[mention.end :]
        correct = sentence[mention.start : mention.end]
        prediction, other = rng.sample([correct, distractor], 2)
        inline, trailing, leading = (
            sample_phrase(rule, rng, Y=other)
            for rule in (_REMARK_RULES.get(word, "generic_remark"), "trailing_remark", "leading_remark")
        )
        outputs = [
            f"{(prefix + prediction + suffix).rstrip('.')}. {trailing}",
            f"{leading} {_lowercase_first(prefix)}{prediction}{suffix}",
            *[f"{prefix}{prediction}, {_lowercase_first(inline)}{',' * suffix.startswith(' ')}{suffix}"] * 3,
        ]
        yield replace(answer, task=_REMARK_TASK, output=rng.choice(outputs), label=prediction == correct)


def generate_swapped_reference_answers(correct_answers: Sequence[Answer], rng: Random) -> Iterator[Answer]:
    """Use another name or year in each output as the reference. Each question must have only one answer."""
    for answer in correct_answers:
        text = " ".join(split_sentences(answer.output)[:2])
        if not (mention := _find_single_mention(answer, text)):
            continue
        excluded_words = set(tokenize_words(" ".join([answer.question.text, *answer.question.references])))
        pattern = _YEAR if _YEAR.search(text[mention.start : mention.end]) else PROPER_NOUN
        distractors = [
            match[0]
            for match in pattern.finditer(text)
            if excluded_words.isdisjoint(tokenize_words(match[0]))
            and min(abs(match.start() - mention.end), abs(mention.start - match.end())) > 12
            and not _ALIAS_PREFIX.search(text[: match.start()])
        ]
        if distractors:
            swapped = replace(answer.question, references=(rng.choice(distractors),))
            yield replace(answer, task=_REMARK_TASK, output=text)
            yield replace(answer, task=_REMARK_TASK, question=swapped, output=text, label=False)


def _find_question_word(question: Question) -> str:
    match = _QUESTION_WORD.search(question.text)
    return match[0].lower() if match else ""


def _group_references(questions: Iterable[Question]) -> dict[str, list[str]]:
    """Group short references by question word, for distractors of a matching type: names for "who"."""
    references_by_word = defaultdict(list)
    for question in questions:
        if len(question.references[0]) < _MAX_DISTRACTOR_LENGTH:
            references_by_word[_find_question_word(question)].append(question.references[0])
    return references_by_word


def _get_list_answer(question: Question) -> list[str]:
    """Return the references if `question` is plural, in which case listing them is correct."""
    is_plural = re.match(r"(?:who|what|which)(?: \w+){0,3} (?:are|were)\b", question.text)
    return list(question.references[:6]) if is_plural else []


def _render_list(items: list[str], rng: Random) -> str:
    if rng.random() < 0.35:
        bullet = rng.choice(_BULLETS)
        lines = (bullet.format(number=number, item=item) for number, item in enumerate(items, 1))
        return "\n".join(["", *lines, ""])
    separator = rng.choice(_SEPARATORS)
    last_separator = rng.choice([", ", ", ", " or ", ", or ", " and "]) if separator == ", " else separator
    return separator.join(items[:-1]) + last_separator + items[-1]


def _find_single_mention(answer: Answer, text: str) -> Mention | None:
    expected = parse_reference(answer.question)
    mentions = find_mentions(text, expected) if expected.kind is Kind.TEXT else []
    return mentions[0] if len(mentions) == 1 else None


def _lowercase_first(text: str) -> str:
    return text[:1].lower() + text[1:]
