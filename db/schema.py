"""All tables. A column's `key` is its name in Python, where that differs from its name in the database."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

from judge.text import sanitize_text


class UserText(TypeDecorator[str]):
    """Text that may contain characters which the database rejects."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and sanitize_text(value)


metadata = MetaData()
# SQLite auto-increments only a column declared as INTEGER, which is 64 bits wide there.
RowId = BigInteger().with_variant(Integer, "sqlite")

audits = Table(
    "audits",
    metadata,
    Column("id", UserText, primary_key=True),
    Column("owner", UserText, nullable=False, index=True),
    Column("name", UserText, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("methods", JSON, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("failures", JSON, nullable=False),
    # Incremented by each change that requires scoring: new answers, markers, settings or judge versions.
    Column("edition", Integer, key="scoring_generation", nullable=False),
    # Incremented by every change, so that any process can detect stale data.
    Column("revision", Integer, nullable=False),
)

tasks = Table(
    "tasks",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("audit_id", UserText, ForeignKey("audits.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("name", UserText, nullable=False),
    Column("markers", JSON, nullable=False),
    sqlite_autoincrement=True,
)

# The rows of one set of files. `audit_id` is NULL while they are staged, and after the audit is deleted.
uploads = Table(
    "uploads",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("owner", UserText, nullable=False, index=True),
    Column("audit_id", UserText, ForeignKey("audits.id", ondelete="SET NULL"), index=True),
    # When the writer's lease expires. An upload with neither an audit nor a lease is orphaned.
    Column("leased_until", Double),
    Column("answer_count", BigInteger, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("sources", JSON, nullable=False),
    Column("notes", JSON, nullable=False),
    # The paths, options and file digests of the read. NULL if the files are not on the user's disk.
    Column("origin", JSON(none_as_null=True)),
    sqlite_autoincrement=True,
)

# One model's answers to one task.
model_runs = Table(
    "series",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("upload_id", Integer, ForeignKey("uploads.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("task_id", Integer, ForeignKey("tasks.id", ondelete="SET NULL"), index=True),
    Column("model", UserText, nullable=False),
    Column("answer_count", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

questions = Table(
    "questions",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("upload_id", Integer, ForeignKey("uploads.id", ondelete="CASCADE"), nullable=False, index=True),
    # The question's id in the input file.
    Column("key", UserText, nullable=False),
    Column("digest", Text, nullable=False, index=True),
    Column("kind", Text),
    Column("reference", JSON, nullable=False),
    Column("choices", JSON, nullable=False),
    Column("text", UserText, nullable=False),
    Column("context", UserText, nullable=False),
    Column("tolerance", Text),
    sqlite_autoincrement=True,
)

# `answers` and `verdicts` omit the foreign keys that would need an extra index. Every batch rewrites the
# pages of an index that is filled in random order, so insertion time would be superlinear.
answers = Table(
    "answers",
    metadata,
    Column("id", RowId, primary_key=True),
    Column(
        "series_id", Integer, ForeignKey("series.id", ondelete="CASCADE"), key="model_run_id", nullable=False
    ),
    Column("question_id", RowId, nullable=False),
    Column("reported", Double),
    # False if `reported` was a boolean in the input file.
    Column("graded", Boolean, nullable=False),
    Column("label", Boolean),
    # A random number that orders the review queue.
    Column("draw", BigInteger, key="sample_key", nullable=False),
    Column("length", Integer, nullable=False),
    # Hash of the judge's input: the question, the output and the finish reason.
    Column("digest", Text, nullable=False),
    Column("output", UserText, nullable=False),
    Column("finish_reason", Text),
    Column("reported_answer", UserText),
    # A JSON object of strings.
    Column("metadata", UserText),
    # Covering index for ranking, filtering and the review queue, so that they do not read output pages.
    Index("ix_answers_series", "model_run_id", "question_id", "reported", "label", "sample_key", "length"),
    sqlite_autoincrement=True,
)

# One version of one method on one task. It is orphaned if `task_id` is NULL.
scorings = Table(
    "scorings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("task_id", Integer, ForeignKey("tasks.id", ondelete="SET NULL")),
    Column("method", Text, nullable=False),
    Column("version", UserText, nullable=False),
    # The audit's latest generation in which every answer had a verdict. NULL until the scoring finishes.
    Column("edition", Integer, key="generation"),
    UniqueConstraint("task_id", "method", "version", name="uq_scorings_judge"),
    sqlite_autoincrement=True,
)

# The primary key follows the scoring order, which is by question.
verdicts = Table(
    "verdicts",
    metadata,
    Column("scoring_id", Integer, ForeignKey("scorings.id", ondelete="CASCADE"), primary_key=True),
    Column("question_id", RowId, primary_key=True),
    Column("answer_id", RowId, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("probability", Double, nullable=False),
    Column("reason", Text, nullable=False),
    Column("span_start", Integer),
    Column("span_end", Integer),
    Column("cut", Boolean, nullable=False),
    Column("extracted", UserText),
    Column("uncertain", Boolean, nullable=False, server_default=false()),
    sqlite_with_rowid=False,
)

# A log of manual labels, in which an answer's latest row is effective. File labels are in `answers.label`.
labels = Table(
    "labels",
    metadata,
    Column("id", RowId, primary_key=True),
    Column("audit_id", UserText, ForeignKey("audits.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("answer_id", RowId, nullable=False),
    Column("correct", Boolean, nullable=False),
    Column("source", Text, nullable=False),
    sqlite_autoincrement=True,
)

# At most one row per question, which `answer_id` identifies across uploads.
reference_edits = Table(
    "reference_edits",
    metadata,
    Column("audit_id", UserText, ForeignKey("audits.id", ondelete="CASCADE"), primary_key=True),
    Column("answer_id", RowId, primary_key=True),
    Column("action", Text, nullable=False),
    Column("value", UserText, nullable=False),
)

studies = Table(
    "studies",
    metadata,
    Column("id", UserText, primary_key=True),
    Column("owner", UserText, nullable=False),
    # Hash of the items, prompts and models, so that an identical request reuses the study.
    Column("digest", Text, nullable=False),
    Column("name", UserText, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("plan", JSON, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("fraction_done", Double, nullable=False),
    Column("seconds_left", Double),
    # NULL until the study is finished.
    Column("summary", UserText),
    UniqueConstraint("owner", "digest", name="uq_studies_digest"),
)

study_items = Table(
    "study_items",
    metadata,
    Column("study_id", UserText, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("item", JSON, nullable=False),
)

# The score log-probabilities of both models.
study_log_probs = Table(
    "study_readings",
    metadata,
    Column("study_id", UserText, ForeignKey("studies.id", ondelete="CASCADE"), primary_key=True),
    Column("item", UserText, primary_key=True),
    Column("aspect", UserText, primary_key=True),
    Column("scale", Text, primary_key=True),
    Column("main", JSON, nullable=False),
    Column("assistant", JSON, nullable=False),
)
