import pytest

from leaderboard.ranking.suspect_references import find_suspect_references


def find_suspects(build_table, first_answers, first_verdict="0"):
    """Return the suspect references if every model fails question 0. Models are in descending score order."""
    runs = [
        (f"m{index}", {"hybrid": first_verdict + "1" * (12 - index) + "0" * index})
        for index in range(len(first_answers))
    ]
    table = build_table(*runs)
    texts = dict(zip(table.loc[table["question"] == 0, "answer_id"], first_answers, strict=True))
    return find_suspect_references(table, "hybrid", lambda ids: {key: texts.get(key) for key in ids})


def test_consensus_of_strong_models_is_flagged(build_table):
    [suspect] = find_suspects(build_table, ["Paris", "paris.", "Rome", " PARIS", "Paris", *"vwxyz"])
    assert (suspect.question, suspect.answer) == (0, "Paris")
    assert (suspect.agreeing_count, suspect.strong_model_count) == (4, 5)
    assert suspect.answer_ids == (0, 13, 39, 52)


def test_varied_incorrect_answers_are_not_flagged(build_table):
    assert find_suspects(build_table, ["4", "4", "4", "5", "6", *"44444"]) == ()


def test_refusals_are_not_flagged(build_table):
    assert find_suspects(build_table, ["I cannot say"] * 6, first_verdict="r") == ()


def test_two_models_are_below_min_model_count(build_table):
    assert find_suspects(build_table, ["4", "4"]) == ()


@pytest.mark.parametrize(("samples", "expected_count"), [("445", 1), ("456", 0)])
def test_repeats_use_majority_answer(build_table, samples, expected_count):
    table = build_table(*((model, {"hybrid": "01"}) for model in "abc" for _ in range(3)))
    suspects = find_suspect_references(table, "hybrid", lambda ids: dict(zip(ids, samples * 3, strict=True)))
    assert len(suspects) == expected_count
