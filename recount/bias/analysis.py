"""Builds a study's summary from its log-probabilities."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judge.errors import RecountError
from judge.rating.decoding import DECODINGS_BY_ESTIMATOR, Decoding, ScoreEstimator
from recount.bias.aspect_data import AspectData, count_single_item_documents
from recount.bias.config import StudyConfig
from recount.bias.dataset import Item, shuffle_document_ids
from recount.bias.metrics import Evaluator, compute_distribution
from recount.bias.results import (
    CONTRAST_WEIGHTS,
    SUMMARY_VERSION,
    AspectSummary,
    Metrics,
    StudyLogProbs,
    StudySummary,
)
from recount.bias.tuning import recommend_decoding, tune_contrast_weights


def summarize_study(
    config: StudyConfig,
    items: Sequence[Item],
    log_probs: StudyLogProbs,
    fixed_weight: float | None = None,
    outdated_summary: StudySummary | None = None,
) -> StudySummary:
    """With `fixed_weight`, lambda is not tuned and the metrics cover all documents.

    `outdated_summary` is an earlier version's result for the same arguments. Its lambda sweeps are reused,
    since they take most of the time.
    """
    summaries = {}
    for aspect in config.aspects:
        document_ids = set(shuffle_document_ids(items)[: aspect.max_documents])
        aspect_items = [item for item in items if item.document_id in document_ids]
        data = AspectData.from_log_probs(aspect.name, aspect_items, config.scales, log_probs)
        sweep = outdated_summary.aspects[aspect.name].sweep if outdated_summary else None
        summaries[aspect.name] = _summarize_aspect(data, fixed_weight, sweep)
    model_names = config.main.display_name, config.assistant.display_name
    return StudySummary(*model_names, list(config.scales), summaries, SUMMARY_VERSION)


def _summarize_aspect(
    data: AspectData, fixed_weight: float | None, sweep: dict[ScoreEstimator, list[Metrics]] | None
) -> AspectSummary:
    # Ranges are comparable only on the same items.
    scored = data.select_items(np.all([matrix.has_score for matrix in data.matrices], axis=0))
    if not scored.items:
        raise RecountError(
            f"No text has a {data.aspect} score on every range, because the main model's top tokens "
            "contained no score. Use a model that replies with only a number."
        )
    tuning = tune_contrast_weights(scored, fixed_weight)
    is_held_out = np.array([item.document_id not in tuning.document_ids for item in scored.items])
    held_out = scored.select_items(is_held_out)
    evaluator = Evaluator(held_out)
    sweep = sweep or {
        estimator: [evaluator.compute_metrics(estimator, weight) for weight in CONTRAST_WEIGHTS]
        for estimator in ScoreEstimator
    }
    metrics: dict[Decoding, Metrics] = {}
    for estimator, (baseline, contrastive) in DECODINGS_BY_ESTIMATOR.items():
        metrics[baseline] = sweep[estimator][0]
        metrics[contrastive] = evaluator.compute_metrics(estimator, tuning.contrast_weights[estimator])
    single_item_document_count = count_single_item_documents(data.items)
    if can_calibrate := single_item_document_count == 0:
        metrics[Decoding.CALIBRATED] = evaluator.compute_calibrated_metrics()
    return AspectSummary(
        aspect=data.aspect,
        item_count=len(held_out.items),
        document_count=len(set(held_out.document_ids)),
        tuning_document_count=len(tuning.document_ids),
        unscored_item_count=len(data.items) - len(scored.items),
        systems=evaluator.systems,
        human_ratings=evaluator.summarize_human_ratings(),
        distributions=[
            (compute_distribution(matrix), compute_distribution(replace(matrix, main=matrix.assistant)))
            for matrix in held_out.matrices
        ],
        metrics=metrics,
        sweep=sweep,
        is_weight_fixed=fixed_weight is not None,
        single_item_document_count=single_item_document_count,
        range_shift=evaluator.compute_range_shift(),
        recommendation=recommend_decoding(scored, tuning.contrast_weights, can_calibrate),
    )
