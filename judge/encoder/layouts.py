"""The input layouts of checkpoints. Training and inference both build their inputs here."""

import json
import math
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from judge.errors import JudgeUnavailableError
from judge.types import JudgeInput, Question, Reason

SPEC_FILE = "recount.json"
QUESTION_MARKER, CANDIDATE_MARKER, REFERENCE_MARKER = "<|question|>", "<|candidate|>", "<|reference|>"
MIN_SEQUENCE_LENGTH = 16


class Layout(StrEnum):
    EVIDENCE = "evidence"
    ENTAILMENT = "entailment"
    PAPER = "paper"
    PAPER_NO_QUESTION = "paper-no-question"

    @property
    def markers(self) -> tuple[str, ...]:
        """The added tokens that a tokenizer needs for this layout."""
        return {
            Layout.EVIDENCE: (),
            Layout.ENTAILMENT: (),
            Layout.PAPER: (QUESTION_MARKER, CANDIDATE_MARKER, REFERENCE_MARKER),
            Layout.PAPER_NO_QUESTION: (CANDIDATE_MARKER, REFERENCE_MARKER),
        }[self]


class Tier(StrEnum):
    """A further encoder of a checkpoint, in the subdirectory of this name."""

    LARGE = "large"
    MULTILINGUAL = "multilingual"


@dataclass(frozen=True)
class InputSpec:
    """The contents of a checkpoint's recount.json."""

    layout: Layout
    # In tokens. None means the model's maximum length.
    max_length: int | None = None
    temperature: float = 1.0
    tiers: tuple[Tier, ...] = ()

    def __post_init__(self) -> None:
        length = self.max_length
        if length is not None and not (isinstance(length, int) and length >= MIN_SEQUENCE_LENGTH):
            raise ValueError(
                f"max_length must be an integer of at least {MIN_SEQUENCE_LENGTH}, not {length!r}"
            )
        if not 0 < self.temperature < math.inf:
            raise ValueError(f"temperature must be positive and finite, not {self.temperature!r}")

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            fields = json.loads(path.read_bytes())
            if unknown_keys := fields.keys() - {"layout", "max_length", "temperature", "tiers"}:
                raise ValueError(f"unknown key {min(unknown_keys)!r}")
            layout, tiers = Layout(fields.get("layout")), tuple(map(Tier, fields.get("tiers", ())))
            return cls(layout, fields.get("max_length"), fields.get("temperature", 1.0), tiers)
        except (AttributeError, TypeError, ValueError) as error:
            raise JudgeUnavailableError(f"{path} is not a valid input specification: {error}.") from error

    def write(self, directory: Path) -> None:
        fields = {"layout": self.layout, "max_length": self.max_length, "temperature": self.temperature}
        tiers = {"tiers": self.tiers} if self.tiers else {}
        (directory / SPEC_FILE).write_text(json.dumps(fields | tiers, indent=2) + "\n")


@dataclass(frozen=True, slots=True)
class ModelInput:
    # One string, or a pair for the tokenizer to join.
    texts: tuple[str] | tuple[str, str]
    extracted: str | None = None
    span: tuple[int, int] | None = None
    is_truncated: bool = False
    non_answer: Reason | None = None


def build_input(layout: Layout, judge_input: JudgeInput, special_tokens: tuple[str, ...] = ()) -> ModelInput:
    """Return the model's input, with any field markers and `special_tokens` in `judge_input` escaped."""
    reserved_tokens = (*Layout.PAPER.markers, *special_tokens)
    if not layout.markers:
        from judge.encoder.entailment import extract_entailment_pair
        from judge.encoder.evidence import extract_evidence
        from judge.rules.extraction import parse_output

        extract_pair = extract_evidence if layout == Layout.EVIDENCE else extract_entailment_pair
        evidence = extract_pair(parse_output(judge_input))
        first, second = (escape_special_tokens(text, reserved_tokens) for text in evidence.texts)
        return ModelInput(
            (first, second), evidence.extracted, evidence.span, evidence.is_truncated, evidence.non_answer
        )
    question, reference = _format_paper_fields(judge_input.question)
    fields = {QUESTION_MARKER: question, CANDIDATE_MARKER: judge_input.output, REFERENCE_MARKER: reference}
    text = "".join(
        marker + escape_special_tokens(fields[marker], reserved_tokens) for marker in layout.markers
    )
    return ModelInput((text,))


def escape_special_tokens(text: str, tokens: tuple[str, ...]) -> str:
    """Insert a space into each of `tokens` in `text`, so that it is tokenized as ordinary text."""
    for token in tokens:
        text = text.replace(token, f"{token[0]} {token[1:]}")
    return text


def _format_paper_fields(question: Question) -> tuple[str, str]:
    """Return the full prompt and a single reference text. A choice is formatted as "B) text"."""
    from judge.rules.reference import parse_reference

    expected = parse_reference(question)
    options = [
        f"{expected.options.get_label(index)}) {text}".strip()
        for index, text in enumerate(expected.options.texts)
    ]
    selections = sorted(sorted(selection) for selection in expected.selections)
    choice_references = [", ".join(options[index] for index in selection) for selection in selections]
    has_inline_options = all(choice in question.text for choice in question.choices)
    parts = question.context, question.text, "" if has_inline_options else "\n".join(options)
    return "\n\n".join(filter(None, parts)), " or ".join(choice_references or expected.references)
