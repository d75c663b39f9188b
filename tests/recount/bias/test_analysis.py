from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import log_softmax

from judge.rating.decoding import Decoding, ScoreEstimator
from judge.rating.types import ScoreLogProbs
from recount.bias.analysis import summarize_study
from recount.bias.answers import build_answers
from recount.bias.aspect_data import AspectData
from recount.bias.config import build_study_config, resolve_models
from recount.bias.dataset import Item, shuffle_document_ids
from recount.bias.report import build_systems_table, format_setup, format_terminal_report
from recount.bias.results import Recommendation
from recount.bias.tuning import recommend_decoding, tune_contrast_weights

CONFIG = build_study_config(resolve_models("smollm2"), ranges=["1-5", "2-6"])


def simulate_study(document_count, bias=5.0, has_human_ratings=True):
    """The main model's logits peak at the true quality. Both models add `bias` to the logit of score 4."""
    rng = np.random.default_rng(0)
    items, log_probs = [], {}
    for index in range(document_count * 4):
        quality = int(rng.integers(5))
        human_ratings = {"coherence": quality + 1.0} if has_human_ratings else {}
        items.append(Item(str(index), f"d{index // 4}", f"s{index % 4}", "", "", human_ratings))
        for scale in CONFIG.scales:
            bias_logits = bias * (np.array(scale.scores) == 4)
            main_logits = -0.7 * np.abs(np.arange(5) - quality) + rng.normal(0, 0.1, 5) + bias_logits
            pair = [ScoreLogProbs(tuple(log_softmax(logits))) for logits in (main_logits, bias_logits)]
            log_probs[str(index), "coherence", str(scale)] = pair
    return items, log_probs


def summarize_coherence(items, log_probs, fixed_weight=None):
    summary = summarize_study(CONFIG, items, log_probs, fixed_weight)
    return summary, summary.aspects["coherence"]


def build_aspect_data(items, log_probs):
    return AspectData.from_log_probs("coherence", items, CONFIG.scales, log_probs)


def recommend(items, log_probs, can_calibrate=True):
    weights = dict.fromkeys(ScoreEstimator, 0.5)
    return recommend_decoding(build_aspect_data(items, log_probs), weights, can_calibrate)


def replace_main_logits(log_probs, transform):
    return {
        key: (ScoreLogProbs(tuple(log_softmax(transform(key, np.array(main.values))))), assistant)
        for key, (main, assistant) in log_probs.items()
    }


@pytest.fixture(scope="module")
def biased_summary():
    return summarize_coherence(*simulate_study(24))


def test_contrast_cancels_shared_bias(biased_summary):
    _, aspect = biased_summary
    contrastive = aspect.metrics[Decoding.CONTRASTIVE]
    assert 0.85 <= contrastive.contrast_weight <= 1.15
    assert contrastive.spearman.low > 0.9
    assert contrastive.versus_greedy.cross_range_distance.high < 0
    assert [(main.mode, main.mode_fraction) for main, _ in aspect.distributions] == [(4, 1), (4, 1)]
    bias, contrast, recommendation = build_answers(aspect)
    assert bias.sentence == "Yes: the same texts average 75% of the way up the scale on 1-5, and 50% on 2-6."
    assert contrast.sentence.startswith("Yes: agreement with people goes from undefined to 1.00")
    assert recommendation.verdict == "Use the contrastive scores"


def test_recommendation_ignores_held_out_documents():
    items, log_probs = simulate_study(24)
    tuning_ids = shuffle_document_ids(items)[:10]
    inverted_log_probs = replace_main_logits(
        log_probs, lambda key, logits: logits if items[int(key[0])].document_id in tuning_ids else -logits
    )
    assert recommend(items, log_probs).decoding is not None
    assert recommend(items, inverted_log_probs) == recommend(items, log_probs)


@pytest.mark.parametrize("has_human_ratings", [True, False])
def test_calibration_is_recommended_if_bias_varies_by_document(has_human_ratings):
    items, log_probs = simulate_study(24, bias=0, has_human_ratings=has_human_ratings)
    biases = np.random.default_rng(1).normal(0, 5, (24, 2, 5))
    log_probs = replace_main_logits(
        log_probs, lambda key, logits: logits + biases[int(key[0]) // 4, int(key[2] == "1-5")]
    )
    assert recommend(items, log_probs) == Recommendation(Decoding.CALIBRATED, 10 * has_human_ratings)
    assert recommend(items, log_probs, can_calibrate=False).decoding is not Decoding.CALIBRATED


@pytest.mark.parametrize("has_human_ratings", [True, False])
def test_constant_scores_are_never_recommended(has_human_ratings):
    items, log_probs = simulate_study(24, bias=0, has_human_ratings=has_human_ratings)
    midpoint_logits = np.array([0, 0, 30, 0, 0])
    constant_log_probs = replace_main_logits(log_probs, lambda *_: midpoint_logits)
    assert recommend(items, constant_log_probs).decoding is None
    # All decodings except the calibrated one now give the midpoint on both ranges, so they do not move.
    peaked_log_probs = replace_main_logits(log_probs, lambda _, logits: logits + midpoint_logits)
    assert recommend(items, peaked_log_probs).decoding is Decoding.CALIBRATED


def test_scores_that_disagree_with_people_are_not_recommended():
    items, log_probs = simulate_study(24, bias=0)
    assert recommend(items, replace_main_logits(log_probs, lambda _, logits: logits[::-1])).decoding is None


@pytest.mark.slow
def test_document_with_one_text_disables_calibration():
    items, log_probs = simulate_study(2)
    summary, aspect = summarize_coherence(items[:5], log_probs)
    assert Decoding.CALIBRATED not in aspect.metrics
    assert "1 document has only one text" in format_terminal_report(summary)


def test_constant_scores_have_movement_but_no_correlation(biased_summary):
    summary, aspect = biased_summary
    greedy, report = aspect.metrics[Decoding.GREEDY], format_terminal_report(summary)
    assert greedy.ranges[0].correlations == {"Pearson": None, "Spearman": None, "Kendall": None}
    assert greedy.cross_range_distance.value == 25
    assert "undefined" in report
    assert "nan" not in report


def test_metrics_exclude_tuning_documents(biased_summary):
    (items, log_probs), (_, aspect) = simulate_study(24), biased_summary
    held_out_ids = shuffle_document_ids(items)[10:]
    held_out_items = [item for item in items if item.document_id in held_out_ids]
    scores = build_aspect_data(held_out_items, log_probs).decode_scores(ScoreEstimator.EXPECTATION, 0)
    human_ratings = [item.human_ratings["coherence"] for item in held_out_items]
    expected = np.mean([stats.spearmanr(row, human_ratings)[0] for row in scores])
    assert (aspect.tuning_document_count, aspect.document_count) == (10, 14)
    assert aspect.metrics[Decoding.EXPECTED].spearman.value == pytest.approx(expected, abs=1e-6)


def test_tuning_ignores_held_out_ratings_and_row_order():
    items, log_probs = simulate_study(24)
    tuning = tune_contrast_weights(build_aspect_data(items, log_probs))
    modified_items = [
        item if item.document_id in tuning.document_ids else replace(item, human_ratings={"coherence": 1})
        for item in reversed(items)
    ]
    assert tune_contrast_weights(build_aspect_data(modified_items, log_probs)) == tuning


@pytest.mark.parametrize(("document_count", "expected_size"), [(19, 0), (20, 10), (100, 10), (131, 14)])
def test_tuning_split_is_one_tenth_of_documents(document_count, expected_size):
    tuning = tune_contrast_weights(build_aspect_data(*simulate_study(document_count)))
    assert len(tuning.document_ids) == expected_size


@pytest.mark.slow
def test_conclusion_reports_no_effect_without_bias():
    summary, aspect = summarize_coherence(*simulate_study(10, bias=0))
    assert [answer.verdict for answer in build_answers(aspect)[:2]] == ["Not measurably"] * 2
    assert "is the default, 0.5" in format_setup(summary, aspect)


@pytest.mark.slow
def test_document_offsets_affect_only_pooled_correlation():
    items, log_probs = simulate_study(12, bias=0)
    ratings = np.reshape([item.human_ratings["coherence"] for item in items], (12, 4))
    shifted_ratings = (ratings + 20 * np.arange(12)[:, None]).flat
    items = [replace(item, human_ratings={"coherence": shifted_ratings[int(item.id)]}) for item in items]
    _, aspect = summarize_coherence(items, log_probs)
    scores = build_aspect_data(items, log_probs).decode_scores(ScoreEstimator.EXPECTATION, 0)
    scores = scores.reshape(2, 12, 4)
    spearman_coefficients = [
        stats.spearmanr(x, y)[0] for rows in scores for x, y in zip(rows, ratings, strict=True)
    ]
    actual = aspect.metrics[Decoding.EXPECTED].within_document.value
    assert actual == pytest.approx(np.mean(spearman_coefficients), abs=1e-6)
    assert aspect.metrics[Decoding.EXPECTED].spearman.sign == 0


def test_conclusion_reports_movement_without_human_ratings():
    summary, aspect = summarize_coherence(*simulate_study(10, has_human_ratings=False), fixed_weight=1)
    _, contrast, recommendation = build_answers(aspect)
    assert "no human ratings, but movement between ranges goes from 25% to 0.0%" in contrast.sentence
    assert "it takes human ratings to show that they are right" in recommendation.sentence
    assert "Mean Spearman" not in format_terminal_report(summary)


@pytest.mark.slow
def test_unscored_item_is_excluded_from_all_ranges():
    items, log_probs = simulate_study(2)
    log_probs["0", "coherence", "1-5"] = (ScoreLogProbs((None,) * 5, -3),) * 2
    _, aspect = summarize_coherence(items, log_probs)
    assert aspect.unscored_item_count == 1
    assert [sum(metrics.histogram) for metrics in aspect.metrics[Decoding.GREEDY].ranges] == [7, 7]


def test_systems_are_ranked_per_range_and_decoding(biased_summary):
    summary, aspect = biased_summary
    table = build_systems_table(summary, aspect, aspect.metrics)
    columns = {
        name: [cells[index] for _, cells in table.rows] for index, name in enumerate(table.headings[1:])
    }
    assert [cell.text for cell in columns["Greedy 1-5"]] == ["=1", "=1", "=1", "=1", "undefined"]
    assert columns["Contrastive 2-6"] == columns["People"]
