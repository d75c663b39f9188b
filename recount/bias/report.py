"""The notes and tables of a study, for the terminal and the dashboard."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np

from judge.rating.decoding import DECODINGS_BY_ESTIMATOR, Decoding, ScoreEstimator
from leaderboard.formatting import escape_line, format_count, format_signed, format_signed_interval
from leaderboard.ranking.statistics import compute_kendall_tau, compute_ranks
from leaderboard.report.tables import MISSING, Cell, Table
from leaderboard.report.terminal import format_terminal_table
from recount.bias.answers import (
    DECODING_LABELS,
    UNDEFINED,
    build_answers,
    describe_missing_calibration,
    format_correlation,
)
from recount.bias.results import (
    CORRELATION_NAMES,
    DEFAULT_CONTRAST_WEIGHT,
    MIN_DOCUMENTS_FOR_TUNING,
    NEAR_CONSTANT_FRACTION,
    AspectSummary,
    Estimate,
    Metrics,
    PairedDifference,
    ScoreDistribution,
    StudySummary,
)

NOTE_WIDTH = 100
WITHIN_DOCUMENT_HEADING = "Within a document"
PAPER_CITATION = "Contrastive Decoding Mitigates Score Range Bias in LLM-as-a-Judge (arXiv 2510.18196)"
_PAPER_COLUMNS = ("Greedy, mean", "Contrastive, mean", "Greedy, 2-6", "Contrastive, 2-6")
PAPER_TABLE = Table(
    ["Spearman on SummEval coherence", *_PAPER_COLUMNS],
    [
        ("Qwen2.5-14B", [Cell("0.392"), Cell("0.438"), Cell("0.313"), Cell("0.426")]),
        ("Llama-3.1-8B", [Cell("0.344"), Cell("0.375"), Cell("0.257"), Cell("0.337")]),
    ],
    "Means are over the ranges 0-4, 1-5, 2-6 and 3-7. Greedy Llama favours 4 and greedy Qwen 2. On some "
    "ranges contrastive decoding loses.",
)

type MetricsByDecoding = Mapping[Decoding, Metrics]


def format_terminal_report(summary: StudySummary) -> str:
    sections = []
    for aspect in summary.aspects.values():
        answers = [f"{answer.question} {answer.sentence}" for answer in build_answers(aspect)]
        sentences = [format_setup(summary, aspect), *answers, *build_notes(aspect)]
        tables = [
            build_metrics_table(aspect, aspect.metrics),
            build_comparison_table(aspect),
            build_correlations_table(summary, aspect.metrics),
            build_distributions_table(summary, aspect),
        ]
        blocks = [
            f"{format_terminal_table(table)}\n{textwrap.fill(table.note, NOTE_WIDTH)}".rstrip()
            for table in tables
            if table.rows
        ]
        sections.append("\n\n".join(["\n".join(map(escape_line, sentences)), *blocks]))
    return "\n\n\n".join(sections)


def format_setup(summary: StudySummary, aspect: AspectSummary) -> str:
    """Describe the models, the sample size and how lambda was selected."""
    sample = f"{format_count(aspect.item_count, 'text')} of {format_count(aspect.document_count, 'document')}"
    prefix = f"{summary.main} rated the {aspect.aspect} of {sample}, with {summary.assistant} as assistant."
    if aspect.is_weight_fixed:
        return f"{prefix} Lambda was fixed, not tuned."
    if aspect.tuning_document_count:
        return (
            f"{prefix} The recommendation and lambda, the assistant's weight, were selected on "
            f"{aspect.tuning_document_count} other documents."
        )
    return (
        f"{prefix} Lambda, the assistant's weight, is the default, {DEFAULT_CONTRAST_WEIGHT}: tuning "
        f"requires human ratings of at least {MIN_DOCUMENTS_FOR_TUNING} documents."
    )


def build_notes(aspect: AspectSummary) -> list[str]:
    notes = []
    if aspect.single_item_document_count:
        notes.append(describe_missing_calibration(aspect.single_item_document_count))
    if aspect.is_weight_fixed and (selection_count := aspect.recommendation.rated_document_count):
        notes.append(f"The recommendation was selected on {selection_count} of the reported documents.")
    if aspect.human_ratings and (rated_count := aspect.human_ratings.item_count) < aspect.item_count:
        notes.append(f"Correlations use only the {rated_count:,} texts that have human ratings.")
    if unscored_count := aspect.unscored_item_count:
        notes.append(
            f"Excluded, with no score on at least one range: {format_count(unscored_count, 'text')}."
        )
    distributions = [distribution for pair in aspect.distributions for distribution in pair]
    incomplete_fractions = [distribution.incomplete_fraction for distribution in distributions]
    if incomplete_fraction := sum(incomplete_fractions) / len(distributions):
        notes.append(
            f"In {incomplete_fraction:.1%} of responses, the server's top-k tokens omitted a score. It is "
            "unknown, so contrastive and expected scores use only the remaining scores."
        )
    if any(distribution.out_of_range_probability > 0.5 for distribution in distributions):
        notes.append(
            "A model's out-of-range probability exceeds 50% on a range, so those scores are unreliable."
        )
    labels = [
        DECODING_LABELS[decoding]
        for decoding in DECODINGS_BY_ESTIMATOR[ScoreEstimator.ARGMAX]
        if _is_near_constant(aspect.metrics[decoding])
    ]
    if labels:
        notes.append(
            f"On some range, {' and '.join(labels)} decoding give{'s' * (len(labels) == 1)} at least "
            f"{NEAR_CONSTANT_FRACTION:.0%} of the texts one score. Near-constant scores are stable across "
            "ranges but uninformative."
        )
    return notes


def _is_near_constant(metrics: Metrics) -> bool:
    histograms = (range_metrics.histogram for range_metrics in metrics.ranges)
    return any(max(counts) >= NEAR_CONSTANT_FRACTION * sum(counts) for counts in histograms)


def build_metrics_table(aspect: AspectSummary, decodings: MetricsByDecoding) -> Table:
    rows = decodings.values()
    columns = {"Lambda": [Cell(f"{row.contrast_weight:.3g}") for row in rows]}
    notes = []
    has_multiple_ranges = any(row.cross_range_distance for row in rows)
    if aspect.human_ratings:
        columns["Mean Spearman"] = [_build_estimate_cell(row.spearman) for row in rows]
        notes.append(
            "Spearman is against human ratings, over all texts; constant scores count as 0 in a mean."
        )
    if aspect.human_ratings and has_multiple_ranges:
        columns["Spread"] = [_build_estimate_cell(row.spearman_range) for row in rows]
        notes.append("Spread is the maximum minus the minimum over ranges.")
    if any(row.within_document for row in rows):
        columns[WITHIN_DOCUMENT_HEADING] = [_build_estimate_cell(row.within_document) for row in rows]
        notes.append("Within a document, only its own texts are compared.")
    if has_multiple_ranges:
        columns["Movement"] = [_build_estimate_cell(row.cross_range_distance, digits=1) for row in rows]
        columns["Same order"] = [Cell(format_correlation(row.cross_range_spearman)) for row in rows]
        notes.append("Movement is how far a text's score moves between two ranges, in percent of the scale.")
        notes.append("Same order is Spearman between two ranges.")
    notes.append("Intervals are 95%, over documents.")
    row_labels = [DECODING_LABELS[decoding].capitalize() for decoding in decodings]
    return _build_table_from_columns("Decoding", row_labels, columns, " ".join(notes))


def build_comparison_table(aspect: AspectSummary) -> Table:
    """Return the paired differences that separate the effects of contrast, expectation and calibration."""
    contrastive, combined = (aspect.metrics[pair[1]] for pair in DECODINGS_BY_ESTIMATOR.values())
    differences = {
        "Contrast: contrastive less greedy": contrastive.versus_greedy,
        "Expectation: expected less greedy": aspect.metrics[Decoding.EXPECTED].versus_greedy,
        "Contrast: expected contrastive less expected": combined.versus_no_contrast,
        "Both: expected contrastive less greedy": combined.versus_greedy,
    }
    if calibrated := aspect.metrics.get(Decoding.CALIBRATED):
        differences["Calibration: calibrated less expected"] = calibrated.versus_no_contrast
        differences["Both: calibrated less greedy"] = calibrated.versus_greedy
    return build_differences_table(aspect, differences)


def build_differences_table(aspect: AspectSummary, differences: Mapping[str, PairedDifference]) -> Table:
    rows = differences.values()
    columns = {}
    if aspect.human_ratings:
        columns["Mean Spearman"] = [_build_difference_cell(row.spearman) for row in rows]
    if any(row.within_document for row in rows):
        columns[WITHIN_DOCUMENT_HEADING] = [_build_difference_cell(row.within_document) for row in rows]
    if any(row.cross_range_distance for row in rows):
        columns["Movement"] = [_build_difference_cell(row.cross_range_distance, digits=1) for row in rows]
    return _build_table_from_columns("Paired difference", list(differences), columns, "")


def build_correlations_table(summary: StudySummary, decodings: MetricsByDecoding) -> Table:
    rows = [
        (
            f"{name}, {DECODING_LABELS[decoding]}",
            [_build_estimate_cell(range_metrics.correlations[name]) for range_metrics in metrics.ranges],
        )
        for name in CORRELATION_NAMES
        for decoding, metrics in decodings.items()
        if metrics.ranges[0].correlations
    ]
    return Table(["With people", *map(str, summary.scales)], rows)


def build_distributions_table(summary: StudySummary, aspect: AspectSummary) -> Table:
    rows = []
    for index, role in enumerate(("Main", "Assistant")):
        distributions = [pair[index] for pair in aspect.distributions]
        rows.append((f"{role}: favourite score", list(map(_build_mode_cell, distributions))))
        rows.append((f"{role}: outside the range", list(map(_build_out_of_range_cell, distributions))))
    note = (
        "The favourite is the mode, with its frequency. Outside is the mean probability of any other reply."
    )
    return Table(["Range", *map(str, summary.scales)], rows, note)


def build_systems_table(summary: StudySummary, aspect: AspectSummary, decodings: MetricsByDecoding) -> Table:
    """Rank the systems by mean score. If every system has human ratings, those determine the row order."""
    if len(aspect.systems) < 2:
        return Table(["System"], [])
    system_means = aspect.human_ratings.system_means if aspect.human_ratings else []
    human_means = [mean for mean in system_means if mean is not None]
    means = {"People": human_means} if len(human_means) == len(aspect.systems) else {}
    for decoding, metrics in decodings.items():
        for scale, range_metrics in zip(summary.scales, metrics.ranges, strict=True):
            means[f"{DECODING_LABELS[decoding].capitalize()} {scale}"] = range_metrics.system_means
    columns = [_build_rank_cells(column) for column in means.values()]
    order = np.argsort(compute_ranks(next(iter(means.values()))), kind="stable")
    rows = [(aspect.systems[index], [column[index] for column in columns]) for index in order]
    if "People" in means:
        taus = [compute_kendall_tau(column, human_means) for column in means.values()]
        rows.append(("Kendall's tau with people", [Cell(format_correlation(tau)) for tau in taus]))
    return Table(["System", *means], rows, "Ranks by mean score: 1 is best, and = marks a tie.")


def _build_table_from_columns(
    label_heading: str, row_labels: list[str], columns: Mapping[str, list[Cell]], note: str
) -> Table:
    rows = [(label, [cells[index] for cells in columns.values()]) for index, label in enumerate(row_labels)]
    return Table([label_heading, *columns], rows if columns else [], note)


def _build_rank_cells(means: Sequence[float]) -> list[Cell]:
    ranks = compute_ranks(means).tolist()
    return [Cell(f"={rank}" if ranks.count(rank) > 1 else str(rank)) for rank in ranks]


def _build_estimate_cell(estimate: Estimate | None, digits: int = 3) -> Cell:
    if estimate is None:
        return Cell(UNDEFINED)
    interval = "" if estimate.low is None else f"{estimate.low:z.{digits}f} to {estimate.high:z.{digits}f}"
    return Cell(f"{estimate.value:z.{digits}f}", interval)


def _build_difference_cell(estimate: Estimate | None, digits: int = 3) -> Cell:
    if estimate is None:
        return Cell(UNDEFINED)
    bounds = [bound for bound in (estimate.low, estimate.high) if bound is not None]
    interval = format_signed_interval(bounds, digits) if bounds else ""
    return Cell(format_signed(estimate.value, digits), interval)


def _build_mode_cell(distribution: ScoreDistribution) -> Cell:
    if distribution.mode is None:
        return Cell(MISSING)
    return Cell(str(distribution.mode), f"{distribution.mode_fraction:.0%}")


def _build_out_of_range_cell(distribution: ScoreDistribution) -> Cell:
    prefix = "at most " if distribution.incomplete_fraction else ""
    return Cell(f"{prefix}{distribution.out_of_range_probability:.1%}")
