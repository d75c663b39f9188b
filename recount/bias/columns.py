"""Maps the columns of a study's input file to the fields of an item."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from judge.errors import RecountError
from leaderboard.readers.columns import normalize_column_name

TEXT_COLUMNS = ("summary", "output", "response", "text")
# In order of precedence. In a row that also has `summary`, the column `text` is the source.
DEFAULT_COLUMNS = {
    "text": TEXT_COLUMNS,
    "source": ("source", "article", "document", "input", "prompt", "question", "text"),
    "doc_id": ("doc_id", "document_id"),
    "system": ("system", "model"),
    "id": ("id",),
}
# A row uses the first non-blank column of these fields, and only the first column of the others.
_FALLBACK_FIELDS = ("source", "doc_id", "system")
RATING_PREFIX = "human."

# Field name -> column name. An empty column name leaves the field unset.
type ColumnOverrides = Mapping[str, str]

_normalize_name = lru_cache(1024)(normalize_column_name)


class ColumnMapping:
    def __init__(self, aspects: Sequence[str], overrides: ColumnOverrides) -> None:
        self.overrides = overrides
        self.rating_fields = {aspect: RATING_PREFIX + aspect for aspect in aspects}
        shared_names = ("human",) if len(aspects) == 1 else ()
        defaults = DEFAULT_COLUMNS | {
            field: (field, aspect, *shared_names) for aspect, field in self.rating_fields.items()
        }
        fields_by_column: dict[str, str] = {}
        for field, column in overrides.items():
            if field not in defaults:
                raise RecountError(f"Unknown field {field!r}. The fields are {', '.join(defaults)}.")
            if column and (other := fields_by_column.setdefault(_normalize_name(column), field)) != field:
                raise RecountError(f"The column {column!r} cannot be both {other} and {field}.")
        # The normalized column names of each field.
        self._candidates = {
            field: [key for key in map(_normalize_name, names) if key not in fields_by_column]
            for field, names in defaults.items()
        } | {field: [_normalize_name(column)] if column else [] for field, column in overrides.items()}

    @property
    def fields(self) -> list[str]:
        return list(self._candidates)

    def find_columns(self, column_names: Iterable[str], field: str) -> list[str]:
        """Return the elements of `column_names` that `field` is read from, in order of precedence."""
        names_by_key = {_normalize_name(name): name for name in column_names}
        columns = [names_by_key[key] for key in self._candidates[field] if key in names_by_key]
        if field == "source":
            text_columns = self.find_columns(names_by_key.values(), "text")
            columns = [column for column in columns if column not in text_columns]
        return columns if field in _FALLBACK_FIELDS else columns[:1]

    def check_overrides_exist(self, column_names: Collection[str]) -> None:
        for field, column in self.overrides.items():
            if column and not self.find_columns(column_names, field):
                raise RecountError(f"The file has no column {column!r} to use as {field}.")


def flatten_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Expand an object under `human` into `human.ASPECT` columns."""
    cells: dict[str, Any] = {}
    for column, value in row.items():
        if isinstance(value, dict) and _normalize_name(column) == "human":
            cells |= {RATING_PREFIX + key: rating for key, rating in value.items()}
        else:
            cells[column] = value
    return cells
