"""The three questions of a study, each answered in one sentence.

An answer claims a difference only if its paired interval excludes zero.
"""

from dataclasses import dataclass

from judge.rating.decoding import Decoding, ScoreEstimator
from leaderboard.formatting import format_count, format_signed, format_signed_interval
from recount.bias.results import MIN_DOCUMENTS_FOR_INTERVALS, AspectSummary, Estimate, Metrics

# A measurable difference between two ranges' mean scores is slight below this percentage of the scale.
SLIGHT_SHIFT_PERCENT = 5
UNDEFINED = "undefined"
DECODING_LABELS = {decoding: decoding.replace("_", " ") for decoding in Decoding}
DECODING_DEFINITIONS = {
    Decoding.GREEDY: "the rater's likeliest score",
    Decoding.CONTRASTIVE: "the likeliest score after subtracting the preferences of a smaller assistant",
    Decoding.EXPECTED: "the mean of the scores, weighted by their probabilities",
    Decoding.EXPECTED_CONTRASTIVE: "the expected score after subtracting the assistant's preferences",
    Decoding.CALIBRATED: "the expected score after subtracting what the rater prefers for all texts of the "
    "same document. It only compares a text with those, and tends to stay near the middle of the scale, "
    "which also lowers its movement",
}
_TOO_FEW_DOCUMENTS = f"Unknown, with fewer than {MIN_DOCUMENTS_FOR_INTERVALS} documents"


@dataclass(frozen=True)
class Answer:
    question: str
    verdict: str
    evidence: str

    @property
    def sentence(self) -> str:
        return f"{self.verdict}: {self.evidence}."


def build_answers(aspect: AspectSummary) -> tuple[Answer, Answer, Answer]:
    return (
        Answer("Is this rater biased?", *_describe_bias(aspect)),
        Answer("Did contrastive decoding help?", *_describe_contrast(aspect)),
        Answer("Which scores should I use?", *_describe_recommendation(aspect)),
    )


def describe_missing_calibration(single_item_document_count: int) -> str:
    return (
        "Calibrated scores are unavailable: they compare the texts of one document, and "
        f"{format_count(single_item_document_count, 'document')} "
        f"{'has' if single_item_document_count == 1 else 'have'} only one text."
    )


def format_correlation(correlation: Estimate | float | None) -> str:
    value = correlation.value if isinstance(correlation, Estimate) else correlation
    return UNDEFINED if value is None else f"{value:z.2f}"


def format_movement(movement: Estimate) -> str:
    return f"{movement.value:.{0 if movement.value >= 10 else 1}f}%"


def _describe_bias(aspect: AspectSummary) -> tuple[str, str]:
    shift, movement = aspect.range_shift, aspect.metrics[Decoding.GREEDY].cross_range_distance
    if shift is None or movement is None:
        return "Unknown", "that takes at least two ranges"
    means = (
        f"the same texts average {shift.highest_mean:.0f}% of the way up the scale on {shift.highest_scale}, "
        f"and {shift.lowest_mean:.0f}% on {shift.lowest_scale}"
    )
    if shift.difference.low is None:
        return _TOO_FEW_DOCUMENTS, means
    if shift.difference.sign > 0:
        return "Yes" if shift.difference.value >= SLIGHT_SHIFT_PERCENT else "Slightly", means
    return "Not measurably", (
        "no range gets measurably higher scores than another, and a text's score moves by "
        f"{format_movement(movement)} of the scale between ranges"
    )


def _describe_contrast(aspect: AspectSummary) -> tuple[str, str]:
    greedy, contrastive = aspect.metrics[Decoding.GREEDY], aspect.metrics[Decoding.CONTRASTIVE]
    if aspect.get_contrast_weight(ScoreEstimator.ARGMAX) == 0:
        if aspect.is_weight_fixed:
            return "It was not applied", "lambda, the assistant's weight, was fixed at 0"
        return "No", "on the tuning documents, every amount of contrast did no better than none"
    if change := contrastive.versus_greedy.spearman:
        evidence = (
            f"agreement with people goes from {format_correlation(greedy.spearman)} to "
            f"{format_correlation(contrastive.spearman)}, a change of {_format_change(change, 2)}"
        )
        verdicts = {1: "Yes", 0: "Not measurably", -1: "No, it did harm"}
        return _TOO_FEW_DOCUMENTS if change.low is None else verdicts[change.sign], evidence
    cause = "the scores or the ratings are constant" if aspect.human_ratings else "there are no human ratings"
    before, after = greedy.cross_range_distance, contrastive.cross_range_distance
    if not (before and after and (change := contrastive.versus_greedy.cross_range_distance)):
        return "Unknown", f"there is only one range, and {cause}"
    return "Unknown", (
        f"{cause}, but movement between ranges goes from {format_movement(before)} to "
        f"{format_movement(after)} of the scale, a change of {_format_change(change, 1)}"
    )


def _describe_recommendation(aspect: AspectSummary) -> tuple[str, str]:
    decoding, is_rated = aspect.recommendation.decoding, aspect.recommendation.rated_document_count > 0
    if decoding is None:
        if is_rated:
            return "Use none of these scores", (
                "on the tuning documents, every decoding was nearly constant or did not agree with people"
            )
        if aspect.range_shift is None:
            return "No recommendation", "that takes two ranges, or more human ratings"
        return "No recommendation", (
            "every decoding is nearly constant or does not agree with itself between ranges"
        )
    label, metrics = DECODING_LABELS[decoding], aspect.metrics[decoding]
    spearman, gain = metrics.spearman, metrics.versus_greedy.spearman
    if spearman and spearman.sign < 0:
        return f"The {label} scores were selected, but do not use them", (
            f"they disagree with people ({_format_agreement(spearman)})"
        )
    if gain and gain.sign < 0:
        return f"The {label} scores were selected, but greedy scores did better", (
            f"relative to those, agreement with people changes by {_format_change(gain, 2)}"
        )
    if not is_rated:
        return f"The {label} scores are the steadiest", (
            "they change least between ranges, relative to how much they vary between texts, but "
            f"{'there are too few' if aspect.human_ratings else 'it takes'} human ratings to "
            f"{'select by agreement' if aspect.human_ratings else 'show that they are right'}"
        )
    if spearman is None or spearman.sign == 0:
        return f"The {label} scores did best, but are unproven", (
            f"their agreement with people is not measurably above zero ({_format_agreement(spearman)})"
        )
    return f"Use the {label} scores", _compare_with_greedy(metrics, aspect.metrics[Decoding.GREEDY], decoding)


def _compare_with_greedy(metrics: Metrics, greedy: Metrics, decoding: Decoding) -> str:
    if decoding is Decoding.GREEDY:
        return f"they agree with people at {format_correlation(metrics.spearman)}"
    evidence = (
        f"they agree with people at {format_correlation(metrics.spearman)}, against "
        f"{format_correlation(greedy.spearman)} for greedy"
    )
    if not (gain := metrics.versus_greedy.spearman) or gain.sign == 0:
        evidence += " (a difference within noise)"
    if metrics.cross_range_distance and greedy.cross_range_distance:
        evidence += (
            f", and move by {format_movement(metrics.cross_range_distance)} of the scale between ranges, "
            f"against {format_movement(greedy.cross_range_distance)}"
        )
    return evidence


def _format_agreement(spearman: Estimate | None) -> str:
    if spearman is None or spearman.low is None:
        return format_correlation(spearman)
    return f"{spearman.value:z.2f}, 95% interval {spearman.low:z.2f} to {spearman.high:z.2f}"


def _format_change(change: Estimate, digits: int) -> str:
    value = format_signed(change.value, digits)
    if change.low is None or change.high is None:
        return value
    return f"{value} (95% interval {format_signed_interval((change.low, change.high), digits)})"
