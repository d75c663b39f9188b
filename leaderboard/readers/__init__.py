"""Reads answers from files, directories and zips. `reader.py` describes the four stages."""

from leaderboard.readers.answers import build_native_record
from leaderboard.readers.errors import ColumnsError, IndexBaseError, ReadError
from leaderboard.readers.formats import SUFFIXES, read_rows
from leaderboard.readers.options import FIELDS, Limits, ReadOptions, parse_columns, parse_tolerance_option
from leaderboard.readers.reader import AnswerReader, read_answers
from leaderboard.readers.types import Row, SkippedFile

__all__ = [
    "FIELDS",
    "SUFFIXES",
    "AnswerReader",
    "ColumnsError",
    "IndexBaseError",
    "Limits",
    "ReadError",
    "ReadOptions",
    "Row",
    "SkippedFile",
    "build_native_record",
    "parse_columns",
    "parse_tolerance_option",
    "read_answers",
    "read_rows",
]
