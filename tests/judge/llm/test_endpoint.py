"""These tests only parse URLs, and send no request."""

import pytest

from judge.errors import JudgeUnavailableError
from judge.llm.endpoint import resolve_endpoint, select_assistant_key_variable


@pytest.mark.parametrize(
    ("url", "key", "base_url", "is_sent"),
    [
        ("http://localhost:8000/v1", "local-key", "", True),
        ("https://api.openai.com/v1", "sk-proj-a", "", True),
        ("https://eu.api.openai.com/v1", "sk-proj-a", "", True),
        ("http://api.openai.com/v1", "sk-proj-a", "", False),
        ("https://api.openai.com.example/v1", "sk-proj-a", "", False),
        ("https://gateway.example/v1", "sk-proj-a", "https://gateway.example:443/v1/", True),
        ("https://other.example/v1", "gateway-key", "https://gateway.example/v1", False),
        ("https://me:secret@other.example/v1", "local-key", "", False),
    ],
)
def test_key_is_sent_only_to_its_server(monkeypatch, url, key, base_url, is_sent):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("OPENAI_BASE_URL", base_url)
    assert (f"Bearer {key}" in resolve_endpoint(url).auth_headers.values()) == is_sent


@pytest.mark.parametrize(
    ("main_url", "expected"),
    [
        (None, "OPENAI_API_KEY"),
        ("http://a.example:8001/v1", "OPENAI_API_KEY"),
        ("http://b.example/v1", "RECOUNT_ASSISTANT_API_KEY"),
    ],
)
def test_assistant_shares_key_only_on_same_host(main_url, expected):
    assert select_assistant_key_variable("http://a.example/v1", main_url) == expected


@pytest.mark.parametrize("url", ["localhost:8000", "", "http://", "http://localhost:port"])
def test_malformed_url_is_rejected(url):
    with pytest.raises(JudgeUnavailableError, match="Invalid server URL"):
        resolve_endpoint(url)
