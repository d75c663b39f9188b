import csv
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from judge.errors import JudgeUnavailableError
from judge.methods import JudgeSettings
from judge.regex_judge import RegexJudge
from judge.rules import RULES_VERSION
from leaderboard import run_audit
from recount import cli
from scripts.generate_cli_reference import PAGE_PATH, render_page
from tests.factories import review_next_answer, write_jsonl
from tests.paths import REPOSITORY_ROOT

MISSING_CHECKPOINT = "./no/such/directory"


def make_rows(model, correct_count, output_template):
    """Return 60 answers to addition questions, of which the first `correct_count` are correct."""
    return [
        {
            "model": model,
            "task": "sums",
            "id": str(number),
            "question": f"What is {number} plus 10?",
            "reference": str(number + 10),
            "output": output_template.format(number + 10 if number < correct_count else number + 13),
        }
        for number in range(60)
    ]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    """Write the input files. `chatty` has the highest accuracy and omits the `####` marker."""
    monkeypatch.chdir(tmp_path)
    rows = (
        make_rows("tidy", 35, "#### {}")
        + make_rows("weak", 15, "#### {}")
        + make_rows("chatty", 58, "**{}**")
    )
    write_jsonl(tmp_path / "answers.jsonl", rows)
    write_jsonl(tmp_path / "new-model.jsonl", make_rows("late", 25, "So:\n#### {}"))


@pytest.fixture
def run_command(capsys):
    def run_and_capture(command, exit_code=0):
        assert cli.main(shlex.split(command)) == exit_code
        return capsys.readouterr()

    return run_and_capture


@pytest.fixture
def audit_id(run_command):
    return re.search(r"Audit (\w+)", run_command("audit answers.jsonl --methods regex,hybrid").err)[1]


def read_ranking(directory="out"):
    with Path(directory, "ranking.csv").open() as file:
        return {line["model"]: line for line in csv.DictReader(file)}


@pytest.mark.slow
def test_audit_prints_rank_shift_and_writes_output_files(run_command):
    result = run_command("audit answers.jsonl --out out")
    assert "chatty" in result.out.strip().splitlines()[0]
    assert "Regex preset for sums: ####" in result.err
    assert [read_ranking()["chatty"][f"{method}_rank"] for method in ("regex", "hybrid")] == ["3", "1"]
    lines = [json.loads(line) for line in Path("out/verdicts.jsonl").read_text().splitlines()]
    assert [sum(line[method] for line in lines) for method in ("regex", "hybrid")] == [50, 108]
    assert Path("out/report.html").exists()


@pytest.mark.slow
def test_single_method_produces_one_ranking(run_command):
    run_command("audit answers.jsonl --methods bert --out out")
    assert "bert_rank" in read_ranking()["tidy"]
    assert "regex_rank" not in read_ranking()["tidy"]


@pytest.mark.slow
def test_fail_on_shift_sets_exit_code(run_command, audit_id):
    assert "chatty (+2)" in run_command(f"show {audit_id} --fail-on-shift 2", exit_code=3).err
    run_command(f"show {audit_id} --fail-on-shift 3")
    assert (
        "two rankings"
        in run_command("audit answers.jsonl --methods regex --fail-on-shift 1", exit_code=1).err
    )


@pytest.mark.slow
def test_fail_on_shift_fails_if_judge_is_unreliable(run_command):
    write_jsonl(
        Path("contradicted.jsonl"),
        [row | {"reported": True} for name in "ab" for row in make_rows(name, 10, "#### {}")],
    )
    assert (
        "cannot rule out"
        in run_command("audit contradicted.jsonl --methods hybrid --fail-on-shift 1", exit_code=1).err
    )


@pytest.mark.parametrize(
    ("flags", "score"),
    [("", 0), ("--pattern '(\\d+)'", 58), ("--preset hashes --pattern '\\*(\\d+)'", 58)],
)
def test_preset_and_pattern_override_default_marker(run_command, flags, score):
    run_command(f"audit answers.jsonl --methods regex --out out {flags}")
    assert float(read_ranking()["chatty"]["regex_score"]) == pytest.approx(100 * score / 60, abs=0.01)


@pytest.mark.slow
def test_audit_with_unavailable_judge_retains_regex_verdicts_and_resumes(run_command):
    result = run_command(f"audit answers.jsonl --checkpoint {MISSING_CHECKPOINT} --out out", exit_code=1)
    assert "Could not judge with" in result.err
    assert "tidy" in result.out
    assert read_ranking()["tidy"]["regex_rank"] == "1"
    assert "unfinished" in run_command("list").out
    resume_command = re.search(r"recount (resume \w+)", result.err)[1]
    run_command(f"{resume_command} --checkpoint built-in --methods regex,hybrid --out out")
    assert read_ranking()["chatty"]["hybrid_rank"] == "1"


def test_keyboard_interrupt_prints_resume_command(run_command, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RegexJudge, "__call__", raise_interrupt)
        result = run_command("audit answers.jsonl --methods regex", exit_code=130)
    audit_id = re.search(r"recount resume (\w+)", result.err)[1]
    assert "unfinished" in run_command(f"show {audit_id}", exit_code=1).err
    assert run_command(f"resume {audit_id}").out == run_command("audit answers.jsonl --methods regex").out


@pytest.mark.slow
def test_add_rejects_duplicate_model(run_command, audit_id):
    assert "late" in run_command(f"add {audit_id} new-model.jsonl").out
    assert "two sets of answers" in run_command(f"add {audit_id} new-model.jsonl", exit_code=1).err
    run_command(f"add {audit_id} new-model.jsonl --model-name later --out out")
    assert read_ranking()["later"]["hybrid_score"] == read_ranking()["late"]["hybrid_score"]


@pytest.mark.parametrize("command", ["resume {}", "add {} new-model.jsonl"])
def test_rescoring_logs_replaced_judge_version(run_command, monkeypatch, command):
    with monkeypatch.context() as patch:
        patch.setattr("judge.regex_judge.RULES_VERSION", 0)
        audit_id = run_audit("answers.jsonl", ["regex"]).id
    assert "Version of regex: regex 0 (####)" in run_command(f"show {audit_id}").err
    assert f"regex 0 (####) is now regex {RULES_VERSION} (####)" in run_command(command.format(audit_id)).err
    assert "replaced" not in run_command(f"resume {audit_id}").err


@pytest.mark.slow
def test_list_reflects_rename_and_delete(run_command, audit_id):
    run_command(f"rename {audit_id} 'March \x1b[2J run'")
    assert re.search(rf"{audit_id}  March \\x1b\[2J run .* 3 +180 +finished", run_command("list").out)
    run_command(f"delete {audit_id}")
    assert "No audits" in run_command("list").out


@pytest.mark.slow
def test_flips_filters_answers_and_versus_compares_models(run_command, audit_id):
    flips = run_command(f"flips {audit_id} --model chatty --cause not_parsed --page 6").out
    assert flips.startswith("58 answers flipped between regex and hybrid. These are 51 to 58.")
    assert re.search("«.*67.*»", flips)
    assert run_command(f"flips {audit_id} --direction lost").out.startswith("0 answers")
    assert "no model 'chaty'" in run_command(f"flips {audit_id} --model chaty", exit_code=1).err
    assert run_command(f"versus {audit_id} weak chatty").out.startswith("chatty")


def test_labels_are_exported(run_command):
    audit = run_audit("answers.jsonl", ["regex"])
    review_next_answer(audit, False)
    run_command(f"labels {audit.id} labels.jsonl")
    assert json.loads(Path("labels.jsonl").read_text())["label"] is False


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit", "Specify at least one file"),
        ("audit missing.jsonl", "missing.jsonl"),
        ("audit broken.jsonl", "line 2"),
        ("audit answers.jsonl --pattern '('", "not a valid regular expression"),
        ("audit answers.jsonl --preset whole-output --preset boxed", "cannot be combined"),
        ("audit answers.jsonl --methods llm", "--llm-model"),
        ("audit answers.jsonl --db broken.jsonl", "not a database"),
        ("audit answers.jsonl --db broken.jsonl/below.db", "Cannot create"),
        ("show nothing", "no audit 'nothing'"),
    ],
)
def test_user_error_prints_message_and_stores_nothing(run_command, command, message):
    Path("broken.jsonl").write_text(json.dumps(make_rows("m", 1, "{}")[0]) + "\n{oops\n")
    assert message in run_command(command, exit_code=1).err
    assert "No audits" in run_command("list").out


@pytest.mark.parametrize(
    "flags", ["--methods magic", "--threshold 1.5", "--threshold nan", "--fail-on-shift 0"]
)
def test_invalid_option_value_is_a_usage_error(run_command, flags):
    assert flags.split()[0] in run_command(f"audit answers.jsonl {flags}", exit_code=2).err


@pytest.mark.parametrize(
    ("command", "valid_range"), [("show x --threshold 2", "0<=x<=1"), ("serve --port 99999", "0<=x<=65535")]
)
def test_invalid_numeric_option_reports_valid_range(run_command, command, valid_range):
    assert valid_range in run_command(command, exit_code=2).err


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "recount", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=REPOSITORY_ROOT)
    imported_modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in imported_modules
    assert not imported_modules & {
        "numpy",
        "sqlalchemy",
        "sympy",
        "httpx",
        "huggingface_hub",
        "torch",
        "gradio",
    }


def test_command_reference_is_current():
    assert PAGE_PATH.read_text() == render_page(), "Run python -m scripts.generate_cli_reference"


def read_documented_code(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE_PATH.read_text(), re.DOTALL)[1]


@pytest.mark.slow
def test_documented_commands_run(run_command):
    first, *remaining_commands = read_documented_code("sh").replace("recount ", "").splitlines()
    audit_id = re.search(r"Audit (\w+)", run_command(first).err)[1]
    for command in remaining_commands:
        run_command(command.replace("ID", audit_id))
    assert read_ranking("results")["chatty"]["hybrid_rank"] == "1"


@pytest.mark.slow
def test_documented_python_call_runs(capsys):
    exec(read_documented_code("python"))
    assert "chatty 3 1 True" in capsys.readouterr().out


@pytest.mark.slow
def test_run_audit_raises_for_unavailable_judge():
    with pytest.raises(JudgeUnavailableError, match="regex verdicts are stored"):
        run_audit(["answers.jsonl"], settings=JudgeSettings(checkpoint=MISSING_CHECKPOINT))


def test_partial_label_column_is_a_random_sample_only_with_the_flag(run_command, tmp_path):
    labelled_rows = [
        row | {"label": index < 35 if index % 2 else None}
        for index, row in enumerate(make_rows("tidy", 35, "#### {}"))
    ]
    write_jsonl(tmp_path / "labelled.jsonl", labelled_rows)
    assert "treated as hand-picked" in " ".join(
        run_command("audit labelled.jsonl --methods regex").out.split()
    )
    assert (
        "100.0% of 30 random labels"
        in run_command("audit labelled.jsonl --methods regex --random-labels").out
    )
