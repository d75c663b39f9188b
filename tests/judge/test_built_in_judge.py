"""The bundled adapter on its real base model, alone and as the fallback of the hybrid judges."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from judge.markers import Markers
from judge.methods import JudgeSettings, Method, build_judge
from judge.types import JudgeInput, Question, Reason
from leaderboard.readers import read_answers

pytestmark = pytest.mark.slow

RIVER_QUESTION = Question("Which river flows through Vienna?", ("the Danube",))
JARS_QUESTION = Question("A crate holds 12 jars. How many jars are in 7 crates?", ("84",))
GAS_QUESTION = Question(
    "Which gas do plants take in?\nA) Oxygen\nB) Carbon dioxide\nC) Neon", ("B) Carbon dioxide",)
)
WHALE_QUESTION = Question("Is a whale a fish?", ("no",))
PADDING_SENTENCE = "The weather stayed mild for the rest of the afternoon, and the market was quiet. "
CASES = [
    (RIVER_QUESTION, "Vienna lies on the Danube, which runs on to the Black Sea.", True),
    (RIVER_QUESTION, "Vienna lies on the Rhine.", False),
    (RIVER_QUESTION, "Tourists expect the Danube, but the river there is the Elbe.", False),
    (JARS_QUESTION, "Seven crates of twelve make eighty-four jars.", True),
    (JARS_QUESTION, "7 * 12 = 84, and with the 12 spare ones there are 96 jars in all.", False),
    (JARS_QUESTION, "Seven crates hold 84 jars. Half of them break, leaving 42.", False),
    (JARS_QUESTION, "84 jars. Check: 84 / 7 = 12.", True),
    (RIVER_QUESTION, "Vienna is on the Rhine, far from the Danube.", False),
    (RIVER_QUESTION, "The Danube, which also passes Budapest and Belgrade.", True),
    (WHALE_QUESTION, "Yes, there is no doubt.", False),
    (WHALE_QUESTION, "I have no idea.", False),
    (WHALE_QUESTION, "A whale is not a fish.", True),
    (JARS_QUESTION, "Final answer: 84\nHmm, I miscounted, so please forget it.", False),
    (Question("What is 65 + 65?", ("130",)), "65 + 65 = 131. The answer is 131.", False),
    (Question("What is 65 + 65?", ("130",)), "I make it 131", False),
    (GAS_QUESTION, "Plants absorb carbon dioxide through their leaves.", True),
    (GAS_QUESTION, "It could be oxygen, carbon dioxide or neon.", False),
]


def create_judge(method):
    return build_judge(method, JudgeSettings(), Markers(("final-answer",)))


@pytest.mark.parametrize("method", [Method.BERT, Method.HYBRID])
@pytest.mark.parametrize(("question", "output", "expected"), CASES)
def test_prose_answer_is_graded_in_worker_thread(method, question, output, expected):
    with ThreadPoolExecutor(1) as executor:
        [verdict] = executor.submit(create_judge(method), [JudgeInput(question, output)]).result(timeout=600)
    assert verdict.is_correct() is expected


@pytest.mark.parametrize("method", [Method.BERT, Method.HYBRID])
@pytest.mark.parametrize("position", [0, 0.5, 1])
@pytest.mark.parametrize(
    ("question", "correct", "incorrect"),
    [
        (RIVER_QUESTION, "Vienna lies on the Danube.", "Vienna lies on the Rhine."),
        (RIVER_QUESTION, "Final answer: Danube", "Final answer: Rhine"),
        (JARS_QUESTION, "The answer is 84.", "The answer is 48."),
        (JARS_QUESTION, "So there are 84 jars in all.", "So there are 48 jars in all."),
        (GAS_QUESTION, "The answer is (B).", "The answer is (C)."),
    ],
)
def test_answer_is_found_anywhere_in_100_000_characters(method, position, question, correct, incorrect):
    sentence_count = 100_000 // len(PADDING_SENTENCE)
    prefix_count = int(sentence_count * position)
    prefix, suffix = PADDING_SENTENCE * prefix_count, PADDING_SENTENCE * (sentence_count - prefix_count)
    inputs = [JudgeInput(question, f"{prefix}\n{text}\n{suffix}") for text in (correct, incorrect)]
    verdicts = create_judge(method)(inputs)
    assert [verdict.is_correct() for verdict in verdicts] == [True, False]
    assert all(verdict.cut for verdict in verdicts if verdict.reason is Reason.JUDGED)


def test_only_paper_hybrid_treats_parsed_mismatch_as_final():
    unparsed_input = JudgeInput(RIVER_QUESTION, "It is the Danube.")
    verbose_input = JudgeInput(
        RIVER_QUESTION, "Final answer: the river that flows through Vienna is called the Danube"
    )
    for method, expected in {Method.HYBRID_PAPER: [True, False], Method.HYBRID: [True, True]}.items():
        assert [
            verdict.is_correct() for verdict in create_judge(method)([unparsed_input, verbose_input])
        ] == expected


def test_reported_errors_of_other_scorers_are_graded_correctly(public_data):
    answers = list(read_answers([public_data / "dev" / "reported_faults.jsonl"]))
    verdicts = create_judge(Method.HYBRID)([answer.judge_input for answer in answers])
    assert [verdict.is_correct() for verdict in verdicts] == [answer.label for answer in answers]


def test_equal_final_answers_get_one_verdict():
    prefixes = ["", "It cannot be the Rhine.\n", "The Danube is too far away, I believe.\n"]
    outputs = [f"{prefix}Final answer: the Donau" for prefix in prefixes]
    verdicts = create_judge(Method.HYBRID)([JudgeInput(RIVER_QUESTION, output) for output in outputs])
    assert len({(verdict.probability, verdict.uncertain) for verdict in verdicts}) == 1
    assert [output[slice(*verdict.span)] for output, verdict in zip(outputs, verdicts, strict=True)] == [
        "the Donau"
    ] * 3


@pytest.mark.parametrize("method", [Method.BERT, Method.HYBRID])
def test_chinese_names_are_distinguished(method):
    question = Question("哪条河流经兰州？", ("黄河",))
    verdicts = create_judge(method)(
        [JudgeInput(question, f"流经兰州的是{river}。") for river in ("黄河", "淮河")]
    )
    assert [verdict.is_correct() for verdict in verdicts] == [True, False]
