from dataclasses import replace
from types import SimpleNamespace

import pytest

from judge.errors import JudgeUnavailableError, RecountError
from judge.types import Kind
from leaderboard.readers import read_answers
from training.config import GenerateConfig, LabelConfig, ModelConfig, TaskConfig
from training.generate import generate_answers
from training.label import label_answers


def echo_prompt(prompt):
    return f" You said: {prompt}"


@pytest.fixture
def config(write_jsonl, scripted_server):
    rows = [{"question": f"Count to {10**power}.", "reference": 10**power} for power in range(6)]
    scripted_server.reply = echo_prompt
    task = TaskConfig("counting", Kind.MATH, files=(write_jsonl("counting", rows),))
    return GenerateConfig(
        (task,), (ModelConfig("acme/echo", scripted_server.url, batch_size=2),), "Be brief."
    )


def test_outputs_are_stored_verbatim_with_their_questions(config, run_directory):
    generate_answers(config, 0, run_directory)
    answers = list(read_answers([run_directory.outputs_path]))
    assert [(answer.model, answer.id) for answer in answers] == [("echo", digit) for digit in "123456"]
    assert all(answer.output == f" You said: {answer.question.text}\n\nBe brief." for answer in answers)


def test_generation_resumes_after_last_complete_batch(config, run_directory, scripted_server):
    scripted_server.reply = lambda prompt: (404, "gone") if "to 1." in prompt else echo_prompt(prompt)
    with pytest.raises(JudgeUnavailableError):
        generate_answers(config, 0, run_directory)
    assert not run_directory.outputs_path.exists()
    scripted_server.reply, scripted_server.prompts = echo_prompt, []
    assert generate_answers(config, 0, run_directory) == {"answered": 6}
    assert len(scripted_server.prompts) == 2


@pytest.mark.parametrize("overrides", [{"max_new_tokens": 5}, {"instruction": "Be long."}])
def test_changed_setting_invalidates_cached_outputs(config, run_directory, scripted_server, overrides):
    generate_answers(config, 0, run_directory)
    generate_answers(replace(config, **overrides), 0, run_directory)
    assert len(scripted_server.prompts) == 12


def test_changed_weights_invalidate_cached_outputs(config, run_directory, tmp_path, monkeypatch):
    (weights_path := tmp_path / "model" / "model.safetensors").parent.mkdir()
    chat_model = SimpleNamespace(
        generate_replies=lambda prompts, _: [weights_path.read_text()] * len(prompts)
    )
    monkeypatch.setattr("training.generate.open_chat_model", lambda *_: chat_model)
    for version in ("old", "retrained"):
        weights_path.write_text(version)
        generate_answers(replace(config, models=(ModelConfig(str(weights_path.parent)),)), 0, run_directory)
        assert {answer.output for answer in read_answers([run_directory.outputs_path])} == {version}


def test_prompt_over_context_length_is_counted_and_skipped(config, run_directory, scripted_server):
    scripted_server.reply = lambda prompt: (400, "exceeds the context size") if "100000" in prompt else "OK"
    assert generate_answers(config, 0, run_directory) == {"answered": 5, "skipped": 1}
    assert len(list(read_answers([run_directory.outputs_path]))) == 5


def test_duplicate_model_names_are_rejected(config, run_directory):
    with pytest.raises(RecountError, match="model echo twice"):
        generate_answers(
            replace(config, models=(*config.models, ModelConfig("other/echo"))), 0, run_directory
        )


def test_unparsable_reply_produces_no_label_and_labels_are_cached(config, run_directory, scripted_server):
    generate_answers(config, 0, run_directory)
    replies = {"to 1.": "Verdict: correct", "to 10.": "Verdict: incorrect", "": "Who knows?"}
    scripted_server.reply = lambda prompt: next(reply for text, reply in replies.items() if text in prompt)
    scripted_server.prompts = []
    for _ in range(2):
        assert label_answers(LabelConfig("grader", scripted_server.url), run_directory) == {
            True: 1,
            False: 1,
            None: 4,
        }
    assert [answer.label for answer in read_answers([run_directory.labelled_path])] == [
        True,
        False,
        *[None] * 4,
    ]
    assert len(scripted_server.prompts) == 6
