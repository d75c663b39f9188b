"""The settings that all adapters share, as the flat values that YAML files and command lines can pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from judge.encoder import BUILT_IN_CHECKPOINT
from judge.errors import OptionHint, RecountError
from judge.methods import JudgeSettings, Method
from judge.types import DEFAULT_THRESHOLD, Verdict
from leaderboard.readers import ReadOptions
from leaderboard.readers.columns import match_columns
from leaderboard.readers.harnesses.questions import extract_doc_fields
from leaderboard.readers.records import convert_raw_records
from leaderboard.readers.types import RawRecord
from leaderboard.readers.values import parse_kind, parse_tolerance
from recount.grading import judge_answers, validate_grading_method


@dataclass(frozen=True, kw_only=True)
class Grader:
    """Grades each record independently of its batch. Instances are picklable."""

    method: str = Method.HYBRID.value
    threshold: float = DEFAULT_THRESHOLD
    # These two apply to records that have none.
    answer_kind: str | None = None
    tolerance: str | float | None = None
    index_base: int | None = None
    checkpoint: str = BUILT_IN_CHECKPOINT
    llm_model: str | None = None
    llm_url: str | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.threshold <= 1:
            raise RecountError(f"threshold must be from 0 to 1, not {self.threshold}.")
        # Raises now, and not after the first generations.
        validate_grading_method(self.method, self._build_settings())
        self._build_read_options()

    def grade_records(self, records: Sequence[RawRecord]) -> list[Verdict]:
        answers = convert_raw_records(records, self._build_read_options())
        # Detecting the regex preset would make a verdict depend on the other outputs of the batch.
        if self.method in (Method.REGEX, Method.HYBRID_PAPER):
            batches = [[answer] for answer in answers]
        else:
            batches = [answers]
        settings = self._build_settings()
        return [verdict for batch in batches for verdict in judge_answers(batch, self.method, settings)]

    def _build_settings(self) -> JudgeSettings:
        return JudgeSettings(self.checkpoint, llm_model=self.llm_model, llm_url=self.llm_url)

    def _build_read_options(self) -> ReadOptions:
        kind, tolerance = parse_kind(self.answer_kind), parse_tolerance(self.tolerance)
        return ReadOptions(kind=kind, tolerance=tolerance, index_base=self.index_base)


def find_reference_column(names: Sequence[str], requested_name: str | None) -> str:
    """Return `requested_name`, or else the one column of `names` that is named like a reference."""
    mapping = match_columns(names, {"output": ""})
    mapping.assign_ambiguous_column(["reference"])
    name = requested_name or mapping.by_field.get("reference")
    if name is None or name not in names:
        problem = f"There is no column {name!r}" if name else "The reference column is absent or ambiguous"
        hint = OptionHint("To select it", "reference_column")
        raise RecountError(f"{problem}. The columns are: {', '.join(names)}.", hints=[hint])
    return name


def build_row_record(position: str, row: Mapping[str, Any], reference: Any, output: Any) -> RawRecord:
    """Return a record with the question, options, context, kind and tolerance of a data set's `row`."""
    return RawRecord(
        position,
        reference=reference,
        output=output,
        answer_kind=row.get("answer_kind"),
        tolerance=row.get("tolerance"),
        **extract_doc_fields(dict(row)),
    )
