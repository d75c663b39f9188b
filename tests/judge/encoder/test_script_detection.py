import pytest

from judge.encoder.script_detection import has_validated_script, requires_multilingual_encoder
from judge.types import JudgeInput, Question

ENGLISH_QUESTION = "Which city is the capital?"


@pytest.mark.parametrize(
    ("question", "references", "output", "expected"),
    [
        ("中国的首都是哪里？", ["Beijing"], "Beijing", True),
        (ENGLISH_QUESTION, ["北京"], "Beijing", True),
        (ENGLISH_QUESTION, ["Beijing"], "The answer is 北京", True),
        (ENGLISH_QUESTION, ["Beijing", "北京"], "After a long look at the sources, it is 南京.", True),
        (ENGLISH_QUESTION, ["Moscow"], "Москва", True),
        (ENGLISH_QUESTION, ["Athens"], "Αθήνα", True),
        (ENGLISH_QUESTION, ["Delhi"], "दिल्ली", True),
        (ENGLISH_QUESTION, ["Beijing", "北京"], "Beijing", False),
        (ENGLISH_QUESTION, ["Beijing"], "The capital of the country is Beijing (北京).", False),
        (ENGLISH_QUESTION, ["Plzeň"], "Je to Plzeň 🙂", False),
        ("What is the energy?", ["ħω/2"], "E = ½ħω, 3 μm, ΔΦ ∈ ℝ", False),
    ],
)  # fmt: skip
def test_foreign_words_that_can_decide_require_multilingual_encoder(question, references, output, expected):
    assert (
        requires_multilingual_encoder(JudgeInput(Question(question, tuple(references)), output)) is expected
    )


@pytest.mark.parametrize(
    ("output", "expected"), [("是北京 (Beijing)", True), ("北京です", False), ("서울", False)]
)
def test_only_chinese_is_validated(output, expected):
    assert has_validated_script(JudgeInput(Question(ENGLISH_QUESTION, ("北京",)), output)) is expected
