from itertools import product

import numpy as np
import pytest

from leaderboard.ranking.comparison import compare_rankings
from leaderboard.ranking.statistics import compute_ranks
from leaderboard.ranking.types import Cause


def build_runs(first, second, first_labels="?" * 200):
    """Under `regex`, `a` has 40% and `b` has 50%."""
    return (
        ("a", {"regex": "1" * 80 + "p" * 120, "hybrid": first, "label": first_labels}),
        ("b", {"regex": "1" * 100 + "0" * 100, "hybrid": second, "label": "?" * 200}),
    )


@pytest.mark.parametrize(
    ("first", "second", "is_real"),
    [
        ("1" * 150 + "0" * 50, "1" * 100 + "0" * 100, True),
        ("1" * 150 + "7" * 20 + "0" * 30, "1" * 100 + "3" * 20 + "0" * 80, True),
        ("1" * 80 + "7" * 70 + "0" * 50, "1" * 100 + "0" * 100, False),
        ("1" * 150 + "0" * 50, "1" * 100 + "3" * 70 + "0" * 30, False),
    ],
    ids=["no uncertainty", "small uncertainty", "own gain is uncertain", "rival's rejections are uncertain"],
)
def test_move_is_real_only_if_independent_of_uncertain_verdicts(compare_runs, first, second, is_real):
    diff = compare_runs(*build_runs(first, second))
    assert (diff.rows[0].shift, diff.warning) == (1, "")
    assert (diff.rows[0].significant, diff.rows[0].depends_on_uncertain) == (is_real, not is_real)
    assert diff.open_rank_count == (0 if is_real else 2)


def test_labels_resolve_uncertain_verdicts(compare_runs):
    verdicts = "1" * 80 + "7" * 70 + "0" * 50, "1" * 100 + "0" * 100
    assert compare_runs(*build_runs(*verdicts)).rows[0].uncertain_rate == 35
    row = compare_runs(*build_runs(*verdicts, "?" * 80 + "1" * 60 + "?" * 60)).rows[0]
    assert (row.significant, row.uncertain_rate) == (True, 5)


@pytest.mark.parametrize("seed", range(10))
def test_possible_ranks_equal_the_extremes_over_all_labellings(compare_runs, seed):
    rng = np.random.default_rng(seed)
    codes = rng.choice(["0", "1"], (4, 8))
    cells = np.unravel_index(rng.choice(codes.size, 4, replace=False), codes.shape)
    codes[cells] = rng.choice(["3", "7"], 4)
    diff = compare_runs(*((name, {"hybrid": "".join(row)}) for name, row in zip("abcd", codes, strict=True)))
    credits, ranks = codes == "1", []
    for labels in product([False, True], repeat=4):
        credits[cells] = labels
        ranks.append(compute_ranks(credits.mean(axis=1)))
    expected = dict(zip("abcd", zip(np.min(ranks, axis=0), np.max(ranks, axis=0), strict=True), strict=True))
    assert {row.model: row.possible_ranks for row in diff.rows} == expected


def test_labels_change_the_final_ranking_and_not_the_methods(build_table):
    runs = build_runs(
        "0" * 20 + "1" * 60 + "0" * 120, "1" * 100 + "0" * 100, "1" * 10 + "?" * 70 + "1" * 60 + "?" * 60
    )
    diff = compare_rankings(build_table(*runs, source="picked"))
    row = diff.rows[0]
    assert (row.model, row.after.score, row.after.rank, row.shift) == ("a", 65, 1, 1)
    assert (row.scores, row.judged.score, row.judged.rank) == ({"regex": 40, "hybrid": 30}, 30, 2)
    assert (row.causes[Cause.LABELLED], row.causes[Cause.WRONGLY_CREDITED], row.change) == (30, -5, 25)
    assert (diff.label_count, diff.overruled_count) == (70, 70)
    assert "1st under hybrid with labels (+25.0 points), mostly because labels overrule" in diff.summary


def test_fall_is_attributed_to_rivals_despite_a_small_own_loss(compare_runs):
    rivals = [(name, {"regex": "1" * 20 + "p" * 80, "hybrid": "1" * 80 + "0" * 20}) for name in "bcd"]
    diff = compare_runs(("a", {"regex": "1" * 50 + "0" * 50, "hybrid": "1" * 49 + "0" * 51}), *rivals)
    assert diff.summary.endswith(
        "because the models that passed it gained 60.0 points on average; its own score changed by -1.0."
    )
