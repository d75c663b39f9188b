"""Queries on audits, tasks and model runs.

Only `get_audit` and `lock_audit` check the owner, so call one of them first for any user-supplied id.
"""

import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, func, insert, select, update

from db.database import NotFoundError
from db.schema import audits, model_runs, tasks, uploads
from judge.markers import Markers
from judge.methods import JudgeSettings, Method


class AuditRecord(NamedTuple):
    id: str
    name: str
    created_at: float
    methods: tuple[Method, ...]
    settings: JudgeSettings
    failures: dict[Method, str]
    scoring_generation: int
    revision: int


class TaskRecord(NamedTuple):
    id: int
    name: str
    markers: Markers


class ModelRunRecord(NamedTuple):
    id: int
    model: str
    task: str
    task_id: int
    answer_count: int


class UploadRecord(NamedTuple):
    sources: list[str]
    notes: list[str]


class StorageUsage(NamedTuple):
    audit_count: int
    answer_count: int
    byte_count: int


# The JSON keys below are part of the storage format. They must not change when a field is renamed.
def _serialize_settings(settings: JudgeSettings) -> dict[str, Any]:
    return {
        "checkpoint": settings.checkpoint,
        "trust_remote_code": settings.trust_remote_code,
        "llm_model": settings.llm_model,
        "llm_url": settings.llm_url,
        "llm_max_requests": settings.llm_max_requests,
        "llm_max_tokens": settings.llm_max_tokens,
        "llm_concurrency": settings.llm_concurrency,
    }


def _parse_settings(stored: Mapping[str, Any]) -> JudgeSettings:
    """A key that an earlier release did not store has its default."""
    return JudgeSettings(*(_serialize_settings(JudgeSettings()) | dict(stored or {})).values())


def _serialize_markers(markers: Markers) -> dict[str, Any]:
    return {"presets": markers.presets, "pattern": markers.pattern}


def _parse_audit(row: Row) -> AuditRecord:
    return AuditRecord(
        row.id,
        row.name,
        row.created_at,
        tuple(map(Method, row.methods)),
        _parse_settings(row.settings),
        {Method(method): message for method, message in row.failures.items()},
        row._mapping[audits.c.scoring_generation],
        row.revision,
    )


def _match_audit(owner: str, audit_id: str) -> ColumnElement[bool]:
    return (audits.c.id == audit_id) & (audits.c.owner == owner)


def _require_audit(row: Row | None, audit_id: str) -> AuditRecord:
    if row is None:
        raise NotFoundError(f"There is no audit {audit_id!r}. It may have been deleted.")
    return _parse_audit(row)


def get_audit(connection: Connection, owner: str, audit_id: str) -> AuditRecord:
    query = select(audits).where(_match_audit(owner, audit_id))
    return _require_audit(connection.execute(query).first(), audit_id)


def lock_audit(connection: Connection, owner: str, audit_id: str) -> AuditRecord:
    """Increment the revision, which blocks other writers until the commit. Call it before any change."""
    statement = update(audits).where(_match_audit(owner, audit_id)).values(revision=audits.c.revision + 1)
    return _require_audit(connection.execute(statement.returning(audits)).first(), audit_id)


def list_audits(connection: Connection, owner: str) -> list[AuditRecord]:
    """Return the audits of `owner`, newest first."""
    query = select(audits).where(audits.c.owner == owner).order_by(audits.c.created_at.desc())
    return [_parse_audit(row) for row in connection.execute(query).all()]


def insert_audit(connection: Connection, owner: str, name: str) -> str:
    audit_id = secrets.token_hex(5)
    defaults = {"methods": [], "settings": {}, "failures": {}, "scoring_generation": 0, "revision": 0}
    connection.execute(
        insert(audits).values(id=audit_id, owner=owner, name=name, created_at=time.time(), **defaults)
    )
    return audit_id


def update_audit(connection: Connection, audit_id: str, **values: Any) -> None:
    if "settings" in values:
        values["settings"] = _serialize_settings(values["settings"])
    connection.execute(update(audits).where(audits.c.id == audit_id).values(**values))


def invalidate_scorings(connection: Connection, audit_id: str) -> None:
    """Start a new scoring generation. Every method is unfinished until it is scored again."""
    update_audit(connection, audit_id, scoring_generation=audits.c.scoring_generation + 1, failures={})


def delete_audit(connection: Connection, audit_id: str) -> None:
    """Orphan the audit's uploads and scorings. `uploads.delete_orphaned_rows` removes them."""
    connection.execute(delete(audits).where(audits.c.id == audit_id))


def list_tasks(connection: Connection, audit_id: str) -> list[TaskRecord]:
    rows = connection.execute(select(tasks).where(tasks.c.audit_id == audit_id).order_by(tasks.c.name)).all()
    return [
        TaskRecord(task_id, name, Markers(tuple(markers["presets"]), markers["pattern"]))
        for task_id, _, name, markers in rows
    ]


def insert_task(connection: Connection, audit_id: str, name: str, markers: Markers) -> int:
    statement = insert(tasks).values(audit_id=audit_id, name=name, markers=_serialize_markers(markers))
    return connection.execute(statement.returning(tasks.c.id)).scalar_one()


def update_task(connection: Connection, task_id: int, name: str, markers: Markers | None) -> None:
    """Leave the task's markers unchanged if `markers` is None."""
    statement = update(tasks).where(tasks.c.id == task_id).values(name=name)
    connection.execute(statement.values(markers=_serialize_markers(markers)) if markers else statement)


def delete_task(connection: Connection, task_id: int) -> None:
    connection.execute(delete(tasks).where(tasks.c.id == task_id))


def list_model_runs(connection: Connection, audit_id: str) -> list[ModelRunRecord]:
    query = select(*model_runs.c["id", "model"], *tasks.c["name", "id"], model_runs.c.answer_count)
    query = query.select_from(model_runs.join(tasks)).where(tasks.c.audit_id == audit_id)
    return [ModelRunRecord._make(row) for row in connection.execute(query.order_by(model_runs.c.id)).all()]


def update_model_runs(connection: Connection, run_ids: Sequence[int], **values: Any) -> None:
    connection.execute(update(model_runs).where(model_runs.c.id.in_(run_ids)).values(**values))


def list_uploads(connection: Connection, audit_id: str) -> list[UploadRecord]:
    query = select(*uploads.c["sources", "notes"]).where(uploads.c.audit_id == audit_id)
    return [UploadRecord(*row) for row in connection.execute(query.order_by(uploads.c.id)).all()]


def list_origins(connection: Connection, audit_id: str) -> list[dict[str, Any] | None]:
    """Return the origin of each upload that still has answers, oldest first."""
    query = select(uploads.c.origin).where(uploads.c.audit_id == audit_id, uploads.c.answer_count > 0)
    return list(connection.scalars(query.order_by(uploads.c.id)))


def move_uploads(connection: Connection, source_id: str, target_id: str) -> None:
    connection.execute(update(uploads).where(uploads.c.audit_id == source_id).values(audit_id=target_id))


def get_usage(connection: Connection, owner: str) -> StorageUsage:
    """Staged uploads are included, so that concurrent uploads cannot exceed a quota together."""
    audit_count = connection.execute(select(func.count()).where(audits.c.owner == owner)).scalar_one()
    totals = select(func.sum(uploads.c.answer_count), func.sum(uploads.c.size))
    answer_count, byte_count = connection.execute(totals.where(uploads.c.owner == owner)).one()
    return StorageUsage(audit_count, int(answer_count or 0), int(byte_count or 0))
