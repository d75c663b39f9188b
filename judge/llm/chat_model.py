"""The `ChatModel` protocol, which local models and servers implement, and its factory."""

from collections.abc import Sequence
from typing import Protocol

# The first limit on a judge's reply. It is raised only for a model that needs more, such as one that reasons.
INITIAL_REPLY_TOKENS = 1024


class ChatModel(Protocol):
    """A reply is None if the prompt exceeds the context length, or if a content filter blocks it."""

    def generate_replies(self, prompts: Sequence[str], max_new_tokens: int) -> list[str | None]:
        """Return the greedy reply to each prompt, truncated at `max_new_tokens`."""

    def generate_full_reply(self, prompt: str, max_tokens: int) -> str | None:
        """Return the greedy reply, or None if it is still unfinished at the token limit. Thread-safe."""


def open_chat_model(name: str, url: str | None, dtype: str = "auto") -> ChatModel:
    """Return a client for `url`, or load the model locally if there is no `url`."""
    if url:
        from judge.llm.client import ChatClient

        return ChatClient(url, name)
    from judge.llm.local import LocalModel

    return LocalModel(name, dtype)
