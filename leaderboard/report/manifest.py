"""`audit.json`: the inputs, settings, labels and result digests of an audit."""

import os
from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from db.reference_edits import ReferenceAction
from judge.errors import RecountError
from judge.markers import Markers
from judge.methods import Method
from judge.types import Answer
from leaderboard.aggregation import Aggregation
from leaderboard.audit import Audit
from leaderboard.ranking.table import compute_credits, get_methods
from leaderboard.report.data import ReportData
from leaderboard.version import VERSION

DIGEST_LENGTH = 16
SCORE_DIGITS = 4


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid")


class InputRecord(_Model):
    """One read. Paths are relative to the manifest's directory."""

    paths: list[str]
    references: str | None = None
    options: dict[str, str | int | dict[str, str] | dict[str, dict[str, str]]] = {}
    # File name -> SHA-256.
    files: dict[str, str] = {}
    removed_models: list[str] = []


class JudgeRecord(_Model):
    """It has no URL and no trust flag, so a manifest can neither leak a credential nor run code."""

    methods: list[Method]
    checkpoint: str
    llm_model: str | None
    uses_llm_server: bool
    llm_max_requests: int | None
    llm_max_tokens: int
    markers: dict[str, Markers]
    # By method, then by task.
    versions: dict[Method, dict[str, str]]


class ViewRecord(_Model):
    baseline: Method
    method: Method
    task: str | None
    threshold: float = Field(ge=0, le=1)
    aggregation: Aggregation


class LabelRecord(_Model):
    model: str
    task: str
    id: str
    output_digest: str
    correct: bool


class RunRecord(_Model):
    model: str
    task: str
    answer_count: int
    # By method: the total credit, and a digest of every answer's credit.
    credits: dict[Method, tuple[float, str]]


class Manifest(_Model):
    format: Literal["recount-audit-1"]
    recount_version: str
    name: str
    # None stands for answers that came from an upload, from memory or from an earlier release.
    inputs: list[InputRecord | None]
    judge: JudgeRecord
    view: ViewRecord
    labels: list[LabelRecord]
    # Each is a task and an id.
    excluded_questions: list[tuple[str, str]]
    runs: list[RunRecord]
    # Model -> its final rank and score.
    ranking: dict[str, tuple[int, float]]


def build_manifest(audit: Audit, data: ReportData, directory: Path) -> Manifest:
    """`directory` is where the manifest will be stored."""
    info, diff, settings = data.info, data.diff, data.info.settings
    labelled = audit.answers(audit.list_labelled_answer_ids())
    return Manifest(
        format="recount-audit-1",
        recount_version=VERSION,
        name=info.name,
        inputs=[
            _build_input_record(origin, directory) if origin else None for origin in audit.list_origins()
        ],
        judge=JudgeRecord(
            methods=list(info.methods),
            checkpoint=settings.checkpoint,
            llm_model=settings.llm_model,
            uses_llm_server=bool(settings.llm_url),
            llm_max_requests=settings.llm_max_requests,
            llm_max_tokens=settings.llm_max_tokens,
            markers=dict(info.markers),
            versions={method: dict(versions) for method, versions in info.versions.items()},
        ),
        view=ViewRecord(
            baseline=diff.baseline,
            method=diff.method,
            task=diff.task,
            threshold=diff.threshold,
            aggregation=diff.aggregation,
        ),
        labels=[build_label_record(judged.answer, bool(judged.hand_label)) for judged in labelled],
        excluded_questions=[
            (answer.task, answer.id)
            for edit, answer in audit.references.list_edits()
            if edit.action == ReferenceAction.EXCLUDE
        ],
        runs=list(_build_run_records(audit, diff.threshold)),
        ranking={row.model: (row.after.rank, round(row.after.score, SCORE_DIGITS)) for row in diff.rows},
    )


def build_label_record(answer: Answer, correct: bool) -> LabelRecord:
    digest = _compute_digest(answer.output.encode())
    return LabelRecord(
        model=answer.model, task=answer.task, id=answer.id, output_digest=digest, correct=correct
    )


def read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(path.read_bytes())
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise RecountError(f"this is not the audit.json of an audit ({cause}).", location=str(path)) from None


def _build_input_record(origin: Mapping[str, Any], directory: Path) -> InputRecord:
    def make_relative(path: str) -> str:
        try:
            return Path(os.path.relpath(path, directory)).as_posix()
        # On Windows, the two can be on different drives.
        except ValueError:
            return path

    references = origin["references"] and make_relative(origin["references"])
    return InputRecord(
        **{**origin, "paths": list(map(make_relative, origin["paths"])), "references": references}
    )


def _build_run_records(audit: Audit, threshold: float) -> Iterator[RunRecord]:
    table = audit.table().sort_values(["question", "answer_id"])
    credits = {method: compute_credits(table, method, threshold) for method in get_methods(table)}
    for (model, task), rows in sorted(table.groupby(["model", "task"], observed=True).indices.items()):
        # A `reported` that is NaN has several bit patterns.
        by_method = {
            method: np.nan_to_num(values[rows], nan=-1).astype("<f8") for method, values in credits.items()
        }
        summaries = {
            method: (round(float(values.clip(min=0).sum()), SCORE_DIGITS), _compute_digest(values.tobytes()))
            for method, values in by_method.items()
        }
        yield RunRecord(model=model, task=task, answer_count=len(rows), credits=summaries)


def _compute_digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:DIGEST_LENGTH]
