"""Column mappings from the form to the reader, without a browser."""

import pytest

from db import open_database
from judge.errors import RecountError
from leaderboard.audit import Workspace
from leaderboard.progress import ignore_progress
from leaderboard.readers import FIELDS, ReadOptions
from leaderboard.readers.origin import parse_read_options
from leaderboard.report.manifest import InputRecord
from recount.dashboard.tabs.read_options_form import parse_options_form, render_options_form
from recount.dashboard.workers import Draft, ReadFailure, read_draft

ROWS = "What is 1 plus 1?,2,It is 2.\nWhat is 2 plus 2?,4,It is 5.\n"
GERMAN_COLUMNS = {"question": "Frage", "reference": "Soll", "output": "Ist"}


@pytest.fixture
def workspace():
    return Workspace(open_database())


@pytest.fixture
def read_tables(workspace, tmp_path):
    def read_csv_files(headers, options=None):
        paths = [tmp_path / f"model{index}.csv" for index in range(len(headers))]
        for path, header in zip(paths, headers, strict=True):
            path.write_text(f"{header}\n{ROWS}")
        return read_draft(workspace, paths, options or ReadOptions(), ignore_progress)

    return read_csv_files


def build_form(index, columns, is_shared=False):
    values = {f"{field}_column": [f"={columns[field]}" if field in columns else ""] for field in FIELDS}
    return values | {"table": [str(index)], "shared_table": [str(index)] * is_shared}


@pytest.mark.parametrize(("is_shared", "expected_count"), [(False, 1), (True, 2)])
def test_mapping_is_shared_by_tables_with_equal_columns(workspace, read_tables, is_shared, expected_count):
    headers = ["Frage,Soll,Ist"] * 2
    failure = read_tables(headers)
    assert isinstance(failure, ReadFailure)
    assert "all 2 tables" in render_options_form(failure, ReadOptions())
    options = parse_options_form(build_form(0, GERMAN_COLUMNS, is_shared), ReadOptions(), failure.tables)
    audit = workspace.open(read_tables(headers, options).audit_id)
    assert len(audit.info().models) == expected_count
    [origin] = audit.list_origins()
    assert parse_read_options(InputRecord(**origin).options, None) == options


def test_every_table_has_preview_after_error_in_first(read_tables):
    failure = read_tables(["question,Soll,output", "question,gold,output"])
    assert {label: preview.is_complete for label, preview in failure.tables.items()} == {
        "model0.csv": False,
        "model1.csv": True,
    }


def test_partly_mapped_table_is_not_skipped(read_tables):
    headers = ["question,gold,output", "Frage,Soll,Ist"]
    assert isinstance(read_tables(headers), Draft)
    failure = read_tables(headers, ReadOptions(file_columns={"model1.csv": {"question": "Frage"}}))
    assert failure.error.location.startswith("model1.csv")


def test_column_of_another_field_is_refused(read_tables):
    tables = read_tables(["question,gold,output"]).tables
    with pytest.raises(RecountError, match="`gold` is chosen for reference and output"):
        parse_options_form(build_form(0, {"output": "gold"}), ReadOptions(), tables)
    swapped = {"reference": "output", "output": "gold"}
    assert parse_options_form(build_form(0, swapped), ReadOptions(), tables).file_columns == {
        "model0.csv": swapped
    }
