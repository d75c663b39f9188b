import json

import pytest
import torch
from transformers import AutoTokenizer, BertConfig, BertModel

from benchmarks.random_eurobert import TOKENIZER_NAME
from training.artifacts import RunDirectory


@pytest.fixture(autouse=True)
def onnx_cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("RECOUNT_CACHE", str(tmp_path / "onnx"))


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A random encoder without a pooler or classifier, so an adapter must store both."""
    directory = tmp_path_factory.mktemp("tiny-encoder")
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER_NAME)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(tokenizer), initializer_range=0.2, **sizes)
    BertModel(config, add_pooling_layer=False).save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


@pytest.fixture
def run_directory(tmp_path):
    return RunDirectory(tmp_path / "run")


@pytest.fixture
def write_jsonl(tmp_path):
    def write_file(name, rows):
        path = tmp_path / f"{name}.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write_file


@pytest.fixture
def make_rows():
    """Build one correct and one incorrect answer per question, which a tiny encoder can separate."""

    def build_rows(house_numbers, model="alpha", task="pets"):
        return [
            {
                "model": model,
                "task": task,
                "question": f"Which pet lives at house {number}?",
                "reference": "cat",
                "output": f"{model} knows that a {pet} lives at house {number}{' now' * (number % 3)}.",
                "label": pet == "cat",
            }
            for number in house_numbers
            for pet in ("cat", "dog")
        ]

    return build_rows
