"""Maps column names to the fields of an answer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase

# The first name is the native one and takes precedence; among the others, the earliest does.
COLUMN_NAMES = {
    "question": "question problem query question_text instruction input prompt input_text user_input",
    "reference": "reference references ref gold golds gold_answer gold_answers gold_label target targets "
    "ground_truth ground_truths ground_truth_answer gt gt_answer truth expected expected_answer "
    "expected_output correct_answer correct_answers reference_answer true_answer golden_answer "
    "golden_answers answer_key ideal",
    "output": "output outputs response responses prediction predictions pred completion completions "
    "generation generations generated_text generated_answer model_output model_response model_answer "
    "model_prediction predicted predicted_answer actual_output llm_output llm_response llm_answer "
    "raw_output raw_response output_text candidate reply",
    "model": "model model_name model_id llm generator",
    "task": "task task_name benchmark dataset dataset_name",
    "id": "id question_id qid doc_id problem_id sample_id example_id item_id instance_id custom_id "
    "unique_id uid",
    "choices": "choices options",
    "context": "context passage",
    "reported": "reported is_correct correct exact_match em acc accuracy",
    "label": "label human_label",
    "answer_kind": "answer_kind",
    "tolerance": "tolerance",
    "finish_reason": "finish_reason stop_reason done_reason",
    "reported_answer": "reported_answer",
}
# Two matching columns for one of these fields are an error, since an incorrect mapping invalidates the audit.
UNIQUE_MATCH_FIELDS = ("reference", "output")
# These name either the reference or the output: whichever has no other column.
AMBIGUOUS_NAMES = ("answer", "answers", "finalanswer", "solution")
CHAT_NAMES = ("messages", "conversation", "conversations")


def normalize_column_name(name: str) -> str:
    """Return the same key for `Ground Truth`, `ground_truth` and `groundTruth`."""
    return re.sub(r"[\W_]+", "", name.casefold())


NORMALIZED_NAMES = {
    field_name: [normalize_column_name(name) for name in names.split()]
    for field_name, names in COLUMN_NAMES.items()
}
KNOWN_NAMES = frozenset({*AMBIGUOUS_NAMES, *CHAT_NAMES}).union(*NORMALIZED_NAMES.values())


@dataclass
class ColumnMapping:
    by_field: dict[str, str] = field(default_factory=dict)
    # One column per option: A, B, C, D.
    option_columns: list[str] = field(default_factory=list)
    chat_column: str | None = None
    # Alpaca's `input`, which continues its `instruction`.
    question_suffix_column: str | None = None
    # Field -> its matching columns, for a field of `UNIQUE_MATCH_FIELDS` with several.
    candidate_columns: dict[str, list[str]] = field(default_factory=dict)
    # The unmapped columns that match `AMBIGUOUS_NAMES`.
    ambiguous_columns: list[str] = field(default_factory=list)

    def has_field(self, field_name: str) -> bool:
        is_in_chat = self.chat_column is not None and field_name in ("question", "output")
        return is_in_chat or field_name in self.by_field

    def assign_ambiguous_column(self, required_fields: Sequence[str]) -> None:
        """Map the only ambiguous column to the only missing one of `required_fields`, if both exist."""
        unmapped_fields = [name for name in required_fields if not self.has_field(name)]
        missing_fields = [name for name in unmapped_fields if name not in self.candidate_columns]
        # Next to an `answer` column, `solution` contains the derivation.
        columns = [name for name in self.ambiguous_columns if normalize_column_name(name) != "solution"]
        columns = columns or self.ambiguous_columns
        if len(missing_fields) == len(columns) == 1:
            self.by_field[missing_fields[0]] = columns[0]


def match_columns(names: Sequence[str], explicit_columns: Mapping[str, str]) -> ColumnMapping:
    """Map `names` to fields. `explicit_columns` applies to all files, so its absent columns are ignored."""
    mapping = ColumnMapping()
    for field_name, requested_name in explicit_columns.items():
        if column := find_column(names, requested_name):
            mapping.by_field[field_name] = column
    unmapped = [name for name in names if name not in mapping.by_field.values()]
    for field_name, known_names in NORMALIZED_NAMES.items():
        if field_name not in mapping.by_field and explicit_columns.get(field_name) != "":
            _assign_column(mapping, field_name, _filter_names(unmapped, known_names))
    question_name = normalize_column_name(mapping.by_field.get("question", ""))
    if "question" not in explicit_columns and question_name == "instruction":
        mapping.question_suffix_column = next(iter(_filter_names(unmapped, ["input"])), None)
    mapping.ambiguous_columns = _filter_names(unmapped, AMBIGUOUS_NAMES)
    mapping.chat_column = next(iter(_filter_names(unmapped, CHAT_NAMES)), None)
    if "choices" not in mapping.by_field and explicit_columns.get("choices") != "":
        mapping.option_columns = _find_option_columns(unmapped)
    return mapping


def find_column(names: Sequence[str], requested_name: str) -> str | None:
    """Return the match for `requested_name`, which may be a path into an object, such as `response.text`."""
    if not requested_name:
        return None
    if requested_name in names or requested_name.partition(".")[0] in names:
        return requested_name
    return next(iter(_filter_names(names, [normalize_column_name(requested_name)])), None)


def _filter_names(names: Sequence[str], known_names: Iterable[str]) -> list[str]:
    """Return the `names` that normalize to one of `known_names`, in the order of `known_names`."""
    indexes = {name: index for index, name in enumerate(known_names)}
    matches = (name for name in names if normalize_column_name(name) in indexes)
    return sorted(matches, key=lambda name: indexes[normalize_column_name(name)])


def _assign_column(mapping: ColumnMapping, field_name: str, candidates: list[str]) -> None:
    candidates = _filter_names(candidates, [normalize_column_name(field_name)]) or candidates
    if len(candidates) > 1 and field_name in UNIQUE_MATCH_FIELDS:
        mapping.candidate_columns[field_name] = candidates
    elif candidates:
        mapping.by_field[field_name] = candidates[0]


def _find_option_columns(names: Sequence[str]) -> list[str]:
    by_letter = {re.sub("^(option|choice)", "", normalize_column_name(name)): name for name in names}
    count = next((index for index, letter in enumerate(ascii_lowercase) if letter not in by_letter), 26)
    columns = [by_letter[letter] for letter in ascii_lowercase[:count]]
    # Up to three bare lowercase letters are more often the operands of a sum.
    return columns if count > 3 or (count > 1 and columns[0] != "a") else []
