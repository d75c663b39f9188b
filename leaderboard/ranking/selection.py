"""Selects the models, tasks and questions of a ranking, and describes the exclusions."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge.methods import Method
from leaderboard.aggregation import DEFAULT_AGGREGATION, EQUAL_WEIGHTS, MEAN, Aggregation
from leaderboard.formatting import MAX_LISTED_NAMES, format_count, format_list
from leaderboard.ranking.score_matrix import ScoreMatrix, index_questions
from leaderboard.ranking.table import MIN_COVERAGE, factorize_sorted

# A run with at most half the answers of its task's largest is a smoke test if it has under MIN_RUN_SIZE
# answers, or at most MAX_SMOKE_TEST_SIZE while such runs hold a minority of the task's answers.
MIN_RUN_SIZE = 20
MAX_SMOKE_TEST_SIZE = 100
# A question belongs to its task if this fraction of the runs answered it.
MIN_ANSWERER_FRACTION = 0.25
# If most runs are incomplete, rarer questions are included too, up to this fraction of the task.
MAX_RARE_QUESTION_FRACTION = 0.1
# A task this many times smaller than the mean is overweighted by the mean over tasks. It is excluded from
# the overall score below MIN_TASK_SIZE questions, and named in a note otherwise.
MAX_TASK_SIZE_RATIO = 5
MIN_TASK_SIZE = 10


@dataclass(frozen=True)
class Selection:
    # None if the models share too few questions to be ranked.
    matrix: ScoreMatrix | None
    # The reason for each excluded model.
    unranked: Mapping[str, str]
    notes: tuple[str, ...]


def select_answers(
    table: pd.DataFrame, methods: Collection[str], aggregation: Aggregation = DEFAULT_AGGREGATION
) -> Selection:
    """If `methods` includes `reported`, an answer without it counts as missing, not as incorrect."""
    usable = np.ones(len(table), dtype=bool)
    if Method.REPORTED in methods:
        usable = table["reported"].notna().to_numpy()
    coverage = _Coverage(table, usable)
    models, tasks = coverage.select_models_and_tasks(aggregation.weights == EQUAL_WEIGHTS)
    notes = []
    if missing_count := int((~usable).sum()):
        missing = format_count(missing_count, "answer")
        notes.append(f"Excluded, not counted as incorrect: {missing} with no reported verdict.")
    if not tasks.any():
        reasons = {
            name: coverage.describe_missing_answers(model_index, coverage.task_sizes > 0)
            or "shares too few questions with the others"
            for model_index, name in enumerate(coverage.models)
        }
        if len(coverage.tasks) > 1 and (coverage.qualifying_run_counts > 1).any():
            notes.append("The models may still be ranked within single tasks.")
        return Selection(None, reasons, tuple(notes))

    questions = coverage.is_scored_question & tasks[coverage.question_tasks]
    rows = usable & models[coverage.row_models] & questions[coverage.row_questions]
    reasons = {
        coverage.models[model_index]: coverage.describe_missing_answers(model_index, tasks)
        for model_index in np.flatnonzero(~models).tolist()
    }
    matrix = ScoreMatrix.from_table(table if rows.all() else table[rows], aggregation)
    if reasons:
        names = format_list(list(reasons))
        notes.append(f"Not ranked, with answers to too few of a task's questions: {names}.")
    notes += [*coverage.describe_exclusions(tasks), *_describe_matrix(matrix)]
    return Selection(matrix, reasons, tuple(notes))


def find_undersized_tasks(task_sizes: np.ndarray) -> np.ndarray:
    """Return a mask of the tasks to exclude from the mean over tasks. Tasks of size 0 are ignored."""
    return _find_overweighted_tasks(task_sizes) & (task_sizes < MIN_TASK_SIZE)


def _find_overweighted_tasks(task_sizes: np.ndarray) -> np.ndarray:
    present = task_sizes > 0
    return present & (MAX_TASK_SIZE_RATIO * task_sizes * present.sum() <= task_sizes.sum())


class _Coverage:
    def __init__(self, table: pd.DataFrame, usable: np.ndarray) -> None:
        self.row_models, self.models = factorize_sorted(table["model"])
        row_tasks, self.tasks = factorize_sorted(table["task"])
        self.row_questions, self.question_tasks = index_questions(table, row_tasks)
        self.verb = "answered" if usable.all() else "has a reported verdict on"

        # A sparse list of cells: a dense matrix is quadratic in the row count if models share no questions.
        question_count = len(self.question_tasks)
        cells = pd.unique((self.row_models * question_count + self.row_questions)[usable])
        cell_models, self.cell_questions = np.divmod(cells, question_count)
        # A run is one model's answers to one task.
        run_keys = cell_models * len(self.tasks) + self.question_tasks[self.cell_questions]
        self.cell_runs, runs = pd.factorize(run_keys, sort=True)
        self.run_models, self.run_tasks = np.divmod(runs, len(self.tasks))

        full_runs = ~self._find_smoke_tests()
        self.is_scored_question = self._select_questions(full_runs)
        self.task_sizes = self._count_by_task(self.is_scored_question)
        self.answer_counts = self._count_answers(self.is_scored_question)
        answer_counts = pd.Series(self.answer_counts).where(full_runs).groupby(self.run_tasks)
        medians = answer_counts.quantile(interpolation="higher").reindex(range(len(self.tasks))).to_numpy()
        self.required_counts = np.fmax(MIN_COVERAGE * medians, self.task_sizes // 2 + 1)
        # Missing answers can be a large part of a small task, so allow for the count's sampling error.
        min_counts = np.maximum(self.required_counts - np.sqrt(self.task_sizes), 1)
        self.is_qualifying_run = self.answer_counts >= min_counts[self.run_tasks]
        self.qualifying_run_counts = self._sum_runs(self.is_qualifying_run)
        self.undersized_tasks = np.zeros(len(self.tasks), dtype=bool)

    def _find_smoke_tests(self) -> np.ndarray:
        sizes = np.bincount(self.cell_runs)
        max_sizes = pd.Series(sizes).groupby(self.run_tasks).transform("max").to_numpy()
        is_short = (2 * sizes <= max_sizes) & (sizes <= MAX_SMOKE_TEST_SIZE)
        in_minority = self._sum_runs(sizes * is_short) < self._sum_runs(sizes * ~is_short)
        return is_short & ((sizes < MIN_RUN_SIZE) | in_minority[self.run_tasks])

    def _select_questions(self, full_runs: np.ndarray) -> np.ndarray:
        """Return a mask of the questions to score, without the extra questions of a few runs."""
        run_counts = self._sum_runs(full_runs)
        answerer_counts = np.bincount(
            self.cell_questions[full_runs[self.cell_runs]], minlength=len(self.question_tasks)
        )
        required = np.where(run_counts > 2, np.maximum(MIN_ANSWERER_FRACTION * run_counts, 2), 1)
        common = answerer_counts >= required[self.question_tasks]
        rare = (answerer_counts > 0) & ~common
        sizes = self._count_by_task(common)
        complete_counts = self._sum_runs(full_runs & (self._count_answers(common) == sizes[self.run_tasks]))
        keeps_rare = (2 * complete_counts <= run_counts) & (
            self._count_by_task(rare) <= MAX_RARE_QUESTION_FRACTION * sizes
        )
        return common | (rare & keeps_rare[self.question_tasks])

    def select_models_and_tasks(self, has_equal_weights: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of models and tasks.

        Prefer the tasks that most models cover, with the models that cover all of them. Fall back to the
        tasks that all models cover.
        """
        coverages = self.answer_counts / self.required_counts[self.run_tasks]
        covering_model_count = len(np.unique(self.run_models[coverages >= 1]))
        min_model_count = 1 if covering_model_count == 1 else 2
        for min_run_count in (covering_model_count / 2, covering_model_count):
            tasks = self.qualifying_run_counts >= max(min_run_count, min_model_count)
            self.undersized_tasks = find_undersized_tasks(self.task_sizes * tasks) & has_equal_weights
            tasks &= ~self.undersized_tasks
            runs = self.is_qualifying_run & tasks[self.run_tasks]
            covered, coverage_sums = (
                np.bincount(self.run_models[runs], weights, minlength=len(self.models))
                for weights in (None, coverages[runs])
            )
            models = (covered == tasks.sum()) & (coverage_sums.round(9) >= tasks.sum())
            if models.sum() >= min_model_count:
                return models, tasks
        return models, np.zeros_like(tasks)

    def describe_missing_answers(self, model_index: int, tasks: np.ndarray) -> str:
        model_runs = slice(*np.searchsorted(self.run_models, [model_index, model_index + 1]))
        answer_counts = np.zeros_like(self.task_sizes)
        answer_counts[self.run_tasks[model_runs]] = self.answer_counts[model_runs]
        incomplete_tasks = np.flatnonzero(tasks & (answer_counts < self.required_counts))
        parts = [
            f"{answer_counts[task]:,} of the {format_count(self.task_sizes[task], 'question')} "
            f"of {self.tasks[task]}"
            for task in incomplete_tasks[:MAX_LISTED_NAMES]
        ]
        return f"{self.verb} {format_list(parts, len(incomplete_tasks))}" if parts else ""

    def describe_exclusions(self, tasks: np.ndarray) -> list[str]:
        notes = []
        for excluded, reason in (
            (~tasks & ~self.undersized_tasks, "the models share too few questions"),
            (self.undersized_tasks, f"under {MIN_TASK_SIZE} questions would weigh as much as a large task"),
        ):
            if excluded.any():
                notes.append(
                    f"Excluded from the overall score, because {reason}: {self._format_tasks(excluded)}."
                )
        extra_counts = self._count_by_task(~self.is_scored_question) * tasks
        if extra_counts.any():
            notes.append(
                f"Excluded, because few of the models answered them: "
                f"{format_count(int(extra_counts.sum()), 'question')} "
                f"of {self._format_tasks(extra_counts > 0)}."
            )
        return notes

    def _format_tasks(self, tasks: np.ndarray) -> str:
        return format_list([self.tasks[task] for task in np.flatnonzero(tasks)])

    def _count_answers(self, questions: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell_runs[questions[self.cell_questions]], minlength=len(self.run_tasks))

    def _sum_runs(self, per_run: np.ndarray) -> np.ndarray:
        return np.bincount(self.run_tasks, weights=per_run, minlength=len(self.tasks))

    def _count_by_task(self, questions: np.ndarray) -> np.ndarray:
        return np.bincount(self.question_tasks[questions], minlength=len(self.tasks))


def _describe_matrix(matrix: ScoreMatrix) -> list[str]:
    """Return notes on overweighted tasks, missing answers and repeated samples."""
    notes = []
    overweighted = _find_overweighted_tasks(matrix.task_sizes)
    if overweighted.any() and matrix.aggregation.weights == EQUAL_WEIGHTS:
        names = [
            f"{matrix.tasks[task]} ({format_count(matrix.task_sizes[task], 'question')})"
            for task in np.flatnonzero(overweighted)
        ]
        notes.append(
            f"Tasks have equal weight, so one answer in the smallest changes a score by "
            f"{100 * matrix.weights.max():.1f} points. Tasks far below the mean size: {format_list(names)}."
        )
    if matrix.missing.any():
        names = [matrix.models[model] for model in np.flatnonzero(matrix.missing.any(axis=1))]
        notes.append(
            f"Missing, for {format_list(names)}: {format_count(int(matrix.missing.sum()), 'answer')} "
            f"({matrix.missing.mean():.1%}). Their credit is estimated from the model's other answers and "
            "the other models' results on those questions, and the intervals include that uncertainty."
        )
    if len(matrix.table) > (~matrix.missing).sum() and matrix.aggregation.samples == MEAN:
        notes.append("Repeated samples of a question are averaged.")
    return notes
