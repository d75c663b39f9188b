"""Compares the run time of a score-range study with one full forward pass per text, range and model.

python -m benchmarks.score_range FILE --pair smollm2 --documents 1
"""

import argparse
import tempfile
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import numpy as np
import torch

from db import open_database
from judge.llm.local import LocalModel
from judge.rating.local import REPLY_PREFIX
from judge.rating.types import NAMED_PAIRS, PRECISIONS, ModelSpec, RatingRequest
from recount.bias.config import DEFAULT_ASPECT, build_study_config, resolve_models
from recount.bias.dataset import read_items
from recount.bias.runner import build_batches, run_study
from recount.bias.store import StudyStore


@torch.inference_mode()
def run_full_passes(model: ModelSpec, requests: Iterable[RatingRequest]) -> list[list[float]]:
    backend = LocalModel(model.name, model.precision or "auto")
    log_probs = []
    for request in requests:
        token_ids = torch.tensor(
            [backend.encode_prompt(request.prompt, REPLY_PREFIX)], device=backend.model.device
        )
        logits = backend.model(token_ids, use_cache=False, logits_to_keep=1).logits[0, -1]
        score_ids = backend.tokenizer.convert_tokens_to_ids([str(score) for score in request.scale.scores])
        log_probs.append(logits.float().log_softmax(-1)[score_ids].tolist())
    return log_probs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--pair", choices=NAMED_PAIRS, default="smollm2")
    parser.add_argument("--precision", choices=PRECISIONS, default="float32")
    parser.add_argument("--documents", type=int, default=1)
    args = parser.parse_args()
    models = resolve_models(args.pair, precision=args.precision)
    config = build_study_config(models, [f"{DEFAULT_ASPECT}:{args.documents}"])
    items = read_items(args.file, [DEFAULT_ASPECT])
    requests = dict(
        entry for batch in build_batches(config, items) for entry in batch.build_requests().items()
    )

    with (
        tempfile.TemporaryDirectory() as directory,
        closing(open_database(f"{directory}/study.db")) as database,
    ):
        start_time = time.perf_counter()
        study = StudyStore(database).get_or_create_study(args.file.name, config, items)
        run_study(study)
        study_seconds, log_probs = time.perf_counter() - start_time, study.load_log_probs()
    start_time = time.perf_counter()
    expected = [run_full_passes(model, requests.values()) for model in models]
    baseline_seconds = time.perf_counter() - start_time

    actual = [[log_probs[key][model_index].values for key in requests] for model_index in range(2)]
    errors = np.abs(np.array(actual) - expected)
    speedup = baseline_seconds / study_seconds
    print(f"{len(requests)} prompts per model, {args.precision}, torch threads: {torch.get_num_threads()}")
    print(f"study {study_seconds:.1f} s, full passes {baseline_seconds:.1f} s: {speedup:.1f} times as fast")
    print(f"log-probabilities differ by {errors.mean():.2g} on average and {errors.max():.2g} at most")


if __name__ == "__main__":
    main()
