"""The data that passes between the stages of a read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from judge.text import sanitize_text
from leaderboard.readers.errors import (
    ColumnMismatchError,
    ColumnsError,
    InvalidValueError,
    ReadError,
    TablePreview,
)
from leaderboard.readers.files import InputFile, Position
from leaderboard.readers.options import ReadOptions

DEFAULT_TASK = "default"

type Row = tuple[Position, dict[str, Any]]
type RejectedFile = tuple[InputFile, ReadError]


class RawRecord(NamedTuple):
    """The unvalidated values of one row or log entry. None means that the field is absent."""

    position: Position
    question: Any = None
    reference: Any = None
    output: Any = None
    model: Any = None
    task: Any = None
    id: Any = None
    choices: Any = None
    context: Any = None
    reported: Any = None
    label: Any = None
    answer_kind: Any = None
    tolerance: Any = None
    finish_reason: Any = None
    reported_answer: Any = None
    # Last, because the other fields follow the order of `FIELDS`.
    metadata: Mapping[str, str] | None = None


@dataclass(frozen=True)
class Dataset:
    """The records of one table or harness log. `model` and `task` apply to records that have none."""

    file: InputFile
    model: str
    task: str
    # Reads the file again on each call.
    read_records: Callable[[], Iterable[RawRecord]]

    # Tables only.
    preview: TablePreview | None = None
    has_model_column: bool = False

    # Harness logs only. `run_id` is shared by the files of one run, and sorts runs by date.
    run_id: str = ""
    # Distinguishes files that each contain a subset of one task.
    shard_id: str = ""
    # Shared by an interrupted run and its retries.
    retry_id: str = ""
    is_finished: bool = True
    task_arguments: Mapping[str, str] = field(default_factory=dict)

    def locate_error(self, error: InvalidValueError, position: Position) -> ReadError:
        """Convert `error` to a ReadError, or to a ColumnsError if another column mapping could fix it."""
        if self.preview and isinstance(error, ColumnMismatchError):
            location = self.file.format_location(position)
            reason = sanitize_text(error.reason)
            return ColumnsError(reason, self.preview, location=location, hints=error.hints)
        return self.file.build_error(error.reason, position, error.hints)


class SkippedFile(NamedTuple):
    name: str
    reason: str


@dataclass
class Diagnostics:
    """Collects the messages for the user. No stage reads them."""

    skipped: list[SkippedFile] = field(default_factory=list)
    # Text -> the ordered set of its locations, so that a note is shown once for all of them.
    _notes: dict[str, dict[str, None]] = field(default_factory=dict)

    def add_skipped_file(self, file: InputFile, reason: str) -> None:
        self.skipped.append(SkippedFile(file.label, sanitize_text(reason)))

    def add_note(self, location: str, text: str) -> None:
        self._notes.setdefault(text, {})[location] = None

    def format_notes(self) -> list[str]:
        notes = []
        for text, (first_location, *other_locations) in self._notes.items():
            suffix = f" and {len(other_locations):,} more" if other_locations else ""
            notes.append(sanitize_text(f"{first_location}{suffix}: {text}"))
        return notes


@dataclass
class ReadContext:
    """The options of one read, its diagnostics, and the option values that the files support."""

    options: ReadOptions
    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    # Ordered sets.
    metrics: dict[str, None] = field(default_factory=dict)
    filters: dict[str, None] = field(default_factory=dict)
    # The keys of `options.columns` whose column exists in at least one table.
    matched_fields: set[str] = field(default_factory=set)
    # By `InputFile.label`. It includes the tables that are skipped or that require a mapping.
    table_previews: dict[str, TablePreview] = field(default_factory=dict)
