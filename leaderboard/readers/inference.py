"""Infers from a table's first rows what its column names do not show: summaries and nested fields."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from leaderboard.readers.columns import (
    AMBIGUOUS_NAMES,
    NORMALIZED_NAMES,
    match_columns,
    normalize_column_name,
)
from leaderboard.readers.errors import InvalidValueError, ReadError
from leaderboard.readers.types import Row
from leaderboard.readers.values import SECRET_NAME, parse_grade

HEAD_ROW_COUNT = 20
MAX_NESTING_DEPTH = 3
MAX_NESTED_KEYS = 100
# The objects that describe a grader. Their model and response are not those of the answer.
GRADER_KEY = re.compile(r"judge|grader|grading|evaluat|scorer|verifier|reward", re.IGNORECASE)
MODEL_KEY = re.compile(r"model|llm", re.IGNORECASE)
# These columns contain either the model's name or other text, such as a system prompt.
POSSIBLE_MODEL_COLUMNS = ("system", "systemname", "systemid", "engine", "checkpoint")
MODEL_NAME = re.compile(
    r"(?!(?i:you|be|answer|think|solve|respond) )(?:[\w./:@+()-]+ ){0,3}[\w./:@+()-]*[\w)+]"
)
CORE_FIELDS = ("question", "id", "reference", "output")
# A column that is this many times as long as the output, and contains it, may be the raw response.
MIN_RAW_LENGTH_RATIO = 5


def peek_rows(rows: Iterator[Row]) -> tuple[list[Row], Iterator[Row]]:
    """Return the first rows, and all rows. A malformed row raises only when the iterator reaches it."""
    head: list[Row] = []
    try:
        for row in rows:
            head.append(row)
            if len(head) == HEAD_ROW_COUNT:
                break
    except ReadError as error:
        return head, chain(head, _raise_on_iteration(error))
    return head, chain(head, rows)


def _raise_on_iteration(error: ReadError) -> Iterator[Row]:
    raise error
    yield


def flatten_object(row: Mapping[str, Any], prefix: str = "", depth: int = 1) -> dict[str, Any]:
    """Return the values of `row` by dotted path, with its nested objects expanded."""
    values: dict[str, Any] = {}
    for key, value in row.items():
        if isinstance(value, dict) and depth < MAX_NESTING_DEPTH and 0 < len(value) <= MAX_NESTED_KEYS:
            values |= flatten_object(value, f"{prefix}{key}.", depth + 1)
        else:
            values[f"{prefix}{key}"] = value
    return values


def is_summary(row: Mapping[str, Any], explicit_columns: Mapping[str, str]) -> bool:
    """Whether `row` has no question, id, reference or output."""
    mapping = match_columns(list(row), explicit_columns)
    if mapping.ambiguous_columns or mapping.candidate_columns or any(map(mapping.has_field, CORE_FIELDS)):
        return False
    return not {"reference", "output"} <= infer_columns([row], explicit_columns).keys()


def find_model_name(summary: Mapping[str, Any]) -> str | None:
    """Return the evaluated model that a summary or a configuration names."""
    path = infer_columns([summary], {}).get("model") or match_columns(list(summary), {}).by_field.get("model")
    name = flatten_object(summary).get(path or "")
    return name if isinstance(name, str) and name.strip() else None


def infer_columns(rows: Sequence[Mapping[str, Any]], explicit_columns: Mapping[str, str]) -> dict[str, str]:
    """Return a column or a dotted path for each field that has none by name and exactly one candidate."""
    mapping = match_columns(list(rows[0]), explicit_columns)
    mapping.assign_ambiguous_column(["output", "reference"])
    samples = collect_samples(rows)
    taken = {*mapping.by_field.values(), *(name.partition(".")[0] for name in explicit_columns.values())}
    nested = [path for path in samples if path not in rows[0] and "." in path]
    free = [path for path in nested if path.partition(".")[0] not in taken]
    own = [path for path in free if not GRADER_KEY.search(path.rpartition(".")[0])]
    # `usage.input` and `usage.output` are numbers.
    texts = [path for path in own if isinstance(samples[path][0], str | list)]
    candidates = {
        field: _match_last_keys(texts if field in ("question", "output") else own, NORMALIZED_NAMES[field])
        for field in (*CORE_FIELDS, "choices", "finish_reason")
    }
    if candidates.get("output") and not candidates.get("reference"):
        candidates["reference"] = _match_last_keys(own, AMBIGUOUS_NAMES[:2])
    # `response.id` identifies a request, so a nested id counts only in the object of a nested question.
    question_parents = {
        path.rpartition(".")[0] for path in candidates["question"] if not mapping.has_field("question")
    }
    candidates["id"] = [
        path for path in candidates.get("id", ()) if path.rpartition(".")[0] in question_parents
    ]
    verdict_paths = [path for path in nested if path not in explicit_columns.values()]
    candidates["reported"] = _match_last_keys(
        [path for path in verdict_paths if all(map(_is_grade, samples[path]))], NORMALIZED_NAMES["reported"]
    )
    candidates["model"] = _find_model_paths(samples, taken)
    if isinstance(rows[0].get(mapping.by_field.get("model", "")), dict):
        del mapping.by_field["model"]
    return {
        field: paths[0]
        for field, paths in candidates.items()
        if len(paths) == 1
        and not (field in explicit_columns or mapping.has_field(field) or field in mapping.candidate_columns)
    }


def collect_samples(rows: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    """Return the non-null values of `rows` by dotted path."""
    samples: dict[str, list[Any]] = {}
    for path, value in chain.from_iterable(flatten_object(row).items() for row in rows):
        if value is not None and not SECRET_NAME.search(path):
            samples.setdefault(path, []).append(value)
    return samples


def _match_last_keys(paths: Sequence[str], known_names: Sequence[str]) -> list[str]:
    """Return the paths whose last key is the earliest of `known_names` that any has."""
    keys = {path: normalize_column_name(path.rpartition(".")[2]) for path in paths}
    name = next((name for name in known_names if name in keys.values()), None)
    return [path for path in paths if keys[path] == name]


def _is_grade(value: object) -> bool:
    try:
        parse_grade(value)
    except InvalidValueError:
        return False
    return True


def _find_model_paths(samples: Mapping[str, list[Any]], taken_columns: set[str]) -> list[str]:
    texts = [path for path, values in samples.items() if all(isinstance(value, str) for value in values)]
    nested = [path for path in texts if "." in path and not GRADER_KEY.search(path.rpartition(".")[0])]
    in_model_object = [path for path in nested if MODEL_KEY.search(path.split(".")[-2])]
    paths = _match_last_keys(in_model_object, [*NORMALIZED_NAMES["model"], "name", "id"]) or _match_last_keys(
        nested, NORMALIZED_NAMES["model"]
    )
    # Several paths that agree, such as `request.model` and `response.model`, are one candidate.
    if paths:
        return paths[:1] if all(samples[path] == samples[paths[0]] for path in paths) else paths
    return [
        path
        for path in texts
        if normalize_column_name(path) in POSSIBLE_MODEL_COLUMNS
        and path not in taken_columns
        and all(map(MODEL_NAME.fullmatch, samples[path]))
    ]


def find_longest_column(rows: Sequence[Mapping[str, Any]], names: Sequence[str]) -> str | None:
    """Return the one of `names` with the most text. A raw response is longer than its extracted answer."""
    lengths = {name: sum(len(str(row.get(name) or "")) for row in rows) for name in names}
    return max(names, key=lengths.__getitem__, default=None)


def find_raw_output_column(
    rows: Sequence[Mapping[str, Any]], output_column: str, other_columns: Sequence[str]
) -> str | None:
    """Return the column from which `output_column` appears to be extracted."""
    pairs = [(str(row[output_column]), row) for row in rows if row.get(output_column) not in (None, "")]

    def count_containing_rows(name: str) -> int:
        texts = ((output, row.get(name)) for output, row in pairs)
        return sum(
            isinstance(text, str) and output in text and len(text) >= MIN_RAW_LENGTH_RATIO * len(output)
            for output, text in texts
        )

    names = [name for name in other_columns if not GRADER_KEY.search(name)]
    return find_longest_column(
        rows, [name for name in names if count_containing_rows(name) > 0.8 * len(pairs)]
    )
