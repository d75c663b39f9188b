"""No command overwrites an input, a database or an unrelated file, and outputs are replaced atomically."""

import errno
import io
import json
import re
import shlex
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import orjson
import pytest

from leaderboard import run_audit
from leaderboard.report import export
from recount import cli
from tests.factories import make_rows, review_next_answer, write_jsonl

pytestmark = pytest.mark.slow

CONTROL_CHARACTERS = "\x1b\x9b\u200f\u202e\u2066"


@pytest.fixture(autouse=True)
def audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [row | {"label": row["reported"]} for row in make_rows()]
    # Serialize without whitespace, to match the export format.
    Path("answers.jsonl").write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    return run_audit("answers.jsonl", ["regex"], db="x.db")


def run_command(command):
    return cli.main(shlex.split(command))


def read_files(directory="."):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def assert_rejected(command):
    original_files = read_files()
    assert run_command(command) == 1
    assert read_files() == original_files


@pytest.mark.parametrize("target", ["answers.jsonl", "copy.jsonl", "link.jsonl", "x.db", "notes.txt"])
def test_labels_does_not_overwrite_unrelated_file(audit, target):
    audit.set_label(next(audit.answers()).answer_id, True)
    Path("notes.txt").write_text("my notes\n")
    Path("copy.jsonl").write_bytes(Path("answers.jsonl").read_bytes())
    Path("link.jsonl").symlink_to("answers.jsonl")
    assert_rejected(f"labels {audit.id} {target} --db x.db")


def test_labels_overwrites_previous_export_unless_used_as_input():
    audit = run_audit(write_jsonl(Path("plain.jsonl"), make_rows(models=["cy"])), ["regex"], db="x.db")
    for _ in range(2):
        review_next_answer(audit, True)
        audit.export_labels(Path("labels.jsonl"))
    derived_audit = run_audit("labels.jsonl", ["regex"], db="x.db")
    assert_rejected(f"labels {derived_audit.id} labels.jsonl --db x.db")
    audit.undo_label()
    assert audit.export_labels(Path("labels.jsonl")) == 1


@pytest.mark.parametrize("name", export.OUTPUT_PREDICATES)
@pytest.mark.parametrize("command", ["audit answers.jsonl --methods regex", "show {id}", "resume {id}"])
def test_out_option_does_not_overwrite_unrelated_file(audit, command, name):
    write_jsonl(Path(name), make_rows())
    assert_rejected(f"{command.format(id=audit.id)} --db x.db --out .")


def test_out_option_overwrites_previous_outputs_and_preserves_other_files(audit):
    assert run_command(f"show {audit.id} --db x.db --out .") == 0
    write_jsonl(Path("late.jsonl"), make_rows(models=["late"]))
    assert run_command(f"add {audit.id} late.jsonl --db x.db --out .") == 0
    assert all("late" in Path(name).read_text(encoding="utf-8") for name in export.WRITERS)
    assert {path.name for path in Path().iterdir()} == {
        "answers.jsonl",
        "late.jsonl",
        "x.db",
        *export.OUTPUT_PREDICATES,
    }


@pytest.mark.parametrize("failing_step", ["write", "rename"])
def test_failed_export_preserves_previous_outputs(audit, monkeypatch, failing_step):
    command = f"show {audit.id} --db x.db --out out"
    run_command(command)
    audit.rename_models_and_tasks({"ada": "renamed"}, {})
    replace = Path.replace

    def raise_error(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def replace_or_raise(path, target):
        return raise_error() if path.match("new/ranking.md") else replace(path, target)

    if failing_step == "write":
        monkeypatch.setitem(export.WRITERS, "report.html", raise_error)
    else:
        monkeypatch.setattr(Path, "replace", replace_or_raise)
    assert_rejected(command)


def test_validate_overwrites_previous_output_unless_used_as_input():
    for _ in range(2):
        assert run_command("validate answers.jsonl --methods regex --out out") == 0
    assert_rejected("validate out/disagreements.jsonl --methods regex --out out")
    write_jsonl(Path("out/disagreements.jsonl"), make_rows())
    assert_rejected("validate answers.jsonl --methods regex --out out")


@pytest.mark.parametrize("name", ["scores.csv", "summary.json.gz", "log_probabilities.jsonl.gz"])
def test_bias_does_not_overwrite_unrelated_file(name, capsys):
    Path("texts.csv").write_text("text\nA summary.\n")
    Path(name).write_text("text\nA summary.\n")
    assert_rejected("bias texts.csv --main ./a --assistant ./b --out .")
    assert "Cannot overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name",
    ["outputs.jsonl", "mix/validation.jsonl", "mix/summary.json", "judge/config.json", "progress/journal.db"],
)
def test_train_does_not_overwrite_unrelated_file(name, capsys):
    config = '[generate]\ntasks = ["gsm8k"]\nmodels = [{name = "./m"}]\n[mix]\nlabelled = ["answers.jsonl"]'
    Path("mine.toml").write_text(config)
    Path(name).parent.mkdir(exist_ok=True)
    write_jsonl(Path(name), make_rows())
    assert_rejected("train mine.toml --out .")
    assert "Cannot overwrite" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "exit_code"), [("list", 0), ("show a", 1), ("flips a", 1), ("delete a", 1), ("labels a b", 1)]
)
def test_missing_database_is_not_created(command, exit_code):
    assert run_command(f"{command} --db typo/x.db") == exit_code
    assert not Path("typo").exists()


@pytest.mark.parametrize("command", ["list", "audit answers.jsonl --methods regex"])
@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE notes (text)",
        "CREATE TABLE alembic_version (version_num)",
        "CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('0001')",
    ],
)
def test_unrelated_database_is_not_modified(command, script):
    with closing(sqlite3.connect("other.db")) as connection:
        connection.executescript(script)
    assert_rejected(f"{command} --db other.db")


def test_exports_contain_no_control_characters():
    model = f"a{CONTROL_CHARACTERS}b"
    write_jsonl(Path("controls.jsonl"), make_rows(models=[model, "bo"]))
    assert run_command("audit controls.jsonl --methods regex --out out") == 0
    for content in read_files("out").values():
        assert not re.search(f"[{CONTROL_CHARACTERS}]", content.decode())
    assert model in {
        json.loads(line)["model"] for line in Path("out/verdicts.jsonl").read_bytes().splitlines()
    }


def test_output_in_legacy_code_page_escapes_unencodable_characters(audit, monkeypatch):
    audit.rename("模型")
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    assert run_command("list --db x.db") == 0
    assert rb"\u6a21" in stdout.buffer.getvalue()
