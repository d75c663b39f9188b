"""A Bayesian logistic regression of whether a verdict is an error, pooled over models and tasks.

The judge's own probability is the offset. Every effect exists twice, for accepted and for rejected answers,
and has a Student's t prior, whose tails let a few labels reveal a judge that fails on one model or task.
The posterior is a normal approximation at the mode.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from judge.methods import Method
from judge.types import Reason
from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.statistics import compute_logit, compute_sigmoid
from leaderboard.ranking.table import compute_credits, get_methods, get_uncertain_column, has_reason

# Bounds on the prior error probability of a verdict.
MIN_RULE_ERROR, MIN_JUDGED_ERROR, MIN_UNCERTAIN_ERROR, MAX_PRIOR_ERROR = 0.01, 0.02, 0.2, 0.5
PRIOR_DEGREES_OF_FREEDOM = 2
# Prior scales, in logits.
VERDICT_PRIOR_SCALE = 1.5
STAGE_PRIOR_SCALE = 0.7
MODEL_PRIOR_SCALE = 0.7
TASK_PRIOR_SCALE = 0.8
# The prior (mean, scale) of the slope on the fraction of other verdicts that are opposite.
DISSENT_PRIOR = (0.0, 1.0)
# The same for the run's log-odds of the opposite verdict. The slope is 0 if the judge is calibrated for every
# model, and at least 1 if its false accept and false reject rates are the same for every model.
BASE_RATE_PRIOR = (1.0, 1.0)
MAX_NEWTON_STEPS = 50
CONVERGENCE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Posterior:
    # Per answer.
    error_probabilities: np.ndarray
    # The indices of the coefficients on which there are labels, and their precision matrix.
    fitted_indices: np.ndarray
    precision: np.ndarray


class ErrorModel:
    """The design matrix is sparse: answer `i` has `_values[k, i]` in column `_indices[k, i]`."""

    def __init__(self, matrix: ScoreMatrix, method: Method, threshold: float) -> None:
        table = matrix.table
        self.is_accepted = compute_credits(table, method, threshold) >= 0.5
        is_judged = is_uncertain = np.zeros(len(table), dtype=bool)
        if method != Method.REPORTED:
            is_judged = has_reason(table, method, [Reason.JUDGED])
            is_uncertain = table[get_uncertain_column(method)].to_numpy(dtype=bool)
        min_errors = np.select(
            [is_uncertain, is_judged], [MIN_UNCERTAIN_ERROR, MIN_JUDGED_ERROR], MIN_RULE_ERROR
        )
        self.judge_error_probabilities = np.abs(self.is_accepted - table[method].to_numpy(dtype=float))
        covariates = [
            (self._center(self._compute_method_dissent(table, method, threshold)), DISSENT_PRIOR),
            (self._center(self._compute_dissent(matrix.row_questions)), DISSENT_PRIOR),
            (self._center(compute_logit(self._compute_dissent(matrix.row_runs))), BASE_RATE_PRIOR),
        ]
        self._offsets = compute_logit(np.clip(self.judge_error_probabilities, min_errors, MAX_PRIOR_ERROR))
        self._offsets += sum(mean * covariate for covariate, (mean, _) in covariates)

        zeros, ones = np.zeros(len(table), dtype=np.intp), np.ones(len(table))
        # Each effect is a level per answer, a value per answer and a prior scale.
        effects = [
            (zeros, ones, VERDICT_PRIOR_SCALE),
            (np.where(is_uncertain, 2, is_judged), ones, STAGE_PRIOR_SCALE),
            *((zeros, covariate, deviation) for covariate, (_, deviation) in covariates),
            (matrix.row_models, ones, MODEL_PRIOR_SCALE),
            (matrix.row_tasks, ones, TASK_PRIOR_SCALE),
        ]
        levels, values, deviations = zip(*effects, strict=True)
        sizes = 2 * (np.max(levels, axis=1) + 1)
        self._indices = 2 * np.array(levels) + self.is_accepted + (np.cumsum(sizes) - sizes)[:, None]
        self._values = np.array(values)
        self._prior_variances = np.repeat(np.square(deviations), sizes)

    def _compute_method_dissent(self, table: pd.DataFrame, method: Method, threshold: float) -> np.ndarray:
        """Return the fraction of the other methods that give the opposite verdict."""
        others = [compute_credits(table, name, threshold) for name in get_methods(table) if name != method]
        dissent = np.nan_to_num(np.abs(np.reshape(others, (-1, len(table))) - self.is_accepted)).sum(axis=0)
        return dissent / max(len(others), 1)

    def _compute_dissent(self, groups: np.ndarray) -> np.ndarray:
        """Return the smoothed fraction of each answer's group that has the opposite verdict."""
        acceptance_rates = (np.bincount(groups, self.is_accepted) + 1) / (np.bincount(groups) + 2)
        return np.abs(acceptance_rates[groups] - self.is_accepted)

    def _center(self, values: np.ndarray) -> np.ndarray:
        verdicts = self.is_accepted.astype(np.intp)
        return values - (np.bincount(verdicts, values) / np.maximum(np.bincount(verdicts), 1))[verdicts]

    def fit(self, labels: np.ndarray) -> Posterior:
        """`labels` is NaN except on answers that were selected without knowledge of their label."""
        rows = np.flatnonzero(~np.isnan(labels))
        is_error = labels[rows] != self.is_accepted[rows]
        fitted_indices, columns = np.unique(self._indices[:, rows], return_inverse=True)
        size, values = len(fitted_indices), self._values[:, rows]
        cells, products = (columns[:, None] * size + columns).ravel(), values[:, None] * values
        fitted = np.zeros(size)
        for _ in range(MAX_NEWTON_STEPS):
            # Iterative reweighting: a large coefficient weakens its own prior.
            prior_precisions = 1 / (
                self._prior_variances[fitted_indices] + fitted**2 / PRIOR_DEGREES_OF_FREEDOM
            )
            rates = compute_sigmoid(self._offsets[rows] + (fitted[columns] * values).sum(axis=0))
            gradient = np.bincount(columns.ravel(), (values * (is_error - rates)).ravel(), size)
            information = np.bincount(cells, (products * rates * (1 - rates)).ravel(), size * size)
            precision = information.reshape(size, size) + np.diag(prior_precisions)
            step = np.linalg.solve(precision, gradient - prior_precisions * fitted)
            step_size = np.abs(step).max(initial=0)
            if step_size < CONVERGENCE_TOLERANCE:
                break
            # Undamped Newton steps diverge when the offset is far from the fit.
            fitted += step / max(step_size, 1)
        coefficients = np.zeros(len(self._prior_variances))
        coefficients[fitted_indices] = fitted
        logits = self._offsets + (coefficients[self._indices] * self._values).sum(axis=0)
        return Posterior(compute_sigmoid(logits), fitted_indices, precision)

    def compute_sum_variances(
        self, posterior: Posterior, weights: np.ndarray, groups: np.ndarray
    ) -> np.ndarray:
        """Return the delta-method variance of the weighted sum of error probabilities in each of `groups`."""
        rates, size = posterior.error_probabilities, len(self._prior_variances)
        entries, keys = pd.factorize((groups * size + self._indices).ravel())
        gradients = np.bincount(entries, (self._values * weights * rates * (1 - rates)).ravel())
        entry_groups, indices = np.divmod(keys, size)
        columns = pd.Index(posterior.fitted_indices).get_indexer(indices)
        is_fitted = columns >= 0
        variances = np.bincount(entry_groups, ~is_fitted * gradients**2 * self._prior_variances[indices])
        jacobian = np.zeros((len(posterior.fitted_indices), len(variances)))
        jacobian[columns[is_fitted], entry_groups[is_fitted]] = gradients[is_fitted]
        return variances + (jacobian * np.linalg.solve(posterior.precision, jacobian)).sum(axis=0)
