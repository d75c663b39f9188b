"""The tables of a validation: agreement with labels, score errors per model, and stress failures."""

from collections.abc import Sequence

import pandas as pd

from judge.errors import RecountError
from judge.methods import Method
from judge.types import Reason
from leaderboard.formatting import format_signed
from leaderboard.ranking.agreement import compute_agreements
from leaderboard.ranking.table import compute_credits, get_methods, get_uncertain_column
from leaderboard.report.tables import Cell, Table, build_agreement_table
from leaderboard.validation.near_misses import NEAR_MISS_GENERATORS
from leaderboard.validation.runner import ValidationResult
from leaderboard.validation.stress_templates import (
    CORRECT_TEMPLATES,
    NON_ANSWER_TEMPLATES,
    RESPELLING_CATEGORY,
)

MIN_LABELS_PER_MODEL = 30


def build_accuracy_tables(result: ValidationResult) -> list[Table]:
    """Return the agreement table, and each of the stage, uncertainty and score tables that applies."""
    table = result.build_verdict_table()
    method_agreements = compute_agreements(table, result.threshold)
    if not method_agreements:
        raise RecountError(f"{result.answer_set.name} has no boolean `reported` verdicts to validate.")
    methods = [
        agreement.method.value for agreement in method_agreements if agreement.label_count == len(table)
    ]
    tables = (
        build_agreement_table(method_agreements),
        _build_stage_table(result, table),
        _build_uncertainty_table(result, table),
        _build_score_table(table, methods, result.threshold),
    )
    return [result_table for result_table in tables if result_table]


def _build_stage_table(result: ValidationResult, table: pd.DataFrame) -> Table | None:
    """Return the coverage and the error rate of each stage of `hybrid`."""
    if Method.HYBRID not in result.verdicts:
        return None
    # The encoder may also report a non-answer, but with a probability above 0.
    is_rule = pd.Series(
        [
            verdict.reason is not Reason.JUDGED and verdict.probability in (0, 1)
            for verdict in result.verdicts[Method.HYBRID]
        ]
    )
    is_error = compute_credits(table, Method.HYBRID, result.threshold) != table["label"]
    rows = [
        (stage, [_format_share(is_stage), _format_share(is_error[is_stage])])
        for stage, is_stage in (("Rules", is_rule), ("Encoder", ~is_rule))
    ]
    return Table(["Stage of hybrid", "Verdicts", "Errors"], rows)


def _build_uncertainty_table(result: ValidationResult, table: pd.DataFrame) -> Table | None:
    rows = []
    for method in result.verdicts:
        is_uncertain = table[get_uncertain_column(method)]
        agrees = compute_credits(table, method, result.threshold) == table["label"]
        if method != Method.REGEX or is_uncertain.any():
            shares = is_uncertain, agrees[~is_uncertain], agrees[is_uncertain]
            rows.append((method.value, [_format_share(flags) for flags in shares]))
    return (
        Table(["Method", "Uncertain", "Agreement if certain", "Agreement if uncertain"], rows)
        if rows
        else None
    )


def _format_share(flags: pd.Series) -> Cell:
    """Return the count of true `flags`, with its percentage unless `flags` is empty."""
    return Cell(f"{flags.sum():,}", f"{flags.mean():.1%}" if len(flags) else "")


def _build_score_table(table: pd.DataFrame, methods: list[str], threshold: float) -> Table | None:
    credits = table[["label"]].assign(
        **{method: compute_credits(table, method, threshold) for method in methods}
    )
    by_model = credits.groupby(table["model"])
    scores = 100 * by_model.mean()[by_model.size() >= MIN_LABELS_PER_MODEL]
    if len(scores) < 2 or not methods:
        return None
    errors = scores[methods].sub(scores["label"], axis=0)
    rows = []
    for model, row in scores.sort_values("label", ascending=False, kind="stable").iterrows():
        cells = [Cell(f"{row[method]:.1f}", format_signed(errors.at[model, method])) for method in methods]
        rows.append((model, [Cell(f"{row['label']:.1f}"), *cells]))
    for name, values in ("Mean gap", errors.abs().mean()), ("Largest gap", errors.abs().max()):
        rows.append((name, [Cell(""), *(Cell(f"{value:.1f}") for value in values)]))
    note = f"Models with {MIN_LABELS_PER_MODEL} labels or more are scored. Gaps are in points."
    return Table(["Model", "Labels' score", *methods], rows, note)


def build_stress_tables(*results: ValidationResult) -> list[Table]:
    """Return the false accepts and the false rejects by category, summed over `results`."""
    table = pd.concat([result.build_verdict_table() for result in results], ignore_index=True)
    is_failure = pd.DataFrame(
        {
            method: compute_credits(table, method, results[0].threshold) != table["label"]
            for method in get_methods(table)
        }
    ).set_index(table["model"])
    tables = (
        _build_failure_table("Non-answers accepted", list(NON_ANSWER_TEMPLATES), is_failure),
        _build_failure_table("Near misses accepted", list(NEAR_MISS_GENERATORS), is_failure),
        _build_failure_table("Right answers lost", [*CORRECT_TEMPLATES, RESPELLING_CATEGORY], is_failure),
    )
    return [failure_table for failure_table in tables if failure_table.rows]


def _build_failure_table(heading: str, categories: Sequence[str], is_failure: pd.DataFrame) -> Table:
    """`is_failure` has one column per method, and is indexed by each case's category."""
    rows = []
    for name, members in [*((category, [category]) for category in categories), ("All", categories)]:
        if len(group := is_failure[is_failure.index.isin(members)]):
            cells = [Cell(f"{count:,}", f"{count / len(group):.1%}") for count in group.sum()]
            rows.append((name, [Cell(f"{len(group):,}"), *cells]))
    return Table([heading, "Cases", *is_failure.columns], rows)
