"""Runs the stages of a read: discover_files -> detect_datasets -> resolve_names -> build_answers."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from judge.text import sanitize_text
from judge.types import Answer
from leaderboard.readers.answers import build_answers
from leaderboard.readers.detection import detect_datasets
from leaderboard.readers.discovery import discover_files
from leaderboard.readers.errors import (
    ColumnsError,
    ReadError,
    TablePreview,
    UnusableLogError,
    build_column_hint,
)
from leaderboard.readers.naming import resolve_names
from leaderboard.readers.options import ReadOptions
from leaderboard.readers.origin import build_origin
from leaderboard.readers.references import ReferenceTable
from leaderboard.readers.types import ReadContext, RejectedFile, SkippedFile

MAX_LISTED_ERRORS = 5
TEMP_FILE_BUFFER_BYTES = 2**13


class AnswerReader:
    """An iterable of answers. `notes`, `skipped`, `metrics` and `filters` are complete after iteration."""

    def __init__(
        self, paths: Iterable[Path | str], options: ReadOptions, removed_models: Collection[str] = ()
    ) -> None:
        self._removed_models = removed_models
        self._paths = [Path(path) for path in paths]
        self._options = options
        self._context = ReadContext(options)
        # Set by iteration, unless the paths are temporary copies. `origin.py` has its format.
        self.origin: dict[str, Any] | None = None

    @property
    def sources(self) -> list[str]:
        names = [sanitize_text(path.name or path.resolve().name) for path in self._paths]
        return [*names, self._options.dataset] if self._options.dataset else names

    @property
    def notes(self) -> list[str]:
        return self._context.diagnostics.format_notes()

    @property
    def skipped(self) -> list[SkippedFile]:
        return sorted(self._context.diagnostics.skipped)

    @property
    def metrics(self) -> list[str]:
        return list(self._context.metrics)

    @property
    def filters(self) -> list[str]:
        return list(self._context.filters)

    @property
    def table_previews(self) -> dict[str, TablePreview]:
        """By label. They are also available after iteration has raised."""
        return self._context.table_previews

    def __iter__(self) -> Iterator[Answer]:
        options = self._options
        context = self._context = ReadContext(options)
        with TemporaryFile(buffering=TEMP_FILE_BUFFER_BYTES) as temp_file:
            files = discover_files(self._paths, temp_file, options)
            references = ReferenceTable(options.references, context) if options.references else None
            detected = detect_datasets(files, context)
            datasets = resolve_names(detected.logs, detected.tables, context.diagnostics)
            if references:
                datasets = [references.join_dataset(dataset) for dataset in datasets]
            summary = yield from build_answers(datasets, context, self._removed_models)
            rejected_files = detected.rejected_files + summary.rejected_files
            if not options.display_paths:
                # Unrelated files, such as Recount's own outputs, can change without effect.
                unread_paths = {
                    file.path for file, _ in rejected_files if not file.sheet
                } - detected.sidecar_paths
                read_files = [file for file in files if file.path not in unread_paths]
                self.origin = build_origin(self._paths, options, read_files, self._removed_models)
        if not summary.has_answers:
            raise _build_no_answers_error(rejected_files)
        validate_options_used(context)
        for file, error in rejected_files:
            if file.path not in detected.sidecar_paths:
                context.diagnostics.add_skipped_file(file, _format_skip_reason(error))


def read_answers(paths: Iterable[Path | str], options: ReadOptions | None = None) -> AnswerReader:
    return AnswerReader(paths, options or ReadOptions())


def validate_options_used(context: ReadContext) -> None:
    """Raise if a requested metric, filter or column exists in no file."""
    options = context.options
    for option, requested, available in (
        ("metric", options.metric, context.metrics),
        ("filter", options.filter, context.filters),
    ):
        if requested and requested not in available:
            names = ", ".join(available)
            advice = f"Choose from {names}." if names else "This option requires a harness log with verdicts."
            raise ReadError(f"No file has the {option} {requested!r}. {advice}")
    for field, column in options.columns.items():
        if column and field not in context.matched_fields:
            raise ReadError(f"There is no column `{column}` in any table.", hints=[build_column_hint(field)])


def _format_skip_reason(error: ReadError) -> str:
    if isinstance(error, ColumnsError) and not error.preview.mapped_columns.keys() & {
        "question",
        "reference",
    }:
        return "no column is recognized as a question or a reference."
    return f"{error.position}: {error.reason}" if error.position else error.reason


def _build_no_answers_error(rejected_files: list[RejectedFile]) -> ReadError:
    """Report the most specific errors: those of harness logs, else of a table that needs a column mapping."""
    errors = [error for _, error in rejected_files]
    if log_errors := [error for error in errors if isinstance(error, UnusableLogError)]:
        return _combine_errors(list(log_errors))
    if table_errors := [error for error in errors if isinstance(error, ColumnsError)]:
        return max(table_errors, key=lambda error: len(error.preview.mapped_columns))
    return _combine_errors(errors) if errors else ReadError("There are no files to read.")


def _combine_errors(errors: list[ReadError]) -> ReadError:
    first, *others = listed_errors = errors[:MAX_LISTED_ERRORS]
    lines = [first.reason, *(f"{error.location}: {error.reason}" for error in others)]
    if len(errors) > MAX_LISTED_ERRORS:
        lines.append(f"… and {len(errors) - MAX_LISTED_ERRORS:,} more files.")
    hints = dict.fromkeys(hint for error in listed_errors for hint in error.hints)
    return ReadError("\n".join(lines), location=first.location, hints=list(hints))
