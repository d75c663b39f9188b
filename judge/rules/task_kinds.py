"""Infers the kind of an ambiguous reference, such as `[1, 2]` or `10115`, from the rest of its task."""

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from judge.rules.comparators.identifier import is_code
from judge.rules.comparators.literal import parse_literal
from judge.rules.reference import parse_reference
from judge.types import AnswerKind, AnswerType, Kind, Question

MIN_EVIDENCE_COUNT = 5


class _KindRule(NamedTuple):
    kind: AnswerKind
    # Matches a reference that is evidently of `kind`.
    is_evident: Callable[[str], object]
    # Matches a reference that may be of `kind`, although it has another kind in isolation.
    is_ambiguous: Callable[[str], object]
    # The share of the task's references that must be evident.
    min_share: float


def _is_quoted_literal(reference: str) -> bool:
    return bool(re.match(r"""[\[{( ]*['"]|\[ ?\[""", reference) and parse_literal(reference))


def _is_numeric_container(reference: str) -> bool:
    return bool(re.fullmatch(r"[\[({][-\d., ]*[\])}]", reference) and parse_literal(reference))


def _is_label_list(reference: str) -> bool:
    return bool(re.fullmatch(r"[A-J](?:(?:, ?| )?[A-J]){2,}", reference))


def _is_ordering(reference: str) -> bool:
    """Return whether `reference` lists labels in an order that the key of a multi-select would not have."""
    if not _is_label_list(reference):
        return False
    labels = re.findall("[A-J]", reference)
    return labels != sorted(set(labels))


def _is_sorted_label_list(reference: str) -> bool:
    return _is_label_list(reference) and not _is_ordering(reference)


# In order of precedence.
_RULES = (
    _KindRule(AnswerType.SEQUENCE, _is_ordering, _is_sorted_label_list, 0.5),
    _KindRule(
        Kind.CHOICE, re.compile("[A-J]").fullmatch, re.compile("[K-Z]|(?=..)A?B?C?D?E?F?G?").fullmatch, 0.5
    ),
    _KindRule(AnswerType.LITERAL, _is_quoted_literal, _is_numeric_container, 0.5),
    # Only a tenth of postal codes have the leading zero that no count has.
    _KindRule(AnswerType.IDENTIFIER, re.compile(r"0\d{3,}").fullmatch, re.compile(r"\d{4,}").fullmatch, 0.05),
    _KindRule(AnswerType.IDENTIFIER, is_code, re.compile(r"\d{4,}").fullmatch, 0.7),
)


def infer_task_kinds(questions: Collection[Question]) -> dict[Question, AnswerKind]:
    """Return the kind of each ambiguous question of one task. The order of `questions` has no effect."""
    unstated = [question for question in questions if question.kind is None and not question.choices]
    kinds: dict[Question, AnswerKind] = {}
    for rule in _RULES:
        ambiguous = [question for question in unstated if all(map(rule.is_ambiguous, question.references))]
        if not ambiguous:
            continue
        evidence_count = sum(bool(rule.is_evident(question.references[0])) for question in questions)
        if evidence_count >= max(MIN_EVIDENCE_COUNT, rule.min_share * len(questions)):
            for question in ambiguous:
                if parse_reference(question).kind is not rule.kind:
                    kinds.setdefault(question, rule.kind)
    return kinds
