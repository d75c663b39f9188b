import json
import math
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from judge.errors import RecountError
from leaderboard.readers import read_answers
from recount import cli
from tests.llm_server import find_free_port
from tests.paths import REPOSITORY_ROOT
from training.artifacts import TRAINING_RECORD_FILENAME
from training.config import load_config
from training.pipeline import run_pipeline
from training.tasks import load_questions


@pytest.mark.parametrize(
    ("config_text", "steps", "expected_message"),
    [
        ("", None, "mix step requires mix.labelled"),
        ("", ["polish"], "Unknown step 'polish'"),
        ("", ["generate"], r"requires a \[generate\] section"),
        ("[label]\nmodel = 'm'", ["label"], "Run the generate step first"),
        ("[label]\nmodel = 'm'", ["evaluate"], "Run the fine-tune step first"),
    ],
)
def test_step_error_names_missing_prerequisite(tmp_path, run_directory, config_text, steps, expected_message):
    (tmp_path / "c.toml").write_text(config_text)
    with pytest.raises(RecountError, match=expected_message):
        list(run_pipeline(str(tmp_path / "c.toml"), run_directory.path, steps))


def test_multiple_processes_require_fine_tune_step(run_directory, monkeypatch, capsys):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert cli.main(["train", "paper", "--out", str(run_directory.path)]) == 1
    assert "--steps fine-tune" in capsys.readouterr().err


def grade_by_containment(prompt):
    reference, output = re.findall(r"(?:a line|response)>\n(.*?)\n</data", prompt, re.DOTALL)
    return f"Verdict: {'correct' if reference in output else 'incorrect'}"


@pytest.mark.slow
def test_full_pipeline_produces_usable_judge(
    llm_server, scripted_server, tiny_encoder, write_jsonl, run_directory, tmp_path, capsys
):
    # `llm_server`'s model is too small to grade, so `scripted_server` runs the label step.
    scripted_server.reply = grade_by_containment
    capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid", "Tuvalu": "Funafuti"}
    capitals |= {"Palau": "Ngerulmud", "Nauru": "Yaren", "Burundi": "Gitega"}
    write_jsonl("capitals", [{"country": country, "reference": city} for country, city in capitals.items()])
    (tmp_path / "tiny.toml").write_text(f"""
        [generate]
        instruction = ""
        max_new_tokens = 10
        models = [{{ name = "{llm_server.model}", url = "{llm_server.url}" }}]
        [[generate.tasks]]
        name = "capitals"
        kind = "text"
        files = ["capitals.jsonl"]
        question = "'What is the capital of ' ~ country ~ '?'"
        [label]
        model = "grader"
        url = "{scripted_server.url}"
        [mix]
        validation_share = 0.3
        [fine_tune]
        base = "{tiny_encoder}"
        [evaluate]
        credits = "Custom questions."
    """)
    assert cli.main(["train", str(tmp_path / "tiny.toml"), "--out", str(run_directory.path)]) == 0
    assert "Generated 8 answers" in capsys.readouterr().out
    assert {answer.label for answer in read_answers([run_directory.labelled_path])} == {True, False}
    model_card = run_directory.model_card_path.read_text()
    assert "Custom questions." in model_card and "model-labelled, by grader" in model_card
    assert re.search(r"### Validation questions\n.*\| hybrid \|", model_card, re.DOTALL)
    assert str(tiny_encoder.parent) not in model_card and "127.0.0.1" not in model_card

    audit_options = [
        "--checkpoint",
        str(run_directory.checkpoint_directory),
        "--out",
        str(tmp_path / "audit"),
    ]
    assert cli.main(["audit", str(run_directory.labelled_path), *audit_options]) == 0
    assert len((tmp_path / "audit" / "verdicts.jsonl").read_text().splitlines()) == 8


@pytest.mark.slow
def test_accelerate_launch_shards_rows_across_processes(
    tmp_path, write_jsonl, make_rows, tiny_encoder, run_directory, capsys
):
    held_out_rows = make_rows(range(5), model="beta") + make_rows(range(60, 64), task="secret")
    write_jsonl("pets", make_rows(range(60)) + held_out_rows)
    (tmp_path / "pets.toml").write_text(f"""
        [mix]
        labelled = ["pets.jsonl"]
        held_out_models = ["beta"]
        held_out_tasks = ["secret"]
        validation_share = 0.2
        [fine_tune]
        base = "{tiny_encoder}"
        epochs = 4
        batch_size = 4
        lora_rank = 4
        learning_rate = 0.01
        runs = 2
    """)
    arguments = ["train", str(tmp_path / "pets.toml"), "--out", str(run_directory.path), "--steps"]
    assert cli.main([*arguments, "mix"]) == 0
    command = [Path(sys.executable).with_name("accelerate"), "launch", "--multi_gpu", "--num_processes", "2"]
    command += ["--main_process_ip", "127.0.0.1", "--main_process_port", str(find_free_port())]
    command += ["-m", "recount", *arguments, "fine-tune"]
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(
        command, cwd=REPOSITORY_ROOT, env=env, capture_output=True, text=True, timeout=600
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Fine-tuned to 100.0%") == 1
    record = json.loads((run_directory.checkpoint_directory / TRAINING_RECORD_FILENAME).read_text())
    assert (record["processes"], record["steps"]) == (2, 4 * math.ceil(record["train_rows"] / 8))

    assert cli.main([*arguments, "evaluate"]) == 0
    titles = re.findall("== (.*) ==", capsys.readouterr().out)
    assert titles == ["Validation questions", "Held-out models", "Held-out tasks"]


def read_documented_blocks(language):
    document = (REPOSITORY_ROOT / "docs" / "training.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", document, re.DOTALL)


@pytest.mark.slow
def test_documented_example_continues_from_built_in_judge(tmp_path, monkeypatch, write_jsonl, make_rows):
    monkeypatch.chdir(tmp_path)
    write_jsonl("labels", make_rows(range(16)))
    Path("mine.toml").write_text(read_documented_blocks("toml")[0])
    for command in read_documented_blocks("sh")[0].splitlines():
        assert cli.main(shlex.split(command)[1:]) == 0
    model_card = Path("runs/mine/judge/README.md").read_text()
    assert re.search(r"Continued from \| built\\?-in", model_card)
    assert re.search(r"\| bert \| \d+ \| 100\.0", model_card)


def test_documented_custom_task_loads(tmp_path, write_jsonl):
    write_jsonl("exam", [{"stem": "Which?", "options": ["red", "blue"], "key": "B"}])
    (tmp_path / "exam.toml").write_text(read_documented_blocks("toml")[1])
    [task] = load_config(tmp_path / "exam.toml").generate.tasks
    assert load_questions(task, None, 0)["1"].references == ("B) blue",)


def test_bundled_example_matches_its_config():
    directory = REPOSITORY_ROOT / "leaderboard" / "example"
    config = load_config(directory / "example.toml")
    expected = [
        (Path(model.name).name, task.name, question_id, question)
        for model in config.generate.models
        for task in config.generate.tasks
        for question_id, question in load_questions(task, None, config.seed).items()
    ]
    answers = read_answers([directory / "outputs.jsonl"])
    assert [(answer.model, answer.task, answer.id, answer.question) for answer in answers] == expected
