"""Computes the metrics of decoded scores, with bootstrap intervals."""

import math
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from judge.rating.decoding import LogProbMatrix, ScoreEstimator
from judge.rating.types import Scale
from recount.bias.aspect_data import AspectData
from recount.bias.bootstrap import DocumentBootstrap, compute_estimate
from recount.bias.results import (
    Estimate,
    HumanRatingSummary,
    Metrics,
    PairedDifference,
    RangeMetrics,
    RangeShift,
    ScoreDistribution,
)

_UNDEFINED_STATISTIC = np.array([np.nan])


class _Statistics(NamedTuple):
    """The decoded scores, and the bootstrap statistics of the `Metrics` fields of the same names."""

    scores: np.ndarray
    correlations: list[dict[str, np.ndarray]]
    spearman: np.ndarray
    spearman_range: np.ndarray
    within_document: np.ndarray
    cross_range_distance: np.ndarray


class _WithinDocumentCorrelation:
    """Correlates scores with human ratings inside each document, which removes per-document offsets."""

    def __init__(self, document_ids: list[str], human_ratings: np.ndarray) -> None:
        self._document_ids = np.array(document_ids)
        self._human_ranks = self._compute_centered_ranks(human_ratings[None])
        squares = (self._human_ranks**2).groupby(self._document_ids).sum()[0]
        # A document with constant human ratings has no ranking to correlate with.
        self._human_squares = squares[squares > 0]
        ranked_ids = list(self._human_squares.index)
        self._bootstrap = DocumentBootstrap(ranked_ids) if ranked_ids else None

    def compute_spearman(self, scores: np.ndarray) -> np.ndarray:
        if self._bootstrap is None:
            return _UNDEFINED_STATISTIC
        ranks = self._compute_centered_ranks(scores)
        products, squares = (
            values.groupby(self._document_ids).sum().loc[self._human_squares.index]
            for values in (ranks.mul(self._human_ranks[0], axis=0), ranks**2)
        )
        spearmans = products / squares.mul(self._human_squares, axis=0) ** 0.5
        if spearmans.isna().all(axis=None):
            return _UNDEFINED_STATISTIC
        return self._bootstrap.compute_mean(spearmans.fillna(0).mean(axis=1).to_numpy())

    def _compute_centered_ranks(self, rows: np.ndarray) -> pd.DataFrame:
        ranks = pd.DataFrame(rows.T).groupby(self._document_ids).rank()
        return ranks - ranks.groupby(self._document_ids).transform("mean")


class Evaluator:
    """Computes the metrics of one aspect, reusing the resamples for every estimator and lambda."""

    def __init__(self, data: AspectData) -> None:
        self.systems = sorted({item.system for item in data.items} - {""})
        self._data = data
        self._scales = [matrix.scale for matrix in data.matrices]
        self._item_systems = np.array([item.system for item in data.items])
        self._is_rated = ~np.isnan(data.human_ratings)
        self._human_ratings = data.human_ratings[self._is_rated]
        self._rated_document_ids = rated_ids = list(compress(data.document_ids, self._is_rated))
        self._sample = DocumentBootstrap(data.document_ids, resample_count=0)
        self._bootstrap = DocumentBootstrap(data.document_ids)
        self._rated_bootstrap = DocumentBootstrap(rated_ids) if rated_ids else None
        self._within_document = _WithinDocumentCorrelation(rated_ids, self._human_ratings)
        self._baselines = {
            estimator: self._compute_statistics(data.decode_scores(estimator, 0))
            for estimator in ScoreEstimator
        }

    def compute_metrics(self, estimator: ScoreEstimator, contrast_weight: float) -> Metrics:
        statistics = self._compute_statistics(self._data.decode_scores(estimator, contrast_weight))
        return self._build_metrics(statistics, self._baselines[estimator], contrast_weight)

    def compute_calibrated_metrics(self) -> Metrics:
        statistics = self._compute_statistics(self._data.decode_calibrated_scores())
        return self._build_metrics(statistics, self._baselines[ScoreEstimator.EXPECTATION], 0)

    def compute_range_shift(self) -> RangeShift | None:
        percentages = self._data.convert_to_percentages(self._baselines[ScoreEstimator.ARGMAX].scores)
        means = np.array([self._bootstrap.compute_mean(row) for row in percentages])
        order = np.argsort(means[:, 0], kind="stable")
        lowest, highest = order[0], order[-1]
        difference = compute_estimate(means[highest] - means[lowest])
        if lowest == highest or difference is None:
            return None
        highest_mean, lowest_mean = (round(float(means[index, 0]), 6) for index in (highest, lowest))
        return RangeShift(self._scales[highest], self._scales[lowest], highest_mean, lowest_mean, difference)

    def _build_metrics(
        self, statistics: _Statistics, uncontrasted: _Statistics, contrast_weight: float
    ) -> Metrics:
        ranges = []
        for index, scores in enumerate(statistics.scores):
            correlations = statistics.correlations[index]
            estimates = {name: compute_estimate(statistic) for name, statistic in correlations.items()}
            means = [round(float(values.mean()), 6) for values in self._group_by_system(scores)]
            ranges.append(RangeMetrics(_compute_histogram(scores, self._scales[index]), estimates, means))
        return Metrics(
            contrast_weight=contrast_weight,
            ranges=ranges,
            spearman=compute_estimate(statistics.spearman),
            spearman_range=compute_estimate(statistics.spearman_range),
            within_document=compute_estimate(statistics.within_document),
            cross_range_distance=compute_estimate(statistics.cross_range_distance),
            cross_range_spearman=self._compute_cross_range_spearman(statistics.scores),
            versus_no_contrast=_subtract_statistics(statistics, uncontrasted),
            versus_greedy=_subtract_statistics(statistics, self._baselines[ScoreEstimator.ARGMAX]),
        )

    def summarize_human_ratings(self) -> HumanRatingSummary | None:
        ratings = self._human_ratings
        if not len(ratings):
            return None
        low, high = math.floor(ratings.min()), math.ceil(ratings.max())
        fractions = (ratings - low) / (high - low) if high > low else np.full(len(ratings), 0.5)
        groups = [values[~np.isnan(values)] for values in self._group_by_system(self._data.human_ratings)]
        return HumanRatingSummary(
            item_count=len(ratings),
            document_count=len(set(self._rated_document_ids)),
            min_rating=low,
            max_rating=high,
            histograms=[
                _compute_histogram(scale.low + fractions * (scale.high - scale.low), scale)
                for scale in self._scales
            ],
            system_means=[round(float(values.mean()), 6) if len(values) else None for values in groups],
        )

    def _group_by_system(self, values: np.ndarray) -> list[np.ndarray]:
        return [values[self._item_systems == system] for system in self.systems]

    def _compute_statistics(self, scores: np.ndarray) -> _Statistics:
        correlations = [self._compute_human_correlations(row) for row in scores]
        spearmans = np.array([by_name.get("Spearman", _UNDEFINED_STATISTIC) for by_name in correlations])
        # A range with constant scores counts as zero correlation, unless all ranges are constant.
        if not np.isnan(spearmans[:, 0]).all():
            spearmans = np.nan_to_num(spearmans)
        return _Statistics(
            scores=scores,
            correlations=correlations,
            spearman=spearmans.mean(axis=0),
            spearman_range=np.ptp(spearmans, axis=0) if len(scores) > 1 else _UNDEFINED_STATISTIC,
            within_document=self._within_document.compute_spearman(scores[:, self._is_rated]),
            cross_range_distance=self._compute_cross_range_distance(scores),
        )

    def _compute_human_correlations(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        if self._rated_bootstrap is None:
            return {}
        return self._rated_bootstrap.compute_correlations(scores[self._is_rated], self._human_ratings)

    def _compute_cross_range_distance(self, scores: np.ndarray) -> np.ndarray:
        percentages = self._data.convert_to_percentages(scores)
        distances = [np.abs(first - second) for first, second in combinations(percentages, 2)]
        return self._bootstrap.compute_mean(np.mean(distances, axis=0)) if distances else _UNDEFINED_STATISTIC

    def _compute_cross_range_spearman(self, scores: np.ndarray) -> float | None:
        pairs = combinations(scores, 2)
        spearmans = np.array([self._sample.compute_correlations(*pair)["Spearman"] for pair in pairs])
        return None if np.isnan(spearmans).all() else round(float(np.nan_to_num(spearmans).mean()), 6)


def _compute_histogram(scores: np.ndarray, scale: Scale) -> list[int]:
    bin_indices = np.floor(scores - scale.low + 0.5).astype(int)
    return np.bincount(bin_indices, minlength=len(scale.scores)).tolist()


def compute_distribution(matrix: LogProbMatrix) -> ScoreDistribution:
    """Describe the scores of `matrix.main`."""
    scores = matrix.decode_scores(ScoreEstimator.ARGMAX, 0)[matrix.has_score]
    counts = _compute_histogram(scores, matrix.scale)
    mode = matrix.scale.scores[counts.index(max(counts))] if any(counts) else None
    out_of_range = max(0.0, 1 - np.nansum(np.exp(matrix.main), axis=1).mean())
    fractions = max(counts) / len(matrix.main), out_of_range, np.isnan(matrix.main).any(axis=1).mean()
    return ScoreDistribution(mode, *(round(float(fraction), 6) for fraction in fractions))


def _subtract_statistics(statistics: _Statistics, baseline: _Statistics) -> PairedDifference:
    return PairedDifference(
        _subtract_correlations(statistics.spearman, baseline.spearman),
        _subtract_correlations(statistics.within_document, baseline.within_document),
        compute_estimate(statistics.cross_range_distance - baseline.cross_range_distance),
    )


def _subtract_correlations(correlation: np.ndarray, baseline: np.ndarray) -> Estimate | None:
    if np.isnan(correlation[0]) and np.isnan(baseline[0]):
        return None
    return compute_estimate(np.nan_to_num(correlation) - np.nan_to_num(baseline))
