"""Agreement between each method's verdicts and trusted labels."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD
from leaderboard.ranking.statistics import VARIANCE_TOLERANCE, compute_wilson_interval, to_percent
from leaderboard.ranking.table import compute_credits, get_methods, is_graded, is_partial_credit
from leaderboard.ranking.types import Agreement


def compute_agreements(table: pd.DataFrame, threshold: float = DEFAULT_THRESHOLD) -> tuple[Agreement, ...]:
    """Return the agreement of each binary method on the labelled rows where it has a verdict."""
    labelled = table[table["label"].notna()]
    labels, questions = labelled["label"].to_numpy(), labelled["question"].to_numpy()
    results = []
    for method in get_methods(labelled):
        if method == Method.REPORTED and is_graded(table):
            continue
        verdicts = compute_credits(labelled, method, threshold)
        mask = ~np.isnan(verdicts) & ~is_partial_credit(verdicts)
        if mask.any():
            results.append(_compute_agreement(method, verdicts[mask], labels[mask], questions[mask]))
    return tuple(results)


def _compute_agreement(
    method: Method, verdicts: ArrayLike, labels: ArrayLike, questions: ArrayLike
) -> Agreement:
    """`questions` holds each answer's question id. Errors on one question are correlated."""
    accepted, correct = np.asarray(verdicts, dtype=bool), np.asarray(labels, dtype=bool)
    matches = accepted == correct
    accuracy = float(matches.mean())
    false_accepts, false_rejects = int((accepted & ~correct).sum()), int((~accepted & correct).sum())
    chance_agreement = accepted.mean() * correct.mean() + (~accepted).mean() * (~correct).mean()
    effective_count = _compute_effective_label_count(matches, np.asarray(questions))
    return Agreement(
        method=method,
        label_count=len(correct),
        accuracy=to_percent(accuracy),
        interval=compute_wilson_interval(accuracy, effective_count),
        false_accepts=false_accepts,
        false_rejects=false_rejects,
        false_accept_rate=None if correct.all() else to_percent(false_accepts / (~correct).sum()),
        false_reject_rate=to_percent(false_rejects / correct.sum()) if correct.any() else None,
        kappa=float((accuracy - chance_agreement) / (1 - chance_agreement)) if chance_agreement < 1 else None,
    )


def _compute_effective_label_count(matches: np.ndarray, questions: np.ndarray) -> float:
    row_questions, unique_questions = pd.factorize(questions)
    accuracy = matches.mean()
    variance = np.square(np.bincount(row_questions, weights=matches - accuracy) / len(matches)).sum()
    if variance < VARIANCE_TOLERANCE:
        return len(unique_questions)
    return min(len(matches), float(accuracy * (1 - accuracy) / variance))
