"""One module per evaluation harness, with `HARNESS_NAME`, `is_log(head)` and `build_dataset(log, head)`.

`head` is a whole JSON document, or the first record of any other file.
"""

from typing import Any

from leaderboard.readers.files import InputFile
from leaderboard.readers.formats import JSON_SUFFIXES
from leaderboard.readers.formats.json import is_json_lines, load_json_document, read_json_lines
from leaderboard.readers.formats.parquet import read_parquet_rows
from leaderboard.readers.harnesses import (
    evalscope,
    helm,
    inspect_ai,
    lighteval,
    lm_eval,
    openai_batch,
    opencompass,
)
from leaderboard.readers.harnesses.base import HarnessLog, InputFileIndex
from leaderboard.readers.types import Dataset, ReadContext

HARNESSES = (lm_eval, lighteval, inspect_ai, helm, evalscope, opencompass, openai_batch)


def detect_harness_log(file: InputFile, file_index: InputFileIndex, context: ReadContext) -> Dataset | None:
    """Return the dataset of `file`, or None if no supported harness wrote it."""
    head = _read_head(file)
    for harness in HARNESSES:
        if harness.is_log(head):
            log = HarnessLog(harness.HARNESS_NAME, file, file_index, context)
            with log.convert_schema_errors():
                return harness.build_dataset(log, head)
    return None


def _read_head(file: InputFile) -> Any:
    if file.suffix == ".eval":
        return inspect_ai.read_zip_header(file)
    if file.suffix == ".parquet":
        rows = read_parquet_rows(file)
    elif file.suffix not in JSON_SUFFIXES:
        return None
    elif is_json_lines(file):
        rows = read_json_lines(file)
    else:
        return load_json_document(file)
    return next((row for _, row in rows), None)
