import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from leaderboard.formatting import (
    escape_line,
    escape_markdown_paragraph,
    escape_spreadsheet_cell,
    format_ordinal,
    format_signed,
    truncate_middle,
)


@given(st.text(alphabet="ab1 .)-+=#>*_`~[]()<>!&;:/\\|\n", min_size=1).filter(str.strip))
@example("1. first")
@example("![x](y)")
@example("&amp;")
def test_escaped_markdown_renders_as_literal_text(text):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(escape_markdown_paragraph(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    [child] = tokens[1].children
    assert (child.type, child.content) == ("text", escape_line(text.strip()))


@pytest.mark.parametrize("formula", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_spreadsheet_formula_is_escaped(formula):
    assert escape_spreadsheet_cell(formula) == f"'{escape_line(formula)}"


def test_name_without_special_characters_is_unchanged():
    name = "org/Llama-3.1 模型 é"
    assert escape_spreadsheet_cell(name) == escape_line(name) == escape_markdown_paragraph(name) == name


def test_bidirectional_override_is_escaped():
    assert escape_line("a\u202eb") == r"a\u202eb"


def test_format_ordinal_appends_suffix():
    ordinals = [format_ordinal(number) for number in (1, 2, 3, 11, 13, 21, 112)]
    assert ordinals == ["1st", "2nd", "3rd", "11th", "13th", "21st", "112th"]


def test_truncated_name_preserves_prefix_and_suffix():
    name = truncate_middle("org/" + "x" * 200 + "/step-900")
    assert (name[:4], name[-9:], len(name) <= 80) == ("org/", "/step-900", True)


def test_zero_has_no_sign():
    assert [format_signed(value) for value in (-0.04, 0.0, 0.06)] == ["0.0", "0.0", "+0.1"]
