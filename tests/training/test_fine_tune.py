import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.special import expit
from transformers import AutoModel, AutoModelForSequenceClassification

from benchmarks.random_eurobert import save_random_eurobert
from judge.encoder import EncoderJudge, TieredJudge
from judge.encoder.layouts import Layout, Tier
from judge.errors import RecountError
from leaderboard.readers import read_answers
from training.artifacts import RunDirectory, Split, read_training_rows
from training.config import FineTuneConfig, MixConfig, TrainingConfig
from training.evaluate import evaluate_judge
from training.fine_tune import fine_tune_model
from training.mix import mix_answers
from training.model import BaseEncoder, fit_temperature
from training.pipeline import run_pipeline

pytestmark = pytest.mark.slow

WEIGHTS_FILENAME = "adapter_model.safetensors"


@pytest.fixture
def config(write_jsonl, make_rows, tiny_encoder):
    return TrainingConfig(
        mix=MixConfig((write_jsonl("pets", make_rows(range(60))),), validation_share=0.2),
        fine_tune=FineTuneConfig(str(tiny_encoder), lora_rank=4, epochs=4, batch_size=8, learning_rate=0.01),
    )


def override_settings(config, **overrides):
    return replace(config, fine_tune=replace(config.fine_tune, **overrides))


def train_judge(config, run_directory, **overrides):
    config = override_settings(config, **overrides)
    mix_answers(config, run_directory)
    return fine_tune_model(config, run_directory)


def compute_saved_log_loss(run_directory):
    answers = list(read_answers([run_directory.get_answers_path(Split.VALIDATION)]))
    judge = EncoderJudge(str(run_directory.checkpoint_directory), force_fp32=True)
    probabilities = np.array(
        [verdict.probability for verdict in judge([answer.judge_input for answer in answers])]
    )
    return -np.log(np.where([answer.label for answer in answers], probabilities, 1 - probabilities)).mean()


def assert_saved_judge_matches(record, run_directory):
    assert compute_saved_log_loss(run_directory) == pytest.approx(record["validation_log_loss"], abs=0.003)


def test_adapter_learns_and_is_saved_in_fp16(config, run_directory):
    assert train_judge(config, run_directory)["validation_accuracy"] == 1
    weights = load_file(run_directory.checkpoint_directory / WEIGHTS_FILENAME)
    assert {tensor.dtype for tensor in weights.values()} == {torch.float16}
    assert compute_saved_log_loss(run_directory) < 0.2


@pytest.mark.parametrize("dropout", [0.0, 0.3])
def test_dropout_overrides_base_config(config, dropout):
    model = BaseEncoder(replace(config.fine_tune, dropout=dropout), config.layout).load_trainable_model()
    assert {layer.p for layer in model.modules() if isinstance(layer, torch.nn.Dropout)} == {dropout}


@pytest.mark.parametrize("lora_rank", [4, 0])
def test_saved_judge_reproduces_validation_loss(config, run_directory, lora_rank):
    record = train_judge(config, run_directory, epochs=0.5, learning_rate=0.002, lora_rank=lora_rank)
    assert record["validation_log_loss"] > 0.05
    assert_saved_judge_matches(record, run_directory)


@pytest.mark.parametrize("layout", [Layout.PAPER, Layout.PAPER_NO_QUESTION])
def test_paper_layouts_require_full_fine_tuning(config, run_directory, layout):
    config = replace(config, layout=layout)
    with pytest.raises(RecountError, match="lora_rank to 0"):
        train_judge(config, run_directory)
    assert_saved_judge_matches(train_judge(config, run_directory, epochs=0.5, lora_rank=0), run_directory)


def test_eurobert_architecture_trains(config, run_directory, tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    save_random_eurobert(base := tmp_path / "eurobert", **sizes, num_key_value_heads=2)
    AutoModel.from_pretrained(base).save_pretrained(base)
    record = train_judge(
        replace(config, layout=Layout.PAPER), run_directory, base=str(base), lora_rank=0, epochs=1
    )
    assert_saved_judge_matches(record, run_directory)


def test_interrupted_save_resumes_to_same_weights(config, run_directory):
    config = override_settings(config, epochs=2, save_steps=9)
    train_judge(config, run_directory)
    expected = load_file(run_directory.checkpoint_directory / WEIGHTS_FILENAME)
    checkpoints = run_directory.progress_directory.glob("*/checkpoint-*")
    previous_checkpoint, last_checkpoint = sorted(checkpoints, key=lambda path: int(path.name.split("-")[1]))
    (last_checkpoint / "trainer_state.json").unlink()
    shutil.rmtree(run_directory.checkpoint_directory)
    mtime = (previous_checkpoint / WEIGHTS_FILENAME).stat().st_mtime_ns
    fine_tune_model(config, run_directory)
    assert (previous_checkpoint / WEIGHTS_FILENAME).stat().st_mtime_ns == mtime
    torch.testing.assert_close(load_file(run_directory.checkpoint_directory / WEIGHTS_FILENAME), expected)


def test_changed_settings_restart_training(config, run_directory):
    first_record = train_judge(config, run_directory, epochs=1)
    assert fine_tune_model(override_settings(config, epochs=1), run_directory) == first_record
    second_record = fine_tune_model(override_settings(config, epochs=1, learning_rate=1e-6), run_directory)
    assert second_record["validation_log_loss"] > first_record["validation_log_loss"]


@pytest.mark.parametrize("lora_rank", [32, 0])
def test_continued_adapter_retains_weights_and_settings(config, run_directory, tmp_path, lora_rank):
    train_judge(config, run_directory, max_length=100)
    config = override_settings(config, base=str(run_directory.checkpoint_directory), lora_rank=lora_rank)
    record = train_judge(config, RunDirectory(tmp_path / "continued"), epochs=0.1, learning_rate=1e-6)
    assert (record["validation_accuracy"], record["lora_rank"]) == (1, 4 if lora_rank else 0)
    assert record["settings"]["max_length"] == 100
    with pytest.raises(RecountError, match='Set layout = "evidence"'):
        mix_answers(replace(config, layout=Layout.PAPER), run_directory)


def load_lora_updates(path):
    weights = {key: tensor.float() for key, tensor in load_file(path).items()}
    return {
        key: weights[key.replace("lora_A", "lora_B")] @ weights[key] for key in weights if "lora_A" in key
    }


def test_runs_are_averaged_and_finished_run_is_reused(config, run_directory):
    config = override_settings(config, epochs=1, lora_rank=64, save_steps=10_000)
    train_judge(config, run_directory)
    pattern = f"*/checkpoint-*/{WEIGHTS_FILENAME}"
    [first_path] = run_directory.progress_directory.glob(pattern)
    mtime = first_path.stat().st_mtime_ns
    record = fine_tune_model(override_settings(config, runs=2), run_directory)
    first, second = map(load_lora_updates, sorted(run_directory.progress_directory.glob(pattern)))
    assert first_path.stat().st_mtime_ns == mtime
    assert not any(torch.allclose(first[key], second[key]) for key in first)
    expected = {key: (first[key] + second[key]) / 2 for key in first}
    actual = load_lora_updates(run_directory.checkpoint_directory / WEIGHTS_FILENAME)
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0.01)
    assert_saved_judge_matches(record, run_directory)


def test_adapter_trained_on_local_copy_refers_to_hub_base(config, run_directory, tiny_encoder):
    train_judge(config, run_directory, base="acme/encoder", base_folder=tiny_encoder, epochs=0.1)
    adapter_config = (run_directory.checkpoint_directory / "adapter_config.json").read_text()
    assert '"base_model_name_or_path": "acme/encoder"' in adapter_config


def test_evaluation_rejects_changed_training_rows(config, run_directory):
    train_judge(config, run_directory, epochs=0.1)
    mix_answers(replace(config, seed=1), run_directory)
    with pytest.raises(RecountError, match="training rows changed"):
        evaluate_judge(config, run_directory)


def test_temperature_corrects_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(scale=2, size=20_000)
    labels = rng.random(len(logits)) < expit(logits)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)


def test_temperature_limits_confidence_on_small_error_free_set():
    logits = np.array([4.0, -4.0] * 4)
    assert expit(4 / fit_temperature(logits, logits > 0)) == pytest.approx(5 / 6, abs=0.001)


def test_inference_head_becomes_entailment_margin(config, tiny_encoder, tmp_path):
    labels = {0: "contradiction", 1: "ENTAILMENT", 2: "neutral"}
    original = AutoModelForSequenceClassification.from_pretrained(tiny_encoder, id2label=labels).eval()
    original.save_pretrained(base := shutil.copytree(tiny_encoder, tmp_path / "inference"))
    model = (
        BaseEncoder(replace(config.fine_tune, base=str(base)), config.layout).load_trainable_model().eval()
    )
    input_ids = torch.tensor([[101, 2003, 102]])
    [[contradiction, entailment, neutral]] = original(input_ids).logits.tolist()
    expected = entailment - (contradiction + neutral) / 2
    assert model(input_ids).logits.item() == pytest.approx(expected, abs=1e-4)


def test_each_tier_trains_on_its_own_rows(write_jsonl, make_rows, tiny_encoder, run_directory, tmp_path):
    foreign_rows = [
        row | {"task": "foreign", "question": f"谁住在第{index}号房子？"}
        for index, row in enumerate(make_rows(range(20)))
    ]
    paths = [str(write_jsonl("pets", make_rows(range(30)))), str(write_jsonl("foreign", foreign_rows))]
    sections = (f"[{name}]\nbase = '{tiny_encoder}'\nlora_rank = 2\n" for name in ("fine_tune", *Tier))
    config_path = tmp_path / "tiers.toml"
    config_path.write_text(f"[mix]\nlabelled = {paths}\nvalidation_share = 0.3\n{''.join(sections)}")
    list(run_pipeline(str(config_path), run_directory.path, ["mix", "fine-tune"]))
    tasks = [
        {
            row.task
            for row in read_training_rows(RunDirectory(run_directory.path, tier).get_rows_path(Split.TRAIN))
        }
        for tier in ("", *Tier)
    ]
    assert tasks == [{"pets"}, {"pets"}, {"pets", "foreign"}]
    version = TieredJudge(str(run_directory.checkpoint_directory), use_large_tier=True).version
    assert "+large@" in version and "+multilingual@" in version
