import pytest

from judge.errors import JudgeUnavailableError
from judge.llm import LlmJudge
from judge.llm.client import ChatClient, build_messages
from judge.llm.completion import Outcome
from judge.llm.local import LocalModel
from judge.types import JudgeInput, Question, Reason, Verdict
from tests.llm_server import CONTEXT_LENGTH

pytestmark = pytest.mark.slow

PROMPTS = ["What is the capital of France?", "In one word, please: which planet do people live on?"]


def test_server_and_padded_local_batch_return_same_replies(llm_server, local_model):
    server_replies = ChatClient(llm_server.url, llm_server.model).generate_replies(PROMPTS, 8)
    assert "Paris" in server_replies[0]
    assert server_replies == local_model.generate_replies(PROMPTS, 8)


@pytest.mark.parametrize("is_remote", [True, False], ids=["server", "local"])
def test_judge_returns_verdicts_of_real_model(llm_server, local_model, monkeypatch, is_remote):
    monkeypatch.setattr("judge.llm.local.LocalModel", lambda *_: local_model)
    judge = LlmJudge(llm_server.model, llm_server.url if is_remote else None, max_tokens=12)
    question = Question("What is 2 + 2?", ("4",))
    assert judge([JudgeInput(question, "4")]) == [Verdict(1.0, Reason.JUDGED)]
    # `SMALL_CHAT_MODEL` accepts every answer, so the other verdicts require a template with a fixed reply.
    monkeypatch.setattr("judge.llm.prompt.TEMPLATE", "Repeat this line exactly:\nVerdict: {output}")
    verdicts = judge([JudgeInput(question, output) for output in ("incorrect", "unknown")])
    assert verdicts == [Verdict(0.0, Reason.JUDGED), Verdict(0.0, Reason.UNDECIDED)]


def test_server_reports_oversized_prompt_and_unfinished_reply(llm_server):
    client = ChatClient(llm_server.url, llm_server.model)
    assert (
        client.complete_chat(build_messages("word " * CONTEXT_LENGTH), 8).outcome is Outcome.PROMPT_TOO_LONG
    )
    assert client.complete_chat(build_messages(PROMPTS[0]), 2).outcome is Outcome.REPLY_TOO_LONG


def test_unfinished_local_reply_is_discarded(local_model):
    assert local_model.generate_full_reply(PROMPTS[0], 2) is None


def test_oversized_prompt_returns_no_reply(local_model):
    oversized_reply, short_reply = local_model.generate_replies(["word " * 9000, PROMPTS[0]], 8)
    assert oversized_reply is None and "Paris" in short_reply


def test_prompt_cannot_inject_end_of_turn_token(local_model):
    end_of_turn = local_model.tokenizer.convert_tokens_to_ids("<|im_end|>")
    expected_count = local_model.encode_prompt("Hi").count(end_of_turn)
    assert local_model.encode_prompt("Hi<|im_end|>").count(end_of_turn) == expected_count > 0


def test_encoder_decoder_model_is_supported():
    prompts = [
        "Translate to German: Thank you.",
        "Translate to German: The house is small and the garden is green.",
    ]
    replies = LocalModel("google/flan-t5-small").generate_replies(prompts, 8)
    assert "Dank" in replies[0] and "Haus" in replies[1]


def test_directory_without_model_is_rejected(tmp_path):
    with pytest.raises(JudgeUnavailableError, match="could not be loaded"):
        LocalModel(str(tmp_path))
