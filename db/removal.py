"""Deletes model runs from an audit, with their answers, verdicts and labels."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, func, select, update

from db import audits
from db.audits import ModelRunRecord
from db.schema import answers, labels, model_runs, questions, reference_edits, scorings, uploads, verdicts
from db.uploads import OVERHEAD_BYTES_PER_ANSWER


def delete_model_runs(connection: Connection, audit_id: str, runs: Sequence[ModelRunRecord]) -> None:
    """The other runs keep their verdicts. A task that has no run left is deleted too."""
    run_ids, task_ids = [run.id for run in runs], {run.task_id for run in runs}
    answer_ids = select(answers.c.id).where(answers.c.model_run_id.in_(run_ids))
    _reassign_reference_edits(connection, audit_id, run_ids)
    connection.execute(
        delete(labels).where(labels.c.audit_id == audit_id, labels.c.answer_id.in_(answer_ids))
    )
    scoring_ids = select(scorings.c.id).where(scorings.c.task_id.in_(task_ids))
    connection.execute(
        delete(verdicts).where(verdicts.c.scoring_id.in_(scoring_ids), verdicts.c.answer_id.in_(answer_ids))
    )
    for run in runs:
        _subtract_from_upload(connection, run)
    # The answers are deleted by their foreign key.
    connection.execute(delete(model_runs).where(model_runs.c.id.in_(run_ids)))
    for task_id in task_ids - {run.task_id for run in audits.list_model_runs(connection, audit_id)}:
        audits.delete_task(connection, task_id)


def _subtract_from_upload(connection: Connection, run: ModelRunRecord) -> None:
    upload = connection.execute(select(uploads).join(model_runs).where(model_runs.c.id == run.id)).one()
    length = connection.scalar(select(func.sum(answers.c.length)).where(answers.c.model_run_id == run.id))
    values = {
        "answer_count": upload.answer_count - run.answer_count,
        "size": upload.size - int(length or 0) - run.answer_count * OVERHEAD_BYTES_PER_ANSWER,
    }
    if upload.origin:
        values["origin"] = upload.origin | {
            "removed_models": sorted({*upload.origin["removed_models"], run.model})
        }
    connection.execute(update(uploads).where(uploads.c.id == upload.id).values(values))


def _reassign_reference_edits(connection: Connection, audit_id: str, run_ids: Sequence[int]) -> None:
    """An edit identifies its question by one answer, so it moves to an answer that remains."""
    source = answers.join(model_runs).join(questions, questions.c.id == answers.c.question_id)
    is_in_audit = reference_edits.c.audit_id == audit_id
    edited = select(answers.c.id, model_runs.c.task_id, questions.c.key).select_from(source)
    edited = edited.where(
        answers.c.id.in_(select(reference_edits.c.answer_id).where(is_in_audit)), model_runs.c.id.in_(run_ids)
    )
    for answer_id, task_id, key in connection.execute(edited).all():
        remaining = select(func.min(answers.c.id)).select_from(source).where(model_runs.c.id.not_in(run_ids))
        new_id = connection.scalar(remaining.where(model_runs.c.task_id == task_id, questions.c.key == key))
        statement = update(reference_edits).values(answer_id=new_id) if new_id else delete(reference_edits)
        connection.execute(statement.where(is_in_audit, reference_edits.c.answer_id == answer_id))
