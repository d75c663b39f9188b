"""Filtering, text search and pagination of an audit's answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, Select, case, column, exists, false, func, or_, select

from db.answers import select_answers, select_answers_by_id
from db.audits import AuditRecord
from db.schema import UserText, answers, model_runs, questions, tasks, uploads
from db.verdicts import join_verdicts
from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD

ANY_CONFIDENCE = (0.5, 1.0)


class Flip(StrEnum):
    # Incorrect under the baseline and correct under the method.
    GAINED = "gained"
    LOST = "lost"
    EITHER = "either"


@dataclass(frozen=True)
class SearchFilter:
    baseline: Method
    method: Method
    threshold: float = DEFAULT_THRESHOLD
    model: str | None = None
    task: str | None = None
    # None also matches the answers that did not flip.
    flip: Flip | None = Flip.EITHER
    # Bounds on max(p, 1 - p), where p is the probability under `method`.
    confidence: tuple[float, float] = ANY_CONFIDENCE
    # A substring of the question, the references or the output, or a complete question id.
    text: str = ""
    # Matches only the answers whose verdict under `method` is uncertain.
    uncertain_only: bool = False


def search_answers(
    connection: Connection,
    audit: AuditRecord,
    search_filter: SearchFilter,
    offset: int,
    limit: int,
    candidate_ids: Sequence[int] | None = None,
) -> tuple[int, list[int]]:
    """Return the match count and one page of answer ids in input order, among `candidate_ids` if set."""
    if candidate_ids is None:
        query = select_answers(audit.id, answers.c.id)
    else:
        query = select_answers_by_id(connection, audit.id, candidate_ids, answers.c.id)
    query = _apply_filter(connection, query, audit, search_filter)
    page_query = query.add_columns(func.count().over()).order_by(answers.c.id).offset(offset).limit(limit)
    if rows := connection.execute(page_query).all():
        return rows[0][1], [row.id for row in rows]
    if offset == 0 and limit > 0:
        return 0, []
    return connection.execute(select(func.count()).select_from(query.subquery())).scalar_one(), []


def _apply_filter(
    connection: Connection, query: Select, audit: AuditRecord, search_filter: SearchFilter
) -> Select:
    probabilities: dict[Method, ColumnElement] = {Method.REPORTED: answers.c.reported}
    uncertain_flags: dict[Method, ColumnElement] = {Method.REPORTED: false()}
    methods = search_filter.baseline, search_filter.method
    for method in methods:
        if method not in probabilities:
            query, verdicts = join_verdicts(query, audit, method)
            probabilities[method], uncertain_flags[method] = verdicts.c.probability, verdicts.c.uncertain
    if search_filter.model is not None:
        query = query.where(model_runs.c.model == search_filter.model)
    if search_filter.task is not None:
        query = query.where(tasks.c.name == search_filter.task)
    if search_filter.flip:
        before, after = (
            _compute_credit(method, probabilities[method], search_filter.threshold) for method in methods
        )
        conditions = {Flip.GAINED: after > before, Flip.LOST: after < before, Flip.EITHER: after != before}
        query = query.where(conditions[search_filter.flip])
    if search_filter.confidence != ANY_CONFIDENCE:
        confidence = func.abs(probabilities[search_filter.method] - 0.5) + 0.5
        query = query.where(confidence.between(*search_filter.confidence))
    if search_filter.uncertain_only:
        query = query.where(uncertain_flags[search_filter.method])
    if text := search_filter.text.strip():
        query = query.where(_match_text(connection, audit.id, text))
    return query


def _compute_credit(method: Method, probability: ColumnElement, threshold: float) -> ColumnElement:
    """Return `Verdict.is_correct` as 0 or 1. For `reported`, return the grade, which may be NULL."""
    if method == Method.REPORTED:
        return probability
    return case(((probability >= threshold) & (probability > 0), 1), else_=0)


def _match_text(connection: Connection, audit_id: str, text: str) -> ColumnElement[bool]:
    is_sqlite = connection.dialect.name == "sqlite"

    def match_column(text_column: ColumnElement) -> ColumnElement[bool]:
        # SQLite's LIKE folds only ASCII letters, but is faster than the Python function `casefold`.
        if is_sqlite and not text.isascii():
            return func.instr(func.casefold(text_column), text.casefold()) > 0
        return text_column.icontains(text, autoescape=True)

    # Each alias is matched on its own, so that the syntax of the JSON array does not match.
    expand_array = func.json_each if is_sqlite else func.json_array_elements_text
    aliases = expand_array(questions.c.reference).table_valued(column("value", UserText))
    matches_question = or_(
        questions.c.key == text,
        match_column(questions.c.text),
        exists().select_from(aliases).where(match_column(aliases.c.value)),
    )
    question_ids = (
        select(questions.c.id).join(uploads).where(uploads.c.audit_id == audit_id, matches_question)
    )
    return answers.c.question_id.in_(question_ids) | match_column(answers.c.output)
