"""Parses reference values, and joins references from a second file."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from judge.errors import OptionHint
from judge.rules.reference import strip_worked_solution
from leaderboard.readers.errors import ColumnMismatchError, InvalidValueError
from leaderboard.readers.files import InputFile
from leaderboard.readers.formats import read_table_rows
from leaderboard.readers.identity import get_task_key, is_template_variant
from leaderboard.readers.tables import TableReader
from leaderboard.readers.types import DEFAULT_TASK, Dataset, RawRecord, ReadContext
from leaderboard.readers.values import SPREADSHEET_ERRORS, CellText, parse_literal, parse_question, parse_text

TRAILING_NUMBER = re.compile(r"(?<!\d)\d{1,9}$")
# Copied from the references file to a record that lacks them.
JOINED_FIELDS = ("question", "choices", "context", "answer_kind", "tolerance", "task")

type JoinKey = Callable[[RawRecord], str]


def parse_references(value: object) -> tuple[str, ...]:
    """Return the distinct aliases in `value`, each reduced to its final answer."""
    if isinstance(value, CellText):
        _validate_reference_cell(value)
        value = parse_alias_list(value) or value
    if isinstance(value, dict):
        # TriviaQA stores its aliases under `aliases`, and SQuAD under `text`.
        value = value.get("aliases", value.get("text", value))
    aliases = value if isinstance(value, list) else [value]
    texts = (parse_text(alias, "reference").strip() for alias in aliases)
    return tuple(dict.fromkeys(strip_worked_solution(text) for text in texts if text))


def _validate_reference_cell(value: object) -> None:
    if isinstance(value, CellText) and value.strip() in SPREADSHEET_ERRORS:
        raise InvalidValueError(
            f"the reference is the spreadsheet error {value.strip()}. Correct the cell or remove the row. "
            "If this text is the correct answer, save the table as JSONL."
        )


def parse_alias_list(text: str) -> list[str] | None:
    """Parse a list literal of quoted strings. `[2, 4]` is an interval, and gives None."""
    value = parse_literal(text)
    return value if isinstance(value, list) and all(isinstance(alias, str) for alias in value) else None


def format_option(index: int, choices: tuple[str, ...]) -> str:
    return f"{ascii_uppercase[index]}) {choices[index]}" if index < 26 else choices[index]


class ReferenceTable:
    """The file of `ReadOptions.references`. It is joined by id, else by question, else by row number."""

    def __init__(self, path: Path, context: ReadContext) -> None:
        options = context.options
        self._file = InputFile(path, path.name, options.limits)
        columns = {
            field: name
            for field, name in options.get_columns(path.name).items()
            if name or field != "reference"
        }
        columns.pop("output", None)
        read_rows = partial(read_table_rows, self._file, columns.values())
        reader = TableReader(self._file, read_rows, columns, ["reference"], context)
        self._rows = list(reader.read_records())
        if not self._rows:
            raise self._file.build_error("it contains no references.")
        # Adds the file to `context.table_previews`.
        reader.build_dataset("")
        self._diagnostics = context.diagnostics
        self._task_override = options.task
        self._indexes: dict[JoinKey, dict[str, list[RawRecord]]] = {}

    def join_dataset(self, dataset: Dataset) -> Dataset:
        return replace(dataset, read_records=partial(self._join_records, dataset))

    def _join_records(self, dataset: Dataset) -> Iterator[RawRecord]:
        find_rows: Callable[[RawRecord], list[RawRecord]] | None = None
        for record in dataset.read_records():
            try:
                find_rows = find_rows or self._select_lookup(record, dataset)
                yield self._join_record(record, find_rows(record), dataset)
            except InvalidValueError as error:
                raise dataset.locate_error(error, record.position) from None

    def _select_lookup(self, first: RawRecord, dataset: Dataset) -> Callable[[RawRecord], list[RawRecord]]:
        if self._rows[0].id is not None and first.id is not None:
            return partial(self._find_rows, _get_id)
        if first.question is not None and self._rows[0].question is not None:
            return partial(self._find_rows, _get_question_key)
        base = self._infer_row_base(dataset.read_records())
        note = f"an id's numeric suffix is used as its row number in {self._file.label}, counted from {base}."
        self._diagnostics.add_note(dataset.file.label, note)
        return lambda record: self._rows[(index := _parse_row_number(record) - base) : index + 1]

    def _find_rows(self, get_key: JoinKey, record: RawRecord) -> list[RawRecord]:
        if get_key not in self._indexes:
            self._indexes[get_key] = {}
            for row in self._rows:
                self._indexes[get_key].setdefault(self._parse_row(get_key, row), []).append(row)
        return self._indexes[get_key].get(get_key(record), [])

    def _parse_row[T](self, parse: Callable[[RawRecord], T], row: RawRecord) -> T:
        """Call `parse`, and report an invalid value at its location in the references file."""
        try:
            return parse(row)
        except InvalidValueError as error:
            raise self._file.build_error(error.reason, row.position, error.hints) from None

    def _infer_row_base(self, records: Iterable[RawRecord]) -> int:
        row_numbers = set(map(_parse_row_number, records))
        if 0 not in row_numbers and len(self._rows) not in row_numbers:
            raise InvalidValueError(
                f"{self._file.label} has no ids, and the ids here do not show whether they count its rows "
                "from 0 or from 1. Add an `id` column to it."
            )
        return 0 if 0 in row_numbers else 1

    def _join_record(self, record: RawRecord, candidates: list[RawRecord], dataset: Dataset) -> RawRecord:
        task, label = _get_task(record) or dataset.task, self._file.label
        rows = self._filter_by_task(task, candidates)
        if not rows and parse_references(record.reference):
            note = f"answers that are not in {label} keep their own reference."
            self._diagnostics.add_note(dataset.file.label, note)
            return record
        subject = f"id {_get_id(record)!r}" if _get_id(record) else "this question"
        if candidates and not rows:
            raise ColumnMismatchError(
                f"{subject} is in {label} under the task {_get_task(candidates[0])!r}, not {task!r}. "
                "Add it there.",
                hints=[
                    OptionHint("To join without tasks, if both names denote one task", "columns", "task=")
                ],
            )
        if not rows:
            raise InvalidValueError(f"{subject} is not in {label}. Add it there, or remove the row.")
        if conflict := next((row for row in rows if row.reference != rows[0].reference), None):
            locations = " and ".join(self._file.format_location(row.position) for row in (rows[0], conflict))
            raise InvalidValueError(f"{subject} has two references: {locations}. Remove one, or add tasks.")
        if not is_template_variant(parse_question(record.question), parse_question(rows[0].question)):
            rows = self._rejoin_by_question(record, task, dataset) or rows
        self._parse_row(lambda row: _validate_reference_cell(row.reference), rows[0])
        joined_values: dict[str, Any] = {
            field: getattr(rows[0], field) for field in JOINED_FIELDS if _is_blank(getattr(record, field))
        }
        metadata = {**(rows[0].metadata or {}), **(record.metadata or {})} or None
        return record._replace(reference=rows[0].reference, metadata=metadata, **joined_values)

    def _rejoin_by_question(self, record: RawRecord, task: str, dataset: Dataset) -> list[RawRecord]:
        """Return the one row with the text of `record`, whose id joins another question, and add a note."""
        rows = self._filter_by_task(task, self._find_rows(_get_question_key, record))
        label = self._file.label
        note = (
            f"the id matches a different question in {label}, so the answer is joined by question text."
            if len(rows) == 1
            else f"the question differs from that of the joined row in {label}, so its reference "
            "may be incorrect. Check the ids, or map no column to `id` to join by question."
        )
        self._diagnostics.add_note(dataset.file.format_location(record.position), note)
        return rows if len(rows) == 1 else []

    def _filter_by_task(self, task: str, rows: list[RawRecord]) -> list[RawRecord]:
        """Exclude the rows of other tasks, since ids are unique only within a task."""
        task_keys = get_task_key(task), get_task_key(self._task_override or task)
        if task_rows := [row for row in rows if get_task_key(_get_task(row)) in task_keys]:
            return task_rows
        return rows if task == DEFAULT_TASK else [row for row in rows if not _get_task(row)]


def _is_blank(value: object) -> bool:
    """A tolerance of 0 is a value."""
    return not value and value != 0


def _get_task(record: RawRecord) -> str:
    return parse_text(record.task, "task").strip()


def _get_id(record: RawRecord) -> str:
    return parse_text(record.id, "id").strip()


def _get_question_key(record: RawRecord) -> str:
    return " ".join(parse_question(record.question).split())


def _parse_row_number(record: RawRecord) -> int:
    if match := TRAILING_NUMBER.search(_get_id(record)):
        return int(match[0])
    raise InvalidValueError("this row has no key to join the references by. Add an `id` to both files.")
