"""Measures a judge against labels, and estimates the scores that labelling every answer would give.

Labelled answers count as their labels, and the others at their probability under `ErrorModel`.
"""

from collections.abc import Sequence
from math import hypot

import numpy as np
import pandas as pd

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD
from leaderboard.formatting import format_count
from leaderboard.ranking.agreement import compute_agreements
from leaderboard.ranking.error_model import ErrorModel, Posterior
from leaderboard.ranking.label_samples import find_random_labels
from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.selection import select_answers
from leaderboard.ranking.statistics import (
    CRITICAL_Z,
    compute_logit,
    compute_ranks,
    compute_rate_interval,
    compute_sigmoid,
    to_percent,
)
from leaderboard.ranking.table import (
    DERIVED_SOURCES,
    LabelSource,
    compute_final_credits,
    filter_by_task,
    has_label_source,
    validate_method,
)
from leaderboard.ranking.types import Agreement, CorrectedScore, Interval, JudgeCheck

# The estimate requires this many random or queue labels over all models, of which this many are random.
MIN_EVIDENCE_LABELS, MIN_RANDOM_LABELS = 20, 10


def check_judge(
    table: pd.DataFrame,
    method: str,
    task: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    random_labels: bool = False,
    baseline: str | None = None,
) -> JudgeCheck:
    """`random_labels` declares that a partly filled `label` column is a random sample of the answers.

    The answers are those that `compare_rankings` ranks for `baseline` and `method`.
    """
    method = validate_method(table, method)
    table = filter_by_task(table, task)
    is_labelled = table["label"].notna().to_numpy()
    if not is_labelled.any():
        return JudgeCheck(
            method, 0, 0, 0, (), (), "No answer has a label yet, so the judge is unchecked.", ()
        )
    is_random, notes = find_random_labels(table, random_labels)
    is_impact = has_label_source(table, LabelSource.IMPACT)
    is_picked = is_labelled & ~is_random & ~is_impact & ~has_label_source(table, *DERIVED_SOURCES)
    random_count, picked_count = int(is_random.sum()), int(is_picked.sum())
    agreements = compute_agreements(table.assign(label=table["label"].where(is_random)), threshold)
    if picked_count:
        notes += (
            "Hand-picked labels apply only to their answers and are excluded from the judge error estimate "
            f"({format_count(picked_count, 'label')}).",
        )
    rows: tuple[CorrectedScore, ...] = ()
    is_evidence = (is_random | is_impact) & ~has_label_source(table, LabelSource.SHARED)
    if (
        random_count < MIN_RANDOM_LABELS or is_evidence.sum() < MIN_EVIDENCE_LABELS
    ) and not is_labelled.all():
        notes += (
            f"An estimate of the judge's remaining errors requires {MIN_EVIDENCE_LABELS} labels that are not "
            f"hand-picked, {MIN_RANDOM_LABELS} of them random.",
        )
    else:
        annotated = table.assign(is_evidence=is_evidence, is_picked=is_picked)
        if matrix := select_answers(annotated, [baseline or method, method]).matrix:
            rows = _correct_scores(matrix, method, threshold)
    return JudgeCheck(
        method=method,
        random_label_count=random_count,
        impact_label_count=int((is_impact & ~is_random).sum()),
        picked_label_count=picked_count,
        agreements=agreements,
        rows=rows,
        summary=_build_summary(method, agreements, random_count == len(table)),
        notes=notes,
    )


def _correct_scores(matrix: ScoreMatrix, method: Method, threshold: float) -> tuple[CorrectedScore, ...]:
    final_credits = compute_final_credits(matrix.table, method, threshold)
    expected, margins = final_credits, np.zeros((len(matrix.models), 2))
    if matrix.table["label"].hasnans:
        expected, margins = _estimate_labels(matrix, ErrorModel(matrix, method, threshold))
    estimates = matrix.estimate_credits(expected)
    final_scores, corrected = matrix.estimate_scores(final_credits), estimates @ matrix.weights
    # Add the Bernoulli variance of the unlabelled answers to the sampling variance of the questions.
    row_variances = matrix.row_weights**2 * expected * (1 - expected)
    variances = matrix.compute_score_variances(estimates) + np.bincount(matrix.row_models, row_variances)
    rows = []
    for index, rank in enumerate(compute_ranks(final_scores).tolist()):
        score = corrected[index]
        interval = compute_rate_interval(score, variances[index], matrix.min_sample_sizes[index])
        interval = _widen_interval(score, interval, *margins[index])
        final_score = to_percent(final_scores[index])
        rows.append(CorrectedScore(matrix.models[index], final_score, rank, to_percent(score), interval))
    return tuple(sorted(rows, key=lambda row: row.final_rank))


def _estimate_labels(matrix: ScoreMatrix, model: ErrorModel) -> tuple[np.ndarray, np.ndarray]:
    """Return each answer's probability of being correct, and each score's lower and upper margin."""
    labels = matrix.table["label"].to_numpy(dtype=float)
    posterior = model.fit(np.where(matrix.table["is_evidence"], labels, np.nan))
    # A stratum is one model's unlabelled answers with one verdict.
    strata, weights = 2 * matrix.row_models + model.is_accepted, matrix.row_weights * np.isnan(labels)

    def sum_by_stratum(values: np.ndarray) -> np.ndarray:
        return np.bincount(strata, values, 2 * len(matrix.models))

    sizes, errors = sum_by_stratum(weights), sum_by_stratum(weights * posterior.error_probabilities)
    variances = model.compute_sum_variances(posterior, weights, strata)
    low, high = _compute_error_bounds(errors, np.pad(variances, (0, len(sizes) - len(variances))), sizes)
    found_errors = sum_by_stratum(_compute_found_errors(matrix, model, posterior))
    remaining = np.clip(errors - found_errors, 0, sizes)
    # Picked labels may exceed the estimated errors without exhausting them, so the bounds only widen.
    low, high = np.minimum(low, np.maximum(low - found_errors, 0)), np.maximum(high, high - found_errors)
    scales = np.divide(remaining, errors, out=np.zeros_like(errors), where=errors > 0)
    probabilities = np.minimum(posterior.error_probabilities * scales[strata], 1)
    expected = np.where(np.isnan(labels), np.abs(model.is_accepted - probabilities), labels)
    # Column 0 is the rejected stratum, whose errors raise the score.
    fewer, more = (remaining - low).reshape(-1, 2), (high - remaining).reshape(-1, 2)
    return expected, np.column_stack([np.hypot(fewer[:, 0], more[:, 1]), np.hypot(more[:, 0], fewer[:, 1])])


def _compute_error_bounds(errors: np.ndarray, variances: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the 95% bounds of `errors`, which are symmetric in the logit of `errors / sizes`."""
    has_answers = sizes > 0
    rates = np.divide(errors, sizes, out=np.full_like(errors, 0.5), where=has_answers)
    margins = CRITICAL_Z * np.sqrt(variances) / np.where(has_answers, sizes * rates * (1 - rates), 1)
    return sizes * compute_sigmoid(compute_logit(rates) + np.outer([-1, 1], margins))


def _compute_found_errors(matrix: ScoreMatrix, model: ErrorModel, posterior: Posterior) -> np.ndarray:
    """Return the weighted excess of errors on the picked answers, which the estimate must not count twice.

    A label from the queue also represents the answers that were picked after it.
    """
    table = matrix.table
    is_picked, orders = table["is_picked"].to_numpy(), table["label_order"].to_numpy()
    evidence_orders = np.sort(orders[table["is_evidence"].to_numpy()])
    fractions = np.searchsorted(evidence_orders, orders) / max(len(evidence_orders), 1)
    is_error = table["label"].to_numpy(dtype=float) != model.is_accepted
    return is_picked * matrix.row_weights * fractions * (is_error - posterior.error_probabilities)


def _widen_interval(score: float, interval: Interval, lower_margin: float, upper_margin: float) -> Interval:
    """Add the margins to `interval` in quadrature, each side separately (MOVER), which preserves skew."""
    low = score - hypot(score - interval.low / 100, lower_margin)
    high = score + hypot(interval.high / 100 - score, upper_margin)
    return Interval(to_percent(max(low, 0)), to_percent(min(high, 1)))


def _build_summary(method: Method, agreements: Sequence[Agreement], all_labelled: bool) -> str:
    for agreement in agreements:
        if agreement.method == method:
            return (
                f"The {method} verdicts agree with {agreement.accuracy:.1f}% of "
                f"{format_count(agreement.label_count, 'label' if all_labelled else 'random label')} "
                f"(95% interval {agreement.interval.low:.1f} to {agreement.interval.high:.1f})."
            )
    return f"No binary verdict of {method} has a random label, so its accuracy is unknown."
