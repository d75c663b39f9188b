"""Stage 3: assigns model and task names that distinguish the datasets, and merges duplicate tables."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from leaderboard.readers.errors import InvalidValueError
from leaderboard.readers.files import InputFile, strip_timestamp
from leaderboard.readers.harnesses.runs import resolve_log_names
from leaderboard.readers.references import parse_references
from leaderboard.readers.types import DEFAULT_TASK, Dataset, Diagnostics, RawRecord
from leaderboard.readers.values import (
    parse_choices,
    parse_context,
    parse_finish_reasons,
    parse_grade,
    parse_text,
    parse_tolerance,
)

SHARD_SUFFIX = re.compile(r"(?:[-_. ]|^)(?:\d+-of-\d+|(?:part|shard|chunk)[-_ ]?\d+)$", re.IGNORECASE)


class _TableProfile(NamedTuple):
    dataset: Dataset
    # The (model,) or (model, task) tuples of the rows.
    names: set[tuple[str, ...]]
    question_hashes: set[int]
    # The sum of `_hash_answer` over the rows.
    fingerprint: int
    # The sorted `_hash_row` of the rows.
    row_hashes: np.ndarray
    has_verdicts: bool

    @property
    def path_parts(self) -> tuple[str, ...]:
        model = self.dataset.model
        directories = self.dataset.file.directories
        if directories[-1:] == (model,):
            return directories
        return (*directories, SHARD_SUFFIX.sub("", model) or model)


def resolve_names(logs: list[Dataset], tables: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    return resolve_log_names(logs, diagnostics) + _resolve_table_names(
        list(map(_strip_timestamp, tables)), diagnostics
    )


def _strip_timestamp(table: Dataset) -> Dataset:
    """A timestamp names a run and not a model, so the rest of the file's name, or its directory, is used."""
    name, directories = strip_timestamp(table.model), table.file.directories
    return replace(table, model=name or directories[-1]) if directories and name != table.model else table


def _resolve_table_names(tables: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    """A table without a model column is named after its file. If names collide, they come from the paths.

    `gpt/gsm8k.csv` and `gsm8k/gpt.csv` have the same structure, so files that share questions form a task.
    """
    if len(tables) < 2:
        return tables
    # Each table is profiled at most once, and one without a model column only after a collision.
    profiles = [_profile_table(table) if table.has_model_column else None for table in tables]
    pairs = list(zip(tables, profiles, strict=True))
    names = [name for table, profile in pairs for name in (profile.names if profile else [(table.model,)])]
    if len(set(names)) == len(names):
        return tables
    originals = _merge_duplicates([profile or _profile_table(table) for table, profile in pairs], diagnostics)
    groups = _group_by_questions(originals)
    model_names = _derive_model_names(groups)
    common_parts = _find_shared_parts(originals)
    renamed_tables = []
    for group in groups:
        datasets = [profile.dataset for profile in group]
        model_parts = (model_names[table.file].split("/") for table in datasets if not table.has_model_column)
        task_parts = _find_shared_parts(group).difference(common_parts, *model_parts)
        task = "/".join(part for part in group[0].path_parts if part in task_parts)
        task = (task or group[0].path_parts[-1]) if len(groups) > 1 else DEFAULT_TASK
        renamed_tables += [replace(table, model=model_names[table.file], task=task) for table in datasets]
    return renamed_tables


def _profile_table(table: Dataset) -> _TableProfile:
    names: set[tuple[str, ...]] = set()
    question_hashes, fingerprint, row_hashes, has_verdicts = set(), 0, array("q"), False
    has_task_column = None
    for record in table.read_records():
        if has_task_column is None:
            has_task_column = record.task is not None
        # Every row is included, or the row order would decide whether two files collide.
        names.add((str(record.model), str(record.task)) if has_task_column else (str(record.model),))
        question_hashes.add(hash(str(record.question or record.id).strip()))
        fingerprint += (answer_hash := _hash_answer(record))
        row_hashes.append(_hash_row(record, answer_hash))
        has_verdicts = has_verdicts or record.label is not None or record.reported is not None
    return _TableProfile(table, names, question_hashes, fingerprint, np.sort(row_hashes), has_verdicts)


def _hash_answer(record: RawRecord) -> int:
    """Hash the model, task, question and output, independently of the file format."""
    question = str(record.question or record.id).strip()
    texts = ("" if value is None else str(value) for value in (record.model, record.task, record.output))
    return hash((question, *texts))


def _hash_row(record: RawRecord, answer_hash: int | None = None) -> int:
    """Extend `_hash_answer` to distinguish questions that share a text."""
    answer_hash = _hash_answer(record) if answer_hash is None else answer_hash
    return hash((answer_hash, str(record.id), str(record.choices), str(record.context)))


def _group_by_questions(profiles: list[_TableProfile]) -> list[list[_TableProfile]]:
    groups: list[list[_TableProfile]] = []
    for profile in profiles:
        for group in groups:
            if _is_same_task(profile, group[0]) or _is_same_task(profile, group[-1]):
                group.append(profile)
                break
        else:
            groups.append([profile])
    return groups


def _is_same_task(first: _TableProfile, second: _TableProfile) -> bool:
    if first.path_parts == second.path_parts:
        return True
    min_count = min(len(first.question_hashes), len(second.question_hashes))
    return 2 * len(first.question_hashes & second.question_hashes) > min_count


def _find_shared_parts(profiles: list[_TableProfile]) -> set[str]:
    return set.intersection(*(set(profile.path_parts) for profile in profiles))


def _derive_model_names(groups: list[list[_TableProfile]]) -> dict[InputFile, str]:
    """Return, for each file, the path parts that distinguish it from the other files of its task."""
    names: dict[InputFile, str] = {}
    for group in groups:
        shared_parts = _find_shared_parts(group)
        stem_counts = Counter((profile.dataset.file.directories, profile.dataset.model) for profile in group)
        for profile in group:
            file = profile.dataset.file
            parts = [part for part in profile.path_parts if part not in shared_parts]
            if stem_counts[file.directories, profile.dataset.model] == 1:
                names[file] = "/".join(parts)
            elif strip_timestamp(file.stem) != file.stem:
                names[file] = "/".join([*(part for part in parts if part in file.directories), file.stem])
            else:
                names[file] = PurePosixPath(file.name).name
    known_names = set(names.values())
    for profile in (profile for group in groups for profile in group if not names[profile.dataset.file]):
        known_parts = (part for part in profile.path_parts if part in known_names)
        names[profile.dataset.file] = next(known_parts, profile.path_parts[-1])
    return names


def _merge_duplicates(profiles: list[_TableProfile], diagnostics: Diagnostics) -> list[_TableProfile]:
    """Merge each table whose answers are all in another table into that table."""
    originals: dict[int, _TableProfile] = {}
    for index, profile in sorted(enumerate(profiles), key=lambda item: -len(item[1].row_hashes)):
        original_index = next((key for key in originals if _is_duplicate(profile, originals[key])), None)
        if original_index is None:
            originals[index] = profile
            continue
        original = originals[original_index]
        is_full_copy = profile.fingerprint == original.fingerprint
        hash_record = _hash_answer if is_full_copy else _hash_row
        read_records = partial(_merge_records, original.dataset, profile.dataset, hash_record)
        merged = replace(original.dataset, read_records=read_records)
        originals[original_index] = original._replace(dataset=merged)
        file, label = profile.dataset.file, original.dataset.file.label
        if not is_full_copy or profile.has_verdicts:
            note = f"its answers are also in {label}. They are merged, with both files' verdicts."
            diagnostics.add_note(file.label, note)
        else:
            diagnostics.add_skipped_file(file, f"it contains the same answers as {label}.")
    return [originals[index] for index in sorted(originals)]


def _is_duplicate(profile: _TableProfile, original: _TableProfile) -> bool:
    # Two models can have equal outputs, so without a model column the paths must match too.
    have_model_columns = profile.dataset.has_model_column and original.dataset.has_model_column
    if not have_model_columns and profile.path_parts != original.path_parts:
        return False
    if profile.fingerprint == original.fingerprint:
        return True
    if not profile.question_hashes <= original.question_hashes:
        return False
    indexes = np.searchsorted(original.row_hashes, profile.row_hashes)
    return np.array_equal(original.row_hashes.take(indexes, mode="clip"), profile.row_hashes)


def _parse_verdicts(field: str, value: Any) -> tuple[bool | float | None, ...]:
    verdicts = tuple(parse_grade(item, field) for item in (value if isinstance(value, list) else [value]))
    return verdicts if any(verdict is not None for verdict in verdicts) else ()


# Field -> its parser. The result is comparable across formats, and false if the field is blank.
MERGED_FIELDS: dict[str, Callable[[Any], object]] = {
    "reference": lambda value: set(parse_references(value)),
    "reported": partial(_parse_verdicts, "reported"),
    "label": partial(_parse_verdicts, "label"),
    "choices": parse_choices,
    "context": parse_context,
    "answer_kind": lambda value: parse_text(value, "answer_kind").strip().lower(),
    "tolerance": parse_tolerance,
    "finish_reason": parse_finish_reasons,
}


def _merge_records(
    original: Dataset, duplicate: Dataset, hash_record: Callable[[RawRecord], int]
) -> Iterator[RawRecord]:
    """Yield the records of `original`, with blank fields filled from the matching records of `duplicate`."""
    duplicates_by_hash: dict[int, list[RawRecord]] = defaultdict(list)
    for record in duplicate.read_records():
        duplicates_by_hash[hash_record(record)].append(record._replace(output=None, question=None))
    for record in original.read_records():
        rows = duplicates_by_hash.get(hash_record(record))
        if not rows:
            yield record
            continue
        # Rows with one hash are paired by id, else in order.
        row = rows.pop(next((index for index, row in enumerate(rows) if str(row.id) == str(record.id)), 0))
        filled_values = {}
        for field in MERGED_FIELDS:
            value = _parse_field(field, record, original)
            duplicate_value = _parse_field(field, row, duplicate)
            if value and duplicate_value and value != duplicate_value:
                raise original.file.build_error(
                    f"{duplicate.file.format_location(row.position)} has the same answer with a different "
                    f"`{field}`. Provide only the correct file.",
                    record.position,
                )
            if duplicate_value and not value:
                filled_values[field] = getattr(row, field)
        yield record._replace(**filled_values)


def _parse_field(field: str, record: RawRecord, dataset: Dataset) -> object:
    try:
        return MERGED_FIELDS[field](getattr(record, field))
    except InvalidValueError as error:
        raise dataset.locate_error(error, record.position) from None
