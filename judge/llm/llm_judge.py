"""The judge that prompts a generative model for each verdict."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from threading import Lock

from judge.encoder.checkpoints import find_source
from judge.llm.chat_model import INITIAL_REPLY_TOKENS, ChatModel, open_chat_model
from judge.llm.concurrency import map_concurrently
from judge.llm.endpoint import redact_url
from judge.llm.prompt import PROMPT_VERSION, build_prompt, parse_reply
from judge.methods import DEFAULT_LLM_CONCURRENCY, DEFAULT_LLM_MAX_TOKENS
from judge.model_cache import MODEL_CACHE
from judge.types import JudgeInput, Reason, Verdict


class LlmJudge:
    """Thread-safe. `max_tokens` limits each reply, and `concurrency` the simultaneous requests of a call."""

    def __init__(
        self,
        model: str,
        url: str | None = None,
        max_tokens: int = DEFAULT_LLM_MAX_TOKENS,
        concurrency: int = DEFAULT_LLM_CONCURRENCY,
    ) -> None:
        self._model, self._url, self._max_tokens = model, url, max_tokens
        self._concurrency = concurrency if url else 1
        self._client: ChatModel | None = None
        self._client_lock = Lock()

    @cached_property
    def version(self) -> str:
        if self._url:
            # Hashed, because versions appear in reports, which must not reveal the server's URL.
            origin = "server " + hashlib.sha256(redact_url(self._url).encode()).hexdigest()[:8]
        else:
            origin = "weights " + find_source(self._model, "model").fingerprint[:12]
        # `max_tokens` is omitted: it cannot change a finished reply, and undecided verdicts are not reused.
        return f"llm {self._model} ({origin}), prompt {PROMPT_VERSION}, {INITIAL_REPLY_TOKENS} tokens"

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        distinct_inputs = list(dict.fromkeys(judge_inputs))
        verdicts = map_concurrently(self._judge_answer, distinct_inputs, self._concurrency)
        verdict_by_input = dict(zip(distinct_inputs, verdicts, strict=True))
        return [verdict_by_input[judge_input] for judge_input in judge_inputs]

    def _judge_answer(self, judge_input: JudgeInput) -> Verdict:
        if not judge_input.output.strip():
            return Verdict(0.0, Reason.NO_ANSWER)
        prompt = build_prompt(judge_input)
        reply = self._get_chat_model().generate_full_reply(prompt.text, self._max_tokens)
        is_correct = None if reply is None else parse_reply(reply)
        if is_correct is None:
            return Verdict(0.0, Reason.UNDECIDED, cut=prompt.is_truncated)
        return Verdict(float(is_correct), Reason.JUDGED, cut=prompt.is_truncated)

    def _get_chat_model(self) -> ChatModel:
        if not self._url:
            return MODEL_CACHE.get_or_load("llm", open_chat_model, self._model, None)
        # A client is not cached across judges, because it holds the API key and what it learnt of the server.
        with self._client_lock:
            self._client = self._client or open_chat_model(self._model, self._url)
            return self._client
