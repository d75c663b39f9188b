import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from judge.types import Question
from recount import JudgeSettings, ReadOptions, Reason, RecountError, grade_answer, grade_answers, run_audit
from tests.manual import run_python_examples
from tests.paths import REPOSITORY_ROOT

RECORDS = [
    {"model": model, "question": f"What is {number} + 7?", "reference": number + 7, "output": output}
    for number in range(3)
    for model, output in (("a", f"The answer is {number + 7}."), ("b", "The answer is 8."))
]
EXPECTED_VERDICTS = [True, False, True, True, True, False]


def get_decisions(verdicts):
    return [verdict.is_correct() for verdict in verdicts]


@pytest.mark.parametrize(
    "reference",
    ["18", 18, 18.0, Decimal(18), Fraction(18), np.int64(18), ["20", 18], ("18",), np.array([18])],
)
def test_reference_is_one_value(reference):
    assert grade_answer("How many?", reference, "The answer is 18.").is_correct()
    assert not grade_answer("How many?", reference, "The answer is 1.").is_correct()


def test_float32_reference_keeps_its_decimal_value():
    assert grade_answer("How much?", np.float32(0.1), "The answer is 0.1.").reason is Reason.MATCH


def test_question_rejects_string_references():
    with pytest.raises(TypeError, match="references must be a tuple"):
        Question("How many?", "18")


def test_optional_fields_reach_the_judge():
    assert grade_answer("How far?", 100, "The answer is 104.", tolerance="5%").is_correct()
    assert not grade_answer("How far?", 100, "The answer is 106.", tolerance="5%").is_correct()
    assert grade_answer("Which?", 1, "Answer: B", choices=("x", "y", "z"), index_base=0).is_correct()
    assert grade_answer("How many?", 18, None).reason is Reason.NO_ANSWER
    question, reply = {"role": "user", "content": "How many?"}, {"role": "assistant", "content": "Answer: 18"}
    assert grade_answer([question], 18, [reply]).is_correct()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("q", None, "1"), "reference must be .* not NoneType"),
        (("q", {"a": 1}, "1"), "reference must be .* not dict"),
        (("q", [["1"]], "1"), "reference must be .* not list"),
        (("q", "1", b"1"), "output must be .* not bytes"),
        (("q", "1", ["1", "2"]), "call grade_answers"),
        ((["q"], "1", "1"), "question must be"),
    ],
)
def test_wrong_type_raises_type_error(arguments, message):
    with pytest.raises(TypeError, match=message):
        grade_answer(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": " "}, "reference is blank"),
        ({"reference": float("nan")}, "reference is blank"),
        ({"method": "reported"}, "method must be one of"),
        ({"method": "llm"}, "requires a model"),
        ({"answer_kind": "number"}, "answer_kind"),
        ({"method": "cascade", "settings": JudgeSettings(llm_max_requests=1)}, "only to an audit"),
    ],
)
def test_invalid_value_raises(arguments, message):
    with pytest.raises(RecountError, match=message):
        grade_answer(**{"question": "q", "reference": "1", "output": "1"} | arguments)


@pytest.mark.parametrize(
    "convert", [list, iter, pd.DataFrame, lambda records: pd.DataFrame(records).set_index("model")]
)
def test_grading_and_audit_agree_on_records(convert):
    verdicts = grade_answers(convert(RECORDS))
    assert get_decisions(verdicts) == EXPECTED_VERDICTS
    audit = run_audit(convert(RECORDS), ["hybrid"])
    assert [judged.verdicts["hybrid"] for judged in audit.answers()] == verdicts
    assert audit.info().models == ("a", "b")


@pytest.mark.slow
def test_dataset_is_accepted():
    from datasets import Dataset

    assert get_decisions(grade_answers(Dataset.from_list(RECORDS))) == EXPECTED_VERDICTS
    assert run_audit(Dataset.from_list(RECORDS), ["regex"]).info().answer_count == len(RECORDS)


def test_each_record_gets_one_verdict_whatever_its_id():
    records = [
        {"id": 1, "label": "spam", "question": "1 + 1?", "reference": 2, "output": pd.NA},
        {"id": 1, "label": "spam", "question": "1 + 1?", "reference": 2, "output": "Answer: 2"},
        {"id": 1, "label": "spam", "question": "9 * 9?", "reference": 81, "output": "Answer: 81"},
    ]
    assert get_decisions(grade_answers(records)) == [False, True, True]
    assert grade_answers([]) == []


def test_columns_can_be_mapped_and_the_question_omitted():
    options = ReadOptions(columns={"output": "text"})
    assert get_decisions(grade_answers([{"gold": 2, "text": "Answer: 2"}], options=options)) == [True]


def test_kinds_are_inferred_from_the_task_as_in_an_audit():
    codes = ["01067", "01069", "04109", "06108", "09111", "10115"]
    records = [
        {"question": f"Value {index}?", "reference": code, "output": "The answer is 10115.0"}
        for index, code in enumerate(codes)
    ]
    audit = run_audit(records, ["regex"])
    audited = [judged.verdicts["regex"] for judged in audit.answers()]
    assert grade_answers(records, method="regex") == audited
    assert not audited[-1].is_correct()
    assert grade_answers(records, method="regex", infer_kinds=False)[-1].is_correct()


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (RECORDS[0], "not dict. Put one record in a list"),
        (7, "not int"),
        ([RECORDS[0], "x"], r"records\[1\] must be a dict"),
        ([RECORDS[0], {"question": "q", "reference": 1}], "index 1: this row has no output"),
    ],
)
@pytest.mark.parametrize("function", [grade_answers, run_audit])
def test_invalid_records_raise(function, records, message):
    with pytest.raises(RecountError, match=message):
        function(records)


def test_several_outputs_in_one_record_raise():
    with pytest.raises(RecountError, match="index 1: the output is a list"):
        grade_answers([RECORDS[0], RECORDS[0] | {"output": ["1", "2"]}, RECORDS[0]])


def test_threads_get_the_same_verdicts():
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: get_decisions(grade_answers(RECORDS)), range(16))
    assert list(results) == [EXPECTED_VERDICTS] * 16


FORK_SCRIPT = """
import multiprocessing, sys
from recount import grade_answer

def grade_formula(number):
    return grade_answer("Expand.", f"(x + {number})^2", "Answer: $x^2 + 6x + 9$").reason.value

assert grade_formula(1) == "mismatch"
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.map_async(grade_formula, [3]).get(timeout=120) == ["match"]
assert grade_formula(2) == "mismatch"
assert not {"sqlalchemy", "pandas", "torch"} & sys.modules.keys()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork.")
def test_forked_process_starts_its_own_symbolic_worker():
    assert subprocess.run([sys.executable, "-c", FORK_SCRIPT], cwd=REPOSITORY_ROOT).returncode == 0


def test_manual_examples_run():
    assert run_python_examples("library.md")["audit"].info().sources == ("records",)
