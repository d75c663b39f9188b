"""Resumable scoring of an audit, one transaction per batch, and scoring of a single unstored answer."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from db import Database, answers, audits, verdicts
from db.audits import TaskRecord
from db.uploads import delete_orphaned_rows
from judge.cascade_judge import CascadeJudge, merge_verdicts
from judge.concurrency import judge_concurrently
from judge.errors import JudgeUnavailableError, RecountError
from judge.markers import Markers, choose_markers
from judge.methods import JUDGED_METHODS, JudgeSettings, Method, build_judge
from judge.types import Judge, JudgeInput, Verdict
from leaderboard.audit.llm_scoring import LlmScorer
from leaderboard.audit.scoring_store import ScoringStore
from leaderboard.progress import Progress, ProgressCallback

type JudgeBuilder = Callable[[Method, JudgeSettings, Markers], Judge]

# Fastest first, except that `cascade` follows `llm`, whose verdicts it reuses.
SCORING_ORDER = (Method.REGEX, Method.HYBRID, Method.HYBRID_PAPER, Method.BERT, Method.LLM, Method.CASCADE)
INITIAL_BATCH_SIZE, MAX_BATCH_SIZE = 16, 16_000
MAX_BATCH_GROWTH_FACTOR = 8
# The target duration of a batch, which is the interval between commits and between progress updates.
TARGET_BATCH_SECONDS = 5.0
MAX_BATCH_CHARACTERS = 20_000_000


class AdaptiveBatchSizer:
    """Adapts the batch size to the judge's throughput, and estimates the remaining time."""

    def __init__(self) -> None:
        self._batch_size = INITIAL_BATCH_SIZE
        self._answer_count = 0
        self._total_seconds = 0.0
        self._is_first_batch = True

    def iter_batches(self, pending: pd.DataFrame) -> Iterator[pd.DataFrame]:
        lengths, start = pending["length"].to_numpy(), 0
        while start < len(pending):
            size = np.searchsorted(lengths[start : start + self._batch_size].cumsum(), MAX_BATCH_CHARACTERS)
            end = start + max(1, int(size))
            yield pending.iloc[start:end]
            start = end

    def record_batch(self, answer_count: int, seconds: float) -> None:
        target_size = int(answer_count * TARGET_BATCH_SECONDS / max(seconds, 1e-6))
        self._batch_size = max(
            1, min(target_size, self._batch_size * MAX_BATCH_GROWTH_FACTOR, MAX_BATCH_SIZE)
        )
        # The first batch includes the time to load the model.
        if not self._is_first_batch:
            self._answer_count += answer_count
            self._total_seconds += seconds
        self._is_first_batch = False

    def estimate_seconds(self, answer_count: int) -> float | None:
        return answer_count * self._total_seconds / self._answer_count if self._answer_count else None


class AuditScorer:
    """Scores the answers whose verdict is missing or undecided."""

    def __init__(
        self,
        database: Database,
        owner: str,
        audit_id: str,
        judge_builder: JudgeBuilder,
        on_progress: ProgressCallback,
    ) -> None:
        self.database, self.owner, self.audit_id = database, owner, audit_id
        self.judge_builder, self.on_progress = judge_builder, on_progress
        self._store = ScoringStore(database, owner, audit_id)

    def score_audit(self) -> None:
        self._invalidate_outdated_verdicts()
        # Another process can add answers during a pass. That changes the generation and requires another.
        while True:
            with self.database.read() as connection:
                audit = audits.get_audit(connection, self.owner, self.audit_id)
                if audit.scoring_generation == self._store.generation:
                    break
                if not audit.methods:
                    raise RecountError(f"Audit {audit.id} has no methods. Choose at least one.")
                tasks = audits.list_tasks(connection, audit.id)
                columns = answers.load_answer_columns(
                    connection, audit.id, "id", "question_id", "length", "task_id"
                )
            self._store.generation = audit.scoring_generation
            # Sorted by question, so that identical answers are deduplicated within a batch.
            queue = pd.DataFrame(columns).sort_values(["question_id", "id"])
            self._score_methods(audit.methods, audit.settings, tasks, queue)
        delete_orphaned_rows(self.database)

    def _score_methods(
        self,
        methods: Sequence[Method],
        settings: JudgeSettings,
        tasks: Sequence[TaskRecord],
        queue: pd.DataFrame,
    ) -> None:
        # `cascade` reads the verdicts of `hybrid`, which is ranked only if it is also in `methods`.
        @cache
        def score_batched_method(method: Method) -> dict[int, int]:
            return self._score_method(method, settings, tasks, queue)

        @cache
        def get_llm_scorer() -> LlmScorer:
            judge = self.judge_builder(Method.LLM, settings, Markers())
            return LlmScorer(self._store, judge, settings, self.on_progress)

        for method in sorted(methods, key=SCORING_ORDER.index):
            try:
                if method == Method.LLM:
                    get_llm_scorer().score_all_answers(queue)
                elif method == Method.CASCADE:
                    hybrid = self.judge_builder(Method.HYBRID, settings, Markers())
                    get_llm_scorer().score_cascade(queue, hybrid, score_batched_method(Method.HYBRID))
                else:
                    score_batched_method(method)
            except JudgeUnavailableError as error:
                self._store.record_failure(method, error)

    def _get_version(self, method: Method, settings: JudgeSettings, markers: Markers) -> str:
        if method != Method.CASCADE:
            return self.judge_builder(method, settings, markers).version
        hybrid, llm = (self.judge_builder(stage, settings, markers) for stage in (Method.HYBRID, Method.LLM))
        return CascadeJudge(hybrid, llm).version

    def _invalidate_outdated_verdicts(self) -> None:
        """Invalidate all methods if any judge version changed, so that no ranking mixes two releases."""
        with self.database.read() as connection:
            audit = audits.get_audit(connection, self.owner, self.audit_id)
            markers = {task.name: task.markers for task in audits.list_tasks(connection, audit.id)}
            scorings_by_method = verdicts.list_finished_scorings(connection, audit)

        def is_outdated(method: Method) -> bool:
            # The verdicts of an unavailable judge remain valid.
            with suppress(JudgeUnavailableError):
                stored = {(markers[task], version) for _, task, version in scorings_by_method[method]}
                return any(
                    self._get_version(method, audit.settings, task_markers) != version
                    for task_markers, version in stored
                )
            return False

        if any(map(is_outdated, scorings_by_method)):
            with self.database.write() as connection:
                audits.lock_audit(connection, self.owner, audit.id)
                audits.invalidate_scorings(connection, audit.id)

    def _score_method(
        self, method: Method, settings: JudgeSettings, tasks: Sequence[TaskRecord], queue: pd.DataFrame
    ) -> dict[int, int]:
        """Return the scoring ids by task id."""

        def report_progress(done: int, seconds_left: float | None) -> None:
            self.on_progress(Progress(f"Scoring with {method}", done, len(queue), seconds_left, method))

        report_progress(0, None)
        judges: dict[str, Judge] = {}

        @cache
        def register_judge(markers: Markers) -> str:
            judge = self.judge_builder(method, settings, markers)
            judges[judge.version] = judge
            return judge.version

        versions = {task.id: register_judge(task.markers) for task in tasks}
        scoring_ids = self._store.start_scorings(method, versions)
        pending = queue[~queue["id"].isin(self._store.get_decided_answer_ids(scoring_ids.values()))]
        remaining_count, sizer = len(pending), AdaptiveBatchSizer()
        # A batch spans the tasks that have the same judge, so that small tasks cost no extra transactions.
        for version, version_answers in pending.groupby(pending["task_id"].map(versions)):
            reusable_ids = self._store.find_reusable_scorings(method, version)
            for batch in sizer.iter_batches(version_answers):
                start_time = time.monotonic()
                self._score_batch(judges[version], scoring_ids, reusable_ids, batch)
                sizer.record_batch(len(batch), time.monotonic() - start_time)
                remaining_count -= len(batch)
                if remaining_count:
                    report_progress(len(queue) - remaining_count, sizer.estimate_seconds(remaining_count))
        self._store.finish_method(method, scoring_ids.values())
        report_progress(len(queue), 0.0)
        return scoring_ids

    def _score_batch(
        self, judge: Judge, scoring_ids: Mapping[int, int], reusable_ids: Sequence[int], batch: pd.DataFrame
    ) -> None:
        answer_ids = batch["id"].tolist()
        outputs, by_digest, new_inputs = self._store.load_batch(answer_ids, reusable_ids)
        if new_inputs:
            new_verdicts = judge_concurrently(judge, list(new_inputs.values()))
            by_digest.update(zip(new_inputs, new_verdicts, strict=True))
        task_ids = dict(zip(answer_ids, batch["task_id"].tolist(), strict=True))
        outputs_by_scoring = defaultdict(list)
        for record in outputs:
            outputs_by_scoring[scoring_ids[task_ids[record.answer_id]]].append(record)
        self._store.store_verdicts(outputs_by_scoring, by_digest)


class SingleAnswerResult(NamedTuple):
    verdicts: dict[Method, Verdict]
    failures: dict[Method, JudgeUnavailableError]
    markers: Markers


def score_single_answer(
    judge_input: JudgeInput, settings: JudgeSettings, markers: Markers | None = None
) -> SingleAnswerResult:
    """Score with every method that `settings` supports. `markers` defaults to those in the output."""
    if not any(reference.strip() for reference in judge_input.question.references):
        raise RecountError("The reference is empty. Enter at least one reference answer.")
    result = SingleAnswerResult({}, {}, markers or choose_markers({"": [judge_input.output]}))
    for method in JUDGED_METHODS:
        if method == Method.CASCADE or (method == Method.LLM and not settings.llm_model):
            continue
        try:
            [result.verdicts[method]] = build_judge(method, settings, result.markers)([judge_input])
        except JudgeUnavailableError as error:
            result.failures[method] = error
    # Derived from its two stages, so that the LLM receives the answer only once.
    if {Method.HYBRID, Method.LLM} <= result.verdicts.keys():
        result.verdicts[Method.CASCADE] = merge_verdicts(
            result.verdicts[Method.HYBRID], result.verdicts[Method.LLM]
        )
    return result
