import pytest

from judge.rules.normalization import RETRACTION_CUE, UNCERTAINTY_CUE, is_same_text


@pytest.mark.parametrize(
    ("reference", "answer", "expected"),
    [
        ("Zürich", "zurich", True),
        ("ABC", "ＡＢＣ", True),
        ("ঢাকা", "ঢাকা।", True),
        ("京都", "「京都」。", True),
        ("the Rhône", "Rhone", True),
        ("부산", "배신", False),
        ("काम", "कीम", False),
        ("ข้าว", "ข่าว", False),
        ("かき", "かぎ", False),
        ("11", "1½", False),
        ("A, B, C", "B, A, C", False),
    ],
)
def test_normalization_keeps_significant_differences(reference, answer, expected):
    assert is_same_text(reference, answer) is expected


@pytest.mark.parametrize("text", ["pasta", "a keen outlook", "Nielsen", "неделя", "নাম", "Wartenberg"])
def test_cue_does_not_match_inside_word(text):
    assert not UNCERTAINTY_CUE.search(text)
    assert not RETRACTION_CUE.search(text)
