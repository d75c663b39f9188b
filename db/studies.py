"""Queries on score-range studies. Only `get_study` checks the owner of a user-supplied id."""

import secrets
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from db.bulk import insert_missing_rows
from db.database import NotFoundError
from db.schema import studies, study_items, study_log_probs


class StudyRecord(NamedTuple):
    id: str
    name: str
    digest: str
    plan: dict[str, Any]
    size: int
    fraction_done: float
    seconds_left: float | None
    finished: bool


class LogProbsRecord(NamedTuple):
    item: str
    aspect: str
    scale: str
    main: dict[str, Any]
    assistant: dict[str, Any]


_STUDY_QUERY = select(*studies.c[StudyRecord._fields[:-1]], studies.c.summary.is_not(None))


def get_study(connection: Connection, owner: str, study_id: str) -> StudyRecord:
    row = connection.execute(_STUDY_QUERY.where(studies.c.owner == owner, studies.c.id == study_id)).first()
    if row is None:
        raise NotFoundError(f"There is no study {study_id!r}. It may have been deleted.")
    return StudyRecord._make(row)


def list_studies(connection: Connection, owner: str) -> list[StudyRecord]:
    """Return the studies of `owner`, newest first."""
    query = _STUDY_QUERY.where(studies.c.owner == owner).order_by(studies.c.created_at.desc())
    return [StudyRecord._make(row) for row in connection.execute(query).all()]


def insert_study(
    connection: Connection, owner: str, items: Sequence[Mapping[str, Any]], **values: Any
) -> str:
    study_id = secrets.token_hex(5)
    connection.execute(
        insert(studies).values(id=study_id, owner=owner, created_at=time.time(), fraction_done=0, **values)
    )
    rows = [{"study_id": study_id, "position": index, "item": item} for index, item in enumerate(items)]
    connection.execute(insert(study_items), rows)
    return study_id


def update_study(connection: Connection, study_id: str, **values: Any) -> None:
    connection.execute(update(studies).where(studies.c.id == study_id).values(**values))


def delete_study(connection: Connection, study_id: str) -> None:
    connection.execute(delete(studies).where(studies.c.id == study_id))


def load_summary(connection: Connection, study_id: str) -> str | None:
    return connection.scalar(select(studies.c.summary).where(studies.c.id == study_id))


def load_items(connection: Connection, study_id: str) -> Sequence[dict[str, Any]]:
    query = select(study_items.c.item).where(study_items.c.study_id == study_id)
    return connection.scalars(query.order_by(study_items.c.position)).all()


def load_log_probs(connection: Connection, study_id: str) -> list[LogProbsRecord]:
    query = select(*study_log_probs.c[LogProbsRecord._fields]).where(study_log_probs.c.study_id == study_id)
    return [LogProbsRecord(*row) for row in connection.execute(query).all()]


def insert_log_probs(connection: Connection, study_id: str, rows: Sequence[Mapping[str, Any]]) -> None:
    insert_missing_rows(connection, study_log_probs, [{"study_id": study_id, **row} for row in rows])
