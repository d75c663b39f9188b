"""Stored verdicts are cached by judge version, so the output for each version must not change."""

import hashlib
import json
from dataclasses import astuple
from pathlib import Path

import pytest

from judge.encoder.layouts import Layout, build_input
from judge.llm import LlmJudge, prompt
from judge.markers import PRESETS, Markers
from judge.regex_judge import RegexJudge
from judge.rules import RULES_VERSION
from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from leaderboard.example import ANSWERS_PATH
from leaderboard.readers import read_answers

DIGESTS_PATH = Path(__file__).with_name("expected") / "judge_digests.json"
CASES_PATH = Path(__file__).parents[1] / "fixtures" / "verdict_cases.jsonl"
LLM_REPLIES = ["Verdict: correct", "**Verdict:** incorrect", "correct", "Not correct.", "Hard to say.", ""]


@pytest.fixture(scope="module")
def judge_inputs():
    return [answer.judge_input for path in (ANSWERS_PATH, CASES_PATH) for answer in read_answers([path])]


@pytest.fixture
def assert_version_digest(pytestconfig):
    """--update-golden records a new version. It never overwrites an existing digest."""

    def compare_digest(version, outputs):
        actual = hashlib.sha256(json.dumps(outputs).encode()).hexdigest()[:16]
        digests = json.loads(DIGESTS_PATH.read_text())
        if pytestconfig.getoption("update_golden"):
            digests.setdefault(version, actual)
            DIGESTS_PATH.write_text(json.dumps(digests, indent=2, sort_keys=True) + "\n")
        assert version in digests, f"{version!r} is a new version. Record it with --update-golden."
        assert actual == digests[version], f"The output of {version!r} changed. Increment its version."

    return compare_digest


def test_rule_verdicts_match_their_version(judge_inputs, assert_version_digest):
    verdicts = [grade_with_rules(parse_output(judge_input)) for judge_input in judge_inputs]
    assert_version_digest(f"rules {RULES_VERSION}", [verdict and astuple(verdict) for verdict in verdicts])


@pytest.mark.parametrize("presets", [(), tuple(PRESETS)], ids=["whole output", "every preset"])
def test_regex_verdicts_match_their_version(judge_inputs, assert_version_digest, presets):
    judge = RegexJudge(Markers(presets))
    assert_version_digest(judge.version, [astuple(verdict) for verdict in judge(judge_inputs)])


@pytest.mark.parametrize("layout", Layout)
def test_encoder_inputs_match_their_version(judge_inputs, assert_version_digest, layout):
    model_inputs = [astuple(build_input(layout, judge_input)) for judge_input in judge_inputs]
    assert_version_digest(f"{layout} input {RULES_VERSION}", model_inputs)


def test_llm_prompts_and_reply_parser_match_their_version(judge_inputs, assert_version_digest):
    prompts = [prompt.build_prompt(judge_input).text for judge_input in judge_inputs]
    grades = [prompt.parse_reply(reply) for reply in LLM_REPLIES]
    assert_version_digest(LlmJudge("grader", "http://127.0.0.1/v1").version, [prompts, grades])
