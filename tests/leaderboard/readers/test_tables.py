import csv
import io
import json
from datetime import datetime, time

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaderboard.readers import ColumnsError, ReadError, ReadOptions, read_answers, read_rows

ROWS = [
    {
        "model": "m",
        "id": "007",
        "question": 'Say "it"; now, please',
        "reference": "1.10",
        "output": "é\nNone",
    },
    {"model": "m", "id": "8", "question": "Sodium?", "reference": "NA", "output": ""},
    {"model": "m", "id": "9", "question": "Python's null?", "reference": "None", "output": "=1+1"},
]
GRID = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]
LAYOUTS = {
    "plain": GRID,
    "title": [["Results; model answers, March"], ["Model", "m"], [], *GRID],
    "blank rows": [GRID[0], [], GRID[1], [""] * 5, *GRID[2:], [], []],
    "header case": [[" Model", "ID", "QUESTION", "Reference ", "Output"], *GRID[1:]],
    "index column": [[index or "", *row] for index, row in enumerate(GRID)],
    "repeated header": [*GRID[:2], GRID[0], *GRID[2:]],
    "joined files": [*GRID[:2], ["\ufeffModel", *GRID[0][1:]], *GRID[2:]],
}


def format_csv(grid, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(grid)
    return text.getvalue()


@pytest.fixture(scope="module")
def expected_answers(read_files):
    answers = read_files({"a.jsonl": ROWS}).answers
    assert [answer.question.references[0] for answer in answers] == ["1.10", "NA", "None"]
    return answers


@pytest.mark.parametrize("layout", LAYOUTS)
def test_xlsx_matches_jsonl(read_files, expected_answers, layout):
    assert read_files({"a.xlsx": LAYOUTS[layout]}).answers == expected_answers


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv_with_bom_and_crlf_matches_jsonl(read_files, expected_answers, layout, delimiter):
    text = format_csv(LAYOUTS[layout], delimiter=delimiter, lineterminator="\n").replace("\n", "\r\n")
    assert read_files({"a.csv": "\ufeff" + text}).answers == expected_answers


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.jsonl",
            "\ufeff" + "\r\n\r\n".join(json.dumps({key.upper(): row[key] for key in row}) for row in ROWS),
        ),
        ("a.json", "\n".join(map(json.dumps, ROWS))),
        ("a.jsonl", json.dumps(ROWS)),
        ("a.json", {"created": "today", "results": ROWS}),
        ("a.json", {name: [row[name] for row in ROWS] for name in ROWS[0]}),
        ("a.json", {name: dict(enumerate(row[name] for row in ROWS)) for name in ROWS[0]}),
        ("a.json", {row["id"]: {name: row[name] for name in row if name != "id"} for row in ROWS}),
        ("a.tsv.gz", ROWS),
        ("a.parquet", ROWS),
    ],
)
def test_other_formats_match_jsonl(read_files, expected_answers, name, content):
    assert read_files({name: content}).answers == expected_answers


@pytest.mark.slow
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")), st.sampled_from(",;\t"))
def test_arbitrary_output_round_trips_through_csv(read_files, output, delimiter):
    text = format_csv([["question", "reference", "output"], ["q", "r", output]], delimiter=delimiter)
    assert [answer.output for answer in read_files({"a.csv": text}).answers] == [output]


def test_csv_field_size_limit_is_restored(read_files):
    limit = csv.field_size_limit()
    assert len(read_files({"a.csv": [ROWS[0] | {"output": "o" * (limit + 1)}]}).answers[0].output) > limit
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    "names",
    [
        ("Prompt", "Ground Truth", "modelResponse"),
        ("problem", "gold", "prediction"),
        ("input", "answer", "completion"),
        ("query", "target", "Answer"),
    ],
)
def test_common_column_names_are_recognized(read_files, names):
    (answer,) = read_files({"a.csv": [names, ["q", "r", "o"]]}).answers
    assert (answer.question.text, answer.question.references, answer.output) == ("q", ("r",), "o")


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_chat_messages_are_parsed_from_last_turn(read_files, name):
    turns = [("system", "Be brief."), ("user", "1+1?"), ("assistant", "2"), ("user", "q"), ("assistant", "o")]
    messages = [{"role": role, "content": text} for role, text in turns]
    (answer,) = read_files({name: [{"messages": messages, "ideal": "r"}]}).answers
    assert (answer.question.text, answer.output) == ("q", "o")


def test_ambiguous_column_error_has_preview_and_hints(read_files):
    files = {
        "a.jsonl": [{"question": "q", "answer": "x", "text": "y", "api_key": "sk-1", "cfg": {"k": "sk-2"}}]
    }
    with pytest.raises(ColumnsError, match=r"`answer` could be.*columns to 'reference=NAME'") as exc_info:
        read_files(files)
    assert exc_info.value.preview.column_names == ("question", "answer", "text", "api_key", "cfg", "cfg.k")
    assert exc_info.value.preview.mapped_columns == {"question": "question"}
    assert exc_info.value.preview.rows[0]["text"] == "y"
    assert "sk-" not in str(exc_info.value.preview)
    assert read_files(files, columns={"output": "TEXT"}).answers[0].question.references == ("x",)


def test_two_output_columns_are_rejected(read_error):
    grid = [["question", "gold", "response", "prediction"], ["q", "r", "It is r.", "r"]]
    assert "`response` and `prediction` could each be the output" in read_error({"a.csv": grid})


def test_explicit_column_missing_from_all_files_is_rejected(read_error):
    assert "no column `gold`" in read_error({"a.jsonl": ROWS}, columns={"reference": "gold"})


def test_explicit_columns_locate_header_and_nested_values(read_files):
    columns = {"question": "Frage", "reference": "Lösung", "output": "Antwort"}
    grid = [["a", "very", "wide", "title"], ["Frage", "Lösung", "Antwort"], ["q", "r", "o"]]
    assert read_files({"a.csv": grid}, columns=columns).answers[0].output == "o"
    row = {"question": "q", "reference": "r", "reply": {"texts": ["o"]}}
    assert read_files({"a.jsonl": [row]}, columns={"output": "reply.texts.0"}).answers[0].output == "o"


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("['a', \"b's\"]", ("a", "b's")),
        ("['a b' 'c'\n \"d' 'e\"]", ("a b", "c", "d' 'e")),
        ("[2, 4]", ("[2, 4]",)),
        ("[a, b]", ("[a, b]",)),
    ],
)
def test_string_list_literal_is_parsed_as_aliases(read_files, cell, expected):
    (answer,) = read_files({"a.csv": [["question", "reference", "output"], ["q", cell, "o"]]}).answers
    assert answer.question.references == expected


@pytest.mark.parametrize("title", ["", "\n", "My results\n"])
def test_csv_spaces_after_delimiters_are_skipped(read_files, title):
    files = {"a.csv": title + 'question, reference, output\nq, "Paris", "Paris, France"\n'}
    (answer,) = read_files(files).answers
    assert (answer.question.references, answer.output) == (("Paris",), "Paris, France")


def test_option_columns_are_parsed_as_choices(read_files):
    grid = [["question", "A", "B", "C", "answer", "output"], ["q", "x", "y", "", "B", "o"]]
    assert read_files({"a.csv": grid}).answers[0].question.choices == ("x", "y")


def test_operands_and_settings_are_not_options(read_files, read_error):
    row = {"question": "3 + 4?", "a": 3, "b": 4, "answer": 7, "response": "7", "context": ["One.", "Two."]}
    question = read_files({"a.jsonl": [row]}).answers[0].question
    assert (question.choices, question.context) == ((), "One.\n\nTwo.")
    assert "columns to 'choices='" in read_error({"a.jsonl": [row | {"options": {"temperature": 0}}]})


def test_verdict_words_and_numbers_are_parsed(read_files):
    cells = {"TRUE": True, "no": False, "1": 1, "0,5": 0.5, "25%": 0.25, "": None, "N/A": None}
    grid = [["question", "reference", "output", "is_correct"], *(["q", "r", "o", cell] for cell in cells)]
    assert [answer.reported for answer in read_files({"a.csv": grid}).answers] == list(cells.values())


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('question,reference,output\nq,r,"a\nb"\nq,1,000,o\n', "line 4: the row has 4 cells"),
        ("question,reference,output\nq,r\n", "line 2: the row has 2 cells"),
        ('question,reference,output\nq,r,o\nq,r,"open\nq,r,o\n', "line 3: a quoted cell is malformed"),
        ("question,reference,output,output\nq,r,a,b\n", "two columns are named 'output'"),
        ("question,reference,output\nq,r,é\n".encode("cp1252"), "not UTF-8"),
        ("question,reference,output\n", "no rows"),
        ("question,reference,output\nq,r,o\nquestion,output,reference\n", "line 3: the header is repeated"),
    ],
)
def test_malformed_csv_is_rejected(read_error, text, reason):
    assert reason in read_error({"a.csv": text})


def build_workbook(value, number_format):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["question", "reference", "output"])
    workbook.active.append(["q", value, "o"])
    workbook.active["B2"].number_format = number_format
    workbook.save(buffer)
    return {"a.xlsx": buffer.getvalue()}


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (3.14159, "0.00", "3.14159"),
        (0.07, "0%", "7%"),
        (18.0, "General", "18"),
        (datetime(1969, 7, 20), "yyyy-mm-dd", "1969-07-20"),
        (datetime(1969, 7, 1), "mmm-yy", "July 1969"),
        (time(9, 30), "h:mm", "9:30"),
        (time(15, 30), "h:mm AM/PM", "3:30 PM"),
        (time(9, 30, 5), "hh:mm:ss", "09:30:05"),
    ],
)
def test_xlsx_cell_is_read_as_displayed(read_files, value, number_format, expected):
    assert read_files(build_workbook(value, number_format)).answers[0].question.references == (expected,)


def test_xlsx_fraction_converted_to_date_is_rejected(read_error):
    assert "row 2: cell B2 contains a date" in read_error(build_workbook(datetime(2025, 3, 4), "d-mmm"))


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_spreadsheet_data_loss_in_output_adds_note(read_files, name):
    grid = [["question", "reference", "output"], ["q", "r", "#N/A"], ["p", "r", "o" * 32_767]]
    error, truncation = read_files({name: grid}).notes
    assert "2: the output is a spreadsheet error" in error
    assert "3: the output has 32,767 characters" in truncation


def test_sheets_are_models_and_unrelated_sheets_are_skipped(read_files):
    sheet = [["question", "reference", "output"], ["q", "r", "o"]]
    reader = read_files({"a.xlsx": {"Notes": [["Made in March"], ["by me"]], "gpt": sheet, "llama": sheet}})
    assert [answer.model for answer in reader.answers] == ["gpt", "llama"]
    assert [skipped.name for skipped in reader.skipped] == ["a.xlsx, sheet Notes"]


def test_read_rows_returns_all_columns_and_line_numbers(write_files):
    directory = write_files({"a.csv": 'My ratings, March, final\n\ntext,score\n"a\nb",3\nc,4\n'})
    rows = list(read_rows(directory / "a.csv", header=("text", "score")))
    assert rows == [(4, {"text": "a\nb", "score": "3"}), (6, {"text": "c", "score": "4"})]


@pytest.mark.slow
def test_hub_dataset_is_read(write_files, monkeypatch, tmp_path):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    row = {"prompt": "q", "gold": "r", "response": "o"}
    name = str(write_files({"train.jsonl": [row, row], "test.jsonl": [row]}))
    (answer,) = read_answers([], ReadOptions(dataset=name, dataset_split="test"))
    assert (answer.model, answer.output) == ("results", "o")
    with pytest.raises(ReadError, match=r"train, test.*dataset_split"):
        list(read_answers([], ReadOptions(dataset=name)))
    with pytest.raises(ReadError, match="cannot be loaded"):
        list(read_answers([], ReadOptions(dataset=name, dataset_config="absent")))


def test_alpaca_question_joins_instruction_and_input(read_files):
    rows = [
        {"instruction": "Name the capital.", "input": country, "reference": "Paris", "output": "Paris"}
        for country in ("France", "The French Republic", "")
    ]
    files = {"m.json": rows}
    assert [answer.question.text for answer in read_files(files).answers] == [
        "Name the capital.\n\nFrance",
        "Name the capital.\n\nThe French Republic",
        "Name the capital.",
    ]
    reader = read_files({"m.json": rows}, columns={"question": "instruction"})
    assert {answer.question.text for answer in reader.answers} == {"Name the capital."}


def test_parquet_float32_reference_has_no_rounding_error(read_files):
    frame = pd.DataFrame({"question": ["A tenth?", "Half of 36?"], "reference": [0.1, 18], "output": "0.1"})
    reader = read_files({"m.parquet": frame.astype({"reference": "float32"}).to_parquet()})
    assert [answer.question.references for answer in reader.answers] == [("0.1",), ("18",)]


@pytest.mark.parametrize(("column", "value"), [("label", "B"), ("correct", "Paris"), ("options", "greedy")])
def test_mismatched_column_raises_columns_error(read_files, column, value):
    files = {"m.csv": [{"question": "Capital?", "reference": "Paris", "output": "Paris", column: value}]}
    with pytest.raises(ColumnsError) as exc_info:
        read_files(files)
    assert exc_info.value.preview.rows[0][column] == value
    [field] = [field for field, name in exc_info.value.preview.mapped_columns.items() if name == column]
    assert [(hint.option, hint.value) for hint in exc_info.value.hints] == [("columns", f"{field}=")]
    assert len(read_files(files, columns={field: ""}).answers) == 1
