"""Staged writes of answers, and garbage collection of orphaned rows.

An upload writes one batch per transaction. Its rows belong to no audit until `Upload.publish` commits.
"""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import Any

import orjson
from sqlalchemy import Column, ColumnElement, Connection, bindparam, delete, insert, select, text, update

from db.bulk import insert_tuples, match_any
from db.database import Database, StorageError
from db.schema import answers, model_runs, questions, scorings, uploads, verdicts
from judge.file_locks import hold_file_lock, is_file_locked
from judge.types import Answer, AnswerKind, Question

LEASE_SECONDS = 30 * 60
# The size of an answer's row, index entry and verdicts, excluding its text.
OVERHEAD_BYTES_PER_ANSWER = 400
DELETE_BATCH_SIZE = 5000
# Sleep for this fraction of each batch's duration, so that writers in SQLite's busy handler get the lock.
BATCH_SLEEP_RATIO = 0.25
_ANSWER_KEYS = [column.key for column in answers.c if not column.primary_key]
# The table's oid distinguishes the schemas of one PostgreSQL database.
_ADVISORY_KEY = "'uploads'::regclass::oid::int, CAST(:upload_id AS int)"


def _compute_digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


def _serialize_question(question: Question) -> bytes:
    """Return the input of the question's digest. Changing a key or the key order prevents verdict reuse."""
    return orjson.dumps(
        {
            "text": question.text,
            "references": question.references,
            "choices": question.choices,
            "context": question.context,
            "kind": question.kind,
        }
        | ({"tolerance": str(question.tolerance)} if question.tolerance else {})
    )


def _compute_answer_digest(question_digest: bytes, output: bytes, finish_reason: str | None) -> str:
    """The NUL separator cannot occur in a sanitized output."""
    return _compute_digest(
        question_digest + output + (f"\0{finish_reason}".encode() if finish_reason else b"")
    )


class Upload:
    def __init__(self, connection: Connection, owner: str) -> None:
        defaults = {"answer_count": 0, "size": 0, "sources": [], "notes": []}
        statement = insert(uploads).values(owner=owner, leased_until=time.time() + LEASE_SECONDS, **defaults)
        self.id: int = connection.execute(statement.returning(uploads.c.id)).scalar_one()
        # Both are keyed by (model, task).
        self.run_ids: dict[tuple[str, str], int] = {}
        self._answer_counts: Counter[tuple[str, str]] = Counter()
        # Maps (key, question) to the row id and the digest.
        self._questions: dict[tuple[str, Question], tuple[int, bytes]] = {}
        self._random = Random(self.id)
        self._byte_count = 0

    def write_batch(self, connection: Connection, batch: Sequence[Answer]) -> None:
        self._update_row(connection, leased_until=time.time() + LEASE_SECONDS)
        self._write_model_runs(connection, batch)
        self._write_questions(connection, batch)
        insert_tuples(connection, answers, _ANSWER_KEYS, [self._build_answer_row(answer) for answer in batch])
        self._update_row(connection, answer_count=self._answer_counts.total(), size=self._byte_count)

    def set_question_kinds(self, connection: Connection, kinds: Mapping[Question, AnswerKind]) -> None:
        """Store `kinds` in their questions, and recompute the digests that depend on them."""
        digests: dict[int, bytes] = {}
        for (_, question), (question_id, _) in self._questions.items():
            if kind := kinds.get(question):
                digest = _compute_digest(_serialize_question(replace(question, kind=kind)))
                statement = update(questions).where(questions.c.id == question_id)
                connection.execute(statement, {"kind": kind, "digest": digest})
                digests[question_id] = digest.encode()
        for run_id in self.run_ids.values():
            query = select(*answers.c["id", "question_id", "output", "finish_reason"]).where(
                answers.c.model_run_id == run_id, match_any(connection, answers.c.question_id, digests.keys())
            )
            rows = [
                {
                    "answer_id": answer_id,
                    "digest": _compute_answer_digest(digests[question_id], output.encode(), reason),
                }
                for answer_id, question_id, output, reason in connection.execute(query)
            ]
            if rows:
                connection.execute(update(answers).where(answers.c.id == bindparam("answer_id")), rows)

    def publish(
        self,
        connection: Connection,
        audit_id: str,
        sources: list[str],
        notes: list[str],
        origin: dict[str, Any] | None,
    ) -> None:
        self._update_row(
            connection, audit_id=audit_id, leased_until=None, sources=sources, notes=notes, origin=origin
        )

    def _update_row(self, connection: Connection, **values: Any) -> None:
        statement = update(uploads).where(uploads.c.id == self.id, uploads.c.leased_until.is_not(None))
        if not connection.execute(statement.values(**values)).rowcount:
            raise StorageError(
                f"The lease on upload {self.id} expired after {LEASE_SECONDS} s without a write. "
                "No answers were stored. Retry the upload."
            )

    def _write_model_runs(self, connection: Connection, batch: Sequence[Answer]) -> None:
        batch_counts = Counter((answer.model, answer.task) for answer in batch)
        counts = self._answer_counts
        counts.update(batch_counts)
        if updates := [
            {"run_id": self.run_ids[key], "answer_count": counts[key]}
            for key in batch_counts
            if key in self.run_ids
        ]:
            connection.execute(update(model_runs).where(model_runs.c.id == bindparam("run_id")), updates)
        if new_keys := [key for key in batch_counts if key not in self.run_ids]:
            rows = [{"upload_id": self.id, "model": key[0], "answer_count": counts[key]} for key in new_keys]
            statement = insert(model_runs).returning(model_runs.c.id, sort_by_parameter_order=True)
            self.run_ids.update(zip(new_keys, connection.scalars(statement, rows), strict=True))
            self._byte_count += sum(len(model + task) for model, task in new_keys)

    def _write_questions(self, connection: Connection, batch: Sequence[Answer]) -> None:
        pairs = dict.fromkeys((answer.id, answer.question) for answer in batch)
        if not (new_pairs := [pair for pair in pairs if pair not in self._questions]):
            return
        rows = [self._build_question_row(*pair) for pair in new_pairs]
        result = connection.execute(insert(questions).returning(*questions.c["id", "key", "digest"]), rows)
        question_ids = {(key, digest): question_id for question_id, key, digest in result}
        for pair, row in zip(new_pairs, rows, strict=True):
            self._questions[pair] = question_ids[row["key"], row["digest"]], row["digest"].encode()

    def _build_question_row(self, key: str, question: Question) -> dict[str, Any]:
        content = _serialize_question(question)
        self._byte_count += len(content) + len(key)
        return {
            "upload_id": self.id,
            "key": key,
            "digest": _compute_digest(content),
            "kind": question.kind,
            "reference": question.references,
            "choices": question.choices,
            "text": question.text,
            "context": question.context,
            "tolerance": question.tolerance and str(question.tolerance),
        }

    def _build_answer_row(self, answer: Answer) -> tuple:
        question_id, question_digest = self._questions[answer.id, answer.question]
        output = answer.output.encode()
        metadata = orjson.dumps(answer.metadata).decode() if answer.metadata else None
        self._byte_count += len(metadata or "")
        self._byte_count += len(output) + len(answer.reported_answer or "") + OVERHEAD_BYTES_PER_ANSWER
        return (
            self.run_ids[answer.model, answer.task],
            question_id,
            None if answer.reported is None else float(answer.reported),
            not isinstance(answer.reported, bool),
            answer.label,
            self._random.getrandbits(63),
            len(answer.output),
            _compute_answer_digest(question_digest, output, answer.finish_reason),
            answer.output,
            answer.finish_reason and answer.finish_reason.value,
            answer.reported_answer,
            metadata,
        )


@contextmanager
def start_upload(database: Database, owner: str) -> Iterator[Upload]:
    """Yield a new upload. Its rows are deleted if the block raises or the process is killed in it."""
    delete_orphaned_rows(database)
    with ExitStack() as locks:
        with database.write() as connection:
            upload = Upload(connection, owner)
            # Lock before the commit, or a concurrent garbage collection would revoke the lease.
            locks.enter_context(_hold_upload_lock(database, upload.id))
        try:
            yield upload
        except BaseException:
            # If this fails too, as on a full disk, the next garbage collection deletes the rows.
            with suppress(StorageError):
                _revoke_lease(database, upload.id)
                delete_orphaned_rows(database)
            raise


def delete_orphaned_rows(database: Database) -> None:
    """Delete the scorings and uploads that belong to no audit. The next call resumes an interrupted one."""
    _revoke_stale_leases(database)
    with database.read() as connection:
        scoring_ids = connection.scalars(select(scorings.c.id).where(scorings.c.task_id.is_(None))).all()
    for scoring_id in scoring_ids:
        _delete_in_batches(database, verdicts.c.question_id, verdicts.c.scoring_id == scoring_id)
        _delete_in_batches(database, scorings.c.id, scorings.c.id == scoring_id)
    query = select(uploads.c.id).where(uploads.c.audit_id.is_(None), uploads.c.leased_until.is_(None))
    with database.read() as connection:
        upload_ids = connection.scalars(query).all()
    for upload_id in upload_ids:
        run_ids = select(model_runs.c.id).where(model_runs.c.upload_id == upload_id)
        _delete_in_batches(database, answers.c.id, answers.c.model_run_id.in_(run_ids))
        _delete_in_batches(database, questions.c.id, questions.c.upload_id == upload_id)
        _delete_in_batches(database, uploads.c.id, uploads.c.id == upload_id)


def _delete_in_batches(database: Database, key: Column, condition: ColumnElement[bool]) -> None:
    batch = select(key).where(condition).limit(DELETE_BATCH_SIZE).correlate(None)
    while True:
        with database.write() as connection:
            start_time = time.monotonic()
            row_count = connection.execute(delete(key.table).where(condition, key.in_(batch))).rowcount
        if row_count < DELETE_BATCH_SIZE:
            return
        time.sleep(BATCH_SLEEP_RATIO * (time.monotonic() - start_time))


def _revoke_stale_leases(database: Database) -> None:
    """Revoke the lease of each upload whose writer has exited or has not renewed it in time."""
    with database.read() as connection:
        query = select(uploads.c.id, uploads.c.leased_until).where(uploads.c.leased_until.is_not(None))
        leases = connection.execute(query).all()
    for upload_id, leased_until in leases:
        if not _is_upload_locked(database, upload_id) or leased_until < time.time():
            _revoke_lease(database, upload_id)


def _revoke_lease(database: Database, upload_id: int) -> None:
    with database.write() as connection:
        connection.execute(update(uploads).where(uploads.c.id == upload_id).values(leased_until=None))


@contextmanager
def _hold_upload_lock(database: Database, upload_id: int) -> Iterator[None]:
    """Hold a lock that is released when the process exits, and so shows whether the writer is alive."""
    if database.file:
        with hold_file_lock(_get_lock_path(database.file, upload_id)):
            yield
        return
    with database.read() as connection:
        if connection.dialect.name == "postgresql":
            # Transaction-level, since a connection pooler does not preserve sessions.
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            connection.execute(
                text(f"SELECT pg_advisory_xact_lock({_ADVISORY_KEY})"), {"upload_id": upload_id}
            )
        yield


def _is_upload_locked(database: Database, upload_id: int) -> bool:
    if database.file:
        return is_file_locked(_get_lock_path(database.file, upload_id))
    with database.read() as connection:
        # An in-memory database does not outlive its writer.
        return connection.dialect.name == "sqlite" or not connection.scalar(
            text(f"SELECT pg_try_advisory_xact_lock({_ADVISORY_KEY})"), {"upload_id": upload_id}
        )


def _get_lock_path(database_file: Path, upload_id: int) -> Path:
    return database_file.with_name(f".{database_file.name}-upload-{upload_id}.lock")
