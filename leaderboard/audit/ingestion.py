"""Stores answers atomically, and groups model runs (one model's answers to one task) into tasks."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from db import Connection, Database, answers, audits
from db.audits import ModelRunRecord, StorageUsage
from db.removal import delete_model_runs
from db.uploads import Upload, delete_orphaned_rows, start_upload
from judge.errors import RecountError
from judge.markers import Markers, choose_markers
from judge.rules.task_kinds import infer_task_kinds
from judge.types import Answer, AnswerKind, Question
from leaderboard.audit.types import MAX_NAME_LENGTH, AnswerSource, validate_choices, validate_name
from leaderboard.readers import AnswerReader
from leaderboard.readers.identity import TaskNameResolver, is_same_question

MAX_BATCH_ANSWERS = 5000
MAX_BATCH_CHARACTERS = 8_000_000
# The number of outputs that marker selection inspects.
SAMPLES_PER_TASK = 4000
MIN_SAMPLES_PER_MODEL, MAX_SAMPLES_PER_MODEL = 20, 200

# Model run ids by (model, task).
type RunIds = Mapping[tuple[str, str], int]
type RunsByModel = dict[str, ModelRunRecord]
# One value for all tasks, or a value by task. A task without one gets markers that match its outputs.
type MarkerOverrides = Markers | Mapping[str, Markers] | None


@dataclass(frozen=True)
class AnswerWriter:
    """Adds and regroups answers. Each operation commits completely or changes nothing."""

    database: Database
    owner: str
    quota: StorageUsage | None

    def create_draft(self, source: AnswerSource, name: str | None, markers: MarkerOverrides) -> str:
        """Return the id of the new audit."""
        name = None if name is None else validate_name(name)
        with self._stage_upload(source) as upload:
            markers_by_task = self._resolve_markers(upload.run_ids, markers)
            with self.database.write() as connection:
                name = name or ", ".join(source.sources)[:MAX_NAME_LENGTH]
                audit_id = audits.insert_audit(connection, self.owner, name)
                self._enforce_quota(connection)
                upload.publish(
                    connection, audit_id, source.sources, _collect_notes(source), _get_origin(source)
                )
                _attach_runs(connection, audit_id, upload.run_ids, markers_by_task)
        return audit_id

    def add_answers(self, audit_id: str, source: AnswerSource) -> None:
        with self._stage_upload(source) as upload:
            self._validate_added_questions(audit_id, upload.run_ids)
            markers_by_task = self._resolve_markers(upload.run_ids, None)
            with self.database.write() as connection:
                audits.lock_audit(connection, self.owner, audit_id)
                upload.publish(
                    connection, audit_id, source.sources, _collect_notes(source), _get_origin(source)
                )
                _attach_runs(connection, audit_id, upload.run_ids, markers_by_task)

    def merge_draft(self, audit_id: str, draft_id: str) -> None:
        with self.database.read() as connection:
            audits.get_audit(connection, self.owner, draft_id)
            runs = audits.list_model_runs(connection, draft_id)
        run_ids = {(run.model, run.task): run.id for run in runs}
        self._validate_added_questions(audit_id, run_ids)
        with self.database.write() as connection:
            audits.lock_audit(connection, self.owner, audit_id)
            draft = audits.lock_audit(connection, self.owner, draft_id)
            if draft.methods or runs != audits.list_model_runs(connection, draft_id):
                raise RecountError(f"Cannot merge audit {draft_id}: it is not a draft, or it was modified.")
            markers_by_task = {task.name: task.markers for task in audits.list_tasks(connection, draft_id)}
            _attach_runs(connection, audit_id, run_ids, markers_by_task)
            audits.move_uploads(connection, draft_id, audit_id)
            audits.delete_audit(connection, draft_id)

    def rename_models_and_tasks(
        self, audit_id: str, models: Mapping[str, str], tasks: Mapping[str, str]
    ) -> None:
        models = {old: validate_name(new) for old, new in models.items()}
        tasks = {old: validate_name(new) for old, new in tasks.items()}
        with self.database.read() as connection:
            is_draft = not audits.get_audit(connection, self.owner, audit_id).methods
            runs = audits.list_model_runs(connection, audit_id)
            groups = _group_renamed_runs(runs, models, tasks)
            new_markers = {}
            for task, runs_by_model in groups.items():
                if len({run.task_id for run in runs_by_model.values()}) > 1:
                    run_ids = {model: run.id for model, run in runs_by_model.items()}
                    _validate_question_ids(connection, task, list(run_ids.values()))
                    # In a configured audit, merged tasks keep the markers of the oldest one.
                    if is_draft:
                        new_markers[task] = _select_markers(connection, run_ids)
        with self.database.write() as connection:
            audits.lock_audit(connection, self.owner, audit_id)
            if audits.list_model_runs(connection, audit_id) != runs:
                raise RecountError(f"Audit {audit_id} was modified concurrently. Retry the rename.")
            for task, runs_by_model in groups.items():
                _merge_runs(connection, audit_id, task, runs_by_model, new_markers.get(task))
        delete_orphaned_rows(self.database)

    def remove_models(self, audit_id: str, models: Sequence[str]) -> None:
        with self.database.write() as connection:
            audits.lock_audit(connection, self.owner, audit_id)
            runs = audits.list_model_runs(connection, audit_id)
            validate_choices("model", models, dict.fromkeys(run.model for run in runs))
            if all(run.model in models for run in runs):
                raise RecountError("An audit must keep at least one model. Delete the audit instead.")
            delete_model_runs(connection, audit_id, [run for run in runs if run.model in models])
        delete_orphaned_rows(self.database)

    @contextmanager
    def _stage_upload(self, source: Iterable[Answer]) -> Iterator[Upload]:
        """Insert the answers with `audit_id` NULL. Delete the staged rows if the `with` block raises."""
        with start_upload(self.database, self.owner) as upload:
            questions_by_task: dict[str, set[Question]] = defaultdict(set)
            for batch in _iter_batches(source):
                for answer in batch:
                    questions_by_task[answer.task].add(answer.question)
                with self.database.write() as connection:
                    upload.write_batch(connection, batch)
                    self._enforce_quota(connection)
            if not upload.run_ids:
                raise RecountError("The input files contain no answers.")
            kinds: dict[Question, AnswerKind] = {}
            for task in sorted(questions_by_task):
                kinds |= infer_task_kinds(questions_by_task[task])
            if kinds:
                with self.database.write() as connection:
                    upload.set_question_kinds(connection, kinds)
            yield upload

    def _enforce_quota(self, connection: Connection) -> None:
        if self.quota is None:
            return
        audit_limit, answer_limit, byte_limit = self.quota
        descriptions = f"{audit_limit:,} audits", f"{answer_limit:,} answers", f"{byte_limit / 2**20:,.0f} MB"
        usage = audits.get_usage(connection, self.owner)
        for used, limit, description in zip(usage, self.quota, descriptions, strict=True):
            if used > limit:
                raise RecountError(f"This upload exceeds your quota of {description}. Delete an audit first.")

    def _resolve_markers(self, run_ids: RunIds, overrides: MarkerOverrides) -> dict[str, Markers]:
        run_ids_by_task = _group_by_task(run_ids)
        if isinstance(overrides, Markers):
            return dict.fromkeys(run_ids_by_task, overrides)
        with self.database.read() as connection:
            return {
                task: (overrides or {}).get(task) or _select_markers(connection, run_ids_by_model)
                for task, run_ids_by_model in run_ids_by_task.items()
            }

    def _validate_added_questions(self, audit_id: str, run_ids: RunIds) -> None:
        with self.database.read() as connection:
            audits.get_audit(connection, self.owner, audit_id)
            existing_runs = audits.list_model_runs(connection, audit_id)
            task_names = TaskNameResolver(run.task for run in existing_runs)
            for spelling, run_ids_by_model in _group_by_task(run_ids).items():
                task = task_names.resolve_name(spelling)
                if existing_ids := [run.id for run in existing_runs if run.task == task]:
                    _validate_question_ids(connection, task, [*existing_ids, *run_ids_by_model.values()])


def _iter_batches(source: Iterable[Answer]) -> Iterator[list[Answer]]:
    batch, character_count = [], 0
    for answer in source:
        batch.append(answer)
        character_count += len(answer.output)
        if len(batch) == MAX_BATCH_ANSWERS or character_count >= MAX_BATCH_CHARACTERS:
            yield batch
            batch, character_count = [], 0
    if batch:
        yield batch


def _group_by_task(run_ids: RunIds) -> dict[str, dict[str, int]]:
    run_ids_by_task: dict[str, dict[str, int]] = defaultdict(dict)
    for (model, task), run_id in run_ids.items():
        run_ids_by_task[task][model] = run_id
    return run_ids_by_task


def _select_markers(connection: Connection, run_ids_by_model: Mapping[str, int]) -> Markers:
    count = min(max(SAMPLES_PER_TASK // len(run_ids_by_model), MIN_SAMPLES_PER_MODEL), MAX_SAMPLES_PER_MODEL)
    outputs = answers.sample_outputs(connection, run_ids_by_model.values(), count)
    return choose_markers({model: outputs[run_id] for model, run_id in run_ids_by_model.items()})


def _validate_unique_runs(models_and_tasks: Iterable[tuple[str, str]]) -> None:
    for (model, task), count in Counter(models_and_tasks).items():
        if count > 1:
            raise RecountError(
                f"Model {model!r} would have two sets of answers to task {task!r}. Nothing was changed. "
                "If they are different runs, use different model names."
            )


def _validate_question_ids(connection: Connection, task: str, run_ids: Sequence[int]) -> None:
    questions_by_key: dict[str, Question] = {}
    for key, _, question in answers.list_run_questions(connection, run_ids):
        first = questions_by_key.setdefault(key, question)
        if not is_same_question(first, question):
            raise RecountError(
                f"In task {task!r}, id {key!r} would identify two questions: {first.text[-80:]!r} and "
                f"{question.text[-80:]!r}. Nothing was changed. Use a separate task name for each benchmark."
            )


def _get_origin(source: AnswerSource) -> dict[str, Any] | None:
    return source.origin if isinstance(source, AnswerReader) else None


def _collect_notes(source: AnswerSource) -> list[str]:
    return [*source.notes, *(f"Skipped {name}: {reason}" for name, reason in source.skipped)]


def _attach_runs(
    connection: Connection, audit_id: str, run_ids: RunIds, markers_by_task: Mapping[str, Markers]
) -> None:
    """Assign `run_ids` to the audit's tasks. `markers_by_task` applies only to new tasks."""
    task_ids = {task.name: task.id for task in audits.list_tasks(connection, audit_id)}
    task_names = TaskNameResolver(task_ids)
    existing = [(run.model, run.task) for run in audits.list_model_runs(connection, audit_id)]
    _validate_unique_runs(existing + [(model, task_names.resolve_name(task)) for model, task in run_ids])
    for spelling, run_ids_by_model in _group_by_task(run_ids).items():
        task = task_names.resolve_name(spelling)
        if task not in task_ids:
            task_ids[task] = audits.insert_task(connection, audit_id, task, markers_by_task[spelling])
        audits.update_model_runs(connection, list(run_ids_by_model.values()), task_id=task_ids[task])
    audits.invalidate_scorings(connection, audit_id)


def _group_renamed_runs(
    runs: Sequence[ModelRunRecord], models: Mapping[str, str], tasks: Mapping[str, str]
) -> dict[str, RunsByModel]:
    """Return `runs` keyed by new task name and then by new model name."""
    validate_choices("model", models, dict.fromkeys(run.model for run in runs))
    validate_choices("task", tasks, dict.fromkeys(run.task for run in runs))
    # A new name resolves to an existing task that differs from it only in case, width or spacing.
    task_names = TaskNameResolver(run.task for run in runs if tasks.get(run.task, run.task) == run.task)
    tasks = {old: task_names.resolve_name(new) for old, new in tasks.items()}
    new_names = [(models.get(run.model, run.model), tasks.get(run.task, run.task)) for run in runs]
    _validate_unique_runs(new_names)
    groups: dict[str, RunsByModel] = defaultdict(dict)
    for (model, task), run in zip(new_names, runs, strict=True):
        groups[task][model] = run
    return groups


def _merge_runs(
    connection: Connection, audit_id: str, task: str, runs_by_model: RunsByModel, markers: Markers | None
) -> None:
    """Move the runs into the oldest of their tasks, rename it to `task`, and delete the other tasks."""
    target_id, *merged_ids = sorted({run.task_id for run in runs_by_model.values()})
    audits.update_task(connection, target_id, task, markers)
    for model, run in runs_by_model.items():
        if (model, target_id) != (run.model, run.task_id):
            audits.update_model_runs(connection, [run.id], model=model, task_id=target_id)
    for task_id in merged_ids:
        audits.delete_task(connection, task_id)
        audits.invalidate_scorings(connection, audit_id)
