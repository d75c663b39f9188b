import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from benchmarks.random_eurobert import TOKENIZER_NAME, save_random_eurobert
from judge.encoder.layouts import InputSpec, Layout
from judge.types import JudgeInput, Question

# Large random weights, so that different inputs get clearly different scores.
TINY_CONFIG = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 128,
    "initializer_range": 0.2,
}
# With few buckets, short inputs reach the logarithmic relative positions.
DEBERTA_V3_CONFIG = {
    "relative_attention": True,
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 16,
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "pooler_hidden_size": 32,
}


@pytest.fixture(autouse=True)
def graph_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("RECOUNT_CACHE", str(tmp_path_factory.getbasetemp() / "graphs"))


@pytest.fixture(scope="session")
def eurobert(tmp_path_factory):
    directory = tmp_path_factory.mktemp("eurobert")
    save_random_eurobert(directory, **TINY_CONFIG, num_key_value_heads=2)
    return directory


@pytest.fixture(scope="session")
def save_tiny_model(tmp_path_factory):
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZER_NAME)

    def save_model(architecture, model_class=AutoModelForSequenceClassification, **overrides):
        directory = tmp_path_factory.mktemp(architecture)
        if architecture == "deberta-v2":
            overrides = DEBERTA_V3_CONFIG | overrides
        config = AutoConfig.for_model(
            architecture, vocab_size=len(tokenizer), pad_token_id=0, **TINY_CONFIG | overrides
        )
        torch.manual_seed(0)
        model_class.from_config(config).save_pretrained(directory)
        tokenizer.save_pretrained(directory)
        InputSpec(Layout.EVIDENCE).write(directory)
        return directory

    return save_model


@pytest.fixture(scope="session")
def adapter(save_tiny_model, tmp_path_factory):
    """The directory of a one-logit adapter for a two-logit base, and the model that it was saved from."""
    base = AutoModelForSequenceClassification.from_pretrained(
        save_tiny_model("bert"), num_labels=1, ignore_mismatched_sizes=True
    )
    model = get_peft_model(base, LoraConfig(task_type="SEQ_CLS", r=4, init_lora_weights=False))
    directory = tmp_path_factory.mktemp("adapter")
    model.save_pretrained(directory)
    InputSpec(Layout.EVIDENCE, max_length=96, temperature=2.0).write(directory)
    return directory, model.eval()


@pytest.fixture
def judge_inputs():
    question = Question("Which river flows through Budapest?", ("the Danube",))
    rivers = ["Danube", "Rhine", "Volga", "Seine", "Tisza", "Nile"]
    return [
        JudgeInput(question, "Budapest is a large city. " * length + f"Its river is the {river}.")
        for length, river in enumerate(rivers * 2)
    ]
