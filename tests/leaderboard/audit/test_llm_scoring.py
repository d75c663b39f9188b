import re
from dataclasses import dataclass

import pytest

from judge.cascade_judge import CascadeJudge
from judge.errors import RecountError
from judge.llm import LlmJudge
from judge.markers import Markers
from judge.methods import JudgeSettings, Method, build_judge
from judge.types import Reason, Verdict
from leaderboard import run_audit
from recount import cli
from tests.factories import write_jsonl

# Each output is the probability that `EchoJudge` gives it. The uncertain ones, most uncertain first:
UNCERTAIN_OUTPUTS = ["0.48", "0.6", "0.3", "0.85"]
OUTPUTS = ["0.01", "0.85", "0.3", "0.99", "0.48", "0.6"]


@dataclass
class EchoJudge:
    version: str = "echo"
    input_count: int = 0

    def __call__(self, judge_inputs):
        self.input_count += len(judge_inputs)
        outputs = [judge_input.output for judge_input in judge_inputs]
        return [
            Verdict(float(text), Reason.JUDGED, text, uncertain=text in UNCERTAIN_OUTPUTS) for text in outputs
        ]


def make_rows(model, task="first"):
    return [
        {"model": model, "task": task, "id": text, "question": "Why?", "reference": "Because", "output": text}
        for text in OUTPUTS
    ]


class Scorer:
    """Scores with `EchoJudge` as `hybrid`, and with the real client on a server that accepts every answer."""

    def __init__(self, server):
        self.server, self.hybrid, self.notes = server, EchoJudge(), {}
        server.reply = lambda prompt: "Verdict: correct"

    def score_audit(self, audit, methods=("cascade",), **settings):
        """Return the outputs that the server received. `notes` maps each note to their count at its time."""
        self.server.prompts.clear()
        self.notes = {}
        audit.configure(methods, JudgeSettings(llm_model="grader", llm_url=self.server.url, **settings))
        audit.score(
            lambda progress: self.notes.setdefault(progress.note, len(self.server.prompts)),
            lambda method, *arguments: self.hybrid if method == "hybrid" else build_judge(method, *arguments),
        )
        return [re.search("response>\n(.*)", prompt)[1] for prompt in self.server.prompts]


@pytest.fixture
def scorer(scripted_server):
    return Scorer(scripted_server)


@pytest.fixture
def audit(workspace, make_reader):
    return workspace.create_draft(make_reader(make_rows("ada") + make_rows("bo") + make_rows("bo", "second")))


def get_verdicts(audit):
    """Return the distinct (output, probability, uncertain) of `cascade`."""
    pairs = ((judged.answer.output, judged.verdicts["cascade"]) for judged in audit.answers())
    return {(output, verdict.probability, verdict.uncertain) for output, verdict in pairs}


def get_uncertain_outputs(audit):
    return {output for output, _, is_uncertain in get_verdicts(audit) if is_uncertain}


def test_each_distinct_uncertain_answer_is_announced_and_sent_once(audit, scorer):
    assert sorted(scorer.score_audit(audit)) == sorted(UNCERTAIN_OUTPUTS)
    assert (
        scorer.notes["cascade: hybrid is uncertain about 12 of 18 answers. Sending 4 requests to the LLM."]
        == 0
    )
    expected = {
        ("0.01", 0.01, False),
        ("0.99", 0.99, False),
        *((text, 1, False) for text in UNCERTAIN_OUTPUTS),
    }
    assert get_verdicts(audit) == expected
    assert audit.info().finished == ("cascade",)


def test_stored_verdicts_equal_those_of_cascade_judge(audit, scorer):
    scorer.score_audit(audit)
    judge = CascadeJudge(scorer.hybrid, LlmJudge("grader", scorer.server.url))
    stored = list(audit.answers())
    assert judge([judged.answer.judge_input for judged in stored]) == [
        row.verdicts["cascade"] for row in stored
    ]
    assert set(audit.info().versions["cascade"].values()) == {judge.version}


def test_cap_selects_most_uncertain_and_higher_cap_completes(audit, scorer):
    assert scorer.score_audit(audit, llm_max_requests=0) == []
    assert scorer.score_audit(audit, llm_max_requests=2, llm_concurrency=1) == UNCERTAIN_OUTPUTS[:2]
    assert {("0.3", 0.3, True), ("0.85", 0.85, True), ("0.48", 1, False)} <= get_verdicts(audit)
    assert any(
        "remains on 6 answers. To send the rest, raise the request cap to 4" in note for note in scorer.notes
    )
    assert scorer.score_audit(audit, llm_max_requests=2) == []
    assert sorted(scorer.score_audit(audit, llm_max_requests=4)) == UNCERTAIN_OUTPUTS[2:]
    assert not get_uncertain_outputs(audit)


def test_undecided_answer_keeps_hybrid_verdict_until_resumed(audit, scorer):
    scorer.server.reply = lambda prompt: (
        (400, "content_filter") if "\n0.6\n" in prompt else "Verdict: incorrect"
    )
    assert len(scorer.score_audit(audit)) == 4
    assert ("0.6", 0.6, True) in get_verdicts(audit)
    assert any("remains on 3 answers. The LLM did not decide 1 request" in note for note in scorer.notes)
    assert (audit.table()["cascade"] == 0.6).sum() == 3
    scorer.server.reply = lambda prompt: "Verdict: incorrect"
    assert scorer.score_audit(audit) == ["0.6"]
    assert not get_uncertain_outputs(audit) and not (audit.table()["cascade"] == 0.6).any()


def test_server_failure_leaves_cascade_unfinished_and_loses_no_reply(audit, scorer):
    scorer.server.reply = lambda prompt: (404, "gone") if "\n0.3\n" in prompt else "Verdict: correct"
    answered_outputs = set(scorer.score_audit(audit, ["hybrid", "cascade"])) - {"0.3"}
    assert audit.info().finished == ("hybrid",) and "gone" in audit.info().failures["cascade"]
    scorer.server.reply = lambda prompt: "Verdict: correct"
    assert set(scorer.score_audit(audit, ["hybrid", "cascade"])) == set(UNCERTAIN_OUTPUTS) - answered_outputs
    assert not audit.info().failures


def test_verdicts_are_reused_across_methods_audits_models_and_versions(audit, scorer, workspace, make_reader):
    scorer.score_audit(audit, ["hybrid"])
    scorer.score_audit(audit, ["hybrid", "cascade"])
    audit.add_answers(make_reader(make_rows("cy")))
    assert scorer.score_audit(audit) == []
    assert scorer.score_audit(workspace.create_draft(make_reader(make_rows("di")))) == []
    assert scorer.hybrid.input_count == len(OUTPUTS)
    scorer.hybrid.version = "retrained"
    assert scorer.score_audit(audit) == []
    assert sorted(scorer.score_audit(audit, ["llm", "cascade"])) == ["0.01", "0.99"]
    assert not get_uncertain_outputs(audit)


def test_cascade_is_default_method(audit, scorer):
    scorer.score_audit(audit, ["regex", "hybrid", "llm", "cascade"])
    assert audit.compare().method == "cascade"


@pytest.mark.parametrize("settings", [{}, {"llm_model": "a", "llm_max_requests": -1}])
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(RecountError, match="llm_m"):
        build_judge(Method.CASCADE, JudgeSettings(**settings), Markers())


def test_cli_validate_and_run_audit_support_cascade(scorer, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("judge.hybrid_judge.HybridJudge.__call__", lambda _, inputs: scorer.hybrid(inputs))
    monkeypatch.setattr("judge.hybrid_judge.HybridJudge.version", "echo")
    path = write_jsonl(tmp_path / "answers.jsonl", [row | {"label": True} for row in make_rows("ada")])
    flags = ["--methods", "cascade", "--llm-model", "grader", "--llm-url", scorer.server.url]
    assert cli.main(["audit", str(path), *flags, "--llm-max-requests", "1"]) == 0
    notes = capsys.readouterr().err
    assert notes.count("Sending 1 request to the LLM. The request cap leaves out 3 more.") == 1
    audit_id = re.search(r"Audit (\S+)", notes)[1]
    assert cli.main(["resume", audit_id]) == 0 and len(scorer.server.prompts) == 1
    audit = run_audit(
        path, ["cascade"], settings=JudgeSettings(llm_model="grader", llm_url=scorer.server.url)
    )
    assert not get_uncertain_outputs(audit) and len(scorer.server.prompts) == 4
    capsys.readouterr()
    assert cli.main(["validate", str(path), *flags]) == 0
    assert re.search(r"cascade\s+6\s+83\.3", capsys.readouterr().out)
