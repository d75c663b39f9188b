"""The paper's released inference: EuroBERT-210m in PyTorch, with batch size 1, on the full text."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.random_eurobert import save_random_eurobert
from judge.encoder.layouts import Layout, build_input
from judge.types import JudgeInput

# The release uses bf16, which a CPU without those instructions emulates slowly.
PRECISIONS = {"bf16": torch.bfloat16, "fp32": torch.float32}


def build_paper_scorers() -> dict[str, Callable[[Sequence[JudgeInput]], list[float]]]:
    """Return a scorer for each name in `PRECISIONS`."""
    # Windows cannot delete weights that are memory-mapped.
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        save_random_eurobert(Path(directory))
        tokenizer = AutoTokenizer.from_pretrained(directory, truncation_side="left")
        load_model = partial(AutoModelForSequenceClassification.from_pretrained, directory)
        return {
            name: partial(_score_inputs, load_model(dtype=dtype), tokenizer)
            for name, dtype in PRECISIONS.items()
        }


@torch.inference_mode()
def _score_inputs(model: Any, tokenizer: Any, judge_inputs: Sequence[JudgeInput]) -> list[float]:
    max_length, probabilities = model.config.max_position_embeddings, []
    for judge_input in judge_inputs:
        text = build_input(Layout.PAPER, judge_input).texts[0]
        [logits] = model(
            **tokenizer(text, truncation=True, max_length=max_length, return_tensors="pt")
        ).logits
        probabilities.append(torch.sigmoid(logits[1] - logits[0]).item())
    return probabilities
