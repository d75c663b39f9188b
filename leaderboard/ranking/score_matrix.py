"""The model-by-question score matrix, with weights that make a score the mean over tasks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from leaderboard.aggregation import DEFAULT_AGGREGATION, EQUAL_WEIGHTS, MEAN, Aggregation
from leaderboard.ranking.imputation import compute_pseudo_values
from leaderboard.ranking.samples import compute_majority_credits, estimate_pass_at_k
from leaderboard.ranking.statistics import compute_effective_size
from leaderboard.ranking.table import factorize_sorted, get_vote_column


@dataclass(frozen=True, eq=False)
class ScoreMatrix:
    table: pd.DataFrame
    models: tuple[str, ...]
    tasks: tuple[str, ...]
    # Indices into `models` and the questions for each row of `table`, and into `tasks` for each question.
    row_models: np.ndarray
    row_questions: np.ndarray
    question_tasks: np.ndarray
    aggregation: Aggregation = DEFAULT_AGGREGATION

    @classmethod
    def from_table(cls, table: pd.DataFrame, aggregation: Aggregation = DEFAULT_AGGREGATION) -> "ScoreMatrix":
        """Every model in `table` must have an answer in every task, which `selection.py` ensures."""
        row_models, models = factorize_sorted(table["model"])
        row_tasks, tasks = factorize_sorted(table["task"])
        row_questions, question_tasks = index_questions(table, row_tasks)
        return cls(table, models, tasks, row_models, row_questions, question_tasks, aggregation)

    @property
    def question_count(self) -> int:
        return len(self.question_tasks)

    @cached_property
    def row_tasks(self) -> np.ndarray:
        return self.question_tasks[self.row_questions]

    @cached_property
    def row_runs(self) -> np.ndarray:
        return self.row_models * len(self.tasks) + self.row_tasks

    @cached_property
    def task_sizes(self) -> np.ndarray:
        return np.bincount(self.question_tasks)

    @cached_property
    def inverse_task_weights(self) -> np.ndarray:
        """The reciprocal of each task's share of a score. For equal weights, it is exactly the task count."""
        weights = self.aggregation.weights
        if weights == EQUAL_WEIGHTS or len(self.tasks) == 1:
            return np.full(len(self.tasks), len(self.tasks))
        shares = (
            self.task_sizes if isinstance(weights, str) else np.array([weights[task] for task in self.tasks])
        )
        return shares.sum() / shares

    @cached_property
    def weights(self) -> np.ndarray:
        """Each question's weight in a score."""
        return 1 / (self.inverse_task_weights * self.task_sizes)[self.question_tasks]

    @cached_property
    def effective_question_count(self) -> float:
        return compute_effective_size(self.weights)

    @cached_property
    def missing(self) -> np.ndarray:
        """Model-by-question mask of the questions without an answer."""
        return self._repeat_counts == 0

    @cached_property
    def answered_weights(self) -> np.ndarray:
        """Model-by-question weights that give the mean over tasks of each model's own answers."""
        counts = self.sum_by_task(~self.missing)
        return ~self.missing / (self.inverse_task_weights * counts)[:, self.question_tasks]

    @cached_property
    def min_sample_sizes(self) -> np.ndarray:
        """Per model, the size of an unweighted sample whose variance bounds that of the score."""
        return 1 / self.answered_weights.max(axis=1)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """Each answer's weight in its model's score."""
        return self.answered_weights.ravel()[self._row_cells] / self._repeat_counts.ravel()[self._row_cells]

    def average_repeats(self, values: np.ndarray) -> np.ndarray:
        """Return the model-by-question mean of `values`, ignoring NaN. A cell without values is NaN."""
        has_value = ~np.isnan(values)
        counts = self._repeat_counts if has_value.all() else self._sum_by_cell(has_value)
        with np.errstate(invalid="ignore"):
            return (self._sum_by_cell(np.where(has_value, values, 0)) / counts).round(13)

    def reduce_repeats(self, credits: np.ndarray, method: str = "") -> np.ndarray:
        """Return the model-by-question credits. A majority vote requires the `method` of `credits`."""
        if self.aggregation.samples == MEAN:
            return self.average_repeats(credits)
        cell_count = self._repeat_counts.size
        if k := self.aggregation.k:
            reduced = estimate_pass_at_k(self._row_cells, credits, cell_count, k)
        else:
            votes = self.table[get_vote_column(method)].to_numpy()
            reduced = compute_majority_credits(self._row_cells, credits, votes, cell_count)
        return reduced.reshape(self._repeat_counts.shape).round(13)

    def estimate_credits(self, credits: np.ndarray, method: str = "") -> np.ndarray:
        """Return `reduce_repeats(credits)`, with pseudo-values for the models that lack answers."""
        return compute_pseudo_values(self.reduce_repeats(credits, method), self.question_tasks)

    def estimate_scores(self, credits: np.ndarray, method: str = "") -> np.ndarray:
        return self.estimate_credits(credits, method) @ self.weights

    def sum_points(self, values: np.ndarray) -> np.ndarray:
        """Return the weighted sum of `values` per model. Missing answers add nothing."""
        return np.nan_to_num(self.average_repeats(values)) @ self.weights

    def sum_by_task(self, credit_matrix: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.question_tasks, weights=row) for row in credit_matrix])

    def compute_task_scores(self, credit_matrix: np.ndarray) -> np.ndarray:
        return self.sum_by_task(credit_matrix) / self.task_sizes

    def compute_deviations(self, credit_matrix: np.ndarray) -> np.ndarray:
        """Return each question's weighted residual. Their sum of squares is the bootstrap variance."""
        centers = self.compute_task_scores(credit_matrix)
        # A task with one question has no variance of its own, so it is centered on the overall score.
        centers[:, self.task_sizes == 1] = centers.mean(axis=1, keepdims=True)
        bessel_factors = np.sqrt(self.task_sizes / np.maximum(self.task_sizes - 1, 1))
        tasks = self.question_tasks
        return (credit_matrix - centers[:, tasks]) * (self.weights * bessel_factors[tasks])

    def compute_variances(self, credit_matrix: np.ndarray) -> np.ndarray:
        observed_variances = np.square(self.compute_deviations(credit_matrix)).sum(axis=1)
        return observed_variances + self.compute_missing_variances(credit_matrix)

    def compute_missing_variances(self, credit_matrix: np.ndarray) -> np.ndarray:
        """Return the variance of the missing answers, whose expected values are in `credit_matrix`."""
        means = np.abs(credit_matrix)
        return (self.missing * means * (1 - means)) @ np.square(self.weights)

    def compute_score_variances(self, credit_matrix: np.ndarray) -> np.ndarray:
        """Return the variance of each score, with Agresti-Coull pseudo-counts for small tasks.

        A task with 10 of 10 correct has zero sample variance but may carry half of the score. Tasks of equal
        size get no pseudo-counts.
        """
        variances = 1 / (np.square(self.inverse_task_weights) * self.task_sizes)
        variance_fractions = variances / variances.sum()
        pseudo_counts = 2 * np.maximum(variance_fractions - 1 / self.inverse_task_weights, 0)
        padded_sizes = self.task_sizes + 2 * pseudo_counts
        deviations = (1 - 2 * self.compute_task_scores(credit_matrix)) / (
            self.inverse_task_weights * padded_sizes
        )
        return self.compute_variances(credit_matrix) + np.square(deviations) @ pseudo_counts

    @cached_property
    def _row_cells(self) -> np.ndarray:
        return self.row_models * self.question_count + self.row_questions

    @cached_property
    def _repeat_counts(self) -> np.ndarray:
        return self._sum_by_cell(np.ones(len(self.table)))

    def _sum_by_cell(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self._row_cells, weights=values, minlength=len(self.models) * self.question_count)
        return sums.reshape(len(self.models), self.question_count)


def index_questions(table: pd.DataFrame, row_tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's zero-based question index, and each question's task index."""
    row_questions, questions = pd.factorize(table["question"].to_numpy())
    question_tasks = np.empty(len(questions), dtype=np.intp)
    question_tasks[row_questions] = row_tasks
    return row_questions, question_tasks
