import json
import shutil

import pytest
from huggingface_hub import constants
from transformers import AutoModel

from judge.encoder import PAPER_CHECKPOINT, EncoderJudge
from judge.encoder.checkpoints import find_checkpoint
from judge.encoder.layouts import InputSpec, Layout
from judge.encoder.torch_backend import load_classifier
from judge.errors import JudgeUnavailableError

pytestmark = pytest.mark.slow


@pytest.fixture
def checkpoint_copy(eurobert, tmp_path):
    return shutil.copytree(eurobert, tmp_path / "judge")


@pytest.fixture
def empty_offline_hub(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "hub"


def update_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_missing_spec_requires_explicit_layout(checkpoint_copy):
    (checkpoint_copy / "recount.json").unlink()
    with pytest.raises(JudgeUnavailableError, match="append the layout"):
        find_checkpoint(str(checkpoint_copy))
    assert find_checkpoint(f"{checkpoint_copy}#paper-no-question").spec == InputSpec(Layout.PAPER_NO_QUESTION)


def test_paper_checkpoint_loads_from_hub_cache(eurobert, empty_offline_hub, judge_inputs):
    repository, commit = empty_offline_hub / "models--artefactory--BERTJudge", "a" * 40
    snapshot = shutil.copytree(eurobert, repository / "snapshots" / commit)
    (snapshot / "recount.json").unlink()
    update_json(snapshot / "config.json", auto_map={"AutoModelForSequenceClassification": "remote.Model"})
    (snapshot / "remote.py").write_text("raise SystemExit('remote code ran')")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    expected = EncoderJudge(str(eurobert), force_fp32=True)(judge_inputs)
    assert EncoderJudge(PAPER_CHECKPOINT, force_fp32=True)(judge_inputs) == expected


def test_missing_base_model_is_named_in_error(adapter, tmp_path, empty_offline_hub, judge_inputs):
    directory = shutil.copytree(adapter[0], tmp_path / "adapter")
    update_json(directory / "adapter_config.json", base_model_name_or_path="someone/encoder")
    with pytest.raises(JudgeUnavailableError, match="base model someone/encoder is not cached"):
        EncoderJudge(str(directory))(judge_inputs)


@pytest.mark.parametrize("name", ["", "/no/such/directory", "../judge", "two words"])
def test_invalid_checkpoint_name_is_rejected(name, empty_offline_hub):
    with pytest.raises(JudgeUnavailableError, match="neither a directory nor a name"):
        find_checkpoint(name)


def test_version_depends_on_weights_and_spec_but_not_path(checkpoint_copy, tmp_path):
    versions = [EncoderJudge(str(checkpoint_copy)).version]
    assert (
        EncoderJudge(str(shutil.copytree(checkpoint_copy, tmp_path / "moved" / "judge"))).version
        == versions[0]
    )
    InputSpec(Layout.PAPER, temperature=1.5).write(checkpoint_copy)
    versions.append(EncoderJudge(str(checkpoint_copy)).version)
    weights = checkpoint_copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-2] + b"\1\1")
    versions += [
        EncoderJudge(name).version for name in (str(checkpoint_copy), f"{checkpoint_copy}#paper-no-question")
    ]
    assert len(set(versions)) == 4


def test_encoder_without_trained_head_is_rejected(save_tiny_model, judge_inputs):
    with pytest.raises(JudgeUnavailableError, match="no weights for classifier"):
        EncoderJudge(str(save_tiny_model("bert", AutoModel)), force_fp32=True)(judge_inputs)


def test_three_class_model_is_rejected(save_tiny_model, judge_inputs):
    with pytest.raises(JudgeUnavailableError, match="3 classes"):
        EncoderJudge(str(save_tiny_model("bert", num_labels=3)), force_fp32=True)(judge_inputs)


def test_layout_with_missing_marker_tokens_is_rejected(adapter, judge_inputs):
    with pytest.raises(JudgeUnavailableError, match="not trained on the paper layout"):
        EncoderJudge(f"{adapter[0]}#paper", force_fp32=True)(judge_inputs)


def test_eurobert_clf_pooling_key_is_applied(checkpoint_copy):
    update_json(checkpoint_copy / "config.json", clf_pooling="mean")
    assert load_classifier(find_checkpoint(str(checkpoint_copy)), False).model.classifier_pooling == "mean"
