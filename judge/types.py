"""The input and output types of a judge, and the `Judge` protocol."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from typing import Protocol, Self

DEFAULT_THRESHOLD = 0.5
MAX_EXTRACTED_LENGTH = 300
# This precision survives a round trip through JSON, so SQL and pandas agree at any threshold.
PROBABILITY_DECIMALS = 14
_TOLERANCE = re.compile(r"±? ?(?P<amount>\d{0,200}\.?\d{1,200}(?:[eE][-+]?\d\d?)?) ?(?P<percent>%)?")


class Kind(StrEnum):
    CHOICE = "choice"
    MATH = "math"
    TEXT = "text"


class AnswerType(StrEnum):
    """A kind that selects one comparator, and so is more specific than a `Kind`."""

    QUANTITY = "quantity"
    FORMULA = "formula"
    DATE = "date"
    LITERAL = "literal"
    SEQUENCE = "sequence"
    SET = "set"
    IDENTIFIER = "identifier"
    NAME = "name"


type AnswerKind = Kind | AnswerType

ANSWER_KINDS: dict[str, AnswerKind] = {kind.value: kind for kind in Kind} | {
    answer_type.value: answer_type for answer_type in AnswerType
}


@dataclass(frozen=True, slots=True)
class Tolerance:
    """The largest accepted difference between a numeric answer and its reference."""

    amount: Decimal
    # True if `amount` is a percentage of the reference, and false if it is in the reference's unit.
    is_relative: bool = False

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse "0.01" or "5%", which is also the format of `str`. Raises `ValueError`."""
        if not (match := _TOLERANCE.fullmatch(text.strip())):
            raise ValueError("must be a non-negative number or a percentage, such as 0.01 or 5%")
        return cls(Decimal(match["amount"]).normalize(), bool(match["percent"]))

    def __str__(self) -> str:
        return f"{self.amount:f}{'%' * self.is_relative}"

    def get_bounds(self, reference: Fraction) -> tuple[Fraction, Fraction]:
        margin = Fraction(self.amount) * (abs(reference) / 100 if self.is_relative else 1)
        return reference - margin, reference + margin


class FinishReason(StrEnum):
    STOP = "stop"
    # A token limit truncated the output.
    LENGTH = "length"


@dataclass(frozen=True, slots=True)
class Question:
    """A question and its accepted references. All models' answers to it can share one instance."""

    text: str
    references: tuple[str, ...]
    choices: tuple[str, ...] = ()
    context: str = ""
    # If None, the kind is inferred from `references` and `choices`.
    kind: AnswerKind | None = None
    tolerance: Tolerance | None = None

    def __post_init__(self) -> None:
        # A string is a sequence too, so "18" would be the references "1" and "8".
        for name, value in (("references", self.references), ("choices", self.choices)):
            if not isinstance(value, tuple):
                raise TypeError(f"Question.{name} must be a tuple of strings, not {type(value).__name__}.")


@dataclass(frozen=True, slots=True)
class JudgeInput:
    """The part of an `Answer` that a judge receives. It excludes `reported` and `label`."""

    question: Question
    output: str
    # If None, truncation is inferred from the end of `output`.
    finish_reason: FinishReason | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    model: str
    task: str
    id: str
    question: Question
    output: str
    # The harness's verdict: a boolean, or a grade from 0 to 1.
    reported: bool | float | None = None
    label: bool | None = None
    finish_reason: FinishReason | None = None
    # The text that the harness extracted from `output`: "" if it found none, None if that is not recorded.
    reported_answer: str | None = None
    # The input's other columns, such as the subject.
    metadata: Mapping[str, str] | None = field(default=None, compare=False)

    @property
    def judge_input(self) -> JudgeInput:
        return JudgeInput(self.question, self.output, self.finish_reason)


class Reason(StrEnum):
    MATCH = "match"
    MISMATCH = "mismatch"
    # A model scored the answer, and the threshold on its probability decides.
    JUDGED = "judged"
    # The pattern did not match, though the output may contain an answer.
    NOT_PARSED = "not_parsed"
    # The output has no single final answer.
    NO_ANSWER = "no_answer"
    CUT_OFF = "cut_off"
    LOOPING = "looping"
    REFUSED = "refused"
    # The scorer timed out or crashed, or its reply was unparsable. No credit, but distinct from incorrect.
    UNDECIDED = "undecided"


NON_ANSWERS = frozenset({Reason.NO_ANSWER, Reason.CUT_OFF, Reason.LOOPING, Reason.REFUSED})


@dataclass(frozen=True, slots=True)
class Verdict:
    """One method's result for one answer. The field names are the `evidence` keys of `verdicts.jsonl`."""

    # Rules return exactly 0 or 1, so the threshold affects only model-scored verdicts.
    probability: float
    reason: Reason
    extracted: str | None = None
    # Character offsets of the deciding text in the output, end excluded.
    span: tuple[int, int] | None = None
    # True if the judge's input was truncated.
    cut: bool = False
    # True if the judge is unreliable on this answer, whatever the threshold. An undecided verdict is too.
    uncertain: bool = False

    def __post_init__(self) -> None:
        if self.reason is Reason.UNDECIDED:
            object.__setattr__(self, "uncertain", True)

    def is_correct(self, threshold: float = DEFAULT_THRESHOLD) -> bool:
        return self.probability >= threshold and self.probability > 0


class Judge(Protocol):
    @property
    def version(self) -> str:
        """A readable identifier that changes whenever rules, weights or settings could change a verdict."""

    def __call__(self, judge_inputs: Sequence[JudgeInput], /) -> list[Verdict]:
        """Return one verdict per input, in order. No verdict depends on the other inputs."""
