"""Stage 2: classifies each file as a harness log, a table or an unrelated file, from its first records."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from leaderboard.readers.errors import ColumnsError, NoAnswersError, ReadError
from leaderboard.readers.files import InputFile
from leaderboard.readers.formats import JSON_SUFFIXES, read_hub_rows, read_table_rows
from leaderboard.readers.formats.excel import list_sheet_names
from leaderboard.readers.harnesses import detect_harness_log
from leaderboard.readers.harnesses.base import InputFileIndex
from leaderboard.readers.tables import TableReader
from leaderboard.readers.types import Dataset, ReadContext, RejectedFile, Row

ANSWER_KEYWORD = re.compile(rb"output|resp|pred|sample|completion|generat|answer|messages|question", re.I)
KEYWORD_SEARCH_BYTES = 2**16


@dataclass
class DetectedDatasets:
    # Files that a log reads its model name or verdicts from. They are not reported as skipped.
    sidecar_paths: set[Path]
    logs: list[Dataset] = field(default_factory=list)
    tables: list[Dataset] = field(default_factory=list)
    rejected_files: list[RejectedFile] = field(default_factory=list)
    # The first is raised after all files are inspected, so that each table has a preview.
    columns_errors: list[ColumnsError] = field(default_factory=list)

    def reject_file(self, file: InputFile, error: ReadError) -> None:
        """Raise `error` unless `file` is unrelated, so that no model is silently omitted from a ranking."""
        if not _is_unrelated(file, error):
            raise error
        self.rejected_files.append((file, error))


def detect_datasets(files: list[InputFile], context: ReadContext) -> DetectedDatasets:
    options, file_index = context.options, InputFileIndex(files)
    detected = DetectedDatasets(file_index.sidecar_paths)
    other_files = []
    for file in files:
        if options.references and file.path.samefile(options.references):
            continue
        try:
            if log := detect_harness_log(file, file_index, context):
                detected.logs.append(log)
            else:
                other_files.append(file)
        except ReadError as error:
            detected.reject_file(file, error)
    for file in other_files:
        if file.path not in detected.sidecar_paths:
            detected.tables += _detect_file_tables(file, context, detected)
    if name := options.dataset:
        file = InputFile(Path(name), name, options.limits)
        read_rows = partial(read_hub_rows, name, options.dataset_config, options.dataset_split)
        detected.tables += _detect_table(file, name.rpartition("/")[2], read_rows, context, detected)
    if detected.columns_errors:
        raise detected.columns_errors[0]
    return detected


def _detect_file_tables(file: InputFile, context: ReadContext, detected: DetectedDatasets) -> list[Dataset]:
    """Return one dataset per table in `file`. The sheets of a workbook are named like separate files."""
    sheets = list_sheet_names(file) if file.suffix == ".xlsx" else []
    parts = [replace(file, sheet=sheet, is_explicit=False) for sheet in sheets] if len(sheets) > 1 else [file]
    tables = []
    for part in parts:
        read_rows = partial(read_table_rows, part, context.options.get_columns(part.label).values())
        tables += _detect_table(part, part.sheet or "", read_rows, context, detected)
    return [replace(tables[0], model=file.stem)] if len(tables) == 1 else tables


def _detect_table(
    file: InputFile,
    model: str,
    read_rows: Callable[[], Iterable[Row]],
    context: ReadContext,
    detected: DetectedDatasets,
) -> list[Dataset]:
    try:
        return [TableReader.from_options(file, read_rows, context).build_dataset(model)]
    except ReadError as error:
        is_mapped = file.label in context.options.file_columns
        if isinstance(error, ColumnsError) and (is_mapped or not _is_unrelated(file, error)):
            detected.columns_errors.append(error)
        else:
            detected.reject_file(file, error)
        return []


def _is_unrelated(file: InputFile, error: ReadError) -> bool:
    """Whether `file`, which failed with `error`, was not intended to contain answers."""
    if isinstance(error, NoAnswersError):
        return True
    if isinstance(error, ColumnsError):
        mapped_columns = error.preview.mapped_columns
        has_questions = not {"question", "id", "reference"}.isdisjoint(mapped_columns)
        # A browser upload passes every file of a directory explicitly, including settings and summaries.
        is_selected = file.is_explicit and file.suffix != ".json"
        has_answers = error.preview.has_outputs or (is_selected and "reference" in mapped_columns)
        return not (has_questions and has_answers)
    if file.is_explicit or file.suffix not in (*JSON_SUFFIXES, ".csv", ".tsv"):
        return False
    with file.open() as stream:
        return not ANSWER_KEYWORD.search(stream.read(KEYWORD_SEARCH_BYTES).replace(b"\0", b""))
