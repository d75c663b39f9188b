"""Decides whether two records have the same task and question.

Question texts may differ in their prompt template or in the order of their options.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import sha256
from itertools import product, starmap

from judge.rules.choices import Options, parse_leading_labels, parse_options
from judge.types import Question
from leaderboard.readers.errors import MATCH_BY_TEXT_HINT, ColumnMismatchError, InvalidValueError
from leaderboard.readers.types import Diagnostics

OPTION_LABEL = re.compile(
    r"(?<!\S)(?:\(?[A-Z]\)|[A-Z][.:](?=\s))|^[ \t]*\(?(?:[a-z]|\d\d?)[).](?=\s)", re.MULTILINE
)
TEMPLATE_MARKUP = re.compile(r"<\|[^\s<>]{1,40}\|>|<(?:start|end)_of_turn>|</?s>|<bos>|\[/?INST\]|<</?SYS>>")
# A line, a sentence or a heading such as "Question:".
SEGMENT_BOUNDARY = re.compile(r"\n|(?<=[.?!:])\s|(?<=。)")
# Operators and brackets are tokens, so that "2 + 2" differs from "2 * 2".
TOKEN = re.compile(r"\d+(?:\.\d+)?|[^\W\d]+|[-+*/^=<>%!|&~(){}\[\]]|[^\x00-\x7f\s“”‘’。、]")
ARTICLES = frozenset({"a", "an", "the"})
HEADING = re.compile(
    "q|question|answer|final|problem|solution|instruction|response|input|output|context|passage|options|choices"
    "|user|assistant|model|system|human"
)
INSTRUCTION_WORD = re.compile(
    r"\b(?:answer\w*|question\w*|problem|solve|solution|step|think|reason\w*|respon\w+|reply|format|boxed|output"
    r"|following|letter|options?|choices?|choose|pick|select|you|your|please|brief\w*|concise\w*|explain)\b",
    re.IGNORECASE,
)

type Segment = tuple[str, ...]


@lru_cache(maxsize=4096)
def get_task_key(name: str) -> str:
    """Return the key that all spellings of `name` share."""
    normalized = unicodedata.normalize("NFKC", name).casefold()
    # Cf holds the invisible characters, such as a zero-width space.
    return "".join(char for char in normalized if not char.isspace() and unicodedata.category(char) != "Cf")


class TaskNameResolver:
    """Resolves each spelling of a task to the first one seen. A name in `existing` resolves to itself."""

    def __init__(self, existing: Iterable[str] = ()) -> None:
        names = list(existing)
        self._existing = set(names)
        self._by_key = {get_task_key(name): name for name in reversed(names)}

    def resolve_name(self, name: str) -> str:
        return name if name in self._existing else self._by_key.setdefault(get_task_key(name), name)


@dataclass
class QuestionRegistry:
    """Assigns question ids, and rejects an id that is used for two different questions of a task."""

    diagnostics: Diagnostics
    # (task, id) -> the first question with that id, and its location.
    _first_occurrences: dict[tuple[str, str], tuple[Question, str]] = field(default_factory=dict)
    _interned: dict[Question, Question] = field(default_factory=dict)
    # A text hash or a shuffle key -> the id of the first such question.
    _text_ids: dict[Hashable, str] = field(default_factory=dict)

    def register_question(
        self, task: str, explicit_id: str, question: Question, location: str
    ) -> tuple[str, Question]:
        """Return the id of `question` and its interned instance."""
        if not explicit_id and not question.text:
            raise InvalidValueError("the row has neither a question nor an id to match it across models.")
        question = self._interned.setdefault(question, question)
        question_id = explicit_id or self._get_text_id(question)
        first, first_location = self._first_occurrences.setdefault((task, question_id), (question, location))
        if first is question:
            return question_id, question
        if not is_same_question(first, question):
            raise ColumnMismatchError(
                f"id {question_id!r} of task {task!r} is the question {_format_excerpt(question, first)}, "
                f"but at {first_location} it is {_format_excerpt(first, question)}. "
                "Use a separate `task` for each benchmark.",
                hints=[MATCH_BY_TEXT_HINT],
            )
        if _resolve_references(first) != _resolve_references(question):
            note = "the question's reference differs from an earlier row's. Each row uses its own reference."
            self.diagnostics.add_note(f"{task}, id {question_id}", note)
        return question_id, question

    def _get_text_id(self, question: Question) -> str:
        """Return one id for every order of the options that the text of `question` lists."""
        text_id = _hash_question(question)
        if text_id not in self._text_ids:
            options, references = parse_options(question.text), _resolve_references(question)
            # A list that contains no reference may be steps, whose order is part of the question.
            if options is None or not any(text.startswith(tuple(references)) for text in options.texts):
                return text_id
            # The characters distinguish questions that differ only in punctuation.
            characters = "".join(sorted(_collapse_whitespace(question.text)))
            shuffle_key = _get_shuffle_key(question.text)
            key = hash((shuffle_key, characters, question.context, *sorted(question.choices)))
            self._text_ids[text_id] = self._text_ids.setdefault((key, references), text_id)
        return self._text_ids[text_id]

    def report_row_number_ids(self, tasks: Container[str]) -> None:
        """Add a note for each of `tasks` in which most questions have several ids."""
        id_counts: dict[str, Counter[int]] = defaultdict(Counter)
        for (task, _), (question, _) in self._first_occurrences.items():
            if question.text and task in tasks:
                id_counts[task][id(question)] += 1
        for task, counts in id_counts.items():
            if 2 * sum(count > 1 for count in counts.values()) > len(counts):
                self.diagnostics.add_note(
                    f"Task {task}",
                    "most questions appear under several ids, and each id counts as another question. If the "
                    "ids are row numbers, map no column to `id` to match questions by their text.",
                )


def _hash_question(question: Question) -> str:
    """Include the context and choices, since many questions have the text "Which of these is true?"."""
    parts = (question.text, question.context, *sorted(question.choices))
    return sha256("\n".join(map(_collapse_whitespace, parts)).encode()).hexdigest()[:16]


def is_same_question(first: Question, second: Question) -> bool:
    """Whether the questions are equivalent. Their prompt templates may differ if their references agree."""
    if first == second:
        return True
    if not is_template_variant(first.context, second.context) or _has_different_choices(first, second):
        return False
    if _tokenize_text(first.text) == _tokenize_text(second.text):
        return True
    shares_reference = not set(first.references).isdisjoint(second.references)
    if not shares_reference and _resolve_references(first).isdisjoint(_resolve_references(second)):
        return False
    is_shuffled = _get_shuffle_key(first.text) == _get_shuffle_key(second.text)
    return is_shuffled or is_template_variant(first.text, second.text)


def _has_different_choices(first: Question, second: Question) -> bool:
    """Whether most options differ. A corrected or an added option does not change the question."""
    first_set, second_set = (set(map(_tokenize_text, question.choices)) for question in (first, second))
    return 2 * len(first_set & second_set) < min(len(first_set), len(second_set))


def _resolve_references(question: Question) -> frozenset[str]:
    """Return the references with option labels replaced by the options' texts, which a shuffle preserves."""
    options = Options(question.choices) if question.choices else parse_options(question.text)
    if options is None:
        return frozenset(question.references)
    resolved = set()
    for reference in question.references:
        indexes, _ = parse_leading_labels(reference, options)
        # `parse_options` keeps only the first line of the last option.
        first_lines = sorted(options.texts[index].partition("\n")[0].strip() for index in indexes)
        resolved.add("\n".join(first_lines) or reference)
    return frozenset(resolved)


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _format_excerpt(question: Question, other: Question) -> str:
    """Quote `question` around its first difference from `other`."""
    from rapidfuzz.distance import Prefix

    text, other_text = (
        _collapse_whitespace(" ".join((item.context, item.text, *item.choices))) for item in (question, other)
    )
    start = max(0, min(Prefix.similarity(text, other_text) - 40, len(text) - 100))
    excerpt = f"{'…' if start else ''}{text[start : start + 100]}{'…' if start + 100 < len(text) else ''}"
    return f'"{excerpt}" (reference "{question.references[0][:40]}")'


def _tokenize_text(text: str) -> Segment:
    """Return the words, numbers and operators of `text`, without case, articles and punctuation."""
    tokens = TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())
    return tuple(token for token in tokens if token not in ARTICLES)


def _get_shuffle_key(text: str) -> tuple[Segment, tuple[Segment, ...]]:
    """Return a key that is equal for texts that differ only in the order of their options."""
    stem, *options = OPTION_LABEL.split(text)
    lines = (_tokenize_text(line) for option in options for line in option.splitlines())
    return _tokenize_text(stem), tuple(sorted(filter(None, lines)))


def is_template_variant(first: str, second: str) -> bool:
    """Whether the texts contain one question, and differ only in headings, instructions or added examples."""
    shorter, longer = sorted(map(_collapse_whitespace, (first, second)), key=len)
    if not shorter or _tokenize_text(first) == _tokenize_text(second) or _contains_sentence(longer, shorter):
        return True
    left, right = _split_segments(first), _split_segments(second)
    left_only, right_only = left.keys() - right.keys(), right.keys() - left.keys()
    if left_only and right_only:
        # Instructions may differ, provided that one text contains all other segments of the other.
        contents = [{segment for segment in segments if not segments[segment]} for segments in (left, right)]
        is_contained = contents[0] <= right.keys() or contents[1] <= left.keys()
        if not (all(contents) and is_contained) or any(
            starmap(_is_slot_variant, product(left_only, right_only))
        ):
            return False
    return bool(left and right) and _has_same_order(first, second)


def _is_slot_variant(first: Segment, second: Segment) -> bool:
    """Whether the segments are one sentence template filled with different values."""
    shared, different = set(first) & set(second), set(first) ^ set(second)
    return len(shared) > len(different) and not INSTRUCTION_WORD.search(" ".join(different))


def _contains_sentence(text: str, sentence: str) -> bool:
    """Whether `sentence` occurs in `text` and ends there as it does alone: "2 + 2" is not in "2 + 2 * 1"."""
    before, match, after = text.rpartition(sentence)
    starts_word = not before[-1:].isalnum() and before[-1:] not in ("-", ".")
    ends_sentence = sentence[-1] in "?？。" or not after or (sentence[-1] in ".!" and after[0] == " ")
    return bool(match) and starts_word and ends_sentence and not before.rstrip()[-1:].isdigit()


def _split_segments(text: str) -> dict[Segment, bool]:
    """Return the segments of `text` in order, each with whether it is an instruction."""
    text = OPTION_LABEL.sub("\n", TEMPLATE_MARKUP.sub("\n", unicodedata.normalize("NFKC", text)))
    segments = {}
    for part in map(str.strip, SEGMENT_BOUNDARY.split(text)):
        tokens = _tokenize_text(part)
        if not all(map(HEADING.fullmatch, tokens)):
            segments[tokens] = bool(INSTRUCTION_WORD.search(part)) and not re.search(r"\d|\?$", part)
    return segments


def _has_same_order(first: str, second: str) -> bool:
    """Whether the shared segments before the options are in the same order, ignoring instructions."""
    left, right = (_split_segments(OPTION_LABEL.split(text)[0]) for text in (first, second))
    left_order = [segment for segment in left if right.get(segment) is False]
    return left_order == [segment for segment in right if left.get(segment) is False]
