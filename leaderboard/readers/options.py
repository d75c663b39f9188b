from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from judge.errors import OptionHint
from judge.types import AnswerKind, Tolerance
from leaderboard.readers.errors import ReadError

MB = 2**20
GB = 2**30

FIELDS = (
    "question",
    "reference",
    "output",
    "model",
    "task",
    "id",
    "choices",
    "context",
    "reported",
    "label",
    "answer_kind",
    "tolerance",
    "finish_reason",
    "reported_answer",
)
INDEX_BASE_HINTS = tuple(OptionHint(f"If the first option is {base}", "index_base", base) for base in "01")


@dataclass(frozen=True)
class Limits:
    # The total size on disk of all input files.
    upload_bytes: int = 4 * GB
    # The uncompressed size of all zips together, and of each compressed file.
    unpacked_bytes: int = 8 * GB
    # The uncompressed size of a file that is loaded whole: a JSON document or a workbook.
    document_bytes: int = 512 * MB
    line_bytes: int = 32 * MB
    lines: int = 10_000_000
    files: int = 50_000
    zip_depth: int = 3


@dataclass(frozen=True)
class ReadOptions:
    # Field -> column name. An empty name maps no column to the field.
    columns: Mapping[str, str] = field(default_factory=dict)
    # A table's label -> the entries of `columns` to add or replace for that table.
    file_columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    references: Path | None = None
    # These override the names in the files.
    model: str | None = None
    task: str | None = None
    metric: str | None = None
    filter: str | None = None
    # These apply to questions that have none.
    kind: AnswerKind | None = None
    tolerance: Tolerance | None = None
    # The number of the first option, 0 or 1, if references are option numbers.
    index_base: int | None = None
    dataset: str | None = None
    dataset_config: str | None = None
    dataset_split: str | None = None
    limits: Limits = Limits()
    # Path -> the relative path that replaces it in messages and default model names.
    display_paths: Mapping[Path, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        mappings = self.columns, *self.file_columns.values()
        if unknown := [name for columns in mappings for name in columns if name not in FIELDS]:
            raise ReadError(f"There is no field {unknown[0]!r}. The fields are {', '.join(FIELDS)}.")
        if self.index_base not in (None, 0, 1):
            raise ReadError(f"The index base must be 0 or 1, not {self.index_base}.", hints=INDEX_BASE_HINTS)

    def get_columns(self, label: str) -> dict[str, str]:
        return {**self.columns, **self.file_columns.get(label, {})}


def parse_columns(assignments: Iterable[str]) -> dict[str, str]:
    """Convert `FIELD=NAME` strings to `ReadOptions.columns`."""
    columns = {}
    for assignment in assignments:
        field_name, separator, column = assignment.partition("=")
        if not separator:
            raise ReadError(f"A column mapping must be FIELD=NAME, as in reference=gold, not {assignment!r}.")
        columns[field_name.strip().lower()] = column.strip()
    return columns


def parse_tolerance_option(text: str | None) -> Tolerance | None:
    """Convert "0.01" or "5%" to `ReadOptions.tolerance`. Blank text is no tolerance."""
    try:
        return Tolerance.from_text(text) if text and text.strip() else None
    except ValueError as error:
        raise ReadError(f"The tolerance {error}, not {text!r}.") from None
