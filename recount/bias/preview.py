"""Describes what a study would read from a file, before any model is loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from judge.errors import RecountError
from leaderboard.formatting import format_count, truncate_middle
from leaderboard.readers import Limits
from recount.bias.answers import describe_missing_calibration
from recount.bias.aspect_data import count_single_item_documents
from recount.bias.columns import RATING_PREFIX, ColumnMapping, ColumnOverrides
from recount.bias.dataset import MAX_ITEM_COUNT, Item, iter_rows, read_items
from recount.bias.results import MIN_DOCUMENTS_FOR_INTERVALS, MIN_DOCUMENTS_FOR_TUNING

SAMPLE_ROW_COUNT = 3
MAX_COLUMN_COUNT = 100
MAX_CELL_LENGTH = 120


@dataclass(frozen=True)
class StudyPreview:
    column_names: list[str]
    sample_rows: list[dict[str, str]]
    # The column of each field, or "" if it has none.
    mapped_columns: dict[str, str]
    # The columns that no field is read from, other than the ratings of aspects that are not selected.
    unknown_columns: list[str]
    # Why the items cannot be read with this mapping. `counts` and `notes` are then empty.
    error: str = ""
    counts: str = ""
    notes: list[str] = field(default_factory=list)


def build_preview(
    location: Path | str, aspects: Sequence[str], limits: Limits | None, overrides: ColumnOverrides
) -> StudyPreview:
    """Raise only if the file cannot be parsed. An error that another mapping may resolve is returned."""
    error = ""
    try:
        mapping = ColumnMapping(aspects, overrides)
    except RecountError as cause:
        mapping, error = ColumnMapping(aspects, {}), cause.reason
    all_names: dict[str, None] = {}
    sample_rows: list[dict[str, str]] = []
    for _, row in islice(iter_rows(location, mapping, limits), MAX_ITEM_COUNT):
        all_names |= dict.fromkeys(row)
        if len(sample_rows) < SAMPLE_ROW_COUNT:
            sample_rows.append({name: _format_cell(value) for name, value in row.items()})
    columns = {name: mapping.find_columns(all_names, name) for name in mapping.fields}
    used_names = [name for names in columns.values() for name in names]
    unused_names = [name for name in all_names if name not in used_names][:MAX_COLUMN_COUNT]
    preview = StudyPreview(
        column_names=[name for name in all_names if name in used_names or name in unused_names],
        sample_rows=sample_rows,
        mapped_columns={name: overrides.get(name, next(iter(names), "")) for name, names in columns.items()},
        unknown_columns=[name for name in unused_names if not name.startswith(RATING_PREFIX)],
        error=error,
    )
    if error:
        return preview
    if all_names and not columns["text"]:
        return replace(preview, error="Choose the column that holds the texts to rate.")
    try:
        items = read_items(location, aspects, limits, overrides)
    except RecountError as cause:
        return replace(preview, error=cause.format_message(lambda _: ""))
    return replace(preview, counts=describe_items(items, aspects), notes=list_limitations(items, aspects))


def describe_items(items: Sequence[Item], aspects: Sequence[str]) -> str:
    document_count = len({item.document_id for item in items})
    blank_count = sum(not item.text.strip() for item in items)
    texts = format_count(len(items), "text") + (f" ({blank_count:,} blank)" if blank_count else "")
    parts = [f"{texts} of {format_count(document_count, 'document')}"]
    for aspect in aspects:
        rated_count = sum(aspect in item.human_ratings for item in items)
        blanks = f" ({len(items) - rated_count:,} blank)" if 0 < rated_count < len(items) else ""
        parts.append(format_count(rated_count, f"human {aspect} rating") + blanks)
    return f"Read {', '.join(parts)}."


def list_limitations(items: Sequence[Item], aspects: Sequence[str]) -> list[str]:
    """Return a sentence for each result that these items cannot give."""
    notes = []
    if len({item.document_id for item in items}) < MIN_DOCUMENTS_FOR_INTERVALS:
        notes.append(f"With fewer than {MIN_DOCUMENTS_FOR_INTERVALS} documents, results have no intervals.")
    for aspect in aspects:
        rated_ids = {item.document_id for item in items if aspect in item.human_ratings}
        if len(rated_ids) < MIN_DOCUMENTS_FOR_TUNING:
            notes.append(
                f"With human {aspect} ratings of fewer than {MIN_DOCUMENTS_FOR_TUNING} documents, scores are "
                "recommended for being steady between ranges, not for agreeing with people."
            )
    if single_count := count_single_item_documents(items):
        notes.append(describe_missing_calibration(single_count))
    return notes


def _format_cell(value: object) -> str:
    return "" if value is None else truncate_middle(str(value), MAX_CELL_LENGTH)
