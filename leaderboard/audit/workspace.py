"""Creates, opens and lists one owner's audits."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from db import Database, audits, open_database
from db.audits import StorageUsage
from judge.markers import Markers
from judge.methods import DEFAULT_METHODS, JudgeSettings, Method
from leaderboard.audit.audit import Audit, load_audit_info
from leaderboard.audit.ingestion import AnswerWriter, MarkerOverrides
from leaderboard.audit.types import AnswerSource, AuditInfo, validate_methods
from leaderboard.progress import ProgressCallback, ignore_progress
from leaderboard.readers import AnswerReader, ReadOptions, read_answers
from leaderboard.readers.records import RecordReader, Records

LOCAL_OWNER = "local"


@dataclass(frozen=True)
class Workspace:
    """One owner's audits. A write that would exceed `quota` raises RecountError."""

    database: Database
    owner: str = LOCAL_OWNER
    quota: StorageUsage | None = None

    def create_draft(
        self, source: AnswerSource, name: str | None = None, markers: MarkerOverrides = None
    ) -> Audit:
        """Store `source` atomically as an audit with no methods, for a preview before `Audit.configure`."""
        writer = AnswerWriter(self.database, self.owner, self.quota)
        return self.open(writer.create_draft(source, name, markers))

    def create_audit(
        self,
        source: AnswerSource,
        methods: Iterable[Method | str],
        settings: JudgeSettings,
        *,
        name: str | None = None,
        markers: MarkerOverrides = None,
    ) -> Audit:
        """Store `source` as an audit that is ready for `Audit.score`. `methods` is validated first."""
        methods = validate_methods(methods, settings)
        audit = self.create_draft(source, name, markers)
        audit.configure(methods, settings)
        return audit

    def open(self, audit_id: str) -> Audit:
        with self.database.read() as connection:
            audits.get_audit(connection, self.owner, audit_id)
        return Audit(self.database, self.owner, audit_id, self.quota)

    def list_audits(self) -> list[AuditInfo]:
        """Return the audits, newest first."""
        with self.database.read() as connection:
            records = audits.list_audits(connection, self.owner)
            return [load_audit_info(connection, record) for record in records]

    def get_usage(self) -> StorageUsage:
        with self.database.read() as connection:
            return audits.get_usage(connection, self.owner)


def run_audit(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]] | Records,
    methods: Iterable[Method | str] = DEFAULT_METHODS,
    *,
    name: str | None = None,
    db: str | None = None,
    options: ReadOptions | None = None,
    settings: JudgeSettings | None = None,
    markers: Markers | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Audit:
    """Read, store and score the answers in `paths`. `compare()` on the result returns the ranking diff.

    `paths` may also be the answers themselves: an iterable of dicts, a DataFrame or a Dataset.
    If a judge is unavailable, store the other methods' verdicts and then raise JudgeUnavailableError.
    """
    reader = _create_reader(paths, options or ReadOptions())
    workspace = Workspace(open_database(db))
    audit = workspace.create_audit(reader, methods, settings or JudgeSettings(), name=name, markers=markers)
    audit.score(on_progress)
    audit.info().raise_for_failures()
    return audit


def _create_reader(source: Any, options: ReadOptions) -> AnswerReader:
    if isinstance(source, str | PathLike):
        return read_answers([Path(source)], options)
    # An iterator can be inspected only once.
    source = list(source) if isinstance(source, Iterator) else source
    # A DataFrame and a mapping also iterate over strings, which are their column names.
    is_list = isinstance(source, Collection) and not (
        isinstance(source, Mapping) or hasattr(source, "columns")
    )
    if is_list and all(isinstance(item, str | PathLike) for item in source):
        return read_answers(source, options)
    return RecordReader(source, options)
