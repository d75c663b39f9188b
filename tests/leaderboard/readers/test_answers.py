import json
import tracemalloc

import pytest

from judge.rules.reference import strip_worked_solution
from judge.types import Answer, AnswerType, FinishReason, Kind, Question, Tolerance
from leaderboard.readers import IndexBaseError, ReadError, build_native_record, parse_columns, read_answers

ROW = {"question": "Capital of France?", "reference": "Paris", "output": "Paris."}


@pytest.mark.parametrize(
    "name", ["all.jsonl", "all.jsonl.gz", "all.json", "all.parquet", "all.csv", "all.xlsx"]
)
def test_native_record_round_trips(read_files, name):
    question = Question(
        "Pick.", ("B", "two"), ("one", "two"), "A passage.", Kind.CHOICE, Tolerance.from_text("5%")
    )
    answer = Answer("m", "t", "007", question, "B\nsurely", 0.5, False, FinishReason.LENGTH)
    assert read_files({name: [build_native_record(answer)]}).answers == [answer]


def test_model_defaults_to_file_name_and_id_to_question_hash(read_files):
    first, second = read_files({"gpt-4.1.jsonl.gz": [ROW], "llama.jsonl": [ROW]}).answers
    assert (first.model, second.model, first.task) == ("gpt-4.1", "llama", "default")
    assert first.id == second.id
    assert first.question is second.question


def test_different_choices_produce_different_ids(read_files):
    rows = [ROW | {"choices": ["Paris", "Rome"]}, ROW | {"choices": ["Paris", "Oslo"]}]
    assert len({answer.id for answer in read_files({"m.jsonl": rows}).answers}) == 2


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        (18, ("18",)),
        (18.0, ("18",)),
        (0, ("0",)),
        (1e-7, ("0.0000001",)),
        (2**70 + 1, ("1180591620717411303425",)),
        ([2**70 + 1, -(2**63) - 1], ("1180591620717411303425", "-9223372036854775809")),
        (False, ("False",)),
        (["NA", " NA", "", None, 7], ("NA", "7")),
        ("['Hi', 'Hi']", ("['Hi', 'Hi']",)),
        ({"text": ["a", "b"], "answer_start": [1, 2]}, ("a", "b")),
    ],
)
def test_reference_values_are_normalized(read_files, reference, expected):
    files = {"m.jsonl": [ROW | {"reference": reference}]}
    assert read_files(files).answers[0].question.references == expected


@pytest.mark.parametrize(
    ("solution", "expected"),
    [
        ("4 - 13 = -9\n#### -9", "-9"),
        ("Half of the pie is left, so $\\boxed{\\frac{1}{2}}$.", "\\frac{1}{2}"),
        ("He buys 3 packs of 40. The answer is 1.5.", "1.5"),
        ("The two roots are $\\boxed{1}$ and $\\boxed{2}$.", None),
        ("x = \\boxed{3}", None),
        ("The answer is blowing in the wind", None),
    ],
)
def test_worked_solution_is_reduced_to_final_answer(solution, expected):
    assert strip_worked_solution(solution) == (expected or solution)


def test_null_and_nan_outputs_are_empty(read_files):
    answers = read_files({"m.jsonl": [ROW | {"output": None}, ROW | {"output": float("nan")}]}).answers
    assert [answer.output for answer in answers] == ["", ""]


def test_nul_and_lone_surrogate_are_sanitized(read_files):
    (answer,) = read_files({"m.jsonl": [ROW | {"output": "a\0b\ud83dé", "model": "m\ud83d"}]}).answers
    assert (answer.output, answer.model) == ("a bé", "m")


def test_unicode_line_separator_does_not_end_line(read_files):
    line = json.dumps(ROW | {"output": "a\u2028b\x85c"}, ensure_ascii=False)
    assert read_files({"m.jsonl": line}).answers[0].output == "a\u2028b\x85c"


def test_output_list_expands_to_repeated_answers(read_files):
    files = {"m.jsonl": [ROW | {"output": ["Paris", "Rome"], "reported": [True, False]}]}
    answers = read_files(files).answers
    assert [(answer.output, answer.reported) for answer in answers] == [("Paris", True), ("Rome", False)]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        ({"kind": "trailing-zeros"}, Kind.TEXT),
        ({"kind": ["x"]}, Kind.TEXT),
        ({"kind": "math"}, Kind.MATH),
        ({"answer_kind": "Choice", "kind": "math"}, Kind.CHOICE),
    ],
)
def test_row_kind_overrides_kind_option(read_files, extra, expected):
    assert read_files({"m.jsonl": [ROW | extra]}, kind=Kind.TEXT).answers[0].question.kind is expected


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"question": "q", "refer', "not valid JSON"),
        ("[1, 2]", "one JSON object"),
        ('{"question": "q", "reference": "r", "answer": "a"}', "no output"),
        ('{"question": "q", "output": "o"}', "no reference"),
        (json.dumps(ROW | {"reference": " "}), "reference is blank"),
        (json.dumps(ROW | {"reported": 7}), "from 0 to 1, not 7"),
        (json.dumps(ROW | {"label": 0.5}), "true or false"),
        (json.dumps(ROW | {"answer_kind": "essay"}), "one of choice, math, text, quantity"),
        (json.dumps(ROW | {"model": " "}), "name is blank"),
        (json.dumps(ROW | {"output": ["a", "b"], "label": True}), "must list 2"),
        (json.dumps(ROW | {"output": {"api_key": "sk-1"}}), "keys ['api_key']."),
    ],
)
def test_invalid_line_reports_location_and_reason(read_error, line, reason):
    message = read_error({"m.jsonl": f"{json.dumps(ROW)}\n\n{line}\n"})
    assert message.startswith("m.jsonl, line 3: ")
    assert reason in message


def test_id_collision_reports_both_locations(read_error):
    rows = [
        {"id": 1, "question": f"What is 2 + {number}?", "reference": 2 + number, "output": ""}
        for number in (2, 3)
    ]
    message = read_error({"a.jsonl": rows[:1], "b.jsonl": rows[1:]})
    assert all(part in message for part in ("a.jsonl, line 1", "b.jsonl, line 1", "2 + 2", "2 + 3"))


def test_id_allows_template_and_reference_changes(read_files):
    changes = [{}, {"question": "[INST] Capital of France? [/INST]"}, {"reference": "Lutetia"}]
    reader = read_files({"m.jsonl": [ROW | {"id": 1} | change for change in changes]})
    references = [answer.question.references for answer in reader.answers]
    assert references == [("Paris",), ("Paris",), ("Lutetia",)]
    assert "reference differs" in reader.notes[0]


def test_row_number_ids_add_note(read_files):
    rows = [ROW | {"id": number, "model": model} for number, model in enumerate("ab")]
    assert "no column to `id`" in read_files({"all.jsonl": rows}).notes[0]
    assert len({answer.id for answer in read_files({"all.jsonl": rows}, columns={"id": ""}).answers}) == 1


def test_row_number_note_requires_questions_and_several_models(read_files):
    assert read_files({"m.jsonl": [ROW | {"id": number} for number in range(2)]}).notes == []
    rows = [
        {"model": model, "id": index, "reference": "A", "output": "A"} for model in "ab" for index in range(2)
    ]
    assert not any("no column to `id`" in note for note in read_files({"all.jsonl": rows}).notes)


def build_choice_files(references, choices=("x", "y", "z")):
    rows = [
        {"question": f"q{index}", "reference": value, "choices": choices}
        for index, value in enumerate(references)
    ]
    return {"m.jsonl": [row | {"output": ""} for row in rows]}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (build_choice_files([1, 0]), "B) y"),
        (build_choice_files([1, 3]), "A) x"),
        (build_choice_files([1, 2], ["2", "1", "5"]), "1"),
        (build_choice_files([1, 0], ["2", "5", "1"]), "B) 5"),
        (build_choice_files([40, 50], ["30", "40", "50"]), "40"),
    ],
)
def test_numeric_reference_is_inferred_from_whole_task(read_files, files, expected):
    assert read_files(files).answers[0].question.references == (expected,)


def test_ambiguous_option_numbers_require_index_base(read_files, read_error):
    with pytest.raises(IndexBaseError, match="index_base"):
        read_files(build_choice_files([1, 2]))
    assert read_files(build_choice_files([1, 2]), index_base=1).answers[1].question.references == ("B) y",)
    assert "no option 3 among 3" in read_error(build_choice_files([3]), index_base=0)


def test_name_overrides_cannot_merge_models(read_files, read_error):
    (answer,) = read_files({"predictions.jsonl": [ROW]}, model="mine", task="geo").answers
    assert (answer.model, answer.task) == ("mine", "geo")
    assert "would merge a and b" in read_error({"a.jsonl": [ROW], "b.jsonl": [ROW]}, model="mine")


def test_names_differing_in_case_add_note(read_files):
    reader = read_files({"all.jsonl": [ROW | {"model": "GPT-4"}, ROW | {"model": "gpt-4"}]})
    assert reader.notes[0].startswith("GPT-4 and gpt-4: ")


def test_parse_columns_splits_assignments():
    assert parse_columns(["Output=Model Answer", "label="]) == {"output": "Model Answer", "label": ""}
    with pytest.raises(ReadError, match="FIELD=NAME"):
        parse_columns(["answer"])


def test_memory_does_not_grow_with_row_count(write_files):
    rows = [
        ROW | {"id": index % 10, "model": f"m{index // 10 % 5}", "output": f"{index:01000}"}
        for index in range(5000)
    ]
    reader = read_answers([write_files({"all.jsonl.gz": rows})])
    tracemalloc.start()
    answer_count = sum(1 for _ in reader)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert answer_count == 5000
    assert peak_bytes < 1_000_000


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"finish_reason": "MAX_TOKENS"}, ["length", "length"]),
        ({"stop_reason": ["end_turn", "length"]}, ["stop", "length"]),
        ({"finish_reason": "content_filter"}, [None, None]),
        ({"stop_reason": 128009}, [None, None]),
    ],
)
def test_finish_reason_is_normalized_for_each_repeat(read_files, fields, expected):
    answers = read_files({"m.jsonl": [ROW | {"output": ["a", "b"]} | fields]}).answers
    assert [answer.finish_reason for answer in answers] == expected


def test_row_kind_and_tolerance_override_the_options(read_files):
    rows = [ROW | {"id": 1, "answer_kind": "Date", "tolerance": 0}, ROW | {"id": 2}]
    answers = read_files(
        {"m.jsonl": rows}, kind=AnswerType.NAME, tolerance=Tolerance.from_text("10%")
    ).answers
    assert [(answer.question.kind, str(answer.question.tolerance)) for answer in answers] == [
        ("date", "0"),
        ("name", "10%"),
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"tolerance": -1}, "non-negative number"), ({"finish_reason": ["stop", "stop"]}, "has 2 values")],
)
def test_invalid_tolerance_or_finish_reason_is_rejected(read_error, fields, message):
    assert message in read_error({"m.jsonl": [ROW | fields]})
