"""The order of the review queue: answers by expected effect on the ranking, mixed with a random sample."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD
from leaderboard.ranking.error_model import ErrorModel
from leaderboard.ranking.selection import select_answers
from leaderboard.ranking.table import (
    LabelSource,
    compute_final_credits,
    find_uncertain_rows,
    get_default_methods,
    get_methods,
    has_label_source,
)
from leaderboard.ranking.uncertainty import Side, compute_possible_ranks

# Every nth review label is on a random answer.
RANDOM_LABEL_PERIOD = 5
# The relative weight of an error in the score of a model whose rank is not open.
SETTLED_RANK_WEIGHT = 0.1


class ReviewSelection(NamedTuple):
    # Positions in the verdict table: the answer to display, and the other unlabelled answers of its group.
    row: int
    equivalent_rows: np.ndarray
    source: LabelSource


class ReviewQueue:
    """Holds what does not depend on labels. `groups` is equal on the rows of equivalent answers."""

    def __init__(self, table: pd.DataFrame, groups: np.ndarray) -> None:
        self._groups = groups
        self._method, self._matrix = Method.REPORTED, None
        if get_methods(table):
            _, self._method = get_default_methods(table)
            self._matrix = select_answers(table.reset_index(drop=True), [self._method]).matrix
        self._error_model = (
            ErrorModel(self._matrix, self._method, DEFAULT_THRESHOLD) if self._matrix else None
        )

    def select_next(self, table: pd.DataFrame) -> ReviewSelection | None:
        """`table` is the constructor's table with the current labels. Return None if all have a label."""
        is_unlabelled = table["label"].isna().to_numpy()
        if not is_unlabelled.any():
            return None
        is_random, is_impact = (
            has_label_source(table, source) for source in (LabelSource.RANDOM, LabelSource.IMPACT)
        )
        candidates, source = is_unlabelled, LabelSource.RANDOM
        if is_impact.sum() < (RANDOM_LABEL_PERIOD - 1) * (is_random.sum() + 1):
            impacts = self._compute_impacts(table, is_random | is_impact) * is_unlabelled
            if impacts.any():
                candidates, source = impacts == impacts.max(), LabelSource.IMPACT
        rows = np.flatnonzero(candidates)
        row = int(rows[table["sample_key"].to_numpy()[rows].argmin()])
        group_rows = np.flatnonzero(is_unlabelled & (self._groups == self._groups[row]))
        return ReviewSelection(row, group_rows[group_rows != row], source)

    def _compute_impacts(self, table: pd.DataFrame, is_reviewed: np.ndarray) -> np.ndarray:
        """Return, for each row, the expected score error that one label on its group removes."""
        matrix, impacts = self._matrix, np.zeros(len(table))
        if matrix is None or self._error_model is None:
            return impacts
        rows = matrix.table.index.to_numpy()
        labels = table["label"].to_numpy(dtype=float)[rows]
        posterior = self._error_model.fit(np.where(is_reviewed[rows], labels, np.nan))
        # Averaged with the judge's own, so that a few early errors do not draw every label to one model.
        errors = (posterior.error_probabilities + self._error_model.judge_error_probabilities) / 2
        credits = compute_final_credits(table, self._method, DEFAULT_THRESHOLD)[rows]
        scores = np.bincount(matrix.row_models, credits * matrix.row_weights)
        side = Side(credits, scores, find_uncertain_rows(table, self._method)[rows])
        best_ranks, worst_ranks = compute_possible_ranks(matrix, side).T
        model_weights = np.where(best_ranks < worst_ranks, 1, SETTLED_RANK_WEIGHT)
        impacts[rows] = np.isnan(labels) * errors * matrix.row_weights * model_weights[matrix.row_models]
        return np.bincount(self._groups, impacts)[self._groups]
