"""`Audit`: reads, edits, scores and labels one stored audit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import batched
from pathlib import Path
from threading import Thread
from typing import Any

import numpy as np
import pandas as pd

from db import Connection, Database, NotFoundError, answers, audits, verdicts
from db.audits import AuditRecord, StorageUsage
from db.search import Flip, search_answers
from db.uploads import delete_orphaned_rows
from judge.errors import RecountError
from judge.markers import Markers
from judge.methods import JudgeSettings, Method, build_judge
from judge.rules.reference import get_kind
from judge.types import DEFAULT_THRESHOLD, Answer, AnswerKind
from leaderboard.aggregation import DEFAULT_AGGREGATION, Aggregation
from leaderboard.audit import labels
from leaderboard.audit.aggregation_columns import add_aggregation_columns
from leaderboard.audit.ingestion import AnswerWriter
from leaderboard.audit.references import ReferenceEditor
from leaderboard.audit.scoring import AuditScorer, JudgeBuilder
from leaderboard.audit.types import (
    AnswerCount,
    AnswerFilter,
    AnswerPage,
    AnswerSource,
    AuditInfo,
    JudgedAnswer,
    LabelCounts,
    ReviewItem,
    validate_choices,
    validate_methods,
    validate_name,
)
from leaderboard.audit.verdict_table import (
    get_review_queue,
    load_answer_groups,
    load_verdict_state,
    load_verdict_table,
)
from leaderboard.output_files import replace_outputs
from leaderboard.progress import ProgressCallback, ignore_progress
from leaderboard.ranking.causes import find_answer_causes
from leaderboard.ranking.comparison import compare_rankings
from leaderboard.ranking.table import LabelSource, compute_credits, compute_final_credits
from leaderboard.ranking.types import RankingDiff

MAX_SEARCH_LENGTH = 500
STREAM_BATCH_SIZE = 1000


def load_audit_info(connection: Connection, record: AuditRecord) -> AuditInfo:
    state = load_verdict_state(connection, record)
    uploads = audits.list_uploads(connection, record.id)
    return AuditInfo(
        id=record.id,
        name=record.name,
        created=datetime.fromtimestamp(record.created_at, UTC),
        revision=record.revision,
        verdict_version=state.version,
        counts=tuple(sorted(AnswerCount(run.model, run.task, run.answer_count) for run in state.model_runs)),
        markers={task.name: task.markers for task in audits.list_tasks(connection, record.id)},
        methods=record.methods,
        settings=record.settings,
        versions={
            method: {scoring.task: scoring.version for scoring in scorings}
            for method, scorings in state.scorings.items()
        },
        failures=record.failures,
        sources=tuple(source for upload in uploads for source in upload.sources),
        notes=tuple(note for upload in uploads for note in upload.notes),
    )


@dataclass(frozen=True)
class Audit:
    """A stored audit. It is stateless: each call checks `owner` and sees the latest commit of any process."""

    database: Database
    owner: str
    id: str
    quota: StorageUsage | None = None

    @contextmanager
    def _read(self) -> Iterator[tuple[Connection, AuditRecord]]:
        with self.database.read() as connection:
            yield connection, audits.get_audit(connection, self.owner, self.id)

    @contextmanager
    def _write(self) -> Iterator[tuple[Connection, AuditRecord]]:
        with self.database.write() as connection:
            yield connection, audits.lock_audit(connection, self.owner, self.id)

    @property
    def _writer(self) -> AnswerWriter:
        return AnswerWriter(self.database, self.owner, self.quota)

    def info(self) -> AuditInfo:
        with self._read() as (connection, record):
            return load_audit_info(connection, record)

    def count_question_kinds(self) -> dict[str, Counter[AnswerKind]]:
        """Return the number of questions of each kind, by task."""
        run_ids_by_task = defaultdict(list)
        with self._read() as (connection, _):
            for run in audits.list_model_runs(connection, self.id):
                run_ids_by_task[run.task].append(run.id)
            questions_by_task = {
                task: {
                    record.key: record.question for record in answers.list_run_questions(connection, run_ids)
                }
                for task, run_ids in run_ids_by_task.items()
            }
        return {task: Counter(map(get_kind, by_key.values())) for task, by_key in questions_by_task.items()}

    def rename(self, name: str) -> None:
        with self._write() as (connection, _):
            audits.update_audit(connection, self.id, name=validate_name(name))

    def rename_models_and_tasks(self, models: Mapping[str, str], tasks: Mapping[str, str]) -> None:
        """Apply both old-to-new name mappings atomically. Tasks that get the same name are merged."""
        self._writer.rename_models_and_tasks(self.id, models, tasks)

    def set_markers(self, markers_by_task: Mapping[str, Markers]) -> None:
        with self._write() as (connection, _):
            tasks = {task.name: task for task in audits.list_tasks(connection, self.id)}
            validate_choices("task", markers_by_task, tasks)
            for name, markers in markers_by_task.items():
                if markers != tasks[name].markers:
                    audits.update_task(connection, tasks[name].id, name, markers)
                    audits.invalidate_scorings(connection, self.id)

    def configure(self, methods: Iterable[Method | str], settings: JudgeSettings) -> None:
        methods = validate_methods(methods, settings)
        with self._write() as (connection, record):
            audits.update_audit(connection, self.id, methods=methods, settings=settings, failures={})
            if settings != record.settings:
                audits.invalidate_scorings(connection, self.id)

    def add_answers(self, source: AnswerSource) -> None:
        """Add new models, or new tasks of existing models. Existing tasks keep their markers."""
        self._writer.add_answers(self.id, source)

    def merge_draft(self, draft: "Audit") -> None:
        """Like `add_answers`, with the answers of `draft`. On success, `draft` is deleted."""
        self._writer.merge_draft(self.id, draft.id)

    def remove_models(self, *models: str) -> None:
        """Delete the answers, verdicts and labels of `models`. Nothing is scored again."""
        self._writer.remove_models(self.id, models)

    def list_origins(self) -> list[dict[str, Any] | None]:
        with self._read() as (connection, _):
            return audits.list_origins(connection, self.id)

    def delete(self, wait: bool = True) -> None:
        """Delete the audit, and then its answers and verdicts: in a background thread if `wait` is false."""
        with self._write() as (connection, _):
            audits.delete_audit(connection, self.id)
        if wait:
            delete_orphaned_rows(self.database)
        else:
            Thread(target=delete_orphaned_rows, args=[self.database]).start()

    def score(
        self, on_progress: ProgressCallback = ignore_progress, judge_builder: JudgeBuilder = build_judge
    ) -> None:
        """Compute the missing verdicts of the configured methods, fastest method first.

        Each batch is committed. To cancel, raise from `on_progress` or end the process. An unavailable
        judge is recorded in `info().failures`, and the other methods continue.
        """
        AuditScorer(self.database, self.owner, self.id, judge_builder, on_progress).score_audit()
        self.references.extend_edits()

    def table(self) -> pd.DataFrame:
        """Return the verdict table of the finished methods. `leaderboard.ranking.table` lists its columns."""
        return load_verdict_table(self.database, self.owner, self.id)[0]

    def load_grouped_table(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Return `table()`, and an index per row that is equal on equivalent answers."""
        table, state = load_verdict_table(self.database, self.owner, self.id)
        return table, load_answer_groups(self.database, table, state)

    def compare(
        self,
        baseline: Method | None = None,
        method: Method | None = None,
        task: str | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        random_labels: bool = False,
        aggregation: Aggregation = DEFAULT_AGGREGATION,
    ) -> RankingDiff:
        table, state = load_verdict_table(self.database, self.owner, self.id)
        with self._read() as (connection, _):
            table = add_aggregation_columns(connection, self.id, table, state, aggregation)
        diff = compare_rankings(table, baseline, method, task, threshold, random_labels, aggregation)
        return replace(diff, notes=(*diff.notes, *self.references.describe_edits(task)))

    def _repr_html_(self) -> str | None:
        return self.compare()._repr_html_() if self.info().finished else None

    def answers(self, answer_ids: Sequence[int] | None = None) -> Iterator[JudgedAnswer]:
        """Yield the answers in the order of `answer_ids`, or all answers in input order."""
        with self._read() as (connection, record):
            if answer_ids is None:
                answer_ids = sorted(answers.load_answer_columns(connection, self.id, "id")["id"])
            methods = list(verdicts.list_finished_scorings(connection, record))
            hand_labels = {
                label.answer_id: label.correct for label in answers.list_labels(connection, self.id)
            }
        for batch in batched(map(int, answer_ids), STREAM_BATCH_SIZE):
            with self._read() as (connection, _):
                answers_by_id = answers.load_answers(connection, self.id, batch)
                by_method = {
                    method: verdicts.load_verdicts(connection, record, method, batch) for method in methods
                }
            if any(len(verdicts_by_id) != len(answers_by_id) for verdicts_by_id in by_method.values()):
                raise RecountError(f"Audit {self.id} was rescored while it was being read. Retry the read.")
            for answer_id in filter(answers_by_id.__contains__, batch):
                answer_verdicts = {method: by_method[method][answer_id] for method in methods}
                yield JudgedAnswer(
                    answer_id, answers_by_id[answer_id], answer_verdicts, hand_labels.get(answer_id)
                )

    def get_extracted_answers(self, method: Method, answer_ids: Sequence[int]) -> dict[int, str | None]:
        with self._read() as (connection, record):
            verdicts_by_id = verdicts.load_verdicts(connection, record, method, list(map(int, answer_ids)))
        return {answer_id: verdict.extracted for answer_id, verdict in verdicts_by_id.items()}

    def search(self, answer_filter: AnswerFilter, offset: int = 0, limit: int = 20) -> AnswerPage:
        if len(answer_filter.text) > MAX_SEARCH_LENGTH:
            raise RecountError(f"The search text exceeds {MAX_SEARCH_LENGTH} characters.")
        with self._read() as (connection, record):
            available_methods = {Method.REPORTED, *verdicts.list_finished_scorings(connection, record)}
        for method in (answer_filter.baseline, answer_filter.method):
            if method not in available_methods:
                raise RecountError(f"These answers have no verdicts under `{method}`.")
        candidate_ids = self._find_ids_by_cause(answer_filter)
        if candidate_ids is not None:
            answer_filter = replace(answer_filter, flip=None)
        with self._read() as (connection, record):
            total, answer_ids = search_answers(
                connection, record, answer_filter, max(offset, 0), max(limit, 0), candidate_ids
            )
        return AnswerPage(total, list(self.answers(answer_ids)))

    def _find_ids_by_cause(self, answer_filter: AnswerFilter) -> list[int] | None:
        """Use the ranking's own attribution. An answer still matches after a label reverts its flip."""
        if answer_filter.cause is None:
            return None
        baseline, method, threshold = answer_filter.baseline, answer_filter.method, answer_filter.threshold
        labelled, answer_ids = self.table(), set()
        for table in (labelled, labelled.assign(label=np.nan)):
            mask = find_answer_causes(table, baseline, method, threshold).get(answer_filter.cause, False)
            credits = compute_final_credits(table, method, threshold)
            is_gained = credits > compute_credits(table, baseline, threshold)
            directions = {Flip.GAINED: is_gained, Flip.LOST: ~is_gained}
            direction = directions.get(answer_filter.flip or Flip.EITHER, np.ones_like(is_gained))
            answer_ids.update(table["answer_id"][direction & mask])
        return sorted(answer_ids)

    @property
    def references(self) -> ReferenceEditor:
        return ReferenceEditor(self.database, self.owner, self.id)

    def get_next_review_item(self) -> ReviewItem | None:
        """Return the next answer of the review queue, or None if every answer has a label."""
        table, state = load_verdict_table(self.database, self.owner, self.id)
        selection = get_review_queue(self.database, table, state).select_next(table)
        if selection is None:
            return None
        answer_id, *equivalent_ids = table["answer_id"].iloc[[selection.row, *selection.equivalent_rows]]
        with self._read() as (connection, _):
            answer = replace(self._load_answer(connection, answer_id), reported=None, reported_answer=None)
        return ReviewItem(answer_id, answer, selection.source, tuple(equivalent_ids))

    def set_review_label(self, item: ReviewItem, correct: bool) -> None:
        """Label `item` and its equivalent answers. Do nothing if another window has labelled it since."""
        with self._write() as (connection, _):
            labelled_ids = {label.answer_id for label in answers.list_labels(connection, self.id)}
            if item.answer_id not in labelled_ids:
                labels.insert_labels(connection, self.id, {item.answer_id: correct}, item.source)
                copies = {other: correct for other in item.equivalent_ids if other not in labelled_ids}
                labels.insert_labels(connection, self.id, copies, LabelSource.SHARED)

    def _load_answer(self, connection: Connection, answer_id: int) -> Answer:
        answer = answers.load_answers(connection, self.id, [answer_id]).get(answer_id)
        if answer is None:
            raise NotFoundError(f"There is no answer {answer_id} in audit {self.id}.")
        return answer

    def set_label(self, answer_id: int, correct: bool) -> None:
        """Commit a correction, which applies only to that answer."""
        with self._write() as (connection, _):
            # Relabelling keeps the first source, which records how the answer was selected.
            source = LabelSource(self._load_label_sources(connection).get(answer_id, LabelSource.PICKED))
            if self._load_answer(connection, answer_id).label is not None:
                source = LabelSource.FILE
            labels.insert_labels(connection, self.id, {answer_id: correct}, source)

    def set_labels(self, labels_by_id: Mapping[int, bool]) -> None:
        """Commit corrections on answers that have no manual label yet."""
        with self._write() as (connection, _):
            labels.insert_labels(connection, self.id, labels_by_id, LabelSource.PICKED)

    def list_labelled_answer_ids(self) -> list[int]:
        """Return the ids of the answers that have a manual label, whether set or implied."""
        with self._read() as (connection, _):
            return sorted({label.answer_id for label in answers.list_labels(connection, self.id)})

    def undo_label(self) -> int | None:
        """Revert the latest `set_review_label`, and return its answer's id."""
        with self._write() as (connection, _):
            return labels.delete_last_review_label(connection, self.id)

    def clear_correction(self, answer_id: int) -> None:
        """Remove the answer's labels from `set_label`. A review label or file label remains."""
        with self._write() as (connection, _):
            _, corrections = labels.partition_labels(answers.list_labels(connection, self.id))
            label_ids = [label.id for label in corrections if label.answer_id == answer_id]
            answers.delete_labels(connection, self.id, label_ids)

    def get_corrected_answer_ids(self) -> set[int]:
        """Return the ids of the answers that have a label for `clear_correction` to remove."""
        with self._read() as (connection, _):
            _, corrections = labels.partition_labels(answers.list_labels(connection, self.id))
        return {label.answer_id for label in corrections}

    def _load_label_sources(self, connection: Connection) -> dict[int, str]:
        return labels.get_label_sources(answers.list_labels(connection, self.id))

    def count_labels(self) -> LabelCounts:
        with self._read() as (connection, _):
            reviewed, corrections = labels.partition_labels(answers.list_labels(connection, self.id))
        picked_ids = {label.answer_id for label in corrections} - {label.answer_id for label in reviewed}
        return LabelCounts(len(reviewed), len(picked_ids))

    def export_labels(self, path: Path) -> int:
        """Write the manually labelled answers to `path` as native JSONL, and return their count."""
        with self._read() as (connection, _):
            answer_ids = list(self._load_label_sources(connection))
        labelled = (replace(judged.answer, label=judged.hand_label) for judged in self.answers(answer_ids))
        if path.is_char_device() or path.is_fifo():
            labels.write_labelled_answers(path, labelled)
        else:
            target = path.resolve()
            with replace_outputs(target.parent, {target.name: self._is_previous_export}) as staging_directory:
                labels.write_labelled_answers(staging_directory / target.name, labelled)
        return len(answer_ids)

    def _is_previous_export(self, path: Path) -> bool:
        """Return whether `path` has only manual labels. Its format does not distinguish it from an input."""
        with path.open("rb") as file:
            exported_labels = {labels.parse_exported_line(line) for line in file}
        exported_keys = {key for key, _ in exported_labels}
        input_labels = {
            (key, judged.answer.label)
            for judged in self.answers()
            if (key := (judged.answer.id, judged.answer.output)) in exported_keys
        }
        unchanged_keys = {key for key, _ in exported_labels & input_labels}
        if unchanged_keys and path.name in self.info().sources:
            return False
        # Includes the labels that were undone since the export.
        labelled_keys = {key for key, _ in input_labels} - unchanged_keys
        # `path` may be the export of another audit of the same owner.
        with self._read() as (connection, _):
            for record in audits.list_audits(connection, self.owner):
                answer_ids = [label.answer_id for label in answers.list_labels(connection, record.id)]
                labelled = answers.load_answers(connection, record.id, answer_ids).values()
                labelled_keys.update((answer.id, answer.output) for answer in labelled)
        return exported_keys <= labelled_keys
