"""Judges that run a cheap method first and use the encoder as the fallback."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from judge.regex_judge import RegexJudge
from judge.rules import RULES_VERSION
from judge.rules.extraction import ParsedOutput, parse_output
from judge.rules.grading import grade_with_rules, isolate_final_answer
from judge.types import Judge, JudgeInput, Reason, Verdict


@dataclass(frozen=True)
class HybridJudge:
    encoder: Judge

    @property
    def version(self) -> str:
        return f"rules {RULES_VERSION}, then {self.encoder.version}"

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        parsed_outputs = [parse_output(judge_input) for judge_input in judge_inputs]
        rule_verdicts = [grade_with_rules(parsed) for parsed in parsed_outputs]
        # The encoder receives equal final answers as equal inputs, so it gives them the same verdict.
        isolated_inputs = [
            None if verdict else isolate_final_answer(parsed)
            for parsed, verdict in zip(parsed_outputs, rule_verdicts, strict=True)
        ]
        encoder_inputs = [
            isolated or item for isolated, item in zip(isolated_inputs, judge_inputs, strict=True)
        ]
        verdicts = _fill_missing_verdicts(rule_verdicts, encoder_inputs, self.encoder)
        return [
            _restore_evidence(verdict, parsed) if isolated else verdict
            for verdict, parsed, isolated in zip(verdicts, parsed_outputs, isolated_inputs, strict=True)
        ]


@dataclass(frozen=True)
class PaperHybridJudge:
    """Uses the encoder only if the pattern does not match, so a mismatch after parsing is final."""

    regex: RegexJudge
    encoder: Judge

    @property
    def version(self) -> str:
        return f"{self.regex.version}, then {self.encoder.version}"

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        verdicts = [
            None if verdict.reason is Reason.NOT_PARSED else verdict for verdict in self.regex(judge_inputs)
        ]
        return _fill_missing_verdicts(verdicts, judge_inputs, self.encoder)


def _restore_evidence(verdict: Verdict, parsed: ParsedOutput) -> Verdict:
    """Make a verdict on an isolated final answer refer to the whole output."""
    has_omitted_text = parsed.final_answer is not None and parsed.final_answer.prefix_start > 0
    return replace(verdict, extracted=parsed.extracted, span=parsed.span, cut=verdict.cut or has_omitted_text)


def _fill_missing_verdicts(
    verdicts: list[Verdict | None], judge_inputs: Sequence[JudgeInput], encoder: Judge
) -> list[Verdict]:
    pending = [
        judge_input for judge_input, verdict in zip(judge_inputs, verdicts, strict=True) if not verdict
    ]
    encoder_verdicts = iter(encoder(pending) if pending else ())
    return [verdict or next(encoder_verdicts) for verdict in verdicts]
