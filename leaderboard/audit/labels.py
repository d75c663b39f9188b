"""The rules of the label log, in which an answer's latest row applies, and the export of labels."""

from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path

import orjson

from db import Connection, answers, reference_edits
from db.answers import LabelRecord
from judge.errors import RecountError
from judge.types import Answer
from leaderboard.formatting import dump_json_line, escape_document
from leaderboard.ranking.table import DERIVED_SOURCES, LabelSource
from leaderboard.readers import build_native_record

REVIEW_SOURCES = (LabelSource.RANDOM, LabelSource.IMPACT)


def get_label_sources(labels: Iterable[LabelRecord]) -> dict[int, str]:
    """Return the source of each answer's latest label, except for labels on answers that nobody read."""
    sources = {label.answer_id: label.source for label in labels}
    return {answer_id: source for answer_id, source in sources.items() if source not in DERIVED_SOURCES}


def partition_labels(labels: Iterable[LabelRecord]) -> tuple[list[LabelRecord], list[LabelRecord]]:
    """Split `labels`, which are ordered oldest first, into review labels and corrections.

    The review queue returns only unlabelled answers, so a review label is always an answer's first.
    """
    review_labels: dict[int, LabelRecord] = {}
    corrections = []
    for label in labels:
        if label.source in REVIEW_SOURCES and label.answer_id not in review_labels:
            review_labels[label.answer_id] = label
        elif label.source not in DERIVED_SOURCES:
            corrections.append(label)
    return list(review_labels.values()), corrections


def delete_last_review_label(connection: Connection, audit_id: str) -> int | None:
    """Delete the latest review label and its copies, which follow it in the log. Return its answer's id."""
    labels = answers.list_labels(connection, audit_id)
    review_labels, corrections = partition_labels(labels)
    if not review_labels:
        return None
    latest = review_labels[-1]
    if any(label.answer_id == latest.answer_id for label in corrections):
        answer = answers.load_answers(connection, audit_id, [latest.answer_id])[latest.answer_id]
        raise RecountError(
            f"The last reviewed answer (model {answer.model!r}, task {answer.task!r}, "
            f"id {answer.id!r}) was relabelled in Answers. Clear that label there first."
        )
    copies = takewhile(lambda label: label.source == LabelSource.SHARED, labels[labels.index(latest) + 1 :])
    answers.delete_labels(connection, audit_id, [latest.id, *(label.id for label in copies)])
    return latest.answer_id


def delete_reference_edit(connection: Connection, audit_id: str, answer_ids: Collection[int]) -> None:
    """Delete the edit of a question, and the labels that it implied. `answer_ids` are all its answers."""
    reference_edits.delete_edits(connection, audit_id, answer_ids)
    label_ids = [
        label.id
        for label in answers.list_labels(connection, audit_id)
        if label.source == LabelSource.REFERENCE and label.answer_id in answer_ids
    ]
    answers.delete_labels(connection, audit_id, label_ids)


def insert_labels(
    connection: Connection, audit_id: str, labels: Mapping[int, bool], source: LabelSource
) -> None:
    """`labels` is keyed by answer id."""
    for answer_id, correct in labels.items():
        answers.insert_label(connection, audit_id, answer_id, correct, source.value)


def write_labelled_answers(path: Path, labelled: Iterable[Answer]) -> None:
    with path.open("wb") as file:
        file.writelines(dump_json_line(build_native_record(answer)) for answer in labelled)


def parse_exported_line(line: bytes) -> tuple[tuple[str, str], bool]:
    """Return ((id, output), label), which no rename changes. Raise ValueError if no export wrote `line`."""
    record = orjson.loads(line)
    if dump_json_line(record) != escape_document(line.decode()).encode():
        raise ValueError("The line is not compact JSON.")
    return (record["id"], record["output"]), record["label"]
