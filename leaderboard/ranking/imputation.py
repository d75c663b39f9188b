"""Estimates the credit that a model would have earned on the questions that it has no answer to.

A logistic regression predicts a model's credit from the other models' credit on the same question. It is
fitted per model and then per task, so that a small task inherits the model's overall fit. If the other
models show that the missed questions are harder or easier as a group, the predictions follow them.
"""

import numpy as np

from leaderboard.ranking.statistics import MIN_RATE, compute_logit, compute_sigmoid

# Precision of the normal prior on the intercept and the slope. Their prior means are 0 and 1.
MODEL_PRIOR_PRECISION = 0.25
TASK_PRIOR_PRECISION = 1.0
MAX_NEWTON_STEPS = 50
CONVERGENCE_TOLERANCE = 1e-9
# The missed questions differ from the answered ones as a group beyond this many standard errors.
MIN_GROUP_DIFFERENCE_Z = 2.0
# Predictions are rounded, so that a model without errors ties with other models without errors.
PREDICTION_DIGITS = 3


def compute_pseudo_values(credits: np.ndarray, question_tasks: np.ndarray) -> np.ndarray:
    """Return `credits`, a model-by-question matrix with NaN for missing answers, as a complete matrix.

    The mean of a row over a task is the mean of the observed credits and the predictions for the missing
    ones. Each residual is scaled by its influence on those predictions (the delta method), so the spread of
    a row estimates the variance of that mean. Rows without NaN are unchanged.
    """
    incomplete = np.isnan(credits).any(axis=1)
    if not incomplete.any():
        return credits
    order = np.argsort(question_tasks, kind="stable")
    tasks = _Segments(np.bincount(question_tasks))
    easiness, peer_credits = (part[incomplete] for part in _compute_easiness(credits[:, order], tasks))
    values = credits[incomplete][:, order]
    observed = ~np.isnan(values)

    model_fit = _Regression(
        values, easiness, easiness, _Segments(np.array([len(order)])), MODEL_PRIOR_PRECISION
    )
    task_fit = _Regression(values, easiness, model_fit.logits, tasks, TASK_PRIOR_PRECISION)
    shifts = _compute_group_shifts(task_fit.probabilities, peer_credits, observed, tasks)
    predictions = compute_sigmoid(task_fit.logits + tasks.expand(shifts)).round(PREDICTION_DIGITS)
    corrections = task_fit.residuals * task_fit.compute_influence()
    corrections -= observed * tasks.expand(tasks.average(corrections, observed))

    result = credits.copy()
    result[np.flatnonzero(incomplete)[:, None], order] = np.where(observed, values + corrections, predictions)
    return result


class _Segments:
    """Consecutive groups of columns."""

    def __init__(self, sizes: np.ndarray) -> None:
        self._sizes = sizes
        self._starts = np.cumsum(sizes) - sizes

    def sum(self, matrix: np.ndarray) -> np.ndarray:
        return np.add.reduceat(matrix, self._starts, axis=1, dtype=float)

    def average(self, matrix: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return self.sum(matrix * mask) / np.maximum(self.sum(mask), 1)

    def expand(self, per_segment: np.ndarray) -> np.ndarray:
        return np.repeat(per_segment, self._sizes, axis=1)


def _compute_easiness(credits: np.ndarray, tasks: _Segments) -> tuple[np.ndarray, np.ndarray]:
    """Return, per model and question, the other models' mean credit as a shrunken logit and as a rate.

    Both are adjusted for which models answered: credit earned by strong models shows less easiness.
    """
    observed, values = ~np.isnan(credits), np.nan_to_num(credits)
    answer_counts = tasks.sum(observed)
    task_rates = tasks.sum(values) / np.maximum(answer_counts, 1)
    peer_counts = _sum_other_rows(answer_counts > 0)
    peer_rates = tasks.expand(
        np.where(peer_counts, _sum_other_rows(task_rates) / np.maximum(peer_counts, 1), 0.5)
    )

    answerer_counts = _sum_other_rows(observed)
    answerer_rates = _sum_other_rows(observed * tasks.expand(task_rates)) / np.maximum(answerer_counts, 1)
    expected_rates = np.where(answerer_counts, answerer_rates, peer_rates)
    # One pseudo-observation at the expected rate shrinks questions that few models answered.
    actual_rates = (_sum_other_rows(values) + expected_rates) / (answerer_counts + 1)
    mean_residuals = (_sum_other_rows(values) - answerer_counts * expected_rates) / np.maximum(
        answerer_counts, 1
    )
    return compute_logit(actual_rates) - compute_logit(expected_rates) + compute_logit(
        peer_rates
    ), peer_rates + mean_residuals


def _compute_group_shifts(
    probabilities: np.ndarray, peer_credits: np.ndarray, observed: np.ndarray, tasks: _Segments
) -> np.ndarray:
    """Return, per model and task, the logit to add to the `probabilities` of the missed questions.

    Few models measure one question's easiness with noise, which flattens the regression. They measure the
    mean over the missed questions far better, so the model is given their difference between the two groups.
    """
    peer_missed, peer_answered, model_missed, model_answered = (
        tasks.average(matrix, mask)
        for matrix in (peer_credits, probabilities)
        for mask in (~observed, observed)
    )
    missed_counts, answered_counts = tasks.sum(~observed), tasks.sum(observed)
    all_questions = np.ones_like(observed)
    variances = (
        tasks.average(np.square(peer_credits), all_questions)
        - tasks.average(peer_credits, all_questions) ** 2
    )
    sizes = missed_counts * answered_counts / (missed_counts + answered_counts)
    squared_z = sizes * np.square(peer_missed - peer_answered) / np.maximum(variances, MIN_RATE)
    shrinkage = 1 - MIN_GROUP_DIFFERENCE_Z**2 / np.maximum(squared_z, MIN_GROUP_DIFFERENCE_Z**2)

    def compute_smoothed_logit(rates: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return compute_logit((rates * counts + 0.5) / (counts + 1))

    missed = compute_smoothed_logit(peer_missed, missed_counts) - compute_smoothed_logit(
        model_missed, missed_counts
    )
    answered = compute_smoothed_logit(peer_answered, answered_counts) - compute_smoothed_logit(
        model_answered, answered_counts
    )
    return shrinkage * (missed - answered)


def _sum_other_rows(matrix: np.ndarray) -> np.ndarray:
    return matrix.sum(axis=0) - matrix


class _Regression:
    """Ridge logistic regressions of `values` on `covariate` with an offset, one per row and segment."""

    def __init__(
        self,
        values: np.ndarray,
        covariate: np.ndarray,
        offset: np.ndarray,
        segments: _Segments,
        precision: float,
    ) -> None:
        self._observed, self._covariate = ~np.isnan(values), covariate
        self._segments, self._precision = segments, precision
        coefficients = np.zeros_like(self._project_features(offset))
        self.logits = offset
        for _ in range(MAX_NEWTON_STEPS):
            self.probabilities = compute_sigmoid(self.logits)
            self.residuals = np.nan_to_num(values - self.probabilities)
            step = self._solve_hessian(self._project_features(self.residuals) - precision * coefficients)
            if np.abs(step).max() < CONVERGENCE_TOLERANCE:
                break
            # Undamped Newton steps diverge when the offset is far from the fit.
            coefficients += step / np.maximum(np.abs(step).max(axis=0), 1)
            self.logits = offset + self._predict_logits(coefficients)

    def compute_influence(self) -> np.ndarray:
        """Return the derivative of a segment's summed missing predictions by each observed value."""
        gradient = self._project_features(~self._observed * self.probabilities * (1 - self.probabilities))
        return self._predict_logits(self._solve_hessian(gradient))

    def _project_features(self, matrix: np.ndarray) -> np.ndarray:
        return np.stack([self._segments.sum(matrix), self._segments.sum(matrix * self._covariate)])

    def _predict_logits(self, coefficients: np.ndarray) -> np.ndarray:
        intercepts, slopes = map(self._segments.expand, coefficients)
        return intercepts + slopes * self._covariate

    def _solve_hessian(self, vector: np.ndarray) -> np.ndarray:
        """Multiply `vector` by the inverse of each regression's 2x2 Hessian."""
        weights = self._observed * self.probabilities * (1 - self.probabilities)
        first, cross = self._project_features(weights)
        second = self._segments.sum(weights * np.square(self._covariate)) + self._precision
        first += self._precision
        solution = np.stack([second * vector[0] - cross * vector[1], first * vector[1] - cross * vector[0]])
        return solution / (first * second - np.square(cross))
