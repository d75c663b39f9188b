"""Exports a checkpoint to the directory that `OnnxBackend` loads. Runs as a subprocess of `onnx_backend`."""

import copy
import json
import pickle
import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from judge.encoder.checkpoints import Checkpoint
from judge.encoder.onnx_backend import (
    FP32_FALLBACK_FILE,
    INPUT_NAMES,
    MODEL_FILE,
    SETTINGS_FILE,
    TOKENIZER_FILE,
    OnnxBackend,
)
from judge.encoder.onnx_layers import compress_embeddings, fuse_attention, quantize_layers
from judge.encoder.torch_backend import Classifier, TorchBackend, load_classifier
from judge.errors import JudgeUnavailableError, RecountError
from judge.staging import create_staging_directory
from judge.types import JudgeInput, Question

# Mean absolute margin error on `SAMPLE_INPUTS`. Typical models are several times below this limit.
MAX_INT8_ERROR = 0.5
# Per-token scales handle the activation outliers of wide models, but slow narrow models by a quarter.
# Narrow models are small enough to also get an fp32 fallback graph.
MIN_PER_TOKEN_HIDDEN_SIZE = 512
SAMPLE_INPUTS = [
    JudgeInput(Question(question, (reference,)), output)
    for question, reference in [
        ("Which river flows through Vienna?", "the Danube"),
        ("A crate holds 12 jars. How many jars are in 7 crates?", "84"),
        ("Which gas do plants take in?\nA) Oxygen\nB) Carbon dioxide", "B) Carbon dioxide"),
    ]
    for output in [
        "Vienna lies on the Danube, which runs on to the Black Sea.",
        "Seven crates of 12 jars hold 7 * 12 = 84 jars.\nFinal answer: 84",
        "Plants use it in photosynthesis, so the answer is (B).",
    ]
]


def export_atomically(checkpoint: Checkpoint, directory: Path) -> None:
    """Create `directory` complete or not at all, even if the parent process is killed in the meantime."""
    try:
        with create_staging_directory(directory.parent) as staging:
            (staged_directory := staging / directory.name).mkdir()
            export_checkpoint(checkpoint, staged_directory)
            staged_directory.rename(directory)
    except OSError as error:
        # Another process may have finished the same export first.
        if not directory.is_dir():
            raise JudgeUnavailableError(
                f"The graph could not be saved in {directory.parent}: {error.strerror}. "
                "Set RECOUNT_CACHE to a writable directory."
            ) from error


def export_checkpoint(checkpoint: Checkpoint, directory: Path) -> None:
    """Write an int8 graph, or an fp32 graph if the quantization error exceeds `MAX_INT8_ERROR`."""
    classifier = load_classifier(checkpoint, trust_remote_code=False)
    layout = checkpoint.spec.layout
    fp32_backend = TorchBackend(classifier, layout)
    samples = [fp32_backend.tokenizer(sample) for sample in SAMPLE_INPUTS]
    expected = np.array(fp32_backend(samples))
    (directory / TOKENIZER_FILE).write_text(classifier.tokenizer_json, encoding="utf-8")
    fuse_attention(classifier.model)
    compress_embeddings(classifier.model)
    quantized = copy.deepcopy(classifier)
    is_per_token = classifier.model.config.hidden_size >= MIN_PER_TOKEN_HIDDEN_SIZE
    quantize_layers(quantized.model, is_per_token)
    _write_model(quantized, directory, "int8")
    # Negated, so that a NaN error also selects fp32.
    if not np.abs(OnnxBackend(directory, layout)(samples) - expected).mean() <= MAX_INT8_ERROR:
        _write_model(classifier, directory, "fp32")
    elif not is_per_token:
        _write_graph(classifier, directory / FP32_FALLBACK_FILE)


def _write_model(classifier: Classifier, directory: Path, precision: str) -> None:
    _write_graph(classifier, directory / MODEL_FILE)
    settings = {"max_length": classifier.max_length, "precision": precision}
    (directory / SETTINGS_FILE).write_text(json.dumps(settings))


def _write_graph(classifier: Classifier, path: Path) -> None:
    example_inputs = torch.full((1, 8), 5), torch.zeros((1, 8), dtype=torch.long)
    # The tracing exporter takes 1 to 2 s. The dynamo exporter is far slower and needs onnxscript.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _MarginModule(classifier).eval(),
            example_inputs,
            str(path),
            dynamo=False,
            opset_version=20,
            input_names=INPUT_NAMES,
            dynamic_axes={name: {1: "tokens"} for name in INPUT_NAMES},
        )
    # ONNX Runtime memory-maps external weights, so it never reads the embeddings of unused tokens.
    weights_path = path.with_suffix(".weights")
    # `save_model` appends to an existing file.
    weights_path.unlink(missing_ok=True)
    onnx.save_model(onnx.load(path), path, save_as_external_data=True, location=weights_path.name)
    # `save_model` makes the file private, and other users may share the cache.
    shutil.copymode(path, weights_path)


class _MarginModule(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.model = classifier.model
        self.forward = classifier.compute_margins


if __name__ == "__main__":
    try:
        export_atomically(*pickle.load(sys.stdin.buffer))
    except RecountError as error:
        sys.exit(str(error))
