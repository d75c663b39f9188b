"""Reads answers from objects in memory: mappings, a pandas DataFrame or a Hugging Face Dataset."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from judge.errors import ArgumentTypeError
from judge.types import Answer
from leaderboard.readers.answers import build_answers
from leaderboard.readers.errors import ReadError
from leaderboard.readers.files import InputFile
from leaderboard.readers.options import ReadOptions
from leaderboard.readers.reader import AnswerReader, validate_options_used
from leaderboard.readers.references import ReferenceTable
from leaderboard.readers.tables import TableReader
from leaderboard.readers.types import DEFAULT_TASK, Dataset, RawRecord, ReadContext, Row

DEFAULT_MODEL = "model"
SOURCE_NAME = "records"
# Fields that cannot affect a verdict.
UNJUDGED_FIELDS = ("model", "id", "reported", "label")

# A DataFrame is not an iterable of mappings, and naming its type would import pandas.
type Records = Iterable[Mapping[str, Any]] | Any


class RecordReader(AnswerReader):
    """Reads `records` as it would read one JSONL file that contains them."""

    def __init__(self, records: Records, options: ReadOptions) -> None:
        super().__init__([], options)
        self._rows = convert_to_rows(records)

    @property
    def sources(self) -> list[str]:
        return [SOURCE_NAME]

    def __iter__(self) -> Iterator[Answer]:
        context = self._context = ReadContext(self._options)
        yield from build_answers([_build_dataset(self._rows, context)], context)
        validate_options_used(context)


def read_independent_answers(records: Records, options: ReadOptions) -> list[Answer]:
    """Return exactly one answer per record, in order. Ids, models and verdicts in `records` are ignored."""
    if not (rows := convert_to_rows(records)):
        return []
    ignored_fields = [name for name in UNJUDGED_FIELDS if name != "id" or not options.references]
    options = replace(options, columns={**options.columns, **dict.fromkeys(ignored_fields, "")})
    context = ReadContext(options)
    raw_records = list(_build_dataset(rows, context, requires_identity=False).read_records())
    validate_options_used(context)
    return convert_raw_records(raw_records, options)


def convert_raw_records(
    records: Sequence[RawRecord], options: ReadOptions, source_name: str = SOURCE_NAME
) -> list[Answer]:
    """Return exactly one answer per record, in order."""
    # Distinct ids, so that no record is the retry or the repeat of another.
    numbered = [record._replace(id=index, model=None) for index, record in enumerate(records)]
    file = InputFile(Path(source_name), source_name, options.limits)
    dataset = Dataset(file, DEFAULT_MODEL, DEFAULT_TASK, lambda: numbered)
    answers = list(build_answers([dataset], ReadContext(options)))
    for index, answer in enumerate(answers):
        if answer.id != str(index):
            reason = "the output is a list of several samples. Pass one record per sample."
            raise file.build_error(reason, records[index - 1].position)
    return answers


def _build_dataset(rows: Sequence[Row], context: ReadContext, requires_identity: bool = True) -> Dataset:
    options = context.options
    if options.dataset:
        raise ReadError("Pass either records or the name of a data set, not both.")
    file = InputFile(Path(SOURCE_NAME), SOURCE_NAME, options.limits)
    table = TableReader.from_options(file, lambda: rows, context)
    dataset = replace(table, requires_identity=requires_identity).build_dataset(DEFAULT_MODEL)
    if options.references:
        return ReferenceTable(options.references, context).join_dataset(dataset)
    return dataset


def convert_to_rows(records: Records) -> list[Row]:
    """Return `records` as dicts of JSON-like values, each with its position."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(records, pandas.DataFrame):
        if records.columns.has_duplicates:
            name = records.columns[records.columns.duplicated()][0]
            raise ReadError(f"The DataFrame has several columns named {name!r}. Rename or drop all but one.")
        # `set_index("id")` moves a field out of the columns.
        levels = [name for name in records.index.names if name is not None and name not in records.columns]
        records = (records.reset_index(levels) if levels else records).to_dict("records")
    if isinstance(records, str | bytes | Mapping) or not isinstance(records, Iterable):
        advice = " Put one record in a list, or select one split." if isinstance(records, Mapping) else ""
        raise ArgumentTypeError(
            f"records must be dicts, a DataFrame or a Dataset, not {type(records).__name__}.{advice}"
        )
    rows: list[Row] = []
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise ArgumentTypeError(f"records[{index}] must be a dict, not {type(record).__name__}.")
        rows.append((f"index {index}", convert_value(record)))
    return rows


def convert_value(value: Any) -> Any:
    """Convert the containers, scalars and missing values of Python, NumPy, torch and pandas to JSON's."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Mapping):
        return {str(key): convert_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_value(item) for item in value]
    if isinstance(value, Fraction):
        return str(value)
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    # As a double, the float32 0.1 would be 0.10000000149011612.
    if type(value).__name__ in ("float16", "float32"):
        return float(str(value))
    return convert_value(value.tolist()) if hasattr(value, "tolist") else value
