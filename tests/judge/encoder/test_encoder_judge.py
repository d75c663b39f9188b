import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from judge.encoder import EncoderJudge, onnx_backend, onnx_export
from judge.encoder.checkpoints import find_checkpoint
from judge.encoder.layouts import Layout, build_input
from judge.encoder.onnx_backend import OnnxBackend
from judge.encoder.runtime import CachingBackend
from judge.encoder.tokens import TokenSequence
from judge.encoder.torch_backend import TorchBackend, load_classifier
from judge.errors import JudgeUnavailableError
from judge.types import JudgeInput, Reason, Verdict
from tests.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.slow


def get_probabilities(verdicts):
    return [verdict.probability for verdict in verdicts]


def create_backends(location, directory):
    checkpoint = find_checkpoint(str(location))
    onnx_export.export_checkpoint(checkpoint, directory)
    layout = checkpoint.spec.layout
    return OnnxBackend(directory, layout), TorchBackend(load_classifier(checkpoint, False), layout)


def read_precision(directory):
    return json.loads((directory / "settings.json").read_text())["precision"]


@torch.inference_mode()
def test_paper_checkpoint_matches_reference_implementation(eurobert, judge_inputs):
    model = AutoModelForSequenceClassification.from_pretrained(eurobert, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(eurobert, truncation_side="left")
    judge_inputs.append(JudgeInput(judge_inputs[0].question, "Let me think. " * 100 + "The Danube."))
    expected = []
    for judge_input in judge_inputs:
        text = (
            f"<|question|>{judge_input.question.text}<|candidate|>{judge_input.output}<|reference|>the Danube"
        )
        logits = model(**tokenizer(text, truncation=True, max_length=128, return_tensors="pt")).logits[0]
        expected.append(torch.sigmoid(logits[1] - logits[0]).item())
    verdicts = EncoderJudge(str(eurobert), force_fp32=True)(judge_inputs)
    assert get_probabilities(verdicts) == pytest.approx(expected, abs=1e-5)
    assert [verdict.cut for verdict in verdicts] == [False] * 12 + [True]


@torch.inference_mode()
def test_adapter_matches_peft_model_with_temperature(adapter, judge_inputs):
    directory, model = adapter
    tokenizer = AutoTokenizer.from_pretrained(model.name_or_path)
    inputs = judge_inputs[:4]
    pairs = [tokenizer(*build_input(Layout.EVIDENCE, item).texts, return_tensors="pt") for item in inputs]
    expected = [torch.sigmoid(model(**pair).logits[0, 0] / 2).item() for pair in pairs]
    for force_fp32, tolerance in [(True, 1e-5), (False, 0.03)]:
        verdicts = EncoderJudge(str(directory), force_fp32=force_fp32)(inputs)
        assert get_probabilities(verdicts) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("architecture", ["bert", "roberta", "xlm-roberta", "eurobert", "deberta-v2"])
def test_excessive_int8_error_selects_fp32_graph(
    architecture, save_tiny_model, eurobert, judge_inputs, tmp_path, monkeypatch
):
    monkeypatch.setattr(onnx_export, "MAX_INT8_ERROR", 0)
    onnx, pytorch = create_backends(
        eurobert if architecture == "eurobert" else save_tiny_model(architecture), tmp_path
    )
    judge_inputs.append(JudgeInput(judge_inputs[0].question, "§ ¶ " * 200))
    inputs = [onnx.tokenizer(judge_input) for judge_input in judge_inputs]
    assert read_precision(tmp_path) == "fp32"
    assert onnx(inputs) == pytest.approx(pytorch(inputs), abs=1e-4)


@pytest.mark.parametrize("min_hidden_size", [0, 512])
def test_int8_is_close_to_fp32_and_batch_independent(
    min_hidden_size, eurobert, judge_inputs, tmp_path, monkeypatch
):
    monkeypatch.setattr(onnx_export, "MIN_PER_TOKEN_HIDDEN_SIZE", min_hidden_size)
    onnx, pytorch = create_backends(eurobert, tmp_path)
    inputs = [onnx.tokenizer(judge_input) for judge_input in judge_inputs]
    margins = onnx(inputs)
    assert read_precision(tmp_path) == "int8"
    assert margins == pytest.approx(pytorch(inputs), abs=0.1)
    assert margins == onnx(inputs[::-1])[::-1] == [onnx([tokens])[0] for tokens in inputs]


def test_small_margins_fall_back_to_fp32(eurobert, judge_inputs, tmp_path, monkeypatch):
    onnx, pytorch = create_backends(eurobert, tmp_path)
    inputs = [onnx.tokenizer(judge_input) for judge_input in judge_inputs]
    assert onnx(inputs) != pytest.approx(pytorch(inputs), abs=1e-4)
    monkeypatch.setattr(onnx_backend, "FP32_FALLBACK_MARGIN", 100)
    assert onnx(inputs) == pytest.approx(pytorch(inputs), abs=1e-4)


def test_padded_batches_match_single_passes_in_any_order(eurobert, judge_inputs):
    classifier = load_classifier(find_checkpoint(str(eurobert)), False)
    unbatched_backend, batched_backend = (
        TorchBackend(classifier, Layout.PAPER),
        TorchBackend(classifier, Layout.PAPER, tokens_per_batch=256),
    )
    inputs = [unbatched_backend.tokenizer(judge_input) for judge_input in judge_inputs]
    margins = batched_backend(inputs)
    assert margins == pytest.approx(unbatched_backend(inputs), abs=1e-5)
    assert (
        margins == batched_backend(inputs[::-1])[::-1] == [batched_backend([tokens])[0] for tokens in inputs]
    )


def test_non_onnx_architecture_is_supported(save_tiny_model, judge_inputs):
    verdicts = EncoderJudge(str(save_tiny_model("electra")))(judge_inputs[:3])
    assert len(set(get_probabilities(verdicts))) == 3


def test_empty_output_is_no_answer(adapter, judge_inputs):
    empty_input = JudgeInput(judge_inputs[0].question, " \n")
    judge = EncoderJudge(str(adapter[0]))
    no_answer = Verdict(0.0, Reason.NO_ANSWER)
    assert judge([empty_input, judge_inputs[0], empty_input]) == [
        no_answer,
        *judge(judge_inputs[:1]),
        no_answer,
    ]


def test_judge_is_thread_safe(adapter, judge_inputs):
    judge = EncoderJudge(str(adapter[0]))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda judge_input: judge([judge_input])[0], judge_inputs)) == judge(
            judge_inputs
        )


def test_cached_graph_imports_neither_torch_nor_transformers(adapter, judge_inputs):
    expected = EncoderJudge(str(adapter[0]))(judge_inputs[:1])
    script = f"""
import sys
from judge.types import *
from judge.encoder import EncoderJudge
[verdict] = EncoderJudge({str(adapter[0])!r})({judge_inputs[:1]!r})
print(verdict.probability, {{"torch", "transformers"}} & set(sys.modules))
"""
    stdout = subprocess.check_output(
        [sys.executable, "-c", script], text=True, cwd=REPOSITORY_ROOT, timeout=300
    )
    assert stdout.split() == [str(expected[0].probability), "set()"]


def test_corrupt_weights_are_rejected_and_not_cached(eurobert, judge_inputs, tmp_path, monkeypatch):
    monkeypatch.setenv("RECOUNT_CACHE", str(tmp_path / "cache"))
    directory = shutil.copytree(eurobert, tmp_path / "judge")
    (directory / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(JudgeUnavailableError, match="could not be loaded"):
        EncoderJudge(str(directory))(judge_inputs)
    assert not list((tmp_path / "cache" / "encoders").iterdir())


@pytest.mark.parametrize("graph", [b"", b"half a graph"])
def test_corrupt_graph_error_names_directory(graph, tmp_path):
    files = {"settings.json": b'{"max_length": 64}', "tokenizer.json": b"", "model.onnx": graph}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    with pytest.raises(JudgeUnavailableError, match="Delete that directory"):
        OnnxBackend(tmp_path, Layout.EVIDENCE)


def test_identical_sequences_run_once_within_cache_capacity():
    class RecordingBackend(list):
        tokenizer = None

        def __call__(self, inputs):
            self.extend(margins := [tokens.input_ids[0] for tokens in inputs])
            return margins

    backend = CachingBackend(recorder := RecordingBackend(), capacity=2)
    for token_ids in [1, 1, 2], [2, 3, 1], [1, 3]:
        assert backend([TokenSequence([token_id], [0], False) for token_id in token_ids]) == token_ids
    assert recorder == [1, 2, 3, 1]
