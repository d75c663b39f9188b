"""Reads JSON documents and JSON Lines, including the non-standard output of Python's `json` module."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import Any

import orjson

from leaderboard.readers.columns import KNOWN_NAMES, NORMALIZED_NAMES, normalize_column_name
from leaderboard.readers.errors import NoAnswersError
from leaderboard.readers.files import NOT_UTF8_REASON, InputFile
from leaderboard.readers.inference import find_model_name
from leaderboard.readers.options import MB
from leaderboard.readers.types import Row
from leaderboard.readers.values import is_object_list

DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
# orjson may parse an integer of this length as a float, which would round a reference.
LONG_INTEGER = b"0" * 19
# Top-level keys of a document that apply to all of its records.
SHARED_KEYS = ("model", "modelname", "task")


def parse_json(data: bytes | bytearray, file: InputFile, line_number: int | None = None) -> Any:
    if LONG_INTEGER in data.translate(DIGITS_TO_ZEROS):
        return _parse_lenient_json(data, file, line_number)
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        return _parse_lenient_json(data, file, line_number)


def _parse_lenient_json(data: bytes | bytearray, file: InputFile, line_number: int | None) -> Any:
    """Accept NaN and lone surrogates. Most logs are written by `json.dump`, which emits both."""
    try:
        return json.loads(data.decode("utf-8-sig").rstrip())
    except UnicodeDecodeError:
        raise file.build_error(NOT_UTF8_REASON, line_number) from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        advice = "Each line must be one JSON object." if line_number else "The file may be truncated."
        reason = f"this is not valid JSON ({cause}). {advice}"
        raise file.build_error(reason, line_number or error.lineno) from None
    except RecursionError:
        raise file.build_error("JSON nesting exceeds the limit of about 1,000 levels.", line_number) from None
    except ValueError:
        raise file.build_error("a number has too many digits. Write it as a string.", line_number) from None


def load_json_document(file: InputFile) -> Any:
    limit, data = file.limits.document_bytes, bytearray()
    with file.open() as stream:
        while chunk := stream.read(MB):
            data += chunk
            if len(data) > limit or file.path.stat().st_size > limit:
                raise file.build_size_error("the JSON document (JSONL may be larger)", limit)
    return parse_json(data.removeprefix(BOM_UTF8), file)


def is_json_lines(file: InputFile) -> bool:
    """Decide by content: a `.json` file often contains lines, and a `.jsonl` file sometimes one array."""
    with file.open() as stream:
        head = stream.read(file.limits.line_bytes if file.suffix == ".json" else 4096)
    first_line, _, rest = head.removeprefix(BOM_UTF8).lstrip().partition(b"\n")
    if file.suffix != ".json":
        return not first_line.startswith(b"[")
    is_object_line = first_line.startswith(b"{") and first_line.rstrip().endswith(b"}")
    return is_object_line and rest.lstrip().startswith(b"{")


def read_json_rows(file: InputFile) -> Iterator[Row]:
    return read_json_lines(file) if is_json_lines(file) else _read_document_rows(file)


def read_json_lines(file: InputFile) -> Iterator[Row]:
    with file.open() as stream:
        for line_number, line in enumerate(file.read_lines(stream), 1):
            if line.isspace() or (len(line) < 8 and not line.removeprefix(BOM_UTF8).strip()):
                continue
            row = parse_json(line, file, line_number)
            if not isinstance(row, dict):
                raise file.build_error('each line must be one JSON object, such as {"id": 1}.', line_number)
            yield line_number, row


def _read_document_rows(file: InputFile) -> Iterator[Row]:
    records = _extract_records(load_json_document(file))
    if not any(isinstance(record, dict) for record in records):
        raise NoAnswersError("it contains no JSON objects.", location=file.label)
    for record_number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise file.build_error("each record must be a JSON object.", f"record {record_number}")
        yield f"record {record_number}", record


def _extract_records(document: Any) -> list[Any]:
    """Accept a list, a list under one key, records keyed by id, a data frame's columns, or one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if sum(normalize_column_name(key) in KNOWN_NAMES for key in document) > 1 and _is_data_frame(values):
        columns = [column if isinstance(column, list) else list(column.values()) for column in values]
        return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if is_object_list(values):
        return [{"id": key} | record for key, record in document.items()]
    record_lists = [value for value in values if is_object_list(value) and "role" not in value[0]]
    if len(record_lists) == 1:
        shared = {key: value for key, value in document.items() if normalize_column_name(key) in SHARED_KEYS}
        is_named = any(normalize_column_name(key) in NORMALIZED_NAMES["model"] for key in record_lists[0][0])
        if not is_named and (model := find_model_name(document)):
            shared["model"] = model
        return [shared | record for record in record_lists[0]]
    return [document]


def _is_data_frame(columns: list[Any]) -> bool:
    if all(isinstance(column, list) for column in columns):
        return len({len(column) for column in columns}) == 1
    return all(isinstance(column, dict) and list(column) == list(columns[0]) for column in columns)
