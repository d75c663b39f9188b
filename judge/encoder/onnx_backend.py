"""CPU inference with ONNX Runtime, and the disk cache of exported graphs.

Once a graph is cached, this backend needs neither torch nor the network.
"""

import json
import os
import pickle
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf, NoSuchFile
from platformdirs import user_cache_path

from judge.concurrency import get_core_count
from judge.encoder.checkpoints import Checkpoint
from judge.encoder.layouts import Layout
from judge.encoder.tokens import InputTokenizer, TokenSequence
from judge.errors import JudgeUnavailableError
from judge.staging import create_staging_directory, remove_abandoned_staging

MODEL_FILE, TOKENIZER_FILE, SETTINGS_FILE = "model.onnx", "tokenizer.json", "settings.json"
FP32_FALLBACK_FILE = "close-calls.onnx"
# Below this absolute margin, quantization error could flip the verdict, so the fp32 graph is run.
FP32_FALLBACK_MARGIN = 0.75
INPUT_NAMES = ["input_ids", "token_type_ids"]

# Names the checkpoint that a graph was exported from. Its modification time is the graph's last use.
ORIGIN_FILE = "origin.txt"
MAX_UNUSED_SECONDS = 30 * 24 * 3600
_CACHE_KEY = re.compile(r"[0-9a-f]{16}-onnx(?P<version>\d+)")


class OnnxBackend:
    """Runs each sequence separately and unpadded, with one thread per core.

    int8 scales are computed from the activations of a run, so batching would make verdicts interdependent.
    """

    def __init__(self, directory: Path, layout: Layout) -> None:
        try:
            max_length = json.loads((directory / SETTINGS_FILE).read_bytes())["max_length"]
            tokenizer_json = (directory / TOKENIZER_FILE).read_text(encoding="utf-8")
            self._session = _open_session(directory / MODEL_FILE)
            fallback_path = directory / FP32_FALLBACK_FILE
            self._fp32_session = _open_session(fallback_path) if fallback_path.exists() else None
        except (OSError, ValueError, Fail, InvalidArgument, InvalidProtobuf, NoSuchFile) as error:
            raise JudgeUnavailableError(
                f"The ONNX graph in {directory} is corrupt. Delete that directory to export it again."
            ) from error
        self.tokenizer = InputTokenizer(tokenizer_json, layout, max_length)
        self._input_names = [node.name for node in self._session.get_inputs()]

    def __call__(self, sequences: Sequence[TokenSequence]) -> list[float]:
        # Longest first, to balance the load across threads.
        order = sorted(range(len(sequences)), key=lambda index: -len(sequences[index].input_ids))
        # One pool per call, so that a short job never queues behind a long one.
        with ThreadPoolExecutor(get_core_count()) as pool:
            results = pool.map(self._compute_margin, (sequences[index] for index in order))
            margins = dict(zip(order, results, strict=True))
        return [margins[index] for index in range(len(sequences))]

    def _compute_margin(self, sequence: TokenSequence) -> float:
        inputs = {name: np.array([getattr(sequence, name)], dtype=np.int64) for name in self._input_names}
        margin = float(self._session.run(None, inputs)[0][0])
        if self._fp32_session and abs(margin) < FP32_FALLBACK_MARGIN:
            return float(self._fp32_session.run(None, inputs)[0][0])
        return margin


def _open_session(graph_path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    # Otherwise a memory plan is retained for every sequence length.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(graph_path, options, ["CPUExecutionProvider"])


def get_graph_directory(checkpoint: Checkpoint, key: str) -> Path:
    """Return the directory of the graph with cache key `key`, exporting `checkpoint` if there is none."""
    cache = Path(os.environ.get("RECOUNT_CACHE") or user_cache_path("recount")).absolute() / "encoders"
    directory = cache / key
    try:
        if not directory.is_dir():
            _export_in_subprocess(checkpoint, directory)
    finally:
        remove_abandoned_staging(cache)
    # The graphs of a read-only cache remain usable.
    with suppress(OSError):
        origin = f"{(checkpoint.adapter or checkpoint.model).location}#{checkpoint.spec.layout}"
        (directory / ORIGIN_FILE).write_bytes(os.fsencode(origin))
        _evict_graphs(directory)
    return directory


def _export_in_subprocess(checkpoint: Checkpoint, directory: Path) -> None:
    """Tracing is not thread-safe, and torch would retain its memory until this process exits."""
    process = subprocess.run(
        [sys.executable, "-m", "judge.encoder.onnx_export"],
        input=pickle.dumps((checkpoint, directory)),
        capture_output=True,
        cwd=Path(__file__).parents[2],
    )
    if process.returncode:
        last_line = process.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise JudgeUnavailableError(f"The ONNX export of checkpoint {checkpoint.name} failed. {last_line}")


def _evict_graphs(current: Path) -> None:
    for directory in list(current.parent.iterdir()):
        if directory != current and _is_obsolete(directory, current):
            # Renamed first, so that an interrupted removal leaves no partial graph under a valid key.
            with suppress(OSError), create_staging_directory(current.parent) as staging:
                directory.rename(staging / directory.name)


def _is_obsolete(directory: Path, current: Path) -> bool:
    key, current_key = _CACHE_KEY.fullmatch(directory.name), _CACHE_KEY.fullmatch(current.name)
    if not (key and current_key):
        return directory.name.startswith("unfinished-")
    if int(key["version"]) < int(current_key["version"]):
        return True
    origin = directory / ORIGIN_FILE
    if origin.exists() and origin.read_bytes() == (current / ORIGIN_FILE).read_bytes():
        return True
    return time.time() - (origin if origin.exists() else directory).stat().st_mtime > MAX_UNUSED_SECONDS
