import pytest

from leaderboard.paper.results import (
    FAMILIES,
    list_tasks,
    load_paper_results,
    render_case,
    render_causes,
    render_headline,
    render_shifts,
)
from leaderboard.ranking.types import Cause


def test_default_family_headline_names_largest_shift():
    results = load_paper_results()
    assert results.models.loc["Qwen-3 32B", "shift"] == pytest.approx(17.6, abs=0.05)
    assert "Qwen-3 32B loses 18 ranks" in render_headline(results)
    assert "17.6" in render_headline(results)
    assert "Qwen-3 32B" in render_causes(results)


def test_case_has_marked_example_only_for_multiple_choice():
    case = render_case(load_paper_results())
    assert all(
        text in case for text in ("▼ 17.6", "▲ 17.6", "Invented example", "<mark>**B) Mercury**</mark>")
    )
    assert "Invented example" not in render_case(load_paper_results("math"))


def test_shift_chart_has_one_bar_per_model():
    assert render_shifts(load_paper_results("multiple-choice", "GPQA")).count("<i ") == 36


def test_single_task_negates_published_values():
    row = load_paper_results("multiple-choice", "GPQA").models.loc["EuroLLM 1.7B"]
    assert row.to_dict() == {"shift": 17.5, "points": 28.3, Cause.NOT_PARSED: 19.2, Cause.MISMATCHED: 9.2}


@pytest.mark.parametrize(("family", "task_count"), list(zip(FAMILIES, (6, 4, 5), strict=True)))
def test_family_has_36_models_with_zero_net_shift(family, task_count):
    results = load_paper_results(family)
    assert results.shifts_by_task.shape == (36, task_count) == (len(results.models), len(list_tasks(family)))
    assert results.shifts_by_task.sum().abs().max() == 0
    cause_sums = results.models[Cause.NOT_PARSED] + results.models[Cause.MISMATCHED]
    assert (cause_sums - results.models["points"]).abs().max() <= 0.1
