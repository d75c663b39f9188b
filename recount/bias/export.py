"""Writes and reads a study's exported files, including those of the bundled study."""

import csv
import gzip
import math
from collections.abc import Iterator, Mapping
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from judge.rating.decoding import DECODINGS_BY_ESTIMATOR, Decoding, LogProbMatrix, ScoreEstimator
from judge.rating.types import Scale, ScoreLogProbs
from leaderboard.formatting import dump_json_line, escape_spreadsheet_cell
from leaderboard.output_files import OutputPredicate, replace_outputs
from recount.bias.results import (
    AspectSummary,
    StudyLogProbs,
    StudySummary,
    parse_summary,
    serialize_log_probs,
    serialize_summary,
)

SCORES_FILENAME = "scores.csv"
LOG_PROBS_FILENAME = "log_probabilities.jsonl.gz"
SUMMARY_FILENAME = "summary.json.gz"
BUNDLED_STUDY_DIRECTORY = Path(__file__).with_name("summeval")
BUNDLED_STUDY_NAME = "SummEval, rated by SmolLM2 (built in)"
_KEY_COLUMNS = ("id", "aspect", "range")
# The header of every version starts with these columns.
_LEADING_COLUMNS = (
    *_KEY_COLUMNS,
    *(decoding for decodings in DECODINGS_BY_ESTIMATOR.values() for decoding in decodings),
    "lambda",
    "expected_lambda",
    "main_outside",
    "assistant_outside",
)
_COLUMNS = (*_LEADING_COLUMNS, "doc_id", Decoding.CALIBRATED, "recommended", "recommended_decoding")


def _is_scores_file(path: Path) -> bool:
    with path.open(encoding="utf-8") as file:
        return file.readline() in (",".join(columns) + "\n" for columns in (_LEADING_COLUMNS, _COLUMNS))


STUDY_PREDICATES: Mapping[str, OutputPredicate] = {
    SCORES_FILENAME: _is_scores_file,
    LOG_PROBS_FILENAME: lambda path: bool(read_log_probs(path.parent)),
    SUMMARY_FILENAME: lambda path: bool(read_summary(path.parent)),
}


def write_study(
    output_directory: Path, summary: StudySummary, log_probs: StudyLogProbs, document_ids: Mapping[str, str]
) -> None:
    """`document_ids` maps each item id to its document id."""
    records = (
        record | {"doc_id": document_ids[record["id"]]}
        for record in serialize_log_probs(log_probs, _KEY_COLUMNS)
    )
    with replace_outputs(output_directory, STUDY_PREDICATES) as staging_directory:
        write_scores(staging_directory / SCORES_FILENAME, summary, log_probs, document_ids)
        _write_gzip(staging_directory / LOG_PROBS_FILENAME, b"".join(map(dump_json_line, records)))
        _write_gzip(staging_directory / SUMMARY_FILENAME, serialize_summary(summary))


def write_scores(
    path: Path,
    summary: StudySummary,
    log_probs: StudyLogProbs,
    document_ids: Mapping[str, str],
    fixed_weight: float | None = None,
) -> None:
    """Write all items, including tuning documents.

    `fixed_weight` replaces the lambda of `summary` in every column except `recommended`.
    """
    rows_by_key: dict[tuple[str, ...], dict[str, str]] = {}
    for name, aspect in summary.aspects.items():
        for scale in summary.scales:
            subset = {key: pair for key, pair in log_probs.items() if key[1:] == (name, str(scale))}
            rows = _format_score_rows(aspect, scale, subset, document_ids, fixed_weight)
            rows_by_key.update(zip(subset, rows, strict=True))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, _COLUMNS)
        writer.writeheader()
        writer.writerows(rows_by_key[key] for key in log_probs)


def read_summary(directory: Path) -> StudySummary:
    return parse_summary(gzip.decompress((directory / SUMMARY_FILENAME).read_bytes()))


def read_log_probs(directory: Path) -> StudyLogProbs:
    get_key, parse = itemgetter(*_KEY_COLUMNS), ScoreLogProbs.from_record
    return {get_key(row): (parse(row["main"]), parse(row["assistant"])) for row in _read_records(directory)}


def read_document_ids(directory: Path) -> dict[str, str]:
    return {row["id"]: row["doc_id"] for row in _read_records(directory)}


@cache
def load_bundled_summary() -> StudySummary:
    return read_summary(BUNDLED_STUDY_DIRECTORY)


def _read_records(directory: Path) -> Iterator[dict[str, Any]]:
    return map(orjson.loads, gzip.decompress((directory / LOG_PROBS_FILENAME).read_bytes()).splitlines())


def _write_gzip(path: Path, content: bytes) -> None:
    path.write_bytes(gzip.compress(content, mtime=0))


def _format_score_rows(
    aspect: AspectSummary,
    scale: Scale,
    log_probs: StudyLogProbs,
    document_ids: Mapping[str, str],
    fixed_weight: float | None,
) -> Iterator[dict[str, str]]:
    row_document_ids = [document_ids[item_id] for item_id, _, _ in log_probs]
    matrix = LogProbMatrix.from_pairs(scale, list(log_probs.values()), row_document_ids)
    weights = {estimator: aspect.get_contrast_weight(estimator) for estimator in ScoreEstimator}
    can_calibrate = Decoding.CALIBRATED in aspect.metrics
    columns: dict[str, np.ndarray] = {}
    if recommended := aspect.recommendation.decoding:
        columns["recommended"] = matrix.decode_all(weights, can_calibrate)[recommended]
    if fixed_weight is not None:
        weights = dict.fromkeys(ScoreEstimator, fixed_weight)
    columns.update(matrix.decode_all(weights, can_calibrate).items())
    for index, (key, (main, assistant)) in enumerate(log_probs.items()):
        texts = dict(zip(_KEY_COLUMNS, key, strict=True))
        texts |= {"doc_id": row_document_ids[index], "recommended_decoding": recommended or ""}
        numbers = {name: scores[index] for name, scores in columns.items()} | {
            "lambda": weights[ScoreEstimator.ARGMAX],
            "expected_lambda": weights[ScoreEstimator.EXPECTATION],
            "main_outside": main.out_of_range_probability,
            "assistant_outside": assistant.out_of_range_probability,
        }
        yield {name: escape_spreadsheet_cell(text) for name, text in texts.items()} | {
            name: f"{number:.8g}" for name, number in numbers.items() if not math.isnan(number)
        }
