import json
import shlex
import shutil
from pathlib import Path

import pytest

from judge.regex_judge import RegexJudge
from judge.types import Reason, Verdict
from leaderboard.audit import ReferenceAction
from recount import RecountError, cli, run_audit
from tests.factories import write_jsonl
from tests.manual import find_code_blocks


def build_rows(model, correct_count, task="sums"):
    return [
        {"model": model, "task": task, "id": index, "question": f"What is {index} + 7?", "gold": index + 7}
        | {"output": f"#### {index + 7 if index < correct_count else 99}"}
        for index in range(10)
    ]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (directory := tmp_path / "work").mkdir()
    monkeypatch.chdir(directory)
    write_jsonl(Path("answers.jsonl"), build_rows("a", 8) + build_rows("b", 5))
    return directory


def run_command(command):
    return cli.main(shlex.split(command))


def test_manual_example_runs(capsys):
    for command in find_code_blocks("repeating.md", "sh")[0].splitlines():
        capsys.readouterr()
        assert run_command(command.removeprefix("recount ")) == 0
    assert capsys.readouterr().out == find_code_blocks("repeating.md", "text")[0]


def test_changed_input_is_reported(capsys):
    run_command("audit answers.jsonl --methods regex --out out")
    write_jsonl(Path("answers.jsonl"), build_rows("a", 8) + build_rows("b", 9))
    assert run_command("repeat out/audit.json") == 4
    output = capsys.readouterr().out
    assert "answers.jsonl has changed." in output and "Its credit was 5 and is 9." in output
    assert "b had rank 2 with 50.00, and has rank 1 with 90.00." in output


def test_answers_are_judged_again(monkeypatch, capsys):
    run_command("audit answers.jsonl --methods regex --out out")
    monkeypatch.setattr(RegexJudge, "_grade_output", lambda *_: Verdict(0.0, Reason.MISMATCH))
    assert run_command("repeat out/audit.json") == 4
    assert "Inputs: unchanged.\nVerdicts: 2 changes." in capsys.readouterr().out


def test_moved_directory_with_its_own_outputs_is_unchanged(working_directory, tmp_path):
    (working_directory / "runs").mkdir()
    shutil.move("answers.jsonl", "runs")
    run_command(
        "audit runs --methods regex --tolerance 5% --task-name x --column reference=gold --out runs/out"
    )
    shutil.move(working_directory / "runs", (tmp_path / "runs"))
    assert run_command(f"repeat {tmp_path / 'runs' / 'out'}") == 0


def test_additions_removals_labels_and_exclusions_are_repeated(database_url, monkeypatch):
    monkeypatch.setenv("RECOUNT_DB", database_url)
    audit = run_audit("answers.jsonl", ["regex"])
    write_jsonl(Path("more.jsonl"), build_rows("c", 3) + build_rows("d", 3, task="other"))
    assert run_command(f"add {audit.id} more.jsonl") == 0
    ids = {(judged.answer.model, judged.answer.id): judged.answer_id for judged in audit.answers()}
    audit.set_label(ids["b", "9"], True)
    audit.set_label(ids["a", "9"], True)
    audit.references.edit_reference(ids["a", "0"], ReferenceAction.EXCLUDE, "regex")

    assert run_command(f"remove {audit.id} a d") == 0

    info = audit.info()
    assert (info.models, info.tasks, info.status, audit.count_labels().picked) == (
        ("b", "c"),
        ("sums",),
        "finished",
        1,
    )
    assert [row.after.score for row in audit.compare().rows] == pytest.approx([500 / 9, 200 / 9])
    assert run_command(f"show {audit.id} --out out") == 0
    assert run_command("repeat out") == 0


def test_invalid_removal_changes_nothing():
    audit = run_audit("answers.jsonl", ["regex"])
    for models, message in ((["a", "b"], "at least one model"), (["a", "z"], "no model 'z'")):
        with pytest.raises(RecountError, match=message):
            audit.remove_models(*models)
    assert audit.info().models == ("a", "b")


def test_unrepeatable_manifests_are_rejected(capsys):
    run_command(f"show {run_audit(build_rows('a', 8), ['regex']).id} --out memory")
    run_command("audit answers.jsonl --methods regex --out out")
    manifest = json.loads(Path("out/audit.json").read_text())
    judge = manifest["judge"] | {"methods": ["llm"], "llm_model": "m", "uses_llm_server": True}
    Path("llm.json").write_text(json.dumps(manifest | {"judge": judge}))
    for path, message in (
        ("memory", "no record of its input files"),
        ("llm.json", "pass --llm-url"),
        ("answers.jsonl", "not the audit.json"),
    ):
        assert run_command(f"repeat {path}") == 1
        assert message in capsys.readouterr().err
    assert run_command("repeat out --out out") == 1
