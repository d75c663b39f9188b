"""Queries on answers, questions and manual labels."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, Select, delete, func, insert, select

from db.bulk import match_any, read_columns
from db.schema import answers, labels, model_runs, questions, tasks, uploads
from judge.types import ANSWER_KINDS, Answer, FinishReason, Question, Tolerance


class QuestionRecord(NamedTuple):
    # The question's id in the input file.
    key: str
    digest: str
    question: Question


class OutputRecord(NamedTuple):
    answer_id: int
    question_id: int
    digest: str
    output: str
    finish_reason: FinishReason | None


class LabelRecord(NamedTuple):
    id: int
    answer_id: int
    correct: bool
    source: str


def select_answers(audit_id: str, *columns: Any) -> Select:
    query = select(*columns).select_from(tasks.join(model_runs).join(answers))
    return query.where(tasks.c.audit_id == audit_id)


def select_answers_by_id(
    connection: Connection, audit_id: str, answer_ids: Sequence[int], *columns: Any
) -> Select:
    query = select(*columns).select_from(answers.join(model_runs).join(tasks))
    # The expression has no index, so SQLite looks up `answer_ids` instead of scanning the audit.
    is_in_audit = tasks.c.audit_id.concat("") == audit_id
    return query.where(match_any(connection, answers.c.id, answer_ids), is_in_audit)


def load_answer_columns(connection: Connection, audit_id: str, *names: str) -> dict[str, list[Any]]:
    columns = [model_runs.c.task_id if name == "task_id" else answers.c[name] for name in names]
    return read_columns(connection, select_answers(audit_id, *columns))


def load_reported_answer_lengths(connection: Connection, audit_id: str) -> dict[str, list[Any]]:
    """Return `id` and `length` for the answers that the harness rejected and recorded an extraction for."""
    query = select_answers(audit_id, answers.c.id, func.length(answers.c.reported_answer).label("length"))
    return read_columns(
        connection, query.where(answers.c.reported == 0, answers.c.reported_answer.is_not(None))
    )


def load_metadata(connection: Connection, audit_id: str) -> dict[int, dict[str, str]]:
    """Return the metadata of the answers that have any, by id. Equal objects are shared."""
    query = select_answers(audit_id, *answers.c["id", "metadata"]).where(answers.c.metadata.is_not(None))
    columns = read_columns(connection, query)
    objects = {text: orjson.loads(text) for text in set(columns["metadata"])}
    return dict(zip(columns["id"], map(objects.__getitem__, columns["metadata"]), strict=True))


def load_answers(connection: Connection, audit_id: str, answer_ids: Sequence[int]) -> dict[int, Answer]:
    """Return the answers by id. Ids that belong to another audit are omitted."""
    columns = answers.c["id", "question_id", "output", "reported", "graded", "label"]
    details = answers.c["finish_reason", "reported_answer", "metadata"]
    query = select_answers_by_id(
        connection, audit_id, answer_ids, columns, details, model_runs.c.model, tasks.c.name
    )
    rows = connection.execute(query).all()
    records = load_questions(connection, {row.question_id for row in rows})
    answers_by_id = {}
    for answer_id, question_id, output, reported, is_graded, label, *others in rows:
        reason, extracted, metadata, model, task = others
        key, _, question = records[question_id]
        answers_by_id[answer_id] = Answer(
            model,
            task,
            key,
            question,
            output,
            reported if is_graded else reported > 0,
            label,
            finish_reason=reason and FinishReason(reason),
            reported_answer=extracted,
            metadata=metadata and orjson.loads(metadata),
        )
    return answers_by_id


def load_outputs(connection: Connection, answer_ids: Sequence[int]) -> list[OutputRecord]:
    query = select(*answers.c["id", "question_id", "digest", "output", "finish_reason"])
    query = query.where(match_any(connection, answers.c.id, answer_ids))
    rows = connection.execute(query.order_by(answers.c.question_id, answers.c.id)).all()
    return [
        OutputRecord(answer_id, question_id, digest, output, reason and FinishReason(reason))
        for answer_id, question_id, digest, output, reason in rows
    ]


def sample_outputs(connection: Connection, run_ids: Collection[int], count: int) -> dict[int, list[str]]:
    """Return up to `count` outputs per run id. Selection by digest is independent of the row order."""
    outputs: dict[int, list[str]] = {run_id: [] for run_id in run_ids}
    rank = (
        func.row_number().over(partition_by=answers.c.model_run_id, order_by=answers.c.digest).label("rank")
    )
    ranked = (
        select(answers.c.id, rank).where(match_any(connection, answers.c.model_run_id, run_ids)).subquery()
    )
    sample = select(ranked.c.id).where(ranked.c.rank <= count)
    query = select(*answers.c["model_run_id", "output"]).where(answers.c.id.in_(sample))
    for run_id, output in connection.execute(query):
        outputs[run_id].append(output)
    return outputs


def load_question_keys(connection: Connection, audit_id: str) -> dict[str, list[Any]]:
    query = select(*questions.c["id", "key"]).join(uploads).where(uploads.c.audit_id == audit_id)
    return read_columns(connection, query)


def load_questions(connection: Connection, question_ids: Collection[int]) -> dict[int, QuestionRecord]:
    query = select(questions).where(match_any(connection, questions.c.id, question_ids))
    records = {}
    for row in connection.execute(query.order_by(questions.c.id)).all():
        kind = row.kind and ANSWER_KINDS[row.kind]
        tolerance = row.tolerance and Tolerance.from_text(row.tolerance)
        question = Question(row.text, tuple(row.reference), tuple(row.choices), row.context, kind, tolerance)
        records[row.id] = QuestionRecord(row.key, row.digest, question)
    return records


def list_run_questions(connection: Connection, run_ids: Sequence[int]) -> list[QuestionRecord]:
    query = select(answers.c.question_id).where(answers.c.model_run_id.in_(run_ids)).distinct()
    return list(load_questions(connection, connection.scalars(query).all()).values())


def insert_label(connection: Connection, audit_id: str, answer_id: int, correct: bool, source: str) -> None:
    row = {"audit_id": audit_id, "answer_id": answer_id, "correct": correct, "source": source}
    connection.execute(insert(labels), row)


def delete_labels(connection: Connection, audit_id: str, label_ids: Collection[int]) -> None:
    connection.execute(delete(labels).where(labels.c.audit_id == audit_id, labels.c.id.in_(label_ids)))


def list_labels(connection: Connection, audit_id: str) -> list[LabelRecord]:
    """Return the manual labels, oldest first."""
    query = select(*labels.c[LabelRecord._fields]).where(labels.c.audit_id == audit_id)
    return [LabelRecord(*row) for row in connection.execute(query.order_by(labels.c.id)).all()]
