"""Invented cases of known grading faults, from `tests/fixtures/verdict_cases.jsonl`."""

import pytest

from judge.markers import Markers
from judge.methods import JudgeSettings, Method, build_judge
from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from leaderboard.readers import read_answers
from tests.paths import REPOSITORY_ROOT

pytestmark = pytest.mark.slow

CASES = list(read_answers([REPOSITORY_ROOT / "tests" / "fixtures" / "verdict_cases.jsonl"]))
# The rules are inconclusive on these, and the built-in encoder is wrong.
ENCODER_ERROR_IDS = {"case-088", "case-134", "case-135", "case-146", "case-181"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_rules_are_correct_or_inconclusive(case):
    verdict = grade_with_rules(parse_output(case.judge_input))
    assert verdict is None or verdict.is_correct() is case.label


@pytest.mark.parametrize(
    "case", [case for case in CASES if case.id not in ENCODER_ERROR_IDS], ids=lambda case: case.id
)
def test_hybrid_is_correct(case):
    [verdict] = build_judge(Method.HYBRID, JudgeSettings(), Markers(("final-answer",)))([case.judge_input])
    assert verdict.is_correct() is case.label
