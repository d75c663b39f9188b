import re
import shlex
import subprocess
import sys
from random import Random

import pytest

from tests.manual import find_code_blocks

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def inspect_ai(import_extra, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return import_extra("inspect_ai")


def run_task(task, generate_text, directory):
    from inspect_ai import eval as evaluate
    from inspect_ai.model import ModelOutput, ModelUsage, get_model

    def generate_output(messages, *_):
        output = ModelOutput.from_content("mockllm/model", generate_text(messages[-1].text))
        # Otherwise the mock downloads a tokenizer to count tokens.
        output.usage = ModelUsage()
        return output

    model = get_model("mockllm/model", custom_outputs=generate_output)
    [log] = evaluate(task, model=model, log_dir=str(directory), display="none")
    assert log.status == "success", log.error
    return log


def test_command_rescores_a_saved_log_like_an_audit(tmp_path, audit_log):
    from inspect_ai import Task
    from inspect_ai.dataset import Sample
    from inspect_ai.log import read_eval_log
    from inspect_ai.scorer import exact

    outputs = {"6 * 7?": "The answer is **42**.", "9 * 9?": "The answer is 18.", "10 ** 3?": "Answer: 1,000"}
    targets = ["42", "81", "1000"]
    samples = [Sample(question, target=target) for question, target in zip(outputs, targets, strict=True)]
    log = run_task(Task(samples, scorer=exact()), outputs.get, tmp_path / "logs")
    path = next((tmp_path / "logs").glob("*.eval")).rename(tmp_path / "run.eval")
    assert log.results.scores[0].metrics["mean"].value == 0

    _, *arguments = shlex.split(find_code_blocks("integrations.md", "sh")[0])
    subprocess.run([sys.executable, "-m", "inspect_ai", *arguments], cwd=tmp_path, check=True, input=b"")

    assert read_eval_log(path).results.scores[0].metrics["accuracy"].value == pytest.approx(2 / 3)
    assert audit_log(path) == {"1": (True, True), "2": (False, False), "3": (True, True)}


def test_scorer_follows_shuffled_options(tmp_path, audit_log):
    from inspect_ai import Task
    from inspect_ai.dataset import Sample
    from inspect_ai.solver import multiple_choice

    from recount.integrations.inspect_ai import judge

    def select_paris(prompt):
        letter = re.search(r"([A-D])\) Paris", prompt)[1]
        # Inspect parses only the first form, and then restores the data set's order in the log.
        return f"ANSWER: {letter}" if "even" in prompt else f"The correct option is ({letter})."

    choices = ["Paris", "Rome", "Oslo", "Bern"]
    samples = [
        Sample(f"Which city is in {parity} list {index}?", choices, target)
        for index, (parity, target) in enumerate([("even", "A"), ("odd", "A"), ("even", "B"), ("odd", "B")])
    ]
    task = Task(samples, solver=multiple_choice(shuffle=Random(1)), scorer=judge())
    log = run_task(task, select_paris, tmp_path)

    assert list(audit_log(log.location).values()) == [(True, True)] * 2 + [(False, False)] * 2
    assert log.samples[0].scores["judge"].metadata["reason"] == "match"
