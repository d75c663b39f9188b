import math

import pytest
import torch

from judge.errors import RecountError
from judge.rating.remote import RemoteRater
from judge.rating.types import RatingRequest, Scale
from tests.judge.rating.helpers import run_stub_server
from tests.llm_server import SMALL_CHAT_MODEL
from tests.scripted_server import build_completion


def request_probabilities(distributions, max_score, **server_options):
    """Return the probabilities of the scores from 1 to `max_score`, omitting the missing ones."""
    request = RatingRequest("Rate it.", Scale(1, max_score))
    with run_stub_server(distributions, **server_options) as url:
        [result] = RemoteRater(url, "rater").compute_log_probs([request])
    return {
        score: round(math.exp(value), 6) for score, value in enumerate(result.values, 1) if value is not None
    }


@pytest.mark.parametrize(
    ("distributions", "expected"),
    [
        ({"": {"2": 0.5, " 2": 0.1, "3": 0.2, "7": 0.1}}, {2: 0.6, 3: 0.2}),
        ({"": {"Score": 0.9}, "Score": {":": 1}, "Score:": {" 3": 0.7, " 1": 0.2}}, {1: 0.2, 3: 0.7}),
        ({"": {"From": 0.8, "2": 0.1}, "From": {" 1": 0.9}}, {2: 0.1}),
        ({"": {"No": 1}}, {}),
    ],
    ids=["leading space", "after label", "number inside sentence", "no score"],
)
def test_score_token_is_located_in_reply(distributions, expected):
    assert request_probabilities(distributions, 3) == expected


@pytest.mark.parametrize("probability", [0.6, 0.2], ids=["from first reply", "from prefilled request"])
def test_one_and_ten_are_distinguished(probability):
    actual = request_probabilities({"": {"1": probability, "8": 0.3}, "1": {"0": 0.75, "<end>": 0.25}}, 10)
    assert actual == pytest.approx({1: probability * 0.25, 8: 0.3, 10: probability * 0.75})


def test_one_and_ten_are_missing_without_prefill_support():
    assert request_probabilities({"": {"1": 0.2, "8": 0.3, "0": 0.1}}, 10, supports_prefill=False) == {8: 0.3}


def test_single_token_for_ten_requires_no_prefill():
    assert request_probabilities({"": {"10": 0.5, "1": 0.2}}, 10, supports_prefill=False) == {1: 0.2, 10: 0.5}


def test_token_without_top_logprobs_is_missing():
    assert request_probabilities({"": {"Score:": 1}, "Score:": {" 3": 1}}, 3, top_k_until=1) == {}
    assert request_probabilities({"": {"1": 0.6, "8": 0.3}}, 10, top_k_until=1) == {8: 0.3}


def test_server_without_logprobs_raises():
    with pytest.raises(RecountError, match="returned no log-probabilities"):
        request_probabilities({}, 5, has_logprobs=False)


THINKING = {"": {"<think>": 0.9, "1": 0.1}, "<think>": {"1": 1}} | {
    "<think>1" + "." * count: {"." if count < 12 else "</think>": 1} for count in range(13)
}
THOUGHT = "<think>1" + "." * 12 + "</think>"


@pytest.mark.parametrize("has_reasoning_parser", [False, True])
def test_score_is_read_after_reasoning_that_cannot_be_disabled(has_reasoning_parser):
    distributions = THINKING | {THOUGHT: {"\n\n": 1}, THOUGHT + "\n\n": {"3": 0.7, "2": 0.2}}
    actual = request_probabilities(
        distributions, 3, top_k_until=99, has_reasoning_parser=has_reasoning_parser
    )
    assert actual == {2: 0.2, 3: 0.7}


@pytest.mark.parametrize("has_reasoning_parser", [False, True])
def test_reasoning_is_disabled_if_server_supports_it(has_reasoning_parser):
    options = {"direct_distributions": {"": {"2": 0.8}}, "has_reasoning_parser": has_reasoning_parser}
    assert request_probabilities(THINKING, 3, **options) == {2: 0.8}


def test_reply_that_ends_within_reasoning_has_no_score():
    assert request_probabilities({"": {"<think>": 0.9, "1": 0.1}, "<think>": {"2": 1}}, 3) == {}


def test_filtered_prompt_has_no_score(scripted_server):
    scripted_server.reply = lambda prompt: (400, '{"error": {"code": "content_filter"}}')
    [result] = RemoteRater(scripted_server.url, "rater").compute_log_probs([RatingRequest("Hi", Scale(1, 2))])
    assert result.values == (None, None)


def test_truncated_prompt_raises(scripted_server):
    scripted_server.reply = lambda prompt: build_completion("4", usage={"prompt_tokens": 2050})
    with pytest.raises(RecountError, match="Increase its context length"):
        RemoteRater(scripted_server.url, "rater").compute_log_probs([RatingRequest("a " * 5000, Scale(1, 5))])


def compute_reply_probability(local_model, prompt, reply):
    start, token_ids = len(local_model.encode_prompt(prompt)), local_model.encode_prompt(prompt, reply)
    with torch.no_grad():
        logits = local_model.model(torch.tensor([token_ids], device=local_model.model.device)).logits[0]
    return logits.softmax(-1)[range(start - 1, len(token_ids) - 1), token_ids[start:]].prod().item()


@pytest.mark.slow
@pytest.mark.parametrize("prompt", ["What is 5 + 5? Only the number.", "Say the digit 7 and nothing else."])
def test_llama_server_log_probs_match_or_bound_pytorch(llm_server, local_model, prompt):
    [result] = RemoteRater(llm_server.url, SMALL_CHAT_MODEL).compute_log_probs(
        [RatingRequest(prompt, Scale(1, 10))]
    )
    probabilities = [compute_reply_probability(local_model, prompt, str(score)) for score in range(1, 20)]
    probabilities[0] -= sum(probabilities[9:])
    assert None not in (result.values[0], result.values[-1])
    for actual, expected in zip(result.values, map(math.log, probabilities[:10]), strict=True):
        assert expected < result.upper_bound + 0.05 if actual is None else abs(actual - expected) <= 0.05
