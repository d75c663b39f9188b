"""The result types of a study.

A `StudySummary` contains no texts and no individual ratings. It is stored and exported as JSON whose keys
are the field names, or their aliases. To rename a field, give it its present key as an alias.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter

from judge.rating.decoding import DECODINGS_BY_ESTIMATOR, Decoding, ScoreEstimator
from judge.rating.types import Scale, ScoreLogProbs

CORRELATION_NAMES = ("Pearson", "Spearman", "Kendall")
MIN_DOCUMENTS_FOR_INTERVALS = 10
MIN_DOCUMENTS_FOR_TUNING = 20
# Scores are near-constant if at least this fraction of them is the mode.
NEAR_CONSTANT_FRACTION = 0.95
# Version 1 lacks the calibrated decoding, `range_shift` and `recommendation`.
SUMMARY_VERSION = 2
DEFAULT_CONTRAST_WEIGHT = 0.5
CONTRAST_WEIGHT_STEP = 0.05
# From 0 to 2, the largest lambda / temperature in the paper's grid.
CONTRAST_WEIGHTS = tuple(round(index * CONTRAST_WEIGHT_STEP, 2) for index in range(41))

# (item id, aspect name, range).
type RatingKey = tuple[str, str, str]
# The values are (main model, assistant model).
type StudyLogProbs = Mapping[RatingKey, tuple[ScoreLogProbs, ScoreLogProbs]]


class Estimate(NamedTuple):
    """A value and its 95% interval, which is None below `MIN_DOCUMENTS_FOR_INTERVALS`."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def sign(self) -> int:
        """1 or -1 if the interval is entirely above or below zero, otherwise 0."""
        return 0 if self.low is None or self.high is None else (self.low > 0) - (self.high < 0)


@dataclass(frozen=True)
class RangeMetrics:
    histogram: Annotated[list[int], Field(alias="counts")]
    # Correlations with the human ratings. Empty without ratings; a value is None for constant scores.
    correlations: dict[str, Estimate | None]
    system_means: list[float]


@dataclass(frozen=True)
class PairedDifference:
    """The difference between two decodings in the `Metrics` fields of the same names."""

    spearman: Estimate | None
    within_document: Annotated[Estimate | None, Field(alias="within")]
    cross_range_distance: Annotated[Estimate | None, Field(alias="movement")]


@dataclass(frozen=True)
class Metrics:
    """The metrics of one decoding at one lambda."""

    contrast_weight: Annotated[float, Field(alias="strength")]
    ranges: list[RangeMetrics]
    # The mean of the ranges' Spearman correlations, and their maximum minus their minimum.
    spearman: Estimate | None
    spearman_range: Annotated[Estimate | None, Field(alias="spread")]
    # Spearman among the items of one document, averaged over documents and ranges.
    within_document: Annotated[Estimate | None, Field(alias="within")]
    # The mean absolute difference of an item's scores on two ranges, in percent of the scale.
    cross_range_distance: Annotated[Estimate | None, Field(alias="movement")]
    # The mean Spearman correlation between the scores on two ranges.
    cross_range_spearman: Annotated[float | None, Field(alias="same_order")]
    versus_no_contrast: Annotated[PairedDifference, Field(alias="from_no_contrast")]
    versus_greedy: Annotated[PairedDifference, Field(alias="from_greedy")]


@dataclass(frozen=True)
class ScoreDistribution:
    """The greedy scores of one model on one range."""

    mode: Annotated[int | None, Field(alias="favourite")]
    mode_fraction: Annotated[float, Field(alias="favourite_share")]
    out_of_range_probability: Annotated[float, Field(alias="outside")]
    # The fraction of items for which the server omitted the log-probability of a score.
    incomplete_fraction: Annotated[float, Field(alias="incomplete")]


@dataclass(frozen=True)
class HumanRatingSummary:
    item_count: Annotated[int, Field(alias="items")]
    document_count: Annotated[int, Field(alias="documents")]
    min_rating: Annotated[int, Field(alias="lowest")]
    max_rating: Annotated[int, Field(alias="highest")]
    # One per range, of the ratings rescaled to that range.
    histograms: Annotated[list[list[int]], Field(alias="counts")]
    system_means: list[float | None]


@dataclass(frozen=True)
class RangeShift:
    """The two ranges with the highest and lowest mean greedy score, in percent of the scale."""

    highest_scale: Scale
    lowest_scale: Scale
    highest_mean: float
    lowest_mean: float
    difference: Estimate


@dataclass(frozen=True)
class Recommendation:
    # None if no decoding is eligible.
    decoding: Decoding | None = None
    # The number of documents whose human ratings selected `decoding`. If 0, it was selected by stability.
    rated_document_count: int = 0


@dataclass(frozen=True)
class AspectSummary:
    aspect: str
    # These two counts exclude the tuning documents, and the items that lack a score on any range.
    item_count: Annotated[int, Field(alias="items")]
    document_count: Annotated[int, Field(alias="documents")]
    tuning_document_count: Annotated[int, Field(alias="tuning_documents")]
    unscored_item_count: Annotated[int, Field(alias="unscored_items")]
    systems: list[str]
    human_ratings: Annotated[HumanRatingSummary | None, Field(alias="people")]
    # (main model, assistant model) for each range.
    distributions: Annotated[list[tuple[ScoreDistribution, ScoreDistribution]], Field(alias="habits")]
    # The contrastive decodings use the selected lambda: tuned, fixed or the default.
    # The calibrated decoding is absent unless `single_item_document_count` is 0.
    metrics: Annotated[dict[Decoding, Metrics], Field(alias="chosen")]
    # The metrics at each of `CONTRAST_WEIGHTS`.
    sweep: dict[ScoreEstimator, list[Metrics]]
    is_weight_fixed: Annotated[bool, Field(alias="lambda_given")]
    single_item_document_count: int = 0
    # None with one range.
    range_shift: RangeShift | None = None
    recommendation: Recommendation = Recommendation()

    def get_contrast_weight(self, estimator: ScoreEstimator) -> float:
        _, contrastive_decoding = DECODINGS_BY_ESTIMATOR[estimator]
        return self.metrics[contrastive_decoding].contrast_weight

    def find_nearest_metrics(self, estimator: ScoreEstimator, contrast_weight: float) -> Metrics:
        return min(self.sweep[estimator], key=lambda metrics: abs(metrics.contrast_weight - contrast_weight))


@dataclass(frozen=True)
class StudySummary:
    main: str
    assistant: str
    scales: list[Scale]
    aspects: dict[str, AspectSummary]
    version: int = 1


_SUMMARY_ADAPTER = TypeAdapter(StudySummary)


def serialize_log_probs(log_probs: StudyLogProbs, key_columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield a record per `RatingKey`, whose parts are named by `key_columns`."""
    for key, (main, assistant) in log_probs.items():
        yield dict(zip(key_columns, key, strict=True), main=main.to_record(), assistant=assistant.to_record())


def serialize_summary(summary: StudySummary) -> bytes:
    return _SUMMARY_ADAPTER.dump_json(summary, by_alias=True)


def parse_summary(content: str | bytes) -> StudySummary:
    return _SUMMARY_ADAPTER.validate_json(content)
