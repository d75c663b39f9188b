"""Generative models, local or behind an OpenAI-compatible API, and the judge that prompts one."""

from judge.llm.llm_judge import LlmJudge

__all__ = ["LlmJudge"]
