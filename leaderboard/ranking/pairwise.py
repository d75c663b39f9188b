"""The paired significance test between two models, on the questions that both answered."""

from math import erfc, fsum, log, sqrt

import numpy as np
import pandas as pd

from judge.errors import RecountError
from judge.types import DEFAULT_THRESHOLD
from leaderboard.formatting import format_count
from leaderboard.ranking.score_matrix import ScoreMatrix, index_questions
from leaderboard.ranking.selection import MIN_RUN_SIZE, find_undersized_tasks
from leaderboard.ranking.statistics import ALPHA, compute_paired_interval, to_percent
from leaderboard.ranking.table import compute_final_credits, factorize_sorted, filter_by_task, validate_method
from leaderboard.ranking.types import PairwiseResult

_MAX_ENUMERATED_SUMS = 20_000
# Sums within this distance of the observed total count as equal to it.
_SUM_TOLERANCE = 1e-9


def compare_models(
    table: pd.DataFrame,
    first: str,
    second: str,
    method: str,
    task: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
) -> PairwiseResult:
    if first == second:
        raise RecountError(f"Both models are {first!r}. Choose two different models.")
    method = validate_method(table, method)
    table = filter_by_task(table, task)
    pair_rows = table[table["model"].isin([first, second]) & table[method].notna()]
    matrix = ScoreMatrix.from_table(_select_common_questions(pair_rows, first, second))
    pair = [matrix.models.index(first), matrix.models.index(second)]
    credit_matrix = matrix.average_repeats(compute_final_credits(matrix.table, method, threshold))[pair]
    excluded_count = pair_rows["question"].nunique() - matrix.question_count
    scores = credit_matrix @ matrix.weights
    differences = credit_matrix[0] - credit_matrix[1]
    difference = scores[0] - scores[1]
    p_value = _compute_sign_flip_p_value(differences * matrix.weights)
    return PairwiseResult(
        first=first,
        second=second,
        method=method,
        question_count=matrix.question_count,
        first_score=to_percent(scores[0]),
        second_score=to_percent(scores[1]),
        difference=to_percent(difference),
        interval=compute_paired_interval(
            difference, matrix.compute_variances(differences[None])[0], matrix.effective_question_count
        ),
        first_wins=int((differences > 0).sum()),
        second_wins=int((differences < 0).sum()),
        p_value=p_value,
        significant=p_value < ALPHA,
        summary=_build_summary(
            first, second, to_percent(difference), p_value, matrix.question_count, excluded_count
        ),
    )


def _select_common_questions(rows: pd.DataFrame, first: str, second: str) -> pd.DataFrame:
    """Return the `rows` on questions that both models answered. No other model affects the selection."""
    row_tasks, _ = factorize_sorted(rows["task"])
    row_questions, question_tasks = index_questions(rows, row_tasks)
    common = (rows["model"].groupby(row_questions).nunique() == 2).to_numpy()
    sizes = np.bincount(question_tasks, weights=common)
    tasks = sizes >= np.minimum(MIN_RUN_SIZE, np.bincount(question_tasks) / 2)
    tasks &= ~find_undersized_tasks(sizes * tasks)
    if not tasks.any():
        raise RecountError(f"Models {first!r} and {second!r} share too few questions to be compared.")
    return rows[common[row_questions] & tasks[row_tasks]]


def _compute_sign_flip_p_value(differences: np.ndarray) -> float:
    """Return the two-sided sign-flip p-value of `differences`: McNemar's exact test, with weights.

    The few large differences of a small task are far from normal, so the largest are enumerated. Those that
    remain at `_MAX_ENUMERATED_SUMS` use the normal approximation with a continuity correction.
    """
    magnitudes, counts = np.unique(np.abs(differences[differences != 0]).round(15), return_counts=True)
    groups = list(zip(magnitudes.tolist(), counts.tolist(), strict=True))
    sums, probabilities = np.zeros(1), np.ones(1)
    while groups and (len(sums) == 1 or len(sums) * (groups[-1][1] + 1) <= _MAX_ENUMERATED_SUMS):
        magnitude, count = groups.pop()
        sums = np.add.outer(sums, magnitude * np.arange(-count, count + 1, 2)).ravel()
        probabilities = np.outer(probabilities, _compute_binomial_pmf(count)).ravel()
    remainders = abs(fsum(differences)) - sums
    if not groups:
        return min(1.0, float(2 * probabilities[remainders <= _SUM_TOLERANCE].sum()))
    scale = sqrt(2 * sum(count * magnitude**2 for magnitude, count in groups))
    corrected_distances = (remainders - groups[0][0]) / scale
    return min(1.0, float(probabilities @ [erfc(distance) for distance in corrected_distances]))


def _compute_binomial_pmf(count: int) -> np.ndarray:
    """Return the probabilities of 0 to `count` successes at p = 0.5."""
    successes = np.arange(count)
    return np.exp(np.cumsum([0, *np.log((count - successes) / (successes + 1))]) - count * log(2))


def _build_summary(
    first: str, second: str, difference: float, p_value: float, question_count: int, excluded_count: int
) -> str:
    scope_clause = f"on {format_count(question_count, 'question')}"
    if excluded_count:
        scope_clause += f" that both answered, excluding {excluded_count:,}"
    if not difference:
        return f"{first} and {second} are level {scope_clause}."
    leader, other = (first, second) if difference > 0 else (second, first)
    conclusion = "more than chance explains" if p_value < ALPHA else "which could be chance"
    p_text = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return f"{leader} leads {other} by {abs(difference):.1f} points {scope_clause}, {conclusion} ({p_text})."
