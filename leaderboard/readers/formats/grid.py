"""Reads CSV and TSV, and detects the header row of any grid of cells."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from threading import Lock
from typing import Any

from leaderboard.readers.columns import normalize_column_name
from leaderboard.readers.files import InputFile, Position
from leaderboard.readers.types import Row
from leaderboard.readers.values import CellText

DELIMITERS = ",\t;|"
HEADER_SEARCH_ROWS = 30
HEADER_SEARCH_CHARACTERS = 20_000
MAX_COLUMN_NAME_LENGTH = 100
# Excel's limit.
MAX_COLUMN_COUNT = 16_384

_FIELD_SIZE_LOCK = Lock()

type GridRow = tuple[Position, Sequence[str]]


def read_csv_rows(file: InputFile, known_names: Collection[str]) -> Iterator[Row]:
    with file.open() as stream, io.TextIOWrapper(stream, encoding="utf-8-sig") as text_stream:
        lines = file.read_lines(text_stream)
        head = _read_head(lines)
        prefixes = [line[:HEADER_SEARCH_CHARACTERS] for line in head]
        delimiter = max(DELIMITERS, key=lambda delimiter: _score_delimiter(prefixes, delimiter, known_names))
        header = max(
            prefixes, key=lambda line: _score_header(line.split(delimiter), known_names)[0], default=""
        )
        # Spaces are skipped only in a file written as `a, "b"`. Otherwise they are part of the output.
        has_spaces = header.count(f"{delimiter} ") == header.count(delimiter) > 0
        reader = csv.reader(chain(head, lines), delimiter=delimiter, skipinitialspace=has_spaces, strict=True)
        yield from apply_header(_read_cells(reader, file), file, known_names)


def _read_head(lines: Iterator[str]) -> list[str]:
    head = []
    for line in islice(lines, HEADER_SEARCH_ROWS):
        head.append(line)
        if len(line) > HEADER_SEARCH_CHARACTERS:
            break
    return head


def _parse_next_row(reader: Iterator[list[str]], max_field_size: int) -> list[str] | None:
    """Raise the process-wide `csv.field_size_limit` only while one row is parsed."""
    with _FIELD_SIZE_LOCK:
        previous_limit = csv.field_size_limit(max(csv.field_size_limit(), max_field_size))
        try:
            return next(reader, None)
        finally:
            csv.field_size_limit(previous_limit)


def _score_delimiter(head: list[str], delimiter: str, known_names: Collection[str]) -> tuple[int, int]:
    """Return the number of known names in the best header row, and the width of the first row."""
    reader, scores = csv.reader(head, delimiter=delimiter), []
    with suppress(csv.Error):
        while (cells := _parse_next_row(reader, HEADER_SEARCH_ROWS * HEADER_SEARCH_CHARACTERS)) is not None:
            scores += [_score_header(cells, known_names)] if cells else []
    return (max(scores)[0], scores[0][1]) if scores else (0, 0)


def _score_header(cells: Sequence[str], known_names: Collection[str]) -> tuple[int, int]:
    """Return the number of known names in `cells`, and their width. A single match counts as 0."""
    names = {normalize_column_name(cell) for cell in cells if len(cell) < MAX_COLUMN_NAME_LENGTH}
    known_count = len(names.intersection(known_names))
    width = max((column_number for column_number, cell in enumerate(cells, 1) if cell.strip()), default=0)
    return known_count if known_count > 1 else 0, width


def _read_cells(reader: Any, file: InputFile) -> Iterator[GridRow]:
    line_number = 1
    try:
        while (cells := _parse_next_row(reader, file.limits.line_bytes)) is not None:
            if len(cells) > MAX_COLUMN_COUNT:
                raise file.build_error(f"the row has more than {MAX_COLUMN_COUNT:,} columns.", line_number)
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        reason = f'a quoted cell is malformed ({error}). Close its quotes, and write a " inside it as "".'
        raise file.build_error(reason, line_number) from None


def apply_header(grid: Iterator[GridRow], file: InputFile, known_names: Collection[str]) -> Iterator[Row]:
    """Yield the rows below the header, which is the first row with the highest `_score_header`."""
    rows = (row for row in grid if "".join(row[1]).strip())
    head = list(islice(rows, HEADER_SEARCH_ROWS))
    if not head:
        return
    header_index = max(range(len(head)), key=lambda index: _score_header(head[index][1], known_names))
    header_position, header_cells = head[header_index]
    header = [cell.strip() for cell in header_cells]
    if duplicates := [name for name, count in Counter(header).items() if name and count > 1]:
        raise file.build_error(f"two columns are named {duplicates[0][:80]!r}. Rename one.", header_position)
    _, width = _score_header(header, known_names)
    names = list(_normalize_cells(header[:width]))
    is_spreadsheet = file.suffix == ".xlsx"
    for position, cells in chain(head[header_index + 1 :], rows):
        if is_spreadsheet:
            cells = [*cells[: len(header)], *[""] * (len(header) - len(cells))]
        elif len(cells) < width or any(cell.strip() for cell in cells[len(header) :]):
            raise file.build_error(
                f"the row has {len(cells)} cells, but the header has {width}. "
                "Quote cells that contain a delimiter or a line break.",
                position,
            )
        if not _is_repeated_header(cells[:width], names):
            yield position, {name: CellText(cell) for name, cell in zip(header, cells, strict=False) if name}
        elif list(_normalize_cells(cells[:width])) != names:
            reason = "the header is repeated in a different order. Save each table as a separate file."
            raise file.build_error(reason, position)


def _is_repeated_header(cells: Sequence[str], names: list[str]) -> bool:
    """Concatenated tables repeat their header, possibly with a byte-order mark or in a different case."""
    has_only_names = all(name in names for name in _normalize_cells(cells))
    return has_only_names and sorted(_normalize_cells(cells)) == sorted(names)


def _normalize_cells(cells: Sequence[str]) -> Iterator[str]:
    return (normalize_column_name(cell[:MAX_COLUMN_NAME_LENGTH]) for cell in cells)
