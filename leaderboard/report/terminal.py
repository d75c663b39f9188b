"""Formats tables for the terminal and for Markdown, and an audit's results for the terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from unicodedata import combining, east_asian_width

from leaderboard.formatting import escape_line, escape_markdown
from leaderboard.report import tables, text
from leaderboard.report.data import ReportData
from leaderboard.report.tables import Cell, Table

LINE_WIDTH = 110
# The row limit of the causes and outcomes tables. The ranking table lists every model.
MAX_DETAIL_ROWS = 8


def format_terminal_table(table: Table) -> str:
    names = [escape_line(table.headings[0]), *(escape_line(name) for name, _ in table.rows)]
    name_width = max(map(_get_display_width, names))
    columns = [[name + " " * (name_width - _get_display_width(name)) for name in names]]
    for index, heading in enumerate(table.headings[1:]):
        columns.append(_align_column(heading, [cells[index] for _, cells in table.rows]))
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _align_column(heading: str, cells: Sequence[Cell]) -> list[str]:
    """Right-align `heading` and the cell texts, and left-align the details after them."""
    texts = [escape_line(heading), *(escape_line(cell.text) for cell in cells)]
    details = ["", *(escape_line(_format_detail(cell)) for cell in cells)]
    text_width, detail_width = max(map(len, texts)), max(map(len, details))
    return [
        f"{text:>{text_width}}{detail:<{detail_width}}" for text, detail in zip(texts, details, strict=True)
    ]


def _get_display_width(text: str) -> int:
    return sum(2 if east_asian_width(char) in "WF" else 1 for char in text if not combining(char))


def format_markdown_table(table: Table) -> str:
    rows = [[name, *(cell.text + _format_detail(cell) for cell in cells)] for name, cells in table.rows]
    header, *body = [" | ".join(map(escape_markdown, row)) for row in [table.headings, *rows]]
    delimiter_row = " | ".join([":--", *["--:"] * (len(table.headings) - 1)])
    return "\n".join(f"| {line} |" for line in [header, delimiter_row, *body])


def _format_detail(cell: Cell) -> str:
    return f" ({cell.detail})" if cell.detail else ""


def format_audit(data: ReportData) -> str:
    return "\n\n".join(filter(None, _generate_sections(data)))


def _generate_sections(data: ReportData) -> Iterator[str]:
    diff, check = data.diff, data.check
    yield _wrap_paragraphs(diff.warning, diff.result, *text.describe_ranking(diff), *diff.notes)
    yield _format_section(tables.build_ranking_table(diff))
    yield from map(_format_section, tables.build_group_tables(diff))
    yield _format_section(tables.build_unranked_table(diff))
    yield _format_section(tables.build_tau_table(diff))
    if diff.rows and diff.causes:
        yield _wrap_paragraphs(f"Why: {text.summarize_causes(diff)}", *text.get_cause_notes(diff))
        yield _format_section(tables.build_causes_table(diff, MAX_DETAIL_ROWS))
    if model_count := sum(row.outcomes.no_answer > 0 for row in diff.rows if row.outcomes):
        yield _format_section(tables.build_outcomes_table(diff, min(model_count, MAX_DETAIL_ROWS)))
    if check:
        yield _wrap_paragraphs(f"Labels: {check.summary}", *check.notes)
        yield _format_section(tables.build_agreement_table(check.agreements))
        yield _format_section(tables.build_overruled_table(diff))
        yield _format_section(tables.build_corrected_table(check))


def _wrap_paragraphs(*texts: str) -> str:
    wrapper = textwrap.TextWrapper(LINE_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(escape_line(text)) for text in texts if text)


def _format_section(table: Table) -> str:
    return f"{_wrap_paragraphs(table.note)}\n{format_terminal_table(table)}".lstrip() if table.rows else ""
