"""The judge that passes the uncertain verdicts of `hybrid` to an LLM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from judge.types import Judge, JudgeInput, Reason, Verdict


@dataclass(frozen=True)
class CascadeJudge:
    """A call has no request cap, because a cap ranks all answers of an audit. `AuditScorer` applies it."""

    hybrid: Judge
    llm: Judge

    @property
    def version(self) -> str:
        return f"{self.hybrid.version}, then {self.llm.version}"

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        verdicts = self.hybrid(judge_inputs)
        indices = [index for index, verdict in enumerate(verdicts) if verdict.uncertain]
        llm_verdicts = dict(zip(indices, self.llm([judge_inputs[index] for index in indices]), strict=True))
        return [merge_verdicts(verdict, llm_verdicts.get(index)) for index, verdict in enumerate(verdicts)]


def merge_verdicts(hybrid_verdict: Verdict, llm_verdict: Verdict | None) -> Verdict:
    """Return `llm_verdict` if it is decided and `hybrid_verdict` is uncertain, else `hybrid_verdict`."""
    if not hybrid_verdict.uncertain or llm_verdict is None or llm_verdict.reason is Reason.UNDECIDED:
        return hybrid_verdict
    return replace(llm_verdict, extracted=hybrid_verdict.extracted, span=hybrid_verdict.span)
