"""Scales, rubrics, model specifications, and the `Rater` protocol with its input and output types."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from judge.errors import RecountError

MAX_SCORE_COUNT = 101
# Log-probabilities are clamped to this value, because decoding and JSON need finite numbers.
MIN_LOG_PROB = -100.0
PRECISIONS = ("float32", "bfloat16", "float16")
# (main model, assistant model). The Llama and Qwen pairs are those of the paper.
NAMED_PAIRS = {
    "smollm2": ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "HuggingFaceTB/SmolLM2-360M-Instruct"),
    "smollm2-small": ("HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "llama-8b-1b": ("meta-llama/Llama-3.1-8B-Instruct", "meta-llama/Llama-3.2-1B-Instruct"),
    "llama-8b-3b": ("meta-llama/Llama-3.1-8B-Instruct", "meta-llama/Llama-3.2-3B-Instruct"),
    "qwen-7b-3b": ("Qwen/Qwen2.5-7B-Instruct", "Qwen/Qwen2.5-3B-Instruct"),
    "qwen-14b-3b": ("Qwen/Qwen2.5-14B-Instruct", "Qwen/Qwen2.5-3B-Instruct"),
}


@dataclass(frozen=True)
class Scale:
    """The integer scores from `low` to `high`, inclusive."""

    low: int
    high: int

    def __post_init__(self) -> None:
        if not 0 <= self.low < self.high < self.low + MAX_SCORE_COUNT:
            raise RecountError(
                f"The range {self} must be ascending, non-negative and have 2 to {MAX_SCORE_COUNT} scores."
            )

    def __str__(self) -> str:
        return f"{self.low}-{self.high}"

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"\s*([0-9]{1,4})\s*[-–]\s*([0-9]{1,4})\s*", text)
        if not match:
            raise RecountError(f"{text[:40]!r} is not a range. Use two non-negative integers, as in 1-5.")
        return cls(int(match[1]), int(match[2]))

    @property
    def scores(self) -> range:
        return range(self.low, self.high + 1)


@dataclass(frozen=True)
class Rubric:
    aspect: str
    criterion: str
    # The prompt's noun for the rated text.
    subject: str = "text"

    def build_prompt(self, source: str, text: str, scale: Scale) -> str:
        """The parts are ordered from least to most variable, which maximizes the shared prefixes."""
        return (
            (f"Source:\n{source}\n\n" if source else "")
            + f"{self.subject.capitalize()}:\n{text}\n\n"
            + f"Evaluate the {self.subject}.\n{self.aspect.capitalize()}: {self.criterion}\n"
            + f"Give only a score ({scale})."
        )


BUILT_IN_RUBRICS = {
    aspect: Rubric(aspect, criterion, "summary")
    for aspect, criterion in {
        "coherence": "the collective quality of all its sentences, which should be well structured and well "
        "organized.",
        "relevance": "it should hold the source's important content, with nothing redundant.",
        "consistency": "every fact in it should be supported by the source.",
    }.items()
}


@dataclass(frozen=True)
class ModelSpec:
    # A Hub name or a directory. With `url`, the model's name on that server.
    name: str
    url: str | None = None
    precision: str | None = None
    # The Hub commit that a stored study is pinned to.
    commit: str | None = field(default=None, compare=False)

    @property
    def display_name(self) -> str:
        return Path(self.name).name

    def list_file_stats(self) -> list[tuple[str, int, int]]:
        """Return (name, size, mtime) of a local model's files, to detect retraining in the same directory."""
        paths = [] if self.url else sorted(Path(self.name).glob("*.*"))
        return [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.exists()]


@dataclass(frozen=True)
class RatingRequest:
    prompt: str
    scale: Scale


@dataclass(frozen=True)
class ScoreLogProbs:
    # One log-probability per score, in ascending score order. None if absent from a server's top-k tokens.
    values: tuple[float | None, ...]
    # An upper bound on the missing values. None if no value is missing.
    upper_bound: float | None = None

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(tuple(record["log_probabilities"]), record["ceiling"])

    def to_record(self) -> dict[str, Any]:
        """Return the JSON object that the database and exported files store."""
        return {"log_probabilities": self.values, "ceiling": self.upper_bound}

    @property
    def out_of_range_probability(self) -> float:
        """P(the response is not a score of the scale). It is an upper bound if values are missing."""
        return max(0.0, 1 - sum(math.exp(value) for value in self.values if value is not None))


class Rater(Protocol):
    def compute_log_probs(self, requests: Sequence[RatingRequest]) -> list[ScoreLogProbs]:
        """Return one result per request. Batch by document: a shared prefix is computed once per call."""


def compute_stop_log_prob(digit_log_probs: Sequence[float]) -> float:
    """Return log P(the next token is not a digit). This separates the score 1 from the prefix of 10."""
    stop_probability = 1 - sum(map(math.exp, digit_log_probs))
    return math.log(stop_probability) if stop_probability > 0 else MIN_LOG_PROB
