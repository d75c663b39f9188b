import pytest

OUTPUTS = {"m.csv": [["id", "answer"], ["2", "Rome"], ["1", "Paris"]]}
REFERENCES = [
    {"qid": 1, "question": "France?", "answer": "Paris"},
    {"qid": 2, "question": "Spain?", "answer": "Madrid"},
]


def list_joined_fields(reader):
    return [(answer.question.text, *answer.question.references, answer.output) for answer in reader.answers]


def test_references_and_questions_are_joined_by_id(read_files):
    reader = read_files(OUTPUTS, references={"gold.jsonl": REFERENCES})
    assert list_joined_fields(reader) == [("Spain?", "Madrid", "Rome"), ("France?", "Paris", "Paris")]


def test_join_falls_back_to_question_text(read_files):
    files = {"m.jsonl": [{"prompt": "Spain? ", "output": "Rome"}]}
    reader = read_files(files, references={"gold.jsonl": REFERENCES})
    assert reader.answers[0].question.references == ("Madrid",)


def test_join_by_id_is_scoped_to_task(read_files):
    references = [row | {"qid": 1, "task": task} for row, task in zip(REFERENCES, "ab", strict=True)]
    files = {"m.jsonl": [{"id": 1, "task": "b", "output": "Rome"}]}
    reader = read_files(files, references={"gold.jsonl": references})
    assert list_joined_fields(reader) == [("Spain?", "Madrid", "Rome")]


@pytest.mark.parametrize(
    ("references", "reason"),
    [
        (REFERENCES[:1], "m.csv, line 2: id '2' is not in gold.jsonl"),
        (
            [*REFERENCES, REFERENCES[1] | {"answer": "Toledo"}],
            "two references: gold.jsonl, line 2 and gold.jsonl, line 3",
        ),
        ([{"question": "q", "answer": "r"}] * 3, "from 0 or from 1"),
    ],
)
def test_missing_or_ambiguous_join_is_rejected(read_error, references, reason):
    assert reason in read_error(OUTPUTS, references={"gold.jsonl": references})


def test_batch_joins_by_row_number_and_retains_failed_requests(read_files, build_log):
    references = {"gold.csv": [["question", "answer"], ["6*7?", "42"], ["1+1?", "2"]]}
    reader = read_files(build_log("batch"), references=references)
    assert list_joined_fields(reader) == [("6*7?", "42", "It is 42."), ("1+1?", "2", "")]
    assert any("requests failed" in note for note in reader.notes)


def test_missing_references_error_names_references_option(read_error, build_log):
    assert "set references" in read_error(build_log("batch"))
    assert "set references" in read_error({"m.jsonl": [{"question": "q", "output": "o"}]})


def test_reference_of_another_task_is_not_joined(read_files, read_error):
    references = {"gold.jsonl": [REFERENCES[0] | {"task": "geo"}]}
    row = {"id": 1, "task": "sums", "output": "0"}
    assert "under the task 'geo', not 'sums'" in read_error({"m.jsonl": [row]}, references=references)
    files = {"m.jsonl": [row | {"reference": 0}]}
    assert list_joined_fields(read_files(files, references=references)) == [("", "0", "0")]
    files = {"m.jsonl": [row]}
    assert list_joined_fields(read_files(files, references=references, columns={"task": ""}))[0][1] == "Paris"


@pytest.mark.parametrize(("question", "has_note"), [("Spain?", True), ("Q: France? A:", False)])
def test_id_joining_different_question_adds_note(read_files, question, has_note):
    files = {"m.jsonl": [{"id": 1, "question": question, "output": "o"}]}
    reader = read_files(files, references={"gold.jsonl": REFERENCES})
    assert any("question" in note and "joined" in note for note in reader.notes) == has_note


@pytest.mark.parametrize(("name", "position"), [("a.csv", "line 3"), ("a.xlsx", "row 3")])
def test_spreadsheet_error_in_reference_is_rejected(read_error, name, position):
    files = {name: [["id", "reference", "output"], ["1", "Paris", "o"], ["2", "#N/A", "o"]]}
    expected = f"{name}, {position}: the reference is the spreadsheet error #N/A"
    assert read_error(files).startswith(expected)
    assert read_error(OUTPUTS, references=files).startswith(expected)
