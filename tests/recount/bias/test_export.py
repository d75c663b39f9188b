import csv

import numpy as np
import pytest
from scipy import stats

from judge.rating.decoding import DECODINGS_BY_ESTIMATOR, Decoding
from judge.rating.local import LocalRater
from judge.rating.types import BUILT_IN_RUBRICS, NAMED_PAIRS, RatingRequest
from recount.bias.aspect_data import AspectData
from recount.bias.dataset import read_items, shuffle_document_ids
from recount.bias.export import (
    BUNDLED_STUDY_DIRECTORY,
    load_bundled_summary,
    read_document_ids,
    read_log_probs,
    write_scores,
)
from recount.bias.tuning import recommend_decoding, tune_contrast_weights

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def summeval_items(public_data):
    return read_items(public_data / "ratings" / "summeval.jsonl.gz", list(BUILT_IN_RUBRICS))


@pytest.mark.parametrize("aspect_name", BUILT_IN_RUBRICS)
def test_bundled_summary_matches_bundled_log_probs(summeval_items, aspect_name):
    summary, log_probs = load_bundled_summary(), read_log_probs(BUNDLED_STUDY_DIRECTORY)
    aspect = summary.aspects[aspect_name]
    items = [item for item in summeval_items if (item.id, aspect_name, "1-5") in log_probs]
    data = AspectData.from_log_probs(aspect_name, items, summary.scales, log_probs)
    tuning = tune_contrast_weights(data)
    held_out = data.select_items([item.document_id not in tuning.document_ids for item in items])
    assert aspect.item_count == len(held_out.items)
    assert aspect.recommendation == recommend_decoding(data, tuning.contrast_weights, can_calibrate=True)
    for estimator, (_, decoding) in DECODINGS_BY_ESTIMATOR.items():
        scores = held_out.decode_scores(estimator, tuning.contrast_weights[estimator])
        expected = [stats.kendalltau(row, held_out.human_ratings).statistic for row in scores]
        estimates = [metrics.correlations["Kendall"] for metrics in aspect.metrics[decoding].ranges]
        actual = [estimate.value if estimate else np.nan for estimate in estimates]
        assert actual == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_recommended_column_has_reported_spearman(summeval_items, tmp_path):
    summary, directory, path = load_bundled_summary(), BUNDLED_STUDY_DIRECTORY, tmp_path / "scores.csv"
    write_scores(path, summary, read_log_probs(directory), read_document_ids(directory), fixed_weight=2)
    rows = {
        (row["id"], row["aspect"], row["range"]): row for row in csv.DictReader(path.read_text().splitlines())
    }
    shuffled_ids = shuffle_document_ids(summeval_items)
    for name, aspect in summary.aspects.items():
        held_out_ids = shuffled_ids[aspect.tuning_document_count :][: aspect.document_count]
        items = [item for item in summeval_items if item.document_id in held_out_ids]
        spearmans = [
            stats.spearmanr(
                [float(rows[item.id, name, str(scale)]["recommended"]) for item in items],
                [item.human_ratings[name] for item in items],
            ).statistic
            for scale in summary.scales
        ]
        expected = aspect.metrics[aspect.recommendation.decoding].spearman.value
        assert np.mean(spearmans) == pytest.approx(expected, abs=1e-4)
    assert summary.aspects["coherence"].recommendation.decoding is Decoding.CALIBRATED


def test_current_prompts_reproduce_bundled_log_probs(summeval_items):
    document_id, scale = shuffle_document_ids(summeval_items)[0], load_bundled_summary().scales[0]
    item = next(item for item in summeval_items if item.document_id == document_id)
    prompts = [rubric.build_prompt(item.source, item.text, scale) for rubric in BUILT_IN_RUBRICS.values()]
    rater, log_probs = LocalRater(NAMED_PAIRS["smollm2"][1]), read_log_probs(BUNDLED_STUDY_DIRECTORY)
    results = rater.compute_log_probs([RatingRequest(prompt, scale) for prompt in prompts])
    for aspect_name, actual in zip(BUILT_IN_RUBRICS, results, strict=True):
        _, expected = log_probs[item.id, aspect_name, str(scale)]
        # The bundled values were computed in bfloat16, and these in float32.
        assert actual.values == pytest.approx(expected.values, abs=0.15)
