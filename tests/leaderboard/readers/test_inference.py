import pytest

from leaderboard.readers import ColumnsError, ReadError, ReadOptions, read_answers
from tests.manual import find_code_blocks


def build_rows(count=3, **columns):
    return [
        {"id": index, "question": f"What is {index} + 7?", "gold": index + 7, "response": "It is 7."}
        | columns
        for index in range(count)
    ]


@pytest.fixture
def read(write_files):
    def read_files(files, **options):
        reader = read_answers([write_files(files)], ReadOptions(**options))
        return list(reader), reader.notes

    return read_files


def get_runs(answers):
    return sorted({(answer.model, answer.task) for answer in answers})


def test_summary_line_and_nested_fields(read):
    judge = {"is_correct": True, "model": "grader", "response": "A"}
    rows = build_rows(model_config={"name": "alpha"}, judge=judge)
    rows[0]["judge"], rows[2]["judge"] = None, {"error": "timeout"}
    answers, notes = read({"20261201_125000.jsonl": [{"summary": {"total": 3, "accuracy": 0.5}}, *rows]})
    assert [(answer.model, answer.output, answer.reported) for answer in answers] == [
        ("alpha", "It is 7.", reported) for reported in (None, True, None)
    ]
    assert "summary record" in notes[0] and "`judge.is_correct` as reported" in notes[1]


@pytest.mark.parametrize(
    "header", [{"model": "alpha"}, {"judge_config": {"name": "grader"}, "model_config": {"name": "alpha"}}]
)
def test_summary_names_the_model(read, header):
    for files in ({"run.jsonl": [header, *build_rows()]}, {"run.json": header | {"results": build_rows()}}):
        assert get_runs(read(files)[0]) == [("alpha", "default")]


def test_only_the_first_and_last_records_can_be_summaries(read):
    assert len(read({"a.jsonl": [*build_rows(), {"accuracy": 0.5}]})[0]) == 3
    with pytest.raises(ReadError, match="line 4: this row has no output"):
        read({"a.jsonl": [*build_rows(), {"accuracy": 0.5}, *build_rows()]})
    with pytest.raises(ReadError, match="line 4: this row has no output"):
        read({"a.jsonl": [*build_rows(), {"id": 3, "error": "timeout"}]})


def test_rows_whose_fields_are_all_nested(read):
    row = {
        "item": {"id": "q1", "question": "1 + 1?", "answer": 2},
        "result": {"id": "request-9", "response": "2", "usage": {"input": 5, "output": 1}},
        "model": {"name": "alpha", "temperature": 0},
    }
    [answer], _ = read({"a.jsonl": [row]})
    assert (answer.model, answer.id, answer.question.references, answer.output) == (
        "alpha",
        "q1",
        ("2",),
        "2",
    )


def test_two_nested_verdicts_are_ambiguous(read):
    rows = build_rows(first={"correct": True}, second={"correct": False})
    assert read({"a.jsonl": rows})[0][0].reported is None
    assert read({"a.jsonl": rows}, columns={"reported": "second.correct"})[0][0].reported is False


@pytest.mark.parametrize(
    ("value", "expected_model"),
    [("alpha", "alpha"), ("GPT 4.1 (high)", "GPT 4.1 (high)"), ("You are helpful", "a"), ("Be brief.", "a")],
)
def test_system_column_is_the_model_unless_it_is_a_prompt(read, value, expected_model):
    assert get_runs(read({"a.csv": build_rows(System=value)})[0]) == [(expected_model, "default")]


@pytest.mark.parametrize(
    ("names", "expected_models"),
    [
        (["alpha/20261201_125000", "beta/20261202_125000"], ["alpha", "beta"]),
        (["alpha/sums/2026-12-01T12-50-00", "beta/sums/2026-12-02T12-50-00"], ["alpha", "beta"]),
        (["alpha/run_20261201_1250", "beta/run_20261202_1250"], ["alpha", "beta"]),
        (["a/20261201", "a/20261202", "b/20261203"], ["a/20261201", "a/20261202", "b"]),
        (["a/t/20261201", "a/t/20261202", "b/t/20261203"], ["a/20261201", "a/20261202", "b"]),
        (["x/gpt-2024-05-13", "x/gpt-2024-08-06"], ["gpt-2024-05-13", "gpt-2024-08-06"]),
    ],
)
def test_directory_names_the_model_of_a_timestamped_file(write_files, names, expected_models):
    directory = write_files({f"{name}.jsonl": build_rows(response=name) for name in names})
    for paths in ([directory], [directory / f"{name}.jsonl" for name in names]):
        assert get_runs(read_answers(paths)) == [(model, "default") for model in expected_models]


@pytest.mark.parametrize(
    ("columns", "expected_column"),
    [
        ({"pred": "7", "model_output": "0 + 7 = 7, so it is 7."}, "model_output"),
        ({"extracted": "7", "run": {"text": "0 + 7 = 7, so it is 7."}}, "run.text"),
    ],
)
def test_hint_suggests_the_raw_response(read, columns, expected_column):
    with pytest.raises(ColumnsError) as raised:
        read(
            {
                "a.jsonl": [
                    {"question": "0 + 7?", "gold": 7, "generation" if "pred" in columns else "x": ""}
                    | columns
                ]
            }
        )
    assert raised.value.hints[0].value == f"output={expected_column}"
    assert expected_column in raised.value.preview.column_names


def test_extracted_output_gets_a_note(read):
    _, notes = read({"a.jsonl": [{"question": "0 + 7?", "gold": 7, "pred": "7", "text": "So it is 7."}]})
    assert any(
        "`pred` is read as the output, but appears to be extracted from `text`" in note for note in notes
    )


def test_other_columns_are_metadata_unless_long_or_secret(read):
    columns = {"subject": "sums", "level": 2.0, "notes": "x" * 500, "api_key": "k", "server": "https://u:p@h"}
    answers, _ = read({"a.jsonl": build_rows(1, **columns, metadata={"language": "en", "token": "t"})})
    assert answers[0].metadata == {"subject": "sums", "level": "2", "metadata.language": "en"}


def test_manual_example_is_read(read):
    example = next(block for block in find_code_blocks("inputs.md", "json") if "summary" in block)
    [answer], _ = read({"a.jsonl": example})
    assert (answer.model, answer.reported) == ("alpha", True)
