"""Queries on scorings and their verdicts. A scoring is one version of one method on one task."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, Select, delete, select, update

from db.answers import OutputRecord, select_answers_by_id
from db.audits import AuditRecord, update_audit
from db.bulk import insert_missing_rows, insert_tuples, match_any, read_columns
from db.schema import answers, audits, model_runs, questions, scorings, tasks, verdicts
from judge.methods import Method
from judge.text import sanitize_text
from judge.types import PROBABILITY_DECIMALS, Reason, Verdict

_VERDICT_KEYS = ("probability", "reason", "extracted", "span_start", "span_end", "cut", "uncertain")


class ScoringRecord(NamedTuple):
    id: int
    task: str
    version: str


def _parse_verdict(values: Sequence[Any]) -> Verdict:
    probability, reason, extracted, start, end, is_truncated, is_uncertain = values
    span = None if start is None else (start, end)
    return Verdict(probability, Reason(reason), extracted, span, is_truncated, is_uncertain)


def _serialize_verdict(verdict: Verdict) -> tuple:
    probability = round(verdict.probability, PROBABILITY_DECIMALS)
    extracted = verdict.extracted and sanitize_text(verdict.extracted)
    span = verdict.span or (None, None)
    return probability, verdict.reason.value, extracted, *span, verdict.cut, verdict.uncertain


def _match_audit(audit_id: str) -> ColumnElement[bool]:
    return scorings.c.task_id.in_(select(tasks.c.id).where(tasks.c.audit_id == audit_id))


def start_scorings(
    connection: Connection, audit_id: str, method: str, versions: Mapping[int, str]
) -> dict[int, int]:
    """Create or resume a scoring for each task id in `versions`, and return the scoring ids by task id.

    Unfinished scorings of other versions are orphaned. Finished ones remain until `finish_scorings`.
    """
    rows = [
        {"task_id": task_id, "method": method, "version": version} for task_id, version in versions.items()
    ]
    insert_missing_rows(connection, scorings, rows)
    matches_method = _match_audit(audit_id) & (scorings.c.method == method)
    stored = connection.execute(select(scorings).where(matches_method)).all()
    scoring_ids = {row.task_id: row.id for row in stored if row.version == versions.get(row.task_id)}
    is_obsolete = scorings.c.generation.is_(None) & scorings.c.id.not_in(scoring_ids.values())
    connection.execute(update(scorings).where(matches_method, is_obsolete).values(task_id=None))
    return scoring_ids


def finish_scorings(
    connection: Connection, audit: AuditRecord, method: str, scoring_ids: Collection[int]
) -> None:
    """Mark `scoring_ids` as finished, and orphan the other scorings of `method` on all tasks."""
    statement = update(scorings).where(_match_audit(audit.id), scorings.c.method == method)
    is_current = scorings.c.id.in_(scoring_ids)
    connection.execute(statement.where(is_current).values(generation=audit.scoring_generation))
    connection.execute(statement.where(~is_current).values(task_id=None))


def list_finished_scorings(connection: Connection, audit: AuditRecord) -> dict[Method, list[ScoringRecord]]:
    """Return the scorings of each finished method, in the order of `Method`."""
    query = select(*scorings.c["method", "id"], tasks.c.name, scorings.c.version).join_from(scorings, tasks)
    query = query.where(tasks.c.audit_id == audit.id, scorings.c.generation == audit.scoring_generation)
    by_method: dict[str, list[ScoringRecord]] = {}
    for method, *values in connection.execute(query.order_by(scorings.c.id)).all():
        by_method.setdefault(method, []).append(ScoringRecord(*values))
    return {method: by_method[method] for method in Method if method in by_method and method in audit.methods}


def advance_generation(connection: Connection, audit: AuditRecord) -> None:
    """Increment the generation of `audit` and of its finished scorings, which invalidates cached tables."""
    generation = audit.scoring_generation
    statement = update(scorings).where(_match_audit(audit.id), scorings.c.generation == generation)
    connection.execute(statement.values(generation=generation + 1))
    update_audit(connection, audit.id, scoring_generation=generation + 1)


def find_reusable_scorings(connection: Connection, owner: str, method: str, version: str) -> Sequence[int]:
    """Search only the audits of `owner`. Reuse across owners would reveal uploads through timing."""
    query = select(scorings.c.id).select_from(scorings.join(tasks).join(audits))
    query = query.where(audits.c.owner == owner, scorings.c.method == method, scorings.c.version == version)
    return connection.scalars(query).all()


def load_reusable_verdicts(
    connection: Connection, scoring_ids: Sequence[int], question_digests: Set[str], digests: Set[str]
) -> dict[str, Verdict]:
    """Return stored verdicts by answer digest. Undecided verdicts are excluded, so that they are retried."""
    question_ids = select(questions.c.id).where(match_any(connection, questions.c.digest, question_digests))
    query = select(verdicts.c.digest, *verdicts.c[_VERDICT_KEYS]).where(
        verdicts.c.scoring_id.in_(scoring_ids),
        verdicts.c.question_id.in_(question_ids),
        match_any(connection, verdicts.c.digest, digests),
        verdicts.c.reason != Reason.UNDECIDED.value,
    )
    return {digest: _parse_verdict(values) for digest, *values in connection.execute(query).all()}


def insert_verdicts(
    connection: Connection, scoring_id: int, outputs: Iterable[OutputRecord], by_digest: Mapping[str, Verdict]
) -> int:
    """Return the number of inserted verdicts. An answer that already has one is skipped."""
    rows = [
        (scoring_id, question_id, answer_id, digest, *_serialize_verdict(by_digest[digest]))
        for answer_id, question_id, digest, *_ in outputs
    ]
    keys = ("scoring_id", "question_id", "answer_id", "digest", *_VERDICT_KEYS)
    return insert_tuples(connection, verdicts, keys, rows)


def _match_outputs(
    connection: Connection, scoring_id: int, outputs: Sequence[OutputRecord]
) -> ColumnElement[bool]:
    return (
        (verdicts.c.scoring_id == scoring_id)
        & match_any(connection, verdicts.c.question_id, {record.question_id for record in outputs})
        # An expression has no index, so SQLite does not probe every pair of question and answer.
        & match_any(connection, verdicts.c.answer_id + 0, [record.answer_id for record in outputs])
    )


def delete_verdicts(
    connection: Connection, scoring_id: int, outputs: Sequence[OutputRecord], only_undecided: bool = False
) -> int:
    """Delete the verdicts on the answers in `outputs`, and return their count."""
    statement = delete(verdicts).where(_match_outputs(connection, scoring_id, outputs))
    if only_undecided:
        statement = statement.where(verdicts.c.reason == Reason.UNDECIDED.value)
    return connection.execute(statement).rowcount


def load_scoring_verdicts(
    connection: Connection, scoring_id: int, outputs: Sequence[OutputRecord]
) -> dict[str, Verdict]:
    """Return the verdicts of one scoring on the answers in `outputs`, by answer digest."""
    query = select(verdicts.c.digest, *verdicts.c[_VERDICT_KEYS])
    rows = connection.execute(query.where(_match_outputs(connection, scoring_id, outputs))).all()
    return {digest: _parse_verdict(values) for digest, *values in rows}


def load_uncertain_columns(connection: Connection, scoring_ids: Collection[int]) -> dict[str, list[Any]]:
    query = select(*verdicts.c["answer_id", "digest", "probability", "reason"])
    return read_columns(connection, query.where(verdicts.c.scoring_id.in_(scoring_ids), verdicts.c.uncertain))


def load_verdict_columns(connection: Connection, scoring_ids: Collection[int]) -> dict[str, list[Any]]:
    query = select(*verdicts.c["answer_id", "probability", "reason", "uncertain"])
    return read_columns(connection, query.where(verdicts.c.scoring_id.in_(scoring_ids)))


def load_extracted_columns(connection: Connection, scoring_ids: Collection[int]) -> dict[str, list[Any]]:
    query = select(*verdicts.c["answer_id", "digest", "extracted"])
    return read_columns(connection, query.where(verdicts.c.scoring_id.in_(scoring_ids)))


def get_decided_answer_ids(connection: Connection, scoring_ids: Collection[int]) -> list[int]:
    query = select(verdicts.c.answer_id).where(
        verdicts.c.scoring_id.in_(scoring_ids), verdicts.c.reason != Reason.UNDECIDED.value
    )
    return read_columns(connection, query)["answer_id"]


def load_verdicts(
    connection: Connection, audit: AuditRecord, method: str, answer_ids: Sequence[int]
) -> dict[int, Verdict]:
    """Return the verdicts of `method` by answer id. The result is empty if `method` is unfinished."""
    query = select_answers_by_id(connection, audit.id, answer_ids, answers.c.id)
    query, verdict_alias = join_verdicts(query, audit, method)
    rows = connection.execute(query.add_columns(*verdict_alias.c[_VERDICT_KEYS])).all()
    return {answer_id: _parse_verdict(values) for answer_id, *values in rows if values[0] is not None}


def join_verdicts(query: Select, audit: AuditRecord, method: str) -> tuple[Select, FromClause]:
    """Outer-join the finished verdicts of `method` to a query of answers. Return it and the joined alias."""
    scoring_alias, verdict_alias = scorings.alias(), verdicts.alias()
    query = query.outerjoin(
        scoring_alias,
        (scoring_alias.c.task_id == model_runs.c.task_id)
        & (scoring_alias.c.method == method)
        & (scoring_alias.c.generation == audit.scoring_generation),
    ).outerjoin(
        verdict_alias,
        (verdict_alias.c.scoring_id == scoring_alias.c.id)
        & (verdict_alias.c.question_id == answers.c.question_id)
        & (verdict_alias.c.answer_id == answers.c.id),
    )
    return query, verdict_alias
