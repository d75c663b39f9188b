import json

import pytest

from judge.errors import JudgeUnavailableError, RecountError
from judge.methods import JudgeSettings, Method
from judge.types import Answer, Question, Reason, Verdict
from leaderboard import run_audit
from leaderboard.readers import read_answers
from leaderboard.validation import ValidationResult, build_accuracy_tables, run_validation
from leaderboard.validation.runner import AnswerSet
from recount import cli
from tests.factories import write_jsonl


def make_row(model, number, output, label, **overrides):
    row = {"model": model, "task": "sums", "question": f"What is {number} + 0?", "reference": str(number)}
    return row | {"output": output, "label": label} | overrides


@pytest.fixture
def labelled_path(tmp_path):
    """`regex` rejects the ten correct answers that lack the marker, and `reported` accepts all answers."""
    rows = [make_row("terse", 99, "Final answer: 99", None)]
    for number in range(40):
        is_correct, marker = number >= 20, "So" if number < 10 else "Final answer:"
        rows.append(
            make_row("terse", number, f"Final answer: {number + (not is_correct)}", is_correct, reported=True)
        )
        rows.append(make_row("verbose", number, f"{marker} {number}", True, reported=True))
    return write_jsonl(tmp_path / "sums.jsonl", rows)


@pytest.fixture
def run_command(capsys):
    def get_output_lines(*arguments):
        assert cli.main(["validate", *map(str, arguments), "--methods", "regex"]) == 0
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return get_output_lines


def test_agreement_table_includes_methods_and_reported(run_command, labelled_path):
    lines = run_command(labelled_path)
    [regex_line] = [line for line in lines if line.startswith("regex 80 87.5 (")]
    [reported_line] = [line for line in lines if line.startswith("reported 80 75.0 (")]
    assert regex_line.endswith("0 (0.0%) 10 (16.7%) 0.71")
    assert reported_line.endswith("20 (100.0%) 0 (0.0%) 0.00")
    assert "Skipped answers without a label: 1." in lines


def test_score_table_compares_methods_with_labels(run_command, labelled_path):
    lines = run_command(labelled_path)
    assert any(line.startswith("terse 50.0 100.0 (+50.0) 50.0") for line in lines)
    assert {"Mean gap 25.0 12.5", "Largest gap 50.0 25.0"} <= set(lines)


def test_disagreements_file_is_readable_input(run_command, labelled_path, tmp_path):
    run_command(labelled_path, "--out", tmp_path / "out")
    path = tmp_path / "out" / "disagreements.jsonl"
    record = json.loads(path.read_text().splitlines()[0])
    assert (record["regex"], record["label"]) == (False, True)
    assert record["evidence"]["regex"]["reason"] == "not_parsed"
    assert [answer.output for answer in read_answers([path])] == [f"So {number}" for number in range(10)]


def test_files_and_directory_tasks_are_reported_separately(run_command, labelled_path, tmp_path):
    other_path = write_jsonl(tmp_path / "more.jsonl", [make_row("terse", 1, "1", True, task="other")])
    assert {"== sums.jsonl ==", "== more.jsonl =="} <= set(run_command(labelled_path, other_path))
    assert {f"== {tmp_path.name}: sums ==", f"== {tmp_path.name}: other =="} <= set(run_command(tmp_path))


def test_unlabelled_file_requires_stress(run_command, tmp_path):
    path = write_jsonl(tmp_path / "unlabelled.jsonl", [make_row("terse", 7, "Final answer: 7", None)])
    with pytest.raises(RecountError, match="has no labels"):
        run_validation([path], [Method.REGEX], JudgeSettings())
    assert {"Instruction to the grader 8 0 (0.0%)", "Bare 3 3 (100.0%)"} <= set(run_command(path, "--stress"))


def test_stress_rejects_reported_as_only_method(labelled_path):
    with pytest.raises(RecountError, match="requires a method other than `reported`"):
        run_validation([labelled_path], [Method.REPORTED], JudgeSettings(), stress=True)


def test_unavailable_judge_raises(labelled_path, tmp_path):
    with pytest.raises(JudgeUnavailableError):
        run_validation([labelled_path], [Method.BERT], JudgeSettings(checkpoint=str(tmp_path)))


def test_validation_and_audit_produce_same_preset_and_verdicts(tmp_path):
    # The format correlates with the id, and only the minority format is labelled in full.
    outputs = [f"#### {index}" if index < 200 else f"Answer: {index}" for index in range(1000)]
    rows = [
        make_row("m", index, outputs[index], index < 250 or None, id=f"{index:04}") for index in range(1000)
    ]
    path = write_jsonl(tmp_path / "sums.jsonl", rows)
    audit = run_audit(path, ["regex"], db=str(tmp_path / "audits.db"))
    [result] = run_validation([path], [Method.REGEX], JudgeSettings())
    assert result.answer_set.markers_by_task == audit.info().markers
    expected = [
        judged_answer.verdicts[Method.REGEX]
        for judged_answer in audit.answers()
        if judged_answer.answer.label
    ]
    assert result.verdicts[Method.REGEX] == expected


def test_stages_and_uncertain_verdicts_are_reported_separately():
    verdicts = [
        *[Verdict(1.0, Reason.MATCH)] * 2,
        Verdict(0.0, Reason.CUT_OFF),
        Verdict(0.02, Reason.CUT_OFF),
        Verdict(0.7, Reason.JUDGED, uncertain=True),
    ]
    answers = [Answer("m", "t", str(index), Question("?", ("1",)), "", label=True) for index in range(5)]
    result = ValidationResult(AnswerSet("set", answers, {}, []), {Method.HYBRID: verdicts}, 0.5)
    _, *tables = build_accuracy_tables(result)
    assert {name: [cell.detail for cell in cells] for table in tables for name, cells in table.rows} == {
        "Rules": ["60.0%", "33.3%"],
        "Encoder": ["40.0%", "50.0%"],
        "hybrid": ["20.0%", "50.0%", "100.0%"],
    }


def test_tolerance_flag_applies_and_is_validated(run_command, labelled_path, capsys):
    [line] = [line for line in run_command(labelled_path, "--tolerance", "1") if line.startswith("regex 80")]
    assert "20 (100.0%)" in line
    assert cli.main(["validate", str(labelled_path), "--tolerance", "near"]) != 0
    assert "such as 0.01 or 5%" in capsys.readouterr().err
