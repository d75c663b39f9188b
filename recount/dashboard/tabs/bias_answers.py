"""Renders a study's three answers, each with one chart. The charts are HTML, so they wrap at any width."""

from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from judge.rating.decoding import Decoding
from judge.rating.types import Scale
from leaderboard.report.charts import GAIN_COLOR, LOSS_COLOR, NEUTRAL_COLOR
from recount.bias import answers, export, report
from recount.bias.results import AspectSummary, Estimate, Metrics, StudySummary
from recount.dashboard.components import render_template
from recount.dashboard.files import render_download_link

CONTRASTIVE_COLOR = "#5b63e6"
# A narrower segment has no room for its score.
MIN_LABELLED_FRACTION = 0.06


@dataclass(frozen=True)
class Segment:
    """The texts that got one score."""

    score: int
    fraction: float
    # From 0 for the scale's lowest score to 1 for its highest.
    position: float


@dataclass(frozen=True)
class Bar:
    label: str
    estimate: Estimate | None
    text: str
    color: str
    is_emphasized: bool = False


@dataclass(frozen=True)
class BarChart:
    title: str
    bars: Sequence[Bar]

    def get_span(self, start: float, end: float) -> str:
        """Return the CSS that spans two values, on an axis that covers zero and every interval."""
        values = [0, *(value for bar in self.bars for value in bar.estimate or () if value is not None)]
        length = max(values) - min(values) or 1
        return f"left: {(min(start, end) - min(values)) / length:.1%}; width: {abs(end - start) / length:.1%}"


def render_answers(key: str, summary: StudySummary, aspect: AspectSummary) -> Markup:
    recommended = aspect.recommendation.decoding
    greedy_ranges = aspect.metrics[Decoding.GREEDY].ranges
    return render_template(
        "bias/answers",
        answers=answers.build_answers(aspect),
        setup=report.format_setup(summary, aspect),
        notes=report.build_notes(aspect),
        recommended_label=recommended and answers.DECODING_LABELS[recommended],
        download_link=render_download_link(export.SCORES_FILENAME, "Download the scores", study=key),
        segments_by_range={
            str(scale): _build_segments(scale, metrics.histogram)
            for scale, metrics in zip(summary.scales, greedy_ranges, strict=True)
        },
        min_labelled_fraction=MIN_LABELLED_FRACTION,
        contrast_chart=_build_contrast_chart(summary, aspect),
        recommendation_chart=_build_recommendation_chart(aspect),
        has_ratings=aspect.human_ratings is not None,
        has_ranges=len(summary.scales) > 1,
        definitions={
            answers.DECODING_LABELS[decoding].capitalize(): answers.DECODING_DEFINITIONS[decoding]
            for decoding in aspect.metrics
        },
    )


def _build_segments(scale: Scale, histogram: Sequence[int]) -> list[Segment]:
    return [
        Segment(score, count / sum(histogram), (score - scale.low) / (scale.high - scale.low))
        for score, count in zip(scale.scores, histogram, strict=True)
        if count
    ]


def _build_contrast_chart(summary: StudySummary, aspect: AspectSummary) -> BarChart:
    colors = {Decoding.GREEDY: LOSS_COLOR, Decoding.CONTRASTIVE: CONTRASTIVE_COLOR}
    if not aspect.human_ratings:
        bars = [
            Bar(decoding.capitalize(), movement, answers.format_movement(movement), color)
            for decoding, color in colors.items()
            if (movement := aspect.metrics[decoding].cross_range_distance)
        ]
        return BarChart("Movement between ranges (lower is steadier)", bars)
    bars = []
    for index, scale in enumerate(summary.scales):
        for decoding, color in colors.items():
            spearman = aspect.metrics[decoding].ranges[index].correlations["Spearman"]
            bars.append(Bar(f"{scale} {decoding}", spearman, answers.format_correlation(spearman), color))
    return BarChart("Agreement with people, by range", bars)


def _build_recommendation_chart(aspect: AspectSummary) -> BarChart:
    """Without human ratings, plot the rank correlation between ranges, which constant scores do not raise."""

    def get_estimate(metrics: Metrics) -> Estimate | None:
        if aspect.human_ratings:
            return metrics.spearman
        return None if metrics.cross_range_spearman is None else Estimate(metrics.cross_range_spearman)

    bars = []
    for decoding, metrics in aspect.metrics.items():
        label, estimate = answers.DECODING_LABELS[decoding].capitalize(), get_estimate(metrics)
        is_recommended = decoding is aspect.recommendation.decoding
        color = GAIN_COLOR if is_recommended else NEUTRAL_COLOR
        bars.append(Bar(label, estimate, answers.format_correlation(estimate), color, is_recommended))
    if aspect.human_ratings:
        return BarChart("Agreement with people, mean of the ranges", bars)
    return BarChart("Same order of texts on two ranges (1 is identical)", bars if aspect.range_shift else [])
