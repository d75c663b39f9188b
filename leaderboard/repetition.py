"""Runs an audit again from its manifest, and lists what changed."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from db.reference_edits import ReferenceAction
from judge.errors import OptionHint, RecountError
from judge.methods import LLM_METHODS, JudgeSettings
from leaderboard.audit import Audit, Workspace
from leaderboard.audit.types import validate_methods
from leaderboard.progress import ProgressCallback, ignore_progress
from leaderboard.readers import AnswerReader
from leaderboard.readers.origin import parse_read_options
from leaderboard.report.data import ReportData, collect_report_data
from leaderboard.report.manifest import (
    InputRecord,
    Manifest,
    build_label_record,
    build_manifest,
    read_manifest,
)


@dataclass(frozen=True)
class Repetition:
    audit: Audit
    data: ReportData
    # Each change is one sentence.
    version_changes: list[str]
    input_changes: list[str]
    verdict_changes: list[str]
    ranking_changes: list[str]

    @property
    def has_changed(self) -> bool:
        """A new version that gives the same results is no change."""
        return bool(self.input_changes or self.verdict_changes or self.ranking_changes)


def repeat_audit(
    path: Path,
    workspace: Workspace,
    llm_url: str | None = None,
    trust_remote_code: bool = False,
    on_progress: ProgressCallback = ignore_progress,
) -> Repetition:
    """Create the audit that the manifest at `path` describes. Verdicts stored in `workspace` are reused."""
    expected = read_manifest(path)
    judge, view = expected.judge, expected.view
    inputs = [record for record in expected.inputs if record]
    if not inputs or len(inputs) < len(expected.inputs):
        raise RecountError(
            "the audit cannot be repeated, because it has no record of its input files. Its answers came "
            "from an upload, from memory or from an earlier release.",
            location=str(path),
        )
    if judge.uses_llm_server and not llm_url and set(LLM_METHODS) & set(judge.methods):
        hint = OptionHint(f"To select the server of {judge.llm_model}", "llm_url")
        raise RecountError("The audit used an LLM server, whose URL is not recorded.", hints=[hint])
    settings = JudgeSettings(
        judge.checkpoint,
        trust_remote_code,
        judge.llm_model,
        llm_url,
        judge.llm_max_requests,
        judge.llm_max_tokens,
    )
    methods = validate_methods(judge.methods, settings)
    audit = workspace.create_draft(_create_reader(inputs[0], path.parent), expected.name)
    for record in inputs[1:]:
        audit.add_answers(_create_reader(record, path.parent))
    tasks = audit.info().tasks
    audit.set_markers({task: markers for task, markers in judge.markers.items() if task in tasks})
    audit.configure(methods, settings)
    audit.score(on_progress)
    audit.info().raise_for_failures()
    _restore_labels(audit, expected)
    data = collect_report_data(
        audit, view.baseline, view.method, view.task, view.threshold, aggregation=view.aggregation
    )
    actual = build_manifest(audit, data, path.parent)
    return Repetition(
        audit,
        data,
        list(_compare_versions(expected, actual)),
        list(_compare_inputs(expected, actual)),
        list(_compare_verdicts(expected, actual)),
        list(_compare_rankings(expected, actual)),
    )


def _create_reader(record: InputRecord, directory: Path) -> AnswerReader:
    def locate_path(name: str) -> Path:
        # Lexically, as the relative path was computed.
        return Path(os.path.normpath(directory.absolute() / name))

    options = parse_read_options(
        record.options, locate_path(record.references) if record.references else None
    )
    return AnswerReader(map(locate_path, record.paths), options, record.removed_models)


def _restore_labels(audit: Audit, manifest: Manifest) -> None:
    """A label applies only to the output that was labelled."""
    if not manifest.labels and not manifest.excluded_questions:
        return
    labels = {(item.model, item.task, item.id, item.output_digest): item.correct for item in manifest.labels}
    labels_by_id, ids_by_question = {}, {}
    for answer_id, answer, *_ in audit.answers():
        ids_by_question[answer.task, answer.id] = answer_id
        key = (answer.model, answer.task, answer.id, build_label_record(answer, False).output_digest)
        if key in labels:
            labels_by_id[answer_id] = labels[key]
    audit.set_labels(labels_by_id)
    for question in filter(ids_by_question.__contains__, manifest.excluded_questions):
        audit.references.edit_reference(
            ids_by_question[question], ReferenceAction.EXCLUDE, manifest.judge.methods[0]
        )


def _pair_values[Key, Value](
    before: Mapping[Key, Value], after: Mapping[Key, Value]
) -> Iterator[tuple[Key, Value | None, Value | None]]:
    """Yield each key whose values differ, with both values."""
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            yield key, before.get(key), after.get(key)


def _compare_versions(expected: Manifest, actual: Manifest) -> Iterator[str]:
    if expected.recount_version != actual.recount_version:
        yield f"Recount was {expected.recount_version} and is {actual.recount_version}."
    for method, versions in expected.judge.versions.items():
        pairs = _pair_values(versions, actual.judge.versions.get(method, {}))
        for old, new in sorted({(old, new) for _, old, new in pairs if old and new}):
            yield f"The {method} judge was {old} and is {new}."


def _compare_inputs(expected: Manifest, actual: Manifest) -> Iterator[str]:
    for before, after in zip(expected.inputs, actual.inputs, strict=True):
        for name, old, new in _pair_values(before.files if before else {}, after.files if after else {}):
            change = "is new" if old is None else "is no longer read" if new is None else "has changed"
            yield f"{name} {change}."


def _compare_verdicts(expected: Manifest, actual: Manifest) -> Iterator[str]:
    before, after = ({(run.model, run.task): run for run in side.runs} for side in (expected, actual))
    for (model, task), old, new in _pair_values(before, after):
        if not old or not new or old.answer_count != new.answer_count:
            old_count, new_count = (run.answer_count if run else 0 for run in (old, new))
            yield f"{model} on {task} had {old_count:,} answers and has {new_count:,}."
            continue
        for method, old_credit, new_credit in _pair_values(old.credits, new.credits):
            old_total, new_total = (f"{item[0]:,g}" if item else "none" for item in (old_credit, new_credit))
            yield f"{model} on {task}: {method} differs. Its credit was {old_total} and is {new_total}."


def _compare_rankings(expected: Manifest, actual: Manifest) -> Iterator[str]:
    for model, *results in _pair_values(expected.ranking, actual.ranking):
        old, new = (f"rank {item[0]} with {item[1]:.2f}" if item else "no rank" for item in results)
        yield f"{model} had {old}, and has {new}."
