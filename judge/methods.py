"""The scoring methods, their settings, and the factory for their judges."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from judge.encoder import BUILT_IN_CHECKPOINT, TieredJudge
from judge.errors import OptionHint, RecountError
from judge.markers import Markers
from judge.types import Judge


class Method(StrEnum):
    REPORTED = "reported"
    REGEX = "regex"
    BERT = "bert"
    HYBRID = "hybrid"
    HYBRID_PAPER = "hybrid-paper"
    LLM = "llm"
    CASCADE = "cascade"


JUDGED_METHODS = tuple(method for method in Method if method != Method.REPORTED)
DEFAULT_METHODS = (Method.REGEX, Method.BERT, Method.HYBRID)
# The methods that require `JudgeSettings.llm_model`.
LLM_METHODS = (Method.LLM, Method.CASCADE)
DEFAULT_LLM_MAX_TOKENS = 16_384
DEFAULT_LLM_CONCURRENCY = 16


@dataclass(frozen=True)
class JudgeSettings:
    checkpoint: str = BUILT_IN_CHECKPOINT
    trust_remote_code: bool = False
    llm_model: str | None = None
    llm_url: str | None = None
    # `cascade` sends at most this many distinct answers of an audit to the LLM. None is unlimited.
    llm_max_requests: int | None = None
    # The limit on one reply, including its reasoning.
    llm_max_tokens: int = DEFAULT_LLM_MAX_TOKENS
    # The limit on simultaneous requests. The client sends fewer while the server is overloaded.
    llm_concurrency: int = DEFAULT_LLM_CONCURRENCY


def validate_judge_settings(methods: Iterable[Method], settings: JudgeSettings) -> None:
    """Raise `RecountError` if one of `methods` requires a setting that is missing or invalid."""
    for method in filter(LLM_METHODS.__contains__, methods):
        if not settings.llm_model:
            raise RecountError(
                f"The {method} method requires a model.", hints=[OptionHint("To select one", "llm_model")]
            )
        for name, minimum in {"llm_max_requests": 0, "llm_max_tokens": 1, "llm_concurrency": 1}.items():
            if (value := getattr(settings, name)) is not None and value < minimum:
                raise RecountError(f"{name} must be at least {minimum}, but is {value}.")


def build_judge(method: Method, settings: JudgeSettings, markers: Markers) -> Judge:
    """Return the judge for `method`. Its model is loaded on first use, through `MODEL_CACHE`."""
    # Importing the rules compiles hundreds of patterns, which `recount --help` does not need.
    from judge.cascade_judge import CascadeJudge
    from judge.hybrid_judge import HybridJudge, PaperHybridJudge
    from judge.regex_judge import RegexJudge

    validate_judge_settings([method], settings)
    # Only after the rules are few enough answers left for the large encoder.
    use_large_tier = method not in (Method.BERT, Method.HYBRID_PAPER)
    encoder = TieredJudge(settings.checkpoint, settings.trust_remote_code, use_large_tier=use_large_tier)
    match method:
        case Method.REGEX:
            return RegexJudge(markers)
        case Method.BERT:
            return encoder
        case Method.HYBRID:
            return HybridJudge(encoder)
        case Method.HYBRID_PAPER:
            return PaperHybridJudge(RegexJudge(markers), encoder)
        case Method.LLM if settings.llm_model:
            from judge.llm import LlmJudge

            return LlmJudge(
                settings.llm_model, settings.llm_url, settings.llm_max_tokens, settings.llm_concurrency
            )
        case Method.CASCADE:
            return CascadeJudge(
                build_judge(Method.HYBRID, settings, markers), build_judge(Method.LLM, settings, markers)
            )
    raise RecountError(f"The {method} method has no judge: its verdicts are read from the input file.")
