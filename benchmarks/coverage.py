"""Measures the coverage of the intervals in seeded simulations, and prints Markdown tables."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.random import Generator

from benchmarks.simulation import DIFFICULTIES, SimulationConfig, label_randomly
from leaderboard.ranking.comparison import compare_rankings
from leaderboard.ranking.correction import check_judge
from leaderboard.ranking.statistics import compute_ranks
from leaderboard.ranking.types import RankingDiff

type ConfigFactory = Callable[[Generator], SimulationConfig]


def vary_abilities(
    model_count: int, task_sizes: tuple[int, ...], low: float, high: float, repeat_count: int = 1
) -> ConfigFactory:
    """Sample abilities from `low` to `high`. Parse failure rates are up to 25% for a third, else 2%."""

    def make_config(rng: Generator) -> SimulationConfig:
        losses = rng.random(model_count) * np.where(rng.random(model_count) < 1 / 3, 0.25, 0.02)
        return SimulationConfig(rng.uniform(low, high, model_count), losses, task_sizes, repeat_count)

    return make_config


def drop_answers(make_config: ConfigFactory, rate: float, on_hard_questions: bool = False) -> ConfigFactory:
    """Remove `rate` of the answers at random, or of every third model's answers on the harder half."""

    def make_incomplete_config(rng: Generator) -> SimulationConfig:
        config = make_config(rng)
        if not on_hard_questions:
            return replace(config, missing_rates=rate)
        affected, hard = np.arange(len(config.abilities)) % 3 == 0, DIFFICULTIES > 0
        return replace(config, missing_rates=np.outer(affected, hard) * rate / hard.mean())

    return make_incomplete_config


def build_null_config(
    max_ability: float, question_count: int, judge_error_rate: float, loss: float, rng: Generator
) -> SimulationConfig:
    abilities = rng.uniform(0, max_ability, 40)
    return SimulationConfig(
        abilities, np.full(40, loss), (question_count,), judge_error_rate=judge_error_rate
    )


def build_single_outlier_config(loss: float, question_count: int, rng: Generator) -> SimulationConfig:
    """The first model has a high ability, and `regex` fails to parse a fraction `loss` of its answers."""
    abilities = np.r_[1.8, rng.uniform(-1, 2, 39)]
    return SimulationConfig(abilities, np.r_[loss, np.zeros(39)], (question_count,))


def _compare_sample(config: SimulationConfig, rng: Generator) -> RankingDiff:
    """The true labels are removed, because they would replace the simulated judge's verdicts."""
    return compare_rankings(label_randomly(config.sample_table(rng), 0, rng))


def measure_interval_coverage(make_config: ConfigFactory, trial_count: int) -> dict[str, float]:
    rng = np.random.default_rng(1)
    hits: dict[str, list[bool]] = {name: [] for name in ("score", "change", "rank", "shift")}
    for _ in range(trial_count):
        config = make_config(rng)
        before, after = config.compute_true_scores("regex"), config.compute_true_scores("hybrid")
        rows = {row.model: row for row in _compare_sample(config, rng).rows}
        ranked = [index for index, name in enumerate(config.models) if name in rows]
        before, after = before[ranked], after[ranked]
        ranks_before, ranks_after = compute_ranks(before), compute_ranks(after)
        for index, (_, row) in enumerate(sorted(rows.items())):
            for estimate, scores, ranks in (
                (row.before, before, ranks_before),
                (row.after, after, ranks_after),
            ):
                hits["score"].append(_contains(estimate.interval, scores[index]))
                hits["rank"].append(_contains(estimate.rank_range, ranks[index]))
            hits["change"].append(_contains(row.change_interval, after[index] - before[index]))
            hits["shift"].append(_contains(row.shift_interval, ranks_before[index] - ranks_after[index]))
    return _to_percentages(hits)


def measure_move_rates(make_config: ConfigFactory, trial_count: int) -> dict[str, float]:
    """Return the percentages of trials with a false significant move, and with a true one."""
    rng = np.random.default_rng(2)
    hits = defaultdict(list)
    for _ in range(trial_count):
        config = make_config(rng)
        before, after = (compute_ranks(config.compute_true_scores(method)) for method in ("regex", "hybrid"))
        true_shifts = dict(zip(config.models, before - after, strict=True))
        moves = _compare_sample(config, rng).get_significant_moves(1)
        is_true_move = [row.shift * true_shifts[row.model] > 0 for row in moves]
        hits["false move"].append(not all(is_true_move))
        hits["true move"].append(any(is_true_move))
    return _to_percentages(hits)


def measure_corrected_coverage(
    sample_table: Callable[[Generator], tuple[pd.DataFrame, Mapping[str, float]]],
    method: str,
    label_count: int,
    trial_count: int,
) -> dict[str, float]:
    """`sample_table` returns a fully labelled table and each model's true score."""
    rng = np.random.default_rng(3)
    hits, widths = defaultdict(list), []
    for _ in range(trial_count):
        table, truth = sample_table(rng)
        rows = check_judge(label_randomly(table, label_count, rng), method).rows
        for row in rows:
            hits[row.model].append(_contains(row.interval, truth[row.model]))
            widths.append(row.interval.high - row.interval.low)
    by_model = list(_to_percentages(hits).values())
    return {
        "coverage": float(np.mean(by_model)),
        "worst model": min(by_model),
        "width": float(np.mean(widths)),
    }


def sample_simulated_table(config: SimulationConfig, rng: Generator) -> tuple[pd.DataFrame, dict[str, float]]:
    true_scores = dict(zip(config.models, 100 * config.compute_true_accuracy(), strict=True))
    return config.sample_table(rng), true_scores


def _contains(interval: Sequence[float], truth: float) -> bool:
    return interval[0] <= truth <= interval[1]


def _to_percentages(hits: Mapping[str, list[bool]]) -> dict[str, float]:
    return {name: 100 * float(np.mean(values)) for name, values in hits.items()}


def _run_interval_cases() -> Iterator[tuple[str, dict[str, float]]]:
    for name, make_config, missing_rate, trial_count in [
        ("40 models, 500 questions", vary_abilities(40, (500,), -1, 2), 0, 100),
        ("40 crowded models, 300 questions", vary_abilities(40, (300,), 1, 1.3), 0, 100),
        ("40 all but equal models, 300 questions", vary_abilities(40, (300,), 1, 1.05), 0, 100),
        ("10 models, tasks of 30, 100 and 400", vary_abilities(10, (30, 100, 400), -1, 2), 0, 200),
        ("10 strong models, tasks of 10 and 400", vary_abilities(10, (10, 400), 2, 5), 0, 300),
        (
            "10 models, 100 questions, 4 repeat_count",
            vary_abilities(10, (100,), -1, 2, repeat_count=4),
            0,
            600,
        ),
        ("10 models above 90%, 200 questions", vary_abilities(10, (200,), 3.5, 5.5), 0, 200),
        ("5 models, 30 questions", vary_abilities(5, (30,), -1, 2), 0, 400),
        ("40 models, 300 questions, 3% missing", vary_abilities(40, (300,), -1, 2), 0.03, 100),
        ("40 crowded models, 300 questions, 15% missing", vary_abilities(40, (300,), 1, 1.3), 0.15, 100),
        ("10 models, 300 questions, 35% missing", vary_abilities(10, (300,), -1, 2), 0.35, 200),
        ("10 models, 40 tasks of 10, 10% missing", vary_abilities(10, (10,) * 40, 8, 12), 0.1, 200),
        ("10 models above 90%, 200 questions, 10% missing", vary_abilities(10, (200,), 3.5, 5.5), 0.1, 200),
        ("2 models, 100 questions, 10% missing", vary_abilities(2, (100,), -1, 2), 0.1, 800),
    ]:
        coverage = measure_interval_coverage(drop_answers(make_config, missing_rate), trial_count)
        yield f"{name} ({trial_count} trials)", coverage
    for name, model_count, trial_count in [
        ("12 models, 500 questions, 4 lack 15%, all hard", 12, 200),
        ("3 models, 500 questions, 1 lacks 15%, all hard", 3, 600),
    ]:
        make_config = drop_answers(vary_abilities(model_count, (500,), -1, 2), 0.15, on_hard_questions=True)
        yield f"{name} ({trial_count} trials)", measure_interval_coverage(make_config, trial_count)


def _run_move_cases() -> Iterator[tuple[str, dict[str, float]]]:
    cases: list[tuple[str, ConfigFactory, int]] = [
        ("No difference, 500 questions", partial(build_null_config, 3, 500, 0.02, 0), 200),
        ("No difference, equal models, 10% judge error", partial(build_null_config, 0, 200, 0.1, 0), 200),
        ("Every model loses 10%, 500 questions", partial(build_null_config, 3, 500, 0.02, 0.1), 100),
        ("No difference, 15% missing", drop_answers(partial(build_null_config, 1, 300, 0.02, 0), 0.15), 200),
        ("Crowded, varied losses, 300 questions", vary_abilities(40, (300,), 1, 1.3), 200),
        ("One model loses 30%, 300 questions", partial(build_single_outlier_config, 0.3, 300), 100),
        ("One model loses 15%, 500 questions", partial(build_single_outlier_config, 0.15, 500), 100),
    ]
    for name, make_config, trial_count in cases:
        yield f"{name} ({trial_count} trials)", measure_move_rates(make_config, trial_count)


def _run_correction_cases() -> Iterator[tuple[str, dict[str, float]]]:
    config = SimulationConfig(np.linspace(-1, 4, 5), np.full(5, 0.2), (1000,))
    crowded = SimulationConfig(np.linspace(-1, 4, 46), np.full(46, 0.2), (300,), judge_error_rate=0.05)
    for name, case in [
        ("5 models, 2% judge error", config),
        ("15% judge error", replace(config, judge_error_rate=0.15)),
        ("10% missing", replace(config, missing_rates=0.1)),
        ("Tasks of 100, 300 and 600", replace(config, task_sizes=(100, 300, 600))),
        ("20% judge error on one model", replace(config, judge_error_rate=np.r_[0.2, np.full(4, 0.02)])),
        ("46 models, 300 questions, 5% judge error", crowded),
        (
            "46 models, 20% judge error on one",
            replace(crowded, judge_error_rate=np.r_[0.2, np.full(45, 0.02)]),
        ),
    ]:
        for label_count in (100, 1000):
            metrics = measure_corrected_coverage(
                partial(sample_simulated_table, case), "hybrid", label_count, 100
            )
            yield f"{name}, {label_count} labels", metrics


def print_table(rows: Iterator[tuple[str, dict[str, float]]], digits: int = 1) -> None:
    for index, (name, metrics) in enumerate(rows):
        if index == 0:
            print(f"\n| Case | {' | '.join(metrics)} |\n|---|{'---:|' * len(metrics)}")
        print(f"| {name} | {' | '.join(f'{value:.{digits}f}' for value in metrics.values())} |", flush=True)


if __name__ == "__main__":
    print_table(_run_interval_cases())
    print_table(_run_move_cases())
    print_table(_run_correction_cases())
