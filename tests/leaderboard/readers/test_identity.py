"""Rows that share a question, an answer or a task: retries, duplicates, reused ids and spellings."""

import pytest

from judge.types import Question
from leaderboard.readers.identity import is_same_question


def build_row(number, output="Paris", **fields):
    row = {"model": "a", "task": "t", "id": number, "question": f"Town {number}?", "reference": "Paris"}
    return row | {"output": output} | fields


def list_outputs(reader):
    return sorted((answer.id, answer.output) for answer in reader.answers)


@pytest.mark.parametrize("spelling", ["GSM8K ", "ｇｓｍ８ｋ", "gsm 8k", "gsm8k\u200b"])
def test_task_spellings_resolve_to_one_task(read_files, spelling):
    reader = read_files({"all.jsonl": [build_row(0, task="gsm8k"), build_row(1, task=spelling)]})
    assert [answer.task for answer in reader.answers] == ["gsm8k", "gsm8k"]
    assert "read as 'gsm8k'" in reader.notes[0]


FAILED_RUN = [build_row(0, None), build_row(1), build_row(2, None)]


@pytest.mark.parametrize(
    "files",
    [
        {"all.jsonl": [*FAILED_RUN, build_row(0, None), build_row(0)]},
        {"all.csv": [*FAILED_RUN, build_row(0)]},
        {"retries.jsonl": [build_row(0)], "run.jsonl": FAILED_RUN},
    ],
)
def test_retry_replaces_failed_request(read_files, files):
    reader = read_files(files)
    assert list_outputs(reader) == [("0", "Paris"), ("1", "Paris"), ("2", "")]
    assert any("were retried" in note for note in reader.notes)


@pytest.mark.parametrize(
    "rows",
    [
        [build_row(0, None), build_row(0), build_row(1), build_row(1)],
        [build_row(0, ""), build_row(0)],
        [build_row(0, [None, "Paris"])],
        [build_row(0, None), build_row(0, model="b")],
    ],
)
def test_empty_output_without_retry_is_retained(read_files, rows):
    assert ("0", "") in list_outputs(read_files({"all.jsonl": rows}))


def test_retry_batch_joins_original_run(read_files, build_log):
    successful_record, failed_record = build_log("batch")["batch.jsonl"]
    files = {
        "a.jsonl": [successful_record | {"custom_id": "q-1"}, failed_record | {"custom_id": "q-0"}],
        "b.jsonl": [successful_record | {"id": "r3"}],
    }
    references = [{"id": name, "question": name, "reference": "42"} for name in ("q-0", "q-1")]
    answers = read_files(files, references={"gold.jsonl": references}).answers
    assert [(answer.model, answer.output) for answer in answers] == [("acme/small", "It is 42.")] * 2


SCORED_ROWS = [build_row(0, reported=False), build_row(0, model="b", reported=True)]


@pytest.mark.parametrize(
    ("name", "duplicate_rows", "expected"),
    [
        ("z.jsonl", [build_row(0, label=True), build_row(0, model="b", label=False)], [True, False]),
        ("z.csv", [build_row(0, model="b", label=False), build_row(0, label=True)], [True, False]),
        ("a.jsonl", [build_row(0, model="b", label=False)], [None, False]),
    ],
)
def test_duplicate_tables_merge_verdicts(read_files, name, duplicate_rows, expected):
    answers = read_files({"run.jsonl": SCORED_ROWS, name: duplicate_rows}).answers
    assert [answer.reported for answer in answers] == [False, True]
    assert [answer.label for answer in answers] == expected


@pytest.mark.parametrize("change", [{"label": False}, {"reference": "Rome"}])
def test_conflicting_duplicates_are_rejected(read_error, change):
    row = build_row(0, label=True)
    message = read_error({"a.jsonl": [row], "b.jsonl": [row | change]})
    assert all(part in message for part in ("a.jsonl, line 1", "b.jsonl, line 1", *change))


def test_id_collision_within_template_quotes_both_questions(read_error):
    questions = [f"Is {number} a prime number? Answer yes or no." for number in (4, 504)]
    message = read_error({"all.jsonl": [build_row(4, question=question) for question in questions]})
    assert all(question in message for question in questions)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Is Paris in France? Answer yes or no.", "Is Lyon in France? Answer yes or no.", False),
        ("Great film. Is it positive?", "Loved it. Is it positive?", False),
        (
            "Be honest. Answer whether Paris is in France.",
            "Be honest. Answer whether Lyon is in France.",
            False,
        ),
        ("Paris: is it in France?", "Lyon: is it in France?", False),
        ("What is 2 + 2", "What is 2 + 2 * 1", False),
        ("Is (2 + 3) * 4 even?", "Is 2 + 3 * 4 even?", False),
        ("Which is odd?\nA) 1\nB) 2", "Which is odd?\nA) 3\nB) 4", False),
        ("It rains. It is wet. True?", "It is wet. It rains. True?", False),
        ("法国的首都是巴黎吗？", "法国的首都是里昂吗？", False),
        ("Q: Is 4 prime?\nA:", "Question: Is 4 prime?\nAnswer:", True),
        ("Solve the problem.\nIs 4 prime?", "Is 4 prime? Think step by step.", True),
        ("<|im_start|>user\nIs 4 prime?<|im_end|>", "[INST] Is 4 prime? [/INST]", True),
        ("Q: Is 3 prime?\nA: yes\n\nQ: Is 4 prime?\nA:", "Is 4 prime?", True),
        ("Which is odd?\nA) 1\nB) 2", "Which is odd? (A) 1 (B) 2", True),
        ("What’s the capital?", "what's  the capital", True),
    ],
)
def test_is_same_question_ignores_only_templates(first, second, expected):
    assert is_same_question(Question(first, ("yes",)), Question(second, ("yes",))) is expected


@pytest.mark.parametrize(
    "fields",
    [
        ({"choices": ("x", "y")}, {"choices": ("p", "q")}),
        ({"context": "Cats purr."}, {"context": "Dogs bark."}),
    ],
)
def test_different_choices_or_context_are_different_questions(fields):
    assert not is_same_question(*(Question("Which is true?", ("A",), **values) for values in fields))


def test_id_of_different_question_is_rejoined_by_text(read_files):
    references = [
        {"id": 1, "question": "France?", "reference": "Paris"},
        {"id": 2, "question": "Spain?", "reference": "Madrid"},
    ]
    files = {"m.jsonl": [{"id": 1, "question": "Spain?", "output": "o"}]}
    reader = read_files(files, references={"gold.jsonl": references})
    assert reader.answers[0].question.references == ("Madrid",)


def test_reordered_steps_are_different_questions(read_files):
    steps = ["1. Turn left.\n2. Walk on.", "1. Walk on.\n2. Turn left."]
    rows = [{"question": f"Back at the start?\n{text}", "reference": "no", "output": "no"} for text in steps]
    assert len({answer.id for answer in read_files({"m.jsonl": rows}).answers}) == 2
