"""Format-independent table definitions, which are rendered as HTML, terminal text or Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched, combinations

import numpy as np

from judge.types import Reason
from leaderboard.formatting import format_interval, format_signed, format_signed_interval
from leaderboard.ranking.statistics import compute_ranks
from leaderboard.ranking.table import get_judging_method
from leaderboard.ranking.types import Agreement, Interval, JudgeCheck, ModelDiff, RankingDiff

MISSING = "n/a"
GROUPS_PER_TABLE = 6
_NO_ANSWER_HEADINGS = {
    Reason.NOT_PARSED: "Not parsed",
    Reason.NO_ANSWER: "No single answer",
    Reason.CUT_OFF: "Cut off",
    Reason.LOOPING: "Looping",
    Reason.REFUSED: "Refused",
}


@dataclass(frozen=True)
class Cell:
    text: str
    # Secondary text, usually an interval. It is rendered smaller or in parentheses.
    detail: str = ""


@dataclass(frozen=True)
class Table:
    # The first heading is that of the column of row names.
    headings: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell]]]
    note: str = ""

    @property
    def has_model_rows(self) -> bool:
        return self.headings[0] == "Model"


def build_ranking_table(diff: RankingDiff) -> Table:
    note = "Scores are percentages, and ranges are 95% intervals."
    rank_headings, score_headings = ["Rank"], list[str](diff.methods)
    if diff.baseline != diff.method:
        note += (
            " A real move passes a test of noise over all models, and does not depend on uncertain verdicts."
        )
        rank_name = "Final" if diff.overruled_count else diff.method
        rank_headings = [f"{diff.baseline} rank", f"{rank_name} rank", "Move", "Real"]
    if diff.overruled_count:
        note += f" Final is {diff.method} with every label applied."
        score_headings.append("Final")
    rows = [(row.model, _build_rank_cells(diff, row) + _build_score_cells(diff, row)) for row in diff.rows]
    return Table(["Model", *rank_headings, *score_headings, "Uncertain"], rows, note)


def _build_rank_cells(diff: RankingDiff, row: ModelDiff) -> list[Cell]:
    rank = Cell(str(row.after.rank), format_interval(row.after.rank_range, 0))
    if diff.baseline == diff.method:
        return [rank]
    shift = Cell(format_signed(row.shift, 0), format_signed_interval(row.shift_interval, 0))
    significance = (
        "yes" if row.significant else "uncertain" if row.depends_on_uncertain else "no" if row.shift else ""
    )
    return [Cell(str(row.before.rank)), rank, shift, Cell(significance)]


def _build_score_cells(diff: RankingDiff, row: ModelDiff) -> list[Cell]:
    intervals = {} if diff.overruled_count else {diff.method: row.after.interval}
    cells = [_format_cell(row.scores.get(method), intervals.get(method)) for method in diff.methods]
    if diff.overruled_count:
        cells.append(_format_cell(row.after.score, row.after.interval))
    return [*cells, Cell(f"{row.uncertain_rate:.1f}%")]


def _format_cell(value: float | None, interval: Interval | None = None, digits: int = 1) -> Cell:
    text = MISSING if value is None else f"{value:.{digits}f}"
    return Cell(text, format_interval(interval) if interval else "")


def build_unranked_table(diff: RankingDiff) -> Table:
    has_final = any(row.final_score != row.scores.get(diff.method) for row in diff.unranked)
    rows = []
    for row in diff.unranked:
        scores = [*map(row.scores.get, diff.methods), *[row.final_score] * has_final]
        rows.append((row.model, list(map(_format_cell, scores))))
    note = "Not ranked. Each is scored on its own questions, so these scores compare with no other model's."
    return Table(["Model", *diff.methods, *["Final"] * has_final], rows, note)


def get_group_results(diff: RankingDiff) -> dict[str, dict[str, tuple[float, int]]]:
    """Return each model's final score and rank within each group. Empty unless there are several groups."""
    if not diff.aggregation.is_grouped or len(diff.tasks) < 2:
        return {}
    results = {}
    for group in diff.tasks:
        scores = [row.task_scores[diff.method][group] for row in diff.rows]
        pairs = zip(scores, compute_ranks(np.array(scores)).tolist(), strict=True)
        results[group] = {row.model: pair for row, pair in zip(diff.rows, pairs, strict=True)}
    return results


def build_group_tables(diff: RankingDiff) -> list[Table]:
    """Return one table per `GROUPS_PER_TABLE` groups, so that each fits a terminal."""
    results, group_tables = get_group_results(diff), []
    for groups in batched(results, GROUPS_PER_TABLE):
        rows = [
            (
                row.model,
                [
                    Cell(f"{score:.1f}", str(rank))
                    for score, rank in (results[name][row.model] for name in groups)
                ],
            )
            for row in diff.rows
        ]
        note = "" if groups[0] != diff.tasks[0] else f"Scores and ranks by group, under {diff.ranking_name}."
        group_tables.append(Table(["Model", *groups], rows, note))
    return group_tables


def build_tau_table(diff: RankingDiff) -> Table:
    """The table is empty with two methods, because `describe_significance` reports their tau."""
    pairs = combinations(diff.methods, 2) if len(diff.methods) > 2 and diff.rows else ()
    rows = [(" and ".join(pair), [_format_cell(diff.taus.get(pair), digits=2)]) for pair in pairs]
    return Table(["Rankings under", "Kendall's tau"], rows)


def get_flipped_rows(diff: RankingDiff) -> list[ModelDiff]:
    return [row for row in diff.rows if row.gained or row.lost]


def build_causes_table(diff: RankingDiff, max_rows: int) -> Table:
    changed = get_flipped_rows(diff)
    rows = []
    for row in sorted(changed, key=lambda row: -abs(row.change))[:max_rows]:
        change = Cell(format_signed(row.change), format_signed_interval(row.change_interval))
        rows.append((row.model, [change, *(Cell(format_signed(row.causes[cause])) for cause in diff.causes)]))
    note = f"Points gained from {diff.baseline} to {diff.ranking_name}. The causes add up to the change."
    if len(changed) > max_rows:
        note += f" These are the {max_rows} largest of {len(changed)} changes."
    return Table(["Model", "Change", *(cause.label for cause in diff.causes)], rows, note)


def build_outcomes_table(diff: RankingDiff, max_rows: int | None = None) -> Table:
    """Rows are sorted by descending no-answer rate."""
    outcomes = {row.model: row.outcomes for row in diff.rows if row.outcomes}
    present_reasons = {reason for outcome in outcomes.values() for reason in outcome.no_answer_by_reason}
    reasons = [reason for reason in _NO_ANSWER_HEADINGS if reason in present_reasons]
    has_undecided = any(outcome.undecided for outcome in outcomes.values())
    rows = []
    for model, outcome in sorted(outcomes.items(), key=lambda item: -item[1].no_answer)[:max_rows]:
        undecided = [outcome.undecided] if has_undecided else []
        rates = [outcome.correct, outcome.incorrect, *undecided, outcome.no_answer]
        rates += [outcome.no_answer_by_reason.get(reason, 0) for reason in reasons]
        rows.append((model, [_format_cell(rate) for rate in rates]))
    headings = [
        "Model",
        "Correct",
        "Incorrect",
        *(["Could not decide"] if has_undecided else []),
        "No answer",
    ]
    note = f"How answers ended under {get_judging_method(diff.baseline, diff.method)}, in percent."
    if reasons:
        note += " The columns after “No answer” are its parts."
    if len(rows) < len(outcomes):
        note += " Only the models that most often gave none are listed."
    return Table([*headings, *(_NO_ANSWER_HEADINGS[reason] for reason in reasons)], rows, note)


def build_agreement_table(agreements: Sequence[Agreement]) -> Table:
    rows = []
    for agreement in agreements:
        cells = [
            Cell(f"{agreement.label_count:,}"),
            _format_cell(agreement.accuracy, agreement.interval),
            _build_error_cell(agreement.false_accepts, agreement.false_accept_rate),
            _build_error_cell(agreement.false_rejects, agreement.false_reject_rate),
            _format_cell(agreement.kappa, digits=2),
        ]
        rows.append((str(agreement.method), cells))
    return Table(
        ["Method", "Labels", "Agreement", "False accepts", "False rejects", "Kappa"],
        rows,
        "Agreement is in percent, with its 95% interval. False accepts are a share of the answers "
        "labelled incorrect, and false rejects of those labelled correct.",
    )


def _build_error_cell(count: int, rate: float | None) -> Cell:
    return Cell(f"{count:,}", "" if rate is None else f"{rate:.1f}%")


def build_overruled_table(diff: RankingDiff) -> Table:
    rows = []
    for row in diff.rows:
        if row.overruled_to_correct or row.overruled_to_incorrect:
            counts = row.labelled_count, row.overruled_to_correct, row.overruled_to_incorrect
            scores = map(_format_cell, (row.judged.score, row.after.score))
            rows.append((row.model, [*(Cell(f"{count:,}") for count in counts), *scores]))
    headings = ["Model", "Labelled", "To correct", "To incorrect", diff.method, "Final"]
    return Table(headings, rows, f"The {diff.method} verdicts that labels overrule.")


def build_corrected_table(check: JudgeCheck) -> Table:
    rows = [
        (
            row.model,
            [
                Cell(str(row.final_rank)),
                _format_cell(row.final_score),
                _format_cell(row.corrected, row.interval),
            ],
        )
        for row in check.rows
    ]
    note = (
        "The final ranking, and an estimate of each score if every answer were labelled. "
        "Its 95% interval includes the judge's remaining errors."
    )
    return Table(["Model", "Final rank", "Final", "Estimate"], rows, note)
