"""Simulated verdict tables with known true scores, for checking the statistics."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge.types import Reason
from leaderboard.ranking.review import ReviewQueue
from leaderboard.ranking.table import LabelSource

DIFFICULTIES = np.linspace(-2.5, 2.5, 21)
# The difficulty increment between consecutive tasks, in logits.
_TASK_DIFFICULTY_STEP = 0.5
_SOURCES = [source.value for source in LabelSource]
_SOURCE_DTYPE = pd.CategoricalDtype(_SOURCES)


@dataclass(frozen=True, eq=False)
class SimulationConfig:
    """P(correct) is sigmoid(ability - difficulty). `parse_failure_rates` applies to `regex`, per model."""

    abilities: np.ndarray
    parse_failure_rates: np.ndarray
    task_sizes: tuple[int, ...] = (500,)
    repeat_count: int = 1
    # The probability that a method inverts a verdict, independently of the other: one value, or per model.
    judge_error_rate: np.ndarray | float = 0.02
    # The probability that an answer is missing: one value, or a model-by-difficulty matrix of them.
    missing_rates: np.ndarray | float = 0.0

    @property
    def models(self) -> list[str]:
        return [f"model-{index:03}" for index in range(len(self.abilities))]

    def compute_true_accuracy(self) -> np.ndarray:
        task_offsets = _TASK_DIFFICULTY_STEP * np.arange(len(self.task_sizes))
        return self._compute_correct_probability(np.add.outer(task_offsets, DIFFICULTIES).ravel()).mean(
            axis=1
        )

    def compute_true_scores(self, method: str) -> np.ndarray:
        accuracy = self.compute_true_accuracy()
        acceptance_rate = accuracy * (1 - self.judge_error_rate) + (1 - accuracy) * self.judge_error_rate
        return 100 * acceptance_rate * (1 - self.parse_failure_rates if method == "regex" else 1)

    def sample_table(self, rng: np.random.Generator) -> pd.DataFrame:
        """Return a verdict table on newly sampled questions, with the true label on every answer."""
        tasks = np.repeat(np.arange(len(self.task_sizes)), self.task_sizes)
        levels = rng.choice(len(DIFFICULTIES), len(tasks))
        difficulties = DIFFICULTIES[levels] + _TASK_DIFFICULTY_STEP * tasks
        probabilities = np.repeat(self._compute_correct_probability(difficulties), self.repeat_count, axis=1)
        model_indices, sample_indices = np.indices(probabilities.shape).reshape(2, -1)
        question_indices = sample_indices // self.repeat_count

        def sample_bernoulli(probability: np.ndarray | float) -> np.ndarray:
            return rng.random(probabilities.size) < probability

        error_rates = np.broadcast_to(self.judge_error_rate, len(self.abilities))[model_indices]
        correct, parsed = (
            sample_bernoulli(probabilities.ravel()),
            ~sample_bernoulli(self.parse_failure_rates[model_indices]),
        )
        regex, hybrid = (
            parsed & (correct ^ sample_bernoulli(error_rates)),
            correct ^ sample_bernoulli(error_rates),
        )
        reasons = [Reason.NOT_PARSED.value, Reason.MISMATCH.value, Reason.MATCH.value]
        task_names = [f"task-{index}" for index in range(len(self.task_sizes))]
        table = pd.DataFrame(
            {
                "answer_id": np.arange(probabilities.size),
                "model": pd.Categorical.from_codes(model_indices, self.models),
                "task": pd.Categorical.from_codes(tasks[question_indices], task_names),
                "question": question_indices,
                "reported": np.nan,
                "reported_parsed": np.nan,
                "label": correct.astype(float),
                "label_source": pd.Categorical.from_codes(
                    np.zeros_like(model_indices), [LabelSource.RANDOM.value]
                ),
                "label_order": 0,
                "sample_key": np.arange(probabilities.size),
                "regex": regex.astype(float),
                "regex_reason": pd.Categorical.from_codes(parsed.astype(int) + regex, reasons),
                "regex_uncertain": False,
                "hybrid": hybrid.astype(float),
                "hybrid_reason": pd.Categorical.from_codes(1 + hybrid, reasons),
                "hybrid_uncertain": False,
            }
        )
        if not np.any(self.missing_rates):
            return table
        missing_rates = np.broadcast_to(self.missing_rates, (len(self.abilities), len(DIFFICULTIES)))
        return table[~sample_bernoulli(missing_rates[model_indices, levels[question_indices]])]

    def _compute_correct_probability(self, difficulties: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(difficulties - self.abilities[:, None]))


def sample_labels(table: pd.DataFrame, question_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return `table` with labels on only `question_count` random questions."""
    sampled_questions = rng.choice(table["question"].unique(), question_count, replace=False)
    is_labelled = table["question"].isin(sampled_questions)
    return table.assign(
        label=table["label"].where(is_labelled), label_source=table["label_source"].where(is_labelled)
    )


def label_randomly(table: pd.DataFrame, label_count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Return `table` with labels on only `label_count` random answers."""
    sources = np.full(len(table), -1)
    sources[rng.choice(len(table), label_count, replace=False)] = _SOURCES.index(LabelSource.RANDOM)
    return _keep_labels(table, sources)


def label_by_impact(
    table: pd.DataFrame, label_count: int, rng: np.random.Generator, groups: np.ndarray
) -> pd.DataFrame:
    """Return `table` after `label_count` reviews. An equivalent answer gets the displayed answer's label."""
    table = table.assign(sample_key=rng.permutation(len(table)))
    queue, sources = ReviewQueue(table, groups), np.full(len(table), -1)
    labels = table["label"].to_numpy(copy=True)
    for _ in range(label_count):
        if selection := queue.select_next(_keep_labels(table.assign(label=labels), sources)):
            sources[selection.row] = _SOURCES.index(selection.source)
            sources[selection.equivalent_rows] = _SOURCES.index(LabelSource.SHARED)
            labels[selection.equivalent_rows] = labels[selection.row]
    return _keep_labels(table.assign(label=labels), sources)


def _keep_labels(table: pd.DataFrame, sources: np.ndarray) -> pd.DataFrame:
    """`sources` has each row's index into `_SOURCES`, or -1 to remove its label."""
    return table.assign(
        label=np.where(sources >= 0, table["label"], np.nan),
        label_source=pd.Categorical.from_codes(sources, dtype=_SOURCE_DTYPE),
    )
