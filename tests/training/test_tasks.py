from dataclasses import replace

import pandas as pd
import pytest

from judge.errors import RecountError
from judge.types import Kind
from training.config import TaskConfig
from training.tasks import find_task, load_bundled_tasks, load_questions

ARC_ROW = {"question": "Q?", "choices": {"text": ["red", "blue"], "label": ["1", "2"]}, "answerKey": "2"}
GPQA_DISTRACTORS = {f"Incorrect Answer {number}": f"wrong {number}" for number in (1, 2, 3)}

# For each Hub data set: a synthetic row with its schema, and the expected reference.
SAMPLE_ROWS = {
    "arc_easy": (ARC_ROW, "blue"),
    "arc_challenge": (ARC_ROW, "blue"),
    "mmlu": ({"question": "Q?", "choices": ["red", "blue"], "answer": 1}, "blue"),
    "mmlu_pro": ({"question": "Q?", "options": ["red", "blue"], "answer": "B"}, "blue"),
    "gpqa": ({"Question": "Q?", "Correct Answer": "blue\n", **GPQA_DISTRACTORS}, "blue"),
    "truthfulqa": ({"question": "Q?", "mc1_targets": {"choices": ["blue", "red"], "labels": [1, 0]}}, "blue"),
    "squad_v2": ({"question": "Q?", "context": "P.", "answers": {"text": []}}, "unanswerable"),
    "hotpotqa": ({"question": "Q?", "context": {"sentences": [["P", "."]]}, "answer": "blue"}, "blue"),
    "drop": ({"question": "Q?", "passage": "P.", "answers_spans": {"spans": ["7", "7"]}}, "7"),
    "coqa": ({"story": "P.", "questions": {"input_text": ["Q?"]}, "answers": {"input_text": ["no"]}}, "no"),
    "gsm8k": ({"question": "Q?", "answer": "3 + 4 = 7\n#### 7"}, "7"),
    "math": ({"problem": "Q?", "solution": r"So $\boxed{\frac{1}{2}}$."}, r"\frac{1}{2}"),
    "asdiv": ({"body": "Q?", "question": "How many?", "answer": "7 (apples)"}, "7"),
    "aime24": ({"problem": "Q?", "solution": r"\boxed{007}"}, "007"),
    "aime25": ({"problem": "Q?", "answer": 70}, "70"),
}


def create_local_task(name, directory, rows):
    """Return the bundled task `name`, with a local `datasets` directory instead of the Hub."""
    task = find_task(name)
    pd.DataFrame(rows).to_parquet(directory / f"{task.split}.parquet")
    return replace(task, dataset=str(directory), subsets=())


@pytest.mark.parametrize("name", load_bundled_tasks())
def test_bundled_task_parses_row_of_its_schema(tmp_path, name):
    row, expected = SAMPLE_ROWS[name]
    [question] = load_questions(create_local_task(name, tmp_path, [row]), None, 0).values()
    assert question.text.startswith("Q?")
    assert question.context == ("P." if question.kind == Kind.TEXT else "")
    if question.kind == Kind.CHOICE:
        expected = f"{'ABCD'[question.choices.index(expected)]}) {expected}"
        assert expected in question.text.splitlines()
    assert question.references == (expected,)


def test_shuffled_choices_update_reference_deterministically(tmp_path):
    task = create_local_task("gpqa", tmp_path, [SAMPLE_ROWS["gpqa"][0]] * 40)
    questions = load_questions(task, None, 0)
    references = {question.references[0] for question in questions.values()}
    assert references == {f"{letter}) blue" for letter in "ABCD"}
    assert load_questions(task, None, 0) == questions


def test_where_filters_rows_and_preserves_ids(tmp_path):
    multi_span_row = SAMPLE_ROWS["drop"][0] | {"answers_spans": {"spans": ["Ann", "Bo"]}}
    task = create_local_task("drop", tmp_path, [multi_span_row, SAMPLE_ROWS["drop"][0]])
    assert list(load_questions(task, None, 0)) == ["2"]


def test_larger_limit_returns_superset(write_jsonl):
    path = write_jsonl("t", [{"question": f"{number}?", "reference": number} for number in range(30)])
    task = TaskConfig("t", Kind.MATH, files=(path,))
    subset, superset = load_questions(task, 5, 0), load_questions(task, 10, 0)
    assert (len(subset), len(superset)) == (5, 10)
    assert subset.items() <= superset.items()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "`reference` is undefined. Its columns are question, options, gold"),
        ({"reference": "gold["}, "Row 1 of the task t"),
        ({"reference": "gold", "choices": "options"}, "2 is not a zero-based index of 2"),
        ({"reference": "''"}, "reference is empty"),
        ({"where": "false"}, "has no questions"),
    ],
)
def test_task_that_mismatches_rows_is_rejected(write_jsonl, fields, message):
    path = write_jsonl("t", [{"question": "Q?", "options": ["red", "blue"], "gold": 2}])
    with pytest.raises(RecountError, match=message):
        load_questions(TaskConfig("t", Kind.CHOICE, files=(path,), **fields), None, 0)


def test_task_name_suffix_selects_split():
    assert (find_task("gsm8k").split, find_task("gsm8k:train").split) == ("test", "train")
    with pytest.raises(RecountError, match="Unknown task 'gsm9k'"):
        find_task("gsm9k")
