"""Queries on the edits that a user made to suspect references."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, insert, select

from db.bulk import match_any
from db.schema import reference_edits


class ReferenceAction(StrEnum):
    # `value` is correct as well as the reference.
    ACCEPT = "accept"
    # `value` is correct instead of the reference.
    REPLACE = "replace"
    EXCLUDE = "exclude"


class ReferenceEdit(NamedTuple):
    # An answer to the edited question, and the value that was extracted from it.
    answer_id: int
    action: ReferenceAction
    value: str


def list_edits(connection: Connection, audit_id: str) -> list[ReferenceEdit]:
    query = select(*reference_edits.c[ReferenceEdit._fields]).where(reference_edits.c.audit_id == audit_id)
    rows = connection.execute(query.order_by(reference_edits.c.answer_id)).all()
    return [ReferenceEdit(answer_id, ReferenceAction(action), value) for answer_id, action, value in rows]


def insert_edit(connection: Connection, audit_id: str, edit: ReferenceEdit) -> None:
    connection.execute(insert(reference_edits), {"audit_id": audit_id, **edit._asdict()})


def delete_edits(connection: Connection, audit_id: str, answer_ids: Collection[int]) -> None:
    is_listed = match_any(connection, reference_edits.c.answer_id, answer_ids)
    connection.execute(delete(reference_edits).where(reference_edits.c.audit_id == audit_id, is_listed))
