"""Selects lambda and the recommended decoding. Neither depends on a held-out document."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from judge.rating.decoding import ScoreEstimator
from recount.bias.aspect_data import AspectData
from recount.bias.bootstrap import DocumentBootstrap
from recount.bias.dataset import shuffle_document_ids
from recount.bias.results import (
    CONTRAST_WEIGHTS,
    DEFAULT_CONTRAST_WEIGHT,
    MIN_DOCUMENTS_FOR_TUNING,
    NEAR_CONSTANT_FRACTION,
    Recommendation,
)

# The tuning split is one in `TUNING_SPLIT_DIVISOR` of the rated documents, or this minimum.
MIN_TUNING_SPLIT_SIZE = 10
TUNING_SPLIT_DIVISOR = 10


@dataclass(frozen=True)
class TuningResult:
    # These documents are excluded from every reported metric.
    document_ids: frozenset[str]
    contrast_weights: dict[ScoreEstimator, float]


def tune_contrast_weights(data: AspectData, fixed_weight: float | None = None) -> TuningResult:
    """Select one lambda per estimator for all ranges. Ten documents are too few to tune one per range."""
    split = _select_tuning_split(data)
    if fixed_weight is not None or split is None:
        weight = DEFAULT_CONTRAST_WEIGHT if fixed_weight is None else fixed_weight
        return TuningResult(frozenset(), dict.fromkeys(ScoreEstimator, weight))
    weights = {}
    for estimator in ScoreEstimator:
        curve = [
            compute_mean_spearman(split, split.decode_scores(estimator, weight))
            for weight in CONTRAST_WEIGHTS
        ]
        # Ties resolve to the smaller lambda.
        weights[estimator] = CONTRAST_WEIGHTS[curve.index(max(curve))]
    return TuningResult(frozenset(split.document_ids), weights)


def recommend_decoding(
    data: AspectData, contrast_weights: Mapping[ScoreEstimator, float], can_calibrate: bool
) -> Recommendation:
    """Maximize mean Spearman on the tuning split or, without one, the stability on all of `data`.

    A decoding is eligible if that criterion is positive and its scores are near-constant on no range.
    """
    split = _select_tuning_split(data)
    sample, compute_criterion = (split, compute_mean_spearman) if split else (data, _compute_stability)
    by_range = [matrix.decode_all(contrast_weights, can_calibrate) for matrix in sample.matrices]
    scores_by_decoding = {decoding: np.array([row[decoding] for row in by_range]) for decoding in by_range[0]}
    criteria = {
        decoding: criterion
        for decoding, scores in scores_by_decoding.items()
        if not any(map(_is_near_constant, scores)) and (criterion := compute_criterion(sample, scores)) > 0
    }
    # Ties resolve to the first decoding, which is the simpler one.
    decoding = max(criteria, key=criteria.__getitem__, default=None)
    return Recommendation(decoding, len(set(split.document_ids)) if split else 0)


def _select_tuning_split(data: AspectData) -> AspectData | None:
    """Return the rated items of the tuning documents, or None if too few documents are rated."""
    rated = data.select_items(~np.isnan(data.human_ratings))
    shuffled_ids = shuffle_document_ids(rated.items)
    if len(shuffled_ids) < MIN_DOCUMENTS_FOR_TUNING:
        return None
    split_size = max(MIN_TUNING_SPLIT_SIZE, math.ceil(len(shuffled_ids) / TUNING_SPLIT_DIVISOR))
    tuning_ids = set(shuffled_ids[:split_size])
    return rated.select_items(np.array([item.document_id in tuning_ids for item in rated.items]))


def _is_near_constant(scores: np.ndarray) -> bool:
    return int(np.unique(scores, return_counts=True)[1].max()) >= NEAR_CONSTANT_FRACTION * len(scores)


def compute_mean_spearman(data: AspectData, scores: np.ndarray) -> float:
    sample, human_ratings = DocumentBootstrap(data.document_ids, resample_count=0), data.human_ratings
    spearmans = [sample.compute_correlations(row, human_ratings)["Spearman"] for row in scores]
    return round(float(np.nan_to_num(spearmans).mean()), 9)


def _compute_stability(data: AspectData, scores: np.ndarray) -> float:
    """Return the mean of Lin's concordance coefficient over the pairs of ranges, or 0 with one range.

    The coefficient is 1 minus the ratio of two mean squared distances between ranges: that of the same
    item, and that of two random items. Shrinking all scores towards a constant therefore does not raise it.
    """
    coefficients = [
        1 - np.mean((first - second) ** 2) / (first.var() + second.var() + (first - second).mean() ** 2)
        for first, second in combinations(data.convert_to_percentages(scores), 2)
    ]
    return round(float(np.mean(coefficients)), 9) if coefficients else 0
