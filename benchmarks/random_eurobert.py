"""A substitute for the paper's checkpoint: EuroBERT-210m with random weights, which has the same speed."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoTokenizer, EuroBertConfig, EuroBertForSequenceClassification

from judge.encoder.layouts import InputSpec, Layout

# The built-in judge uses this tokenizer, so it is already downloaded.
TOKENIZER_NAME = "cross-encoder/ms-marco-MiniLM-L6-v2"


def save_random_eurobert(directory: Path, **config_overrides: Any) -> None:
    tokenizer = AutoTokenizer.from_pretrained(
        TOKENIZER_NAME, model_input_names=["input_ids", "attention_mask"]
    )
    tokenizer.add_tokens(list(Layout.PAPER.markers))
    config = EuroBertConfig(
        vocab_size=len(tokenizer),
        pad_token_id=tokenizer.pad_token_id,
        bos_token_id=tokenizer.cls_token_id,
        eos_token_id=tokenizer.sep_token_id,
        mask_token_id=tokenizer.mask_token_id,
        **config_overrides,
    )
    torch.manual_seed(0)
    EuroBertForSequenceClassification(config).to(torch.bfloat16).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    InputSpec(Layout.PAPER).write(directory)
