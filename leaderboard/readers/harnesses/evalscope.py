"""Reads the `reviews/` files of EvalScope."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from leaderboard.readers.columns import normalize_column_name
from leaderboard.readers.files import Position
from leaderboard.readers.formats import read_table_rows
from leaderboard.readers.harnesses.base import (
    HarnessLog,
    ScoredRecord,
    exclude_diagnostics,
    has_keys,
    select_accuracy_metric,
)
from leaderboard.readers.harnesses.questions import extract_doc_fields, use_prompt_tail
from leaderboard.readers.types import Dataset, RawRecord
from leaderboard.readers.values import is_text_list, parse_message_content

HARNESS_NAME = "EvalScope"
OPTION_LETTER = re.compile("[A-Z]")
# A metric's name in a review -> its name in the report, both without underscores.
REPORT_NAMES = {"acc": "accuracy", "multichoiceacc": "accuracy", "f1score": "f1", "em": "exactmatch"}


def is_log(head: Any) -> bool:
    return (
        has_keys(head, "index", "sample_score")
        or has_keys(head, "raw_input", "choices", "model_spec")
        or (has_keys(head, "index", "model_output") and has_keys(head["model_output"], "choices"))
    )


def build_dataset(log: HarnessLog, head: Any) -> Dataset:
    if "sample_score" not in head and not head.get("reviewed"):
        raise log.build_unusable_error(
            "EvalScope's predictions lack the verdicts. "
            "The file of the same name under reviews/ has the same outputs with them."
        )
    turns = head.get("messages") or [{}]
    model = (
        "/".join(log.file.get_directories_below("reviews"))
        or head.get("model")
        or turns[-1].get("model")
        or log.use_fallback_model(log.file.name)
    )
    parse_review = partial(_parse_review if "sample_score" in head else _parse_2025_review, log)
    main_score = head["sample_score"]["score"].get("main_score_name") if "sample_score" in head else None
    selector = partial(_select_primary_metric, _read_primary_metric(log), main_score)

    def read_records() -> Iterator[ScoredRecord]:
        return log.parse_entries(read_table_rows(log.file), parse_review)

    return log.create_dataset(model, log.file.stem, log.file.name, read_records, selector)


def _read_primary_metric(log: HarnessLog) -> str | None:
    """Return the primary metric of `reports/<model>/<data set>.json`, if that file is an input."""
    directories = log.file.get_directories_below("reviews")
    reports = "/".join([*[".."] * (len(directories) + 1), "reports", *directories])
    # A review is named `<data set>_<subset>`.
    dataset_name = log.file.stem
    while dataset_name:
        if log.is_input_file(path := f"{reports}/{dataset_name}.json"):
            return (log.load_sidecar(path).get("primary_metric_identity") or {}).get("name")
        dataset_name = dataset_name.rpartition("_")[0]
    return None


def _select_primary_metric(primary: str | None, main_score: str | None, names: Sequence[str]) -> str | None:
    for name in names:
        if primary and normalize_column_name(primary) in (
            normalize_column_name(name),
            REPORT_NAMES.get(normalize_column_name(name)),
        ):
            return name
    # EvalScope sets `main_score_name` to the first metric where a benchmark declares none.
    return main_score if main_score in exclude_diagnostics(names) else select_accuracy_metric(names)


def _join_option_letters(target: Any) -> Any:
    """A list of option letters is one multi-select answer. Any other list contains aliases."""
    is_letters = is_text_list(target) and all(OPTION_LETTER.fullmatch(text.strip()) for text in target)
    return ", ".join(sorted(text.strip() for text in target)) if is_letters else target


def _parse_review(log: HarnessLog, position: Position, review: dict[str, Any]) -> ScoredRecord:
    score, group = review["sample_score"]["score"], review["sample_score"].get("group_id")
    question = use_prompt_tail(review.get("messages") or review["input"], log)
    # Repeats have different indexes and the same `group_id`.
    question_id = review["index"] if group is None else group
    reference = _join_option_letters(review.get("target"))
    return RawRecord(position, question, reference, score["prediction"], id=question_id), score["value"]


def _parse_2025_review(log: HarnessLog, position: Position, review: dict[str, Any]) -> ScoredRecord:
    reply = review["choices"][0]
    fields = extract_doc_fields(review["raw_input"])
    fields["question"] = fields["question"] or use_prompt_tail(review["origin_prompt"]["data"][0], log)
    output, result = parse_message_content(reply["message"]["content"]), reply["review"]["result"]
    reference = _join_option_letters(reply["review"]["gold"])
    record = RawRecord(
        position, reference=reference, output=output, finish_reason=reply.get("finish_reason"), **fields
    )
    return record, result if isinstance(result, dict) else {"result": result}
