import shutil
from dataclasses import replace

import pytest

from judge.encoder import EncoderJudge, TieredJudge, tiered_judge
from judge.encoder.layouts import InputSpec, Layout, Tier
from judge.errors import JudgeUnavailableError
from judge.types import JudgeInput, Question

pytestmark = pytest.mark.slow

CHINESE_INPUT = JudgeInput(Question("中国的首都是哪里？", ("北京",)), "首都是南京。")
KOREAN_INPUT = JudgeInput(Question("수도는 어디입니까?", ("서울",)), "부산입니다.")


@pytest.fixture(scope="module")
def checkpoint(save_tiny_model):
    """Three different random encoders, of an architecture that needs no export."""
    directory = save_tiny_model("electra")
    InputSpec(Layout.EVIDENCE, tiers=tuple(Tier)).write(directory)
    for layer_count, tier in enumerate(Tier, 3):
        shutil.copytree(save_tiny_model("electra", num_hidden_layers=layer_count), directory / tier)
    return directory


def get_probabilities(judge, judge_inputs):
    return [verdict.probability for verdict in judge(judge_inputs)]


def test_large_tier_reads_only_inputs_below_the_confidence_limit(checkpoint, judge_inputs, monkeypatch):
    first = get_probabilities(EncoderJudge(str(checkpoint)), judge_inputs)
    large = get_probabilities(EncoderJudge(str(checkpoint / "large")), judge_inputs)
    confidences = [max(probability, 1 - probability) for probability in first]
    limit = sorted(confidences)[len(confidences) // 2]
    monkeypatch.setattr(tiered_judge, "MIN_FIRST_TIER_CONFIDENCE", limit)
    combined = get_probabilities(TieredJudge(str(checkpoint), use_large_tier=True), judge_inputs)
    for confidence, actual, bounds in zip(confidences, combined, zip(first, large, strict=True), strict=True):
        assert min(bounds) < actual < max(bounds) if confidence < limit else actual == bounds[0]
    assert get_probabilities(TieredJudge(str(checkpoint), use_large_tier=False), judge_inputs) == first


def test_foreign_input_is_read_by_multilingual_tier_in_any_order(checkpoint, judge_inputs):
    judge, inputs = TieredJudge(str(checkpoint), use_large_tier=True), [*judge_inputs[:3], CHINESE_INPUT]
    expected = get_probabilities(EncoderJudge(str(checkpoint / "multilingual")), [CHINESE_INPUT])
    assert get_probabilities(judge, inputs)[-1:] == expected
    assert judge(inputs) == judge(inputs[::-1])[::-1] == [judge([item])[0] for item in inputs]


def test_unvalidated_script_is_uncertain_at_any_confidence(checkpoint, monkeypatch):
    monkeypatch.setattr(tiered_judge, "MIN_CERTAIN_CONFIDENCE", 0)
    inputs = [CHINESE_INPUT, KOREAN_INPUT, replace(KOREAN_INPUT, output=" ")]
    verdicts = TieredJudge(str(checkpoint), use_large_tier=False)(inputs)
    assert [verdict.uncertain for verdict in verdicts] == [False, True, False]
    assert TieredJudge(str(checkpoint / "large"), use_large_tier=False)([CHINESE_INPUT])[0].uncertain


def test_version_covers_only_the_tiers_in_use(checkpoint, tmp_path):
    def get_versions():
        return [TieredJudge(str(directory), use_large_tier=flag).version for flag in (False, True)]

    directory = shutil.copytree(checkpoint, tmp_path / "judge")
    before = get_versions()
    InputSpec(Layout.EVIDENCE, temperature=2).write(directory / "large")
    after = get_versions()
    assert before[0] == after[0] and before[1] != after[1]


def test_missing_tier_is_an_error(checkpoint, judge_inputs, tmp_path):
    directory = shutil.copytree(checkpoint, tmp_path / "judge", ignore=shutil.ignore_patterns("large"))
    with pytest.raises(JudgeUnavailableError, match="declares the tier large"):
        TieredJudge(str(directory), use_large_tier=True)(judge_inputs)
