"""The readers' errors. The `option` of each hint is a field of `ReadOptions`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from judge.errors import OptionHint, RecountError

REFERENCES_HINT = OptionHint("To join the references from a second file", "references")
MATCH_BY_TEXT_HINT = OptionHint("To match questions by their text", "columns", "id=")


def build_ignore_hint(field: str) -> OptionHint:
    return OptionHint("To ignore the column", "columns", f"{field}=")


def build_column_hint(field: str, column: str = "NAME") -> OptionHint:
    return OptionHint(f"To select the {field} column", "columns", f"{field}={column}")


class ReadError(RecountError):
    """Input that cannot be read."""

    # The part of `location` after the file name, such as "line 3".
    position = ""


class NoAnswersError(ReadError):
    """A valid file without answers. It is reported as skipped if other files contain answers."""


class UnusableLogError(NoAnswersError):
    """A harness log without outputs or without references."""


@dataclass(frozen=True)
class TablePreview:
    """The data that an interface needs to prompt for a table's column mapping."""

    column_names: Sequence[str]
    # Field -> column, for the unambiguous fields.
    mapped_columns: Mapping[str, str]
    rows: Sequence[Mapping[str, str]]
    has_outputs: bool
    # False if a required field has no column.
    is_complete: bool = True


class ColumnsError(ReadError):
    """A table that requires `ReadOptions.columns`."""

    def __init__(
        self, reason: str, preview: TablePreview, *, location: str, hints: Sequence[OptionHint]
    ) -> None:
        super().__init__(reason, location=location, hints=hints)
        self.preview = preview


class IndexBaseError(ReadError):
    """References that are option numbers and require `ReadOptions.index_base`."""


class InvalidValueError(RecountError):
    """A value that is invalid for its field. The caller that knows the location converts it to ReadError."""


class ColumnMismatchError(InvalidValueError):
    """An invalid value that may be caused by mapping its column to the wrong field."""
