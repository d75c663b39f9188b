import json
import threading

import pytest

from judge.errors import JudgeUnavailableError
from judge.llm.client import ChatClient
from tests.llm_server import find_free_port
from tests.scripted_server import DROP_CONNECTION, build_completion

MAX_TOKENS = 16_384


def get_reply(server, prompt="Hello", url=None):
    return ChatClient(url or server.url, "grader").generate_full_reply(prompt, MAX_TOKENS)


def build_error(message, code=None, status=400):
    return status, json.dumps({"error": {"message": message, "code": code}})


def script_replies(server, *replies):
    remaining_replies = iter(replies)
    server.reply = lambda prompt: next(remaining_replies)


def respond_as_reasoning_model(request):
    if "max_tokens" in request:
        return build_error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in request:
        return build_error("Unsupported value: 'temperature' does not support 0 with this model.")
    return build_completion("", "length") if request["max_completion_tokens"] < 3000 else "Done"


def test_reasoning_model_settings_are_learnt_once(scripted_server):
    scripted_server.respond = respond_as_reasoning_model
    client = ChatClient(scripted_server.url, "grader")
    assert [client.generate_full_reply(prompt, MAX_TOKENS) for prompt in "abc"] == ["Done"] * 3
    assert scripted_server.prompts == list("aaaabc")


def test_user_token_limit_is_never_exceeded(scripted_server):
    scripted_server.respond = respond_as_reasoning_model
    assert ChatClient(scripted_server.url, "grader").generate_full_reply("Hello", 2000) is None
    assert max(request.get("max_completion_tokens", 0) for request in scripted_server.requests) == 2000


@pytest.mark.parametrize(
    "message",
    [
        "'max_tokens' or 'max_completion_tokens' is too large. The maximum context length is 1200 tokens.",
        "max_tokens is too large: 1024. This model supports at most 512 completion tokens.",
    ],
)
def test_token_limit_over_server_maximum_is_omitted(scripted_server, message):
    scripted_server.respond = lambda request: build_error(message) if "max_tokens" in request else "Done"
    assert get_reply(scripted_server) == "Done"


@pytest.mark.parametrize(
    "failure",
    [
        build_error("The response was filtered.", "content_filter"),
        build_error("Invalid prompt: your prompt was flagged.", "invalid_prompt"),
        build_completion("Verdict: correct", "content_filter"),
        (200, '{"choices": [{"finish_reason": "content_filter"}]}'),
        build_error("the request exceeds the available context size"),
    ],
)
def test_filtered_or_oversized_prompt_affects_only_its_reply(scripted_server, failure):
    scripted_server.reply = lambda prompt: failure if prompt == "b" else prompt
    assert ChatClient(scripted_server.url, "grader").generate_replies("abc", 8) == ["a", None, "c"]


@pytest.mark.parametrize(
    ("failure", "min_delay"),
    [
        (DROP_CONNECTION, 0.1),
        ((503, "loading"), 0),
        ((429, "slow down", {"Retry-After": "37"}), 37),
        ((200, "{", {"Content-Length": "99"}), 0.1),
    ],
    ids=["dropped connection", "503", "Retry-After", "incomplete body"],
)
def test_transient_failure_is_retried_after_delay(scripted_server, monkeypatch, failure, min_delay):
    delays = []
    monkeypatch.setattr("time.sleep", delays.append)
    script_replies(scripted_server, failure, "Done")
    assert get_reply(scripted_server) == "Done"
    assert max(delays) >= min_delay


def test_concurrency_adapts_to_server_capacity(scripted_server):
    slots, rejected_prompts = threading.Semaphore(2), []

    def reply_within_capacity(prompt):
        if not slots.acquire(blocking=False):
            rejected_prompts.append(prompt)
            return 429, "busy", {"retry-after-ms": "40"}
        threading.Event().wait(0.01)
        slots.release()
        return prompt

    scripted_server.reply, prompts = reply_within_capacity, list(map(str, range(30)))
    assert ChatClient(scripted_server.url, "grader").generate_replies(prompts, 8) == prompts
    assert len(rejected_prompts) < len(prompts)


@pytest.mark.parametrize(
    ("truncated_count", "fields"),
    [(1502, {"system_fingerprint": "fp_ollama"}), (2050, {}), (4095, {}), (300, {})],
    ids=["Ollama", "half of the context, by proxy", "whole context, by proxy", "far too few tokens"],
)
def test_silently_truncated_prompt_has_no_reply(scripted_server, truncated_count, fields):
    def reply_after_truncation(prompt):
        token_count = len(prompt.split())
        usage = {"prompt_tokens": token_count if token_count < 4096 else truncated_count}
        return build_completion("Done", usage=usage, **fields)

    scripted_server.reply = reply_after_truncation
    client = ChatClient(scripted_server.url, "grader")
    replies = [client.generate_full_reply("ab " * count, MAX_TOKENS) for count in (5000, 4090, 2048, 6000)]
    assert replies == [None, "Done", "Done", None]


@pytest.mark.parametrize("token_count", [1, 700])
def test_ordinary_token_count_causes_no_second_request(scripted_server, token_count):
    scripted_server.reply = lambda prompt: build_completion("Done", usage={"prompt_tokens": token_count})
    assert get_reply(scripted_server, "abc " * 700) == "Done"
    assert len(scripted_server.requests) == 1


def test_content_parts_are_joined_without_reasoning(scripted_server):
    script_replies(scripted_server, [{"type": "thinking", "text": "Hm"}, {"type": "text", "text": "Done"}])
    assert get_reply(scripted_server) == "Done"


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((404, "no such model"), "404 for grader: no such model"),
        ((400, "bad request"), "400 for grader: bad request"),
        ((500, "out of memory"), "500 for grader: out of memory"),
        ((200, "<html>"), "did not return JSON"),
        ((200, '{"choices": []}'), "did not return a chat completion"),
        (42, "did not return a chat completion"),
    ],
)
def test_server_error_raises(scripted_server, reply, message):
    scripted_server.reply = lambda prompt: reply
    with pytest.raises(JudgeUnavailableError, match=message):
        get_reply(scripted_server)


def test_azure_url_keeps_query_and_sends_key_header(scripted_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    script_replies(scripted_server, "Done", "Done")
    for path in ("/", "/chat/completions"):
        assert get_reply(scripted_server, url=f"{scripted_server.url}{path}?api-version=2025-04-01") == "Done"
        assert scripted_server.last_path == "/v1/chat/completions?api-version=2025-04-01"
    assert scripted_server.last_headers["api-key"] == "made-up-key"


@pytest.mark.parametrize("status", [400, 401])
def test_secrets_are_sent_and_redacted_from_errors(scripted_server, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    script_replies(scripted_server, (status, "made-up-key and made-up-token are invalid"))
    with pytest.raises(JudgeUnavailableError) as error:
        get_reply(scripted_server, url=f"{scripted_server.url}?token=made-up-token")
    assert scripted_server.last_headers["Authorization"] == "Bearer made-up-key"
    assert "made-up" not in str(error.value)


def test_openai_account_settings_are_not_sent_to_another_server(scripted_server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "sk-proj-made-up")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: made-up")
    script_replies(scripted_server, (401, "no key"))
    with pytest.raises(JudgeUnavailableError, match="set OPENAI_BASE_URL"):
        get_reply(scripted_server)
    assert "made-up" not in str(scripted_server.last_headers)
    assert "Authorization" not in scripted_server.last_headers


def test_redirect_is_not_followed(scripted_server):
    script_replies(scripted_server, (307, "", {"Location": f"{scripted_server.url}/moved"}), "Done")
    with pytest.raises(JudgeUnavailableError, match="redirects are not followed"):
        get_reply(scripted_server)


def test_connection_error_omits_url_password(monkeypatch):
    monkeypatch.setattr("judge.llm.client.MAX_RETRY_COUNT", 0)
    port = find_free_port()
    with pytest.raises(JudgeUnavailableError, match=rf"at http://127\.0\.0\.1:{port}/v1 did not respond"):
        get_reply(None, url=f"http://me:secret@127.0.0.1:{port}/v1")
