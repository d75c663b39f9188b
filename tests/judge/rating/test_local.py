import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from judge.errors import RecountError
from judge.rating import prefix_cache
from judge.rating.local import LocalRater
from judge.rating.types import BUILT_IN_RUBRICS, RatingRequest, Scale
from tests.judge.rating.helpers import save_tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("rater"), seed=1)


def build_requests(*scales):
    source = "Rain fell on the old bridge. " * 3
    return [
        RatingRequest(BUILT_IN_RUBRICS[aspect].build_prompt(source, text, scale), scale)
        for text in ("Rain fell.", "Rain fell late on a bridge.")
        for aspect in ("coherence", "consistency")
        for scale in scales
    ]


class ReferenceRater:
    """Runs one full forward pass per reply, without a cache or a custom attention mask."""

    def __init__(self, model_path):
        self.model = AutoModelForCausalLM.from_pretrained(model_path)
        self.tokenizer = AutoTokenizer.from_pretrained(model_path)

    def compute_reply_log_prob(self, prompt, reply):
        chat = f"<turn>user\n{prompt}<end><turn>assistant\nScore: "
        chat_ids, token_ids = (self.tokenizer(text).input_ids for text in (chat, chat + reply))
        start = len(chat_ids) if token_ids[: len(chat_ids)] == chat_ids else len(chat_ids) - 1
        with torch.no_grad():
            log_probs = self.model(torch.tensor([token_ids]), use_cache=False).logits[0].log_softmax(-1)
        return sum(log_probs[index - 1, token_ids[index]].item() for index in range(start, len(token_ids)))

    def compute_score_log_probs(self, request):
        return [self.compute_reply_log_prob(request.prompt, str(score)) for score in request.scale.scores]


@pytest.mark.parametrize(
    ("model_type", "overrides", "shares_prefixes"),
    [
        ("llama", {}, True),
        ("qwen2", {}, True),
        ("gpt2", {}, True),
        ("mistral", {"sliding_window": 40}, True),
        ("gemma2", {"sliding_window": 40, "head_dim": 16, "final_logit_softcapping": 2.0}, True),
        ("bloom", {}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ],
)
def test_log_probs_match_full_forward_pass(tmp_path, monkeypatch, model_type, overrides, shares_prefixes):
    monkeypatch.setattr(prefix_cache, "MAX_TOKENS_PER_PASS", 100)
    model_path = save_tiny_model(tmp_path, model_type=model_type, **overrides)
    requests, reference = build_requests(Scale(0, 2), Scale(3, 4)), ReferenceRater(model_path)
    assert prefix_cache.supports_prefix_sharing(reference.model, 400) == shares_prefixes
    for request, actual in zip(requests, LocalRater(model_path).compute_log_probs(requests), strict=True):
        expected = reference.compute_score_log_probs(request)
        assert actual.values == pytest.approx(expected, abs=1e-4)
        assert actual.out_of_range_probability == pytest.approx(1 - np.exp(expected).sum(), abs=1e-4)


def test_score_one_excludes_two_digit_replies(model_path):
    request, reference = build_requests(Scale(1, 10))[0], ReferenceRater(model_path)
    expected = reference.compute_score_log_probs(request)
    log_probs = [reference.compute_reply_log_prob(request.prompt, f"1{digit}") for digit in range(10)]
    expected[0] = math.log(math.exp(expected[0]) - np.exp(log_probs).sum())
    assert LocalRater(model_path).compute_log_probs([request])[0].values == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("merges", "scale"),
    [([("1", "0")], Scale(1, 10)), ([(" ", digit) for digit in "123"], Scale(1, 3)), ([], Scale(11, 13))],
    ids=["single token for ten", "space merged with digit", "common first token"],
)
def test_scores_follow_model_tokenization(tmp_path, merges, scale):
    model_path, request = save_tiny_model(tmp_path, merges=merges), build_requests(scale)[0]
    expected = ReferenceRater(model_path).compute_score_log_probs(request)
    assert LocalRater(model_path).compute_log_probs([request])[0].values == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("scale", [Scale(0, 4), Scale(9, 12), Scale(98, 102)], ids=str)
def test_encoder_decoder_log_probs_match_unbatched_forward_pass(scale):
    name = "google/flan-t5-small"
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    requests = [
        RatingRequest(f"Rate from {scale}: {text}", scale) for text in ("Rain fell late at night.", "No")
    ]
    for request, actual in zip(requests, LocalRater(name).compute_log_probs(requests), strict=True):
        inputs, expected = tokenizer(request.prompt, return_tensors="pt"), []
        for score in scale.scores:
            labels = tokenizer(str(score), add_special_tokens=False, return_tensors="pt").input_ids
            with torch.no_grad():
                expected.append(-model(**inputs, labels=labels).loss.item() * labels.numel())
        assert actual.values == pytest.approx(expected, abs=1e-3)


def test_bfloat16_does_not_round_score_logits(model_path):
    requests = build_requests(Scale(0, 4))
    actual = LocalRater(model_path, "bfloat16").compute_log_probs(requests)
    expected = LocalRater(model_path).compute_log_probs(requests)
    scaled_differences = 1024 * torch.tensor([result.values for result in actual]).diff()
    assert actual[0].values == pytest.approx(expected[0].values, abs=0.2)
    assert (scaled_differences - scaled_differences.round()).abs().max() > 0.2


def test_prompt_over_context_length_raises(model_path):
    with pytest.raises(RecountError, match="context length of 1,024"):
        LocalRater(model_path).compute_log_probs([RatingRequest("a" * 2000, Scale(1, 5))])


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=7).map(tuple), min_size=1), st.integers(1, 9)
)
def test_prefix_tree_computes_each_prefix_once(sequences, max_nodes):
    tree, cached_nodes, contexts = prefix_cache.PrefixTree(sequences), np.empty(0, dtype=int), {}
    for forward_pass in tree.iter_passes(max_nodes):
        cached_nodes = np.append(cached_nodes[forward_pass.cache_indices], forward_pass.nodes)
        for node, mask in zip(forward_pass.nodes, forward_pass.attention_mask, strict=True):
            contexts[node] = tuple(tree.token_ids[ancestor] for ancestor in cached_nodes[mask])
            assert tree.depths[node] == len(contexts[node]) - 1
    prefixes = {sequence[:end] for sequence in sequences for end in range(1, len(sequence) + 1)}
    assert sorted(contexts.values()) == sorted(prefixes)
    assert all(contexts[tree.last_nodes[sequence]] == sequence for sequence in sequences)
