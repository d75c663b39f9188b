"""Compares the rankings of two methods, the second of which has every label applied."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD
from leaderboard.aggregation import DEFAULT_AGGREGATION, EQUAL_WEIGHTS, MEAN, Aggregation
from leaderboard.formatting import format_count, format_list
from leaderboard.ranking import bootstrap
from leaderboard.ranking.causes import compute_outcomes, split_change
from leaderboard.ranking.grouping import apply_aggregation
from leaderboard.ranking.health import describe_unreliable_tasks, find_unreliable_tasks
from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.selection import select_answers
from leaderboard.ranking.statistics import (
    compute_kendall_tau,
    compute_paired_interval,
    compute_ranks,
    compute_rate_interval,
    to_percent,
)
from leaderboard.ranking.summary import summarize_ranking
from leaderboard.ranking.table import (
    DERIVED_SOURCES,
    MIN_COVERAGE,
    compute_credits,
    compute_final_credits,
    describe_preset_failure,
    filter_by_task,
    find_uncertain_rows,
    find_undecided_rows,
    get_judging_method,
    get_methods,
    has_label_source,
    is_graded,
    resolve_methods,
)
from leaderboard.ranking.types import (
    Interval,
    ModelDiff,
    RankedScore,
    RankingDiff,
    RankInterval,
    UnrankedModel,
    UnreliableTask,
)
from leaderboard.ranking.uncertainty import Side, compute_possible_ranks, find_robust_shifts


def compare_rankings(
    table: pd.DataFrame,
    baseline: str | None = None,
    method: str | None = None,
    task: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    random_labels: bool = False,
    aggregation: Aggregation = DEFAULT_AGGREGATION,
) -> RankingDiff:
    """`random_labels` declares that a partly filled `label` column is a random sample of the answers."""
    baseline, method = resolve_methods(table, baseline, method)
    table, aggregation_notes = apply_aggregation(filter_by_task(table, task), aggregation)
    selection = select_answers(table, (baseline, method), aggregation)
    matrix = selection.matrix
    preset_failure = describe_preset_failure(matrix.table) if matrix else ""
    is_withheld = (
        bool(preset_failure) and baseline == Method.REGEX and method not in (baseline, Method.REPORTED)
    )
    if is_withheld:
        baseline = method
    graded = baseline != method and Method.REPORTED in (baseline, method) and is_graded(table)
    # The change of a pass@k or of a vote is not a sum over answers.
    with_causes = baseline != method and not graded and aggregation.samples == MEAN
    judge = baseline if method in (Method.REPORTED, Method.REGEX) else method
    unreliable_tasks = find_unreliable_tasks(matrix, judge, threshold, random_labels) if matrix else ()
    comparison = matrix and _Comparison(matrix, baseline, method, threshold, unreliable_tasks)
    scores, rows = (comparison.judged_scores, comparison.build_rows(with_causes)) if comparison else ({}, ())
    is_unreliable = matrix is not None and len(unreliable_tasks) == len(matrix.tasks)
    result, mover = summarize_ranking(rows, baseline, method, graded, is_unreliable)
    notes = [
        *aggregation_notes,
        *selection.notes,
        *_describe_reported_metric(table, baseline, method),
        _describe_undecided_verdicts(table),
    ]
    if is_withheld:
        result = f"No rank shift from regex is shown. {preset_failure} The ranking is under {method} alone."
    else:
        notes.insert(0, preset_failure)
    taus = {pair: _compute_scored_tau(scores[pair[0]], scores[pair[1]]) for pair in combinations(scores, 2)}
    return RankingDiff(
        baseline=baseline,
        method=method,
        task=task,
        threshold=threshold,
        methods=get_methods(table),
        tasks=matrix.tasks if matrix else (),
        questions=matrix.question_count if matrix else 0,
        rows=rows,
        unranked=_score_unranked_models(table, selection.unranked, method, threshold, aggregation),
        warning=describe_unreliable_tasks(unreliable_tasks, not is_unreliable),
        result=result,
        biggest_mover=mover,
        unreliable_tasks=unreliable_tasks,
        label_count=_count_set_labels(matrix.table) if matrix else 0,
        notes=tuple(filter(None, notes)),
        graded=graded,
        causes=tuple(rows[0].causes) if rows else (),
        tau=comparison.compute_tau() if comparison else None,
        taus=taus,
        aggregation=aggregation,
    )


def _count_set_labels(table: pd.DataFrame) -> int:
    return int(table["label"].notna().sum() - has_label_source(table, *DERIVED_SOURCES).sum())


def _estimate_credits(matrix: ScoreMatrix, threshold: float) -> dict[Method, np.ndarray]:
    """Return each method's model-by-question credits. A row is NaN if `reported` covers too little of it."""
    estimates = {
        method: matrix.estimate_credits(compute_credits(matrix.table, method, threshold), method)
        for method in get_methods(matrix.table)
    }
    if Method.REPORTED in estimates and matrix.table["reported"].hasnans:
        has_reported = ~np.isnan(matrix.average_repeats(matrix.table["reported"].to_numpy()))
        coverage = matrix.sum_by_task(has_reported) / matrix.sum_by_task(~matrix.missing)
        estimates[Method.REPORTED][(coverage < MIN_COVERAGE).any(axis=1)] = np.nan
    return estimates


def _describe_undecided_verdicts(table: pd.DataFrame) -> str:
    counts = [
        f"{format_count(int(mask.sum()), 'answer')} under {method}"
        for method, mask in find_undecided_rows(table).items()
    ]
    if not counts:
        return ""
    return f"Undecided verdicts get no credit: {format_list(counts)}. Resume the audit to retry them."


def _compute_scored_tau(first: np.ndarray, second: np.ndarray) -> float | None:
    is_scored = ~np.isnan(first + second)
    return compute_kendall_tau(first[is_scored], second[is_scored])


def _score_unranked_models(
    table: pd.DataFrame,
    reasons: Mapping[str, str],
    method: Method,
    threshold: float,
    aggregation: Aggregation,
) -> tuple[UnrankedModel, ...]:
    # The means below would be mistaken for the scores of another aggregation.
    if not reasons or aggregation.samples != MEAN or aggregation.weights != EQUAL_WEIGHTS:
        return tuple(UnrankedModel(model, reason, {}, None) for model, reason in reasons.items())
    rows = table[table["model"].isin(list(reasons))]
    credits = rows[["model", "task", "question"]].assign(
        **{name.value: compute_credits(rows, name, threshold) for name in get_methods(rows)},
        final=compute_final_credits(rows, method, threshold),
    )
    for level in (["model", "task", "question"], ["model", "task"], "model"):
        credits = credits.groupby(level, observed=True).mean()
    models = []
    for model, reason in reasons.items():
        scores = {name: to_percent(mean) for name, mean in credits.loc[model].dropna().items()}
        final_score = scores.pop("final", None)
        models.append(
            UnrankedModel(model, reason, {Method(name): scores[name] for name in scores}, final_score)
        )
    return tuple(models)


def _describe_reported_metric(table: pd.DataFrame, baseline: Method, method: Method) -> list[str]:
    if Method.REPORTED not in get_methods(table):
        return []
    notes = []
    if is_graded(table):
        notes.append(
            "The reported metric gives partial credit, so its difference from a binary method "
            "is not evidence of formatting errors."
        )
    missing_count = int(table["reported"].isna().sum())
    if missing_count and Method.REPORTED not in (baseline, method):
        notes.append(
            f"The reported verdict is missing on {format_count(missing_count, 'answer')}, "
            "so it is not the baseline and its scores use only the answers that have one."
        )
    return notes


class _Comparison:
    """`credits`, `estimates` and `scores` include the labels under `method`. The `judged_` ones do not."""

    def __init__(
        self,
        matrix: ScoreMatrix,
        baseline: Method,
        method: Method,
        threshold: float,
        unreliable_tasks: Sequence[UnreliableTask],
    ) -> None:
        self.matrix, self.baseline, self.method, self.threshold = matrix, baseline, method, threshold
        self.unreliable_tasks = unreliable_tasks
        self.judged_estimates = _estimate_credits(matrix, threshold)
        self.judged_scores = {name: values @ matrix.weights for name, values in self.judged_estimates.items()}
        self.judged_ranks = {name: _rank_scored_models(values) for name, values in self.judged_scores.items()}
        # Sorted, so that swapping `baseline` and `method` gives the same resamples.
        sides = sorted({baseline, method})
        self.credits = {side: compute_credits(matrix.table, side, threshold) for side in sides}
        self.estimates = {side: self.judged_estimates[side] for side in sides}
        final_credits = compute_final_credits(matrix.table, method, threshold)
        self.label_changes = final_credits - self.credits[method]
        overruled_estimates = []
        if self.label_changes.any():
            overruled_estimates.append(self.estimates[method])
            self.credits[method], self.estimates[method] = (
                final_credits,
                matrix.estimate_credits(final_credits, method),
            )
        self.scores = {side: values @ matrix.weights for side, values in self.estimates.items()}
        blocks = [*self.estimates.values(), *overruled_estimates]
        resampled = np.hsplit(bootstrap.resample_scores(matrix, np.vstack(blocks)), len(blocks))
        self.resampled = dict(zip(sides, resampled[: len(sides)], strict=True))
        self.overruled_resampled = resampled[-1] if overruled_estimates else None

    def compute_tau(self) -> float | None:
        return _compute_scored_tau(self.scores[self.baseline], self.scores[self.method])

    def build_rows(self, with_causes: bool) -> tuple[ModelDiff, ...]:
        matrix, baseline, method = self.matrix, self.baseline, self.method
        before, after = (
            self._compute_ranked_scores(self.estimates[side], self.resampled[side])
            for side in (baseline, method)
        )
        judged = after
        if self.overruled_resampled is not None:
            judged = self._compute_ranked_scores(self.judged_estimates[method], self.overruled_resampled)
        shift_intervals, exceeds_noise = self._test_shifts()
        final_side = self._build_side(method)
        is_robust = find_robust_shifts(matrix, self._build_side(baseline), final_side)
        possible_ranks = compute_possible_ranks(matrix, final_side)
        uncertain_rates = self._count_by_model(find_uncertain_rows(matrix.table, method)) / np.bincount(
            matrix.row_models
        )
        labelled, to_correct, to_incorrect = map(
            self._count_by_model,
            (matrix.table["label"].notna().to_numpy(), self.label_changes > 0, self.label_changes < 0),
        )
        changes = self.scores[method] - self.scores[baseline]
        change_intervals = self._compute_change_intervals()
        causes = split_change(matrix, baseline, method, self.threshold, changes) if with_causes else {}
        flips = self.credits[method] - self.credits[baseline]
        gained, lost = map(self._count_by_model, (flips > 0, flips < 0))
        reason_method = get_judging_method(baseline, method)
        outcomes = None
        if reason_method != Method.REPORTED and matrix.aggregation.samples == MEAN:
            outcomes = compute_outcomes(
                matrix, reason_method, self.credits[reason_method], self.scores[reason_method]
            )
        task_scores = {side: self._compute_task_scores(side) for side in (baseline, method)}
        undecided_counts = {
            name: self._count_by_model(mask) for name, mask in find_undecided_rows(matrix.table).items()
        }
        rows = [
            ModelDiff(
                model=name,
                before=before[index],
                after=after[index],
                judged=judged[index],
                shift=before[index].rank - after[index].rank,
                shift_interval=RankInterval(*shift_intervals[index].tolist()),
                significant=bool(exceeds_noise[index] and is_robust[index]),
                depends_on_uncertain=not is_robust[index],
                uncertain_rate=to_percent(uncertain_rates[index]),
                possible_ranks=RankInterval(*possible_ranks[index].tolist()),
                labelled_count=int(labelled[index]),
                overruled_to_correct=int(to_correct[index]),
                overruled_to_incorrect=int(to_incorrect[index]),
                change=to_percent(changes[index]),
                change_interval=change_intervals[index],
                causes={cause: to_percent(points[index]) for cause, points in causes.items()},
                gained=int(gained[index]),
                lost=int(lost[index]),
                missing_count=int(matrix.missing[index].sum()),
                undecided_counts={side: int(counts[index]) for side, counts in undecided_counts.items()},
                outcomes=outcomes[index] if outcomes else None,
                scores={
                    side: to_percent(self.judged_scores[side][index]) for side in self._get_methods(index)
                },
                ranks={side: int(self.judged_ranks[side][index]) for side in self._get_methods(index)},
                task_scores={side: by_model[index] for side, by_model in task_scores.items()},
            )
            for index, name in enumerate(matrix.models)
        ]
        return tuple(sorted(rows, key=lambda row: row.after.rank))

    def _count_by_model(self, mask: np.ndarray) -> np.ndarray:
        return np.bincount(self.matrix.row_models, weights=mask)

    def _build_side(self, side: Method) -> Side:
        """Every unlabelled verdict of an unreliable task counts as uncertain."""
        table = self.matrix.table
        tasks = [entry.task for entry in self.unreliable_tasks if entry.method == side]
        is_unreliable = (table["task"].isin(tasks) & table["label"].isna()).to_numpy()
        return Side(
            self.credits[side], self.scores[side], find_uncertain_rows(table, side) | is_unreliable, side
        )

    def _compute_ranked_scores(self, credit_matrix: np.ndarray, resampled: np.ndarray) -> list[RankedScore]:
        scores = credit_matrix @ self.matrix.weights
        columns = zip(
            scores,
            self.matrix.compute_score_variances(credit_matrix),
            self.matrix.min_sample_sizes,
            compute_ranks(scores).tolist(),
            bootstrap.compute_rank_intervals(self.matrix, credit_matrix, resampled).tolist(),
            strict=True,
        )
        return [
            RankedScore(
                to_percent(score), compute_rate_interval(score, variance, size), rank, RankInterval(*bounds)
            )
            for score, variance, size, rank, bounds in columns
        ]

    def _test_shifts(self) -> tuple[np.ndarray, np.ndarray]:
        shifts = bootstrap.resample_shifts(self.resampled[self.baseline], self.resampled[self.method])
        return bootstrap.assess_shifts(
            self.matrix, self.estimates[self.baseline], self.estimates[self.method], shifts
        )

    def _compute_change_intervals(self) -> list[Interval]:
        if self.baseline == self.method:
            return [Interval(0.0, 0.0)] * len(self.matrix.models)
        changes = self.estimates[self.method] - self.estimates[self.baseline]
        variances = self.matrix.compute_variances(changes)
        return [
            compute_paired_interval(change, variance, self.matrix.effective_question_count)
            for change, variance in zip(changes @ self.matrix.weights, variances, strict=True)
        ]

    def _compute_task_scores(self, side: Method) -> list[dict[str, float]]:
        by_model = self.matrix.compute_task_scores(self.estimates[side])
        return [dict(zip(self.matrix.tasks, map(to_percent, scores), strict=True)) for scores in by_model]

    def _get_methods(self, index: int) -> list[Method]:
        """Return the methods under which the model at `index` has a score."""
        return [method for method, ranks in self.judged_ranks.items() if ranks[index]]


def _rank_scored_models(scores: np.ndarray) -> np.ndarray:
    """Return the ranks of `scores`, with 0 where a score is NaN."""
    ranks = np.zeros(len(scores), dtype=int)
    scored = ~np.isnan(scores)
    ranks[scored] = compute_ranks(scores[scored])
    return ranks
