"""Selects and loads the inference backend of a checkpoint, and caches its results."""

import hashlib
import os
import shutil
import threading
from array import array
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Protocol

from judge.encoder.checkpoints import CONFIG_FILE, Checkpoint
from judge.encoder.tokens import InputTokenizer, TokenSequence
from judge.model_cache import MODEL_CACHE

# Increment with any backend change that can alter a probability. Stored verdicts and graphs then expire.
BACKEND_VERSION = 3
ONNX_ARCHITECTURES = frozenset({"bert", "eurobert", "roberta", "xlm-roberta"})
# About 40 MB when full.
MAX_CACHED_MARGIN_COUNT = 250_000


class Backend(Protocol):
    tokenizer: InputTokenizer

    def __call__(self, sequences: Sequence[TokenSequence]) -> list[float]:
        """Return the margin of each sequence: the log-odds of "correct"."""


class CachingBackend:
    """Runs `backend` once per distinct token sequence, across models and methods. Eviction is FIFO."""

    def __init__(self, backend: Backend, capacity: int = MAX_CACHED_MARGIN_COUNT) -> None:
        self.tokenizer = backend.tokenizer
        self._backend = backend
        self._capacity = capacity
        self._margins: OrderedDict[bytes, float] = OrderedDict()
        self._lock = threading.Lock()

    def __call__(self, sequences: Sequence[TokenSequence]) -> list[float]:
        keys = [_hash_sequence(sequence) for sequence in sequences]
        with self._lock:
            margins = {key: self._margins[key] for key in keys if key in self._margins}
        misses = {key: sequence for key, sequence in zip(keys, sequences, strict=True) if key not in margins}
        computed = dict(zip(misses, self._backend(list(misses.values())), strict=True))
        with self._lock:
            self._margins.update(computed)
            while len(self._margins) > self._capacity:
                self._margins.popitem(last=False)
        margins.update(computed)
        return [margins[key] for key in keys]


@dataclass(frozen=True)
class Runtime:
    checkpoint: Checkpoint
    engine: Literal["onnx", "cpu", "cuda"]
    uses_remote_code: bool

    @property
    def key(self) -> str:
        """Part of the judge version, and the directory name of the exported graph."""
        suffix = "-remote-code" if self.uses_remote_code else ""
        return f"{self.checkpoint.fingerprint}-{self.engine}{BACKEND_VERSION}{suffix}"

    def get_backend(self) -> Backend:
        return MODEL_CACHE.get_or_load("encoder", _load_backend, self)


def select_runtime(checkpoint: Checkpoint, trust_remote_code: bool, force_fp32: bool) -> Runtime:
    config = checkpoint.model.read_json(CONFIG_FILE)
    uses_remote_code = trust_remote_code and "auto_map" in config
    if _has_gpu():
        return Runtime(checkpoint, "cuda", uses_remote_code)
    uses_onnx = _is_exportable(config) and not (force_fp32 or uses_remote_code)
    return Runtime(checkpoint, "onnx" if uses_onnx else "cpu", uses_remote_code)


def _is_exportable(config: dict[str, Any]) -> bool:
    if config.get("model_type") == "deberta-v2":
        # The export implements only the attention of DeBERTa-v3, which shares this model type.
        position_terms = str(config.get("pos_att_type"))
        has_v3_attention = config.get("share_att_key") and "c2p" in position_terms and "p2c" in position_terms
        return bool(has_v3_attention and config.get("relative_attention"))
    return config.get("model_type") in ONNX_ARCHITECTURES and not config.get("is_decoder")


@cache
def _has_gpu() -> bool:
    # Importing torch takes seconds, so check for a driver first. ZeroGPU grants this process no GPU.
    if not shutil.which("nvidia-smi") or os.environ.get("SPACES_ZERO_GPU"):
        return False
    import torch

    return torch.cuda.is_available()


def _load_backend(runtime: Runtime) -> Backend:
    checkpoint, layout = runtime.checkpoint, runtime.checkpoint.spec.layout
    if runtime.engine == "onnx":
        from judge.encoder.onnx_backend import OnnxBackend, get_graph_directory

        return CachingBackend(OnnxBackend(get_graph_directory(checkpoint, runtime.key), layout))
    from judge.encoder.torch_backend import GPU_TOKENS_PER_BATCH, TorchBackend, load_classifier

    tokens_per_batch = GPU_TOKENS_PER_BATCH if runtime.engine == "cuda" else 0
    classifier = load_classifier(checkpoint, runtime.uses_remote_code)
    return CachingBackend(TorchBackend(classifier, layout, runtime.engine, tokens_per_batch))


def _hash_sequence(sequence: TokenSequence) -> bytes:
    return hashlib.blake2b(array("I", sequence.input_ids + sequence.token_type_ids), digest_size=16).digest()
