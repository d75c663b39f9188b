"""Reads the cells of an xlsx sheet as the text that the spreadsheet displays."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from typing import Any
from zipfile import BadZipFile

from leaderboard.readers.errors import InvalidValueError
from leaderboard.readers.files import ZIP_ERRORS, InputFile
from leaderboard.readers.values import parse_text

ZERO_PADDED_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
# openpyxl has no exception type for a workbook with missing or malformed parts.
WORKBOOK_ERRORS = (
    *ZIP_ERRORS,
    BadZipFile,
    ArithmeticError,
    RuntimeError,
    SyntaxError,
    LookupError,
    TypeError,
    AttributeError,
)
MAX_ROW_COUNT = 2**20


@contextmanager
def _open_workbook(file: InputFile, keep_formulas: bool = False) -> Iterator[Any]:
    import openpyxl

    with file.open_zip(file.limits.document_bytes), file.open() as stream:
        try:
            # openpyxl warns about styles and extensions, which do not affect the values.
            with warnings.catch_warnings(action="ignore"):
                workbook = openpyxl.load_workbook(
                    stream, read_only=True, data_only=not keep_formulas, keep_links=False
                )
            with closing(workbook):
                yield workbook
        except WORKBOOK_ERRORS:
            raise file.build_error("this is not a valid Excel workbook. Save it again.") from None


def list_sheet_names(file: InputFile) -> list[str]:
    with _open_workbook(file) as workbook:
        return [sheet.title for sheet in workbook.worksheets]


def _read_sheet_rows(file: InputFile, keep_formulas: bool) -> Iterator[tuple[int, Any]]:
    with _open_workbook(file, keep_formulas) as workbook:
        sheet = workbook[file.sheet] if file.sheet else workbook.worksheets[0]
        # Some programs declare dimensions that are too small, which would drop the remaining rows.
        sheet.reset_dimensions()
        for row_number, cells in enumerate(sheet.iter_rows(), 1):
            if row_number > MAX_ROW_COUNT:
                raise file.build_error(f"the sheet exceeds the limit of {MAX_ROW_COUNT:,} rows.")
            yield row_number, cells


def read_sheet_cells(file: InputFile) -> Iterator[tuple[str, list[str]]]:
    # openpyxl returns either formulas or their results. This second pass starts at the first formula.
    computed_rows = _read_sheet_rows(file, keep_formulas=False)
    for row_number, cells in _read_sheet_rows(file, keep_formulas=True):
        if any(cell.data_type == "f" for cell in cells):
            computed_cells = next(row for number, row in computed_rows if number == row_number)
            cells = [_select_cell(*pair) for pair in zip(cells, computed_cells, strict=True)]
        try:
            yield f"row {row_number}", [_format_cell(cell) for cell in cells]
        except InvalidValueError as error:
            raise file.build_error(error.reason, f"row {row_number}") from None


def _select_cell(formula_cell: Any, computed_cell: Any) -> Any:
    """An output such as "=12" is saved as a formula without a result, so its source text is used."""
    has_no_result = computed_cell.value is None and computed_cell.data_type == "n"
    return formula_cell if has_no_result or computed_cell.value == "#NAME?" else computed_cell


def _format_cell(cell: Any) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, int | float):
        return _format_number(value, cell.number_format)
    if isinstance(value, time) and "h" in cell.number_format.lower():
        return _format_time(value, cell.number_format.lower())
    if isinstance(value, datetime) and "y" not in cell.number_format.lower():
        raise InvalidValueError(
            f"cell {cell.coordinate} contains a date without a year ({value:%d %B}), which is how a "
            "spreadsheet converts a fraction such as 3/4. Format the column as Text and enter it again."
        )
    if isinstance(value, datetime) and "d" not in cell.number_format.lower():
        return f"{value:%B %Y}"
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)


def _format_time(value: time, number_format: str) -> str:
    hour_format, am_pm_format = ("%I", " %p") if "am/pm" in number_format else ("%H", "")
    text = value.strftime(f"{hour_format}:%M{':%S' if ':s' in number_format else ''}{am_pm_format}")
    return text if "hh" in number_format else text.removeprefix("0")


def _format_number(number: float, number_format: str) -> str:
    if number_format.endswith("%"):
        return f"{number * 100:.13g}%"
    if match := ZERO_PADDED_FORMAT.fullmatch(number_format):
        text = f"{number:0{len(number_format)}.{len(match[2] or '')}f}"
        if float(text) == number:
            return text
    # A spreadsheet keeps 15 digits, so 0.1 + 0.2 is displayed as 0.3.
    return parse_text(float(f"{number:.15g}") if isinstance(number, float) else number, "cell")
