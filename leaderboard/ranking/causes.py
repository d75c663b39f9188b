"""Attributes score changes to causes, and splits uncredited answers by outcome."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from judge.methods import Method
from judge.types import NON_ANSWERS, Reason
from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.statistics import to_percent
from leaderboard.ranking.table import compute_credits, compute_final_credits, get_methods, has_reason
from leaderboard.ranking.types import ANSWER_CAUSES, Cause, Outcomes

MAIN_CAUSES = (Cause.NOT_PARSED, Cause.MISMATCHED, Cause.WRONGLY_CREDITED)
NO_ANSWER_REASONS = tuple(reason for reason in Reason if reason in {*NON_ANSWERS, Reason.NOT_PARSED})


def get_explaining_method(baseline: str, methods: Collection[str]) -> Method | None:
    """Return the method whose reasons explain rejections by `baseline`.

    `reported` has no reasons, so `regex`, which imitates a harness, substitutes for it.
    """
    if baseline != Method.REPORTED:
        return Method(baseline)
    return Method.REGEX if Method.REGEX in methods else None


def get_gain_causes(baseline: str) -> dict[Reason, Cause]:
    """Map the explaining method's reasons to causes of a gain. Any other reason is `UNEXPLAINED`."""
    causes = dict.fromkeys(NO_ANSWER_REASONS, Cause.NOT_PARSED) | {Reason.MISMATCH: Cause.MISMATCHED}
    if baseline == Method.REPORTED:
        return causes
    return causes | {Reason.JUDGED: Cause.MISMATCHED, Reason.UNDECIDED: Cause.UNDECIDED}


def find_answer_causes(
    table: pd.DataFrame, baseline: str, method: str, threshold: float
) -> dict[Cause, np.ndarray]:
    """Return a row mask per cause. Each answer whose final credit differs from `baseline` is in one."""
    final_credits = compute_final_credits(table, method, threshold)
    change = final_credits - compute_credits(table, baseline, threshold)
    is_overruled = final_credits != compute_credits(table, method, threshold)
    gained, lost = (change > 0) & ~is_overruled, (change < 0) & ~is_overruled
    masks = {cause: np.zeros(len(table), dtype=bool) for cause in ANSWER_CAUSES}
    if explaining_method := get_explaining_method(baseline, get_methods(table)):
        causes = get_gain_causes(baseline)
        for cause in set(causes.values()):
            reasons = [reason for reason in causes if causes[reason] == cause]
            masks[cause] = gained & has_reason(table, explaining_method, reasons)
    if baseline == Method.REPORTED:
        # The harness's own extraction, where it is recorded, takes precedence over the reasons of `regex`.
        is_parsed = table["reported_parsed"].to_numpy()
        for cause, value in ((Cause.NOT_PARSED, 0), (Cause.MISMATCHED, 1)):
            masks[cause] = np.where(np.isnan(is_parsed), masks[cause], gained & (is_parsed == value))
    if method != Method.REPORTED:
        masks[Cause.UNDECIDED] |= lost & has_reason(table, method, [Reason.UNDECIDED])
    masks[Cause.WRONGLY_CREDITED] = lost & ~masks[Cause.UNDECIDED]
    masks[Cause.UNEXPLAINED] = gained & ~np.any(list(masks.values()), axis=0)
    masks[Cause.LABELLED] = is_overruled & (np.abs(change) > 0)
    return masks


def split_change(
    matrix: ScoreMatrix, baseline: Method, method: Method, threshold: float, score_changes: np.ndarray
) -> dict[Cause, np.ndarray]:
    """Split each model's entry of `score_changes` by cause."""
    table = matrix.table
    change = compute_final_credits(table, method, threshold) - compute_credits(table, baseline, threshold)
    points = {
        cause: matrix.sum_points(change * mask)
        for cause, mask in find_answer_causes(table, baseline, method, threshold).items()
        if cause in MAIN_CAUSES or mask.any()
    }
    if matrix.missing.any():
        points[Cause.ESTIMATED] = score_changes - sum(points.values())
    return points


def compute_outcomes(
    matrix: ScoreMatrix, method: Method, credits: np.ndarray, scores: np.ndarray
) -> list[Outcomes]:
    # Missing answers that are estimated to earn no credit are split like the model's observed ones.
    uncredited = matrix.sum_points(1 - credits)
    scale = np.divide(1 - scores, uncredited, out=np.zeros_like(scores), where=uncredited > 0)
    rates_by_reason = {
        reason: scale * matrix.sum_points((1 - credits) * mask)
        for reason in (*NO_ANSWER_REASONS, Reason.UNDECIDED)
        if (mask := has_reason(matrix.table, method, [reason])).any()
    }
    incorrect = 1 - scores - sum(rates_by_reason.values())
    undecided = rates_by_reason.pop(Reason.UNDECIDED, np.zeros(len(matrix.models)))
    return [
        Outcomes(
            correct=to_percent(score),
            incorrect=to_percent(incorrect[index]),
            no_answer=to_percent(sum(rates[index] for rates in rates_by_reason.values())),
            undecided=to_percent(undecided[index]),
            no_answer_by_reason={
                reason: to_percent(rates[index]) for reason, rates in rates_by_reason.items() if rates[index]
            },
        )
        for index, score in enumerate(scores)
    ]
