"""Applies an `Aggregation` to the verdict table: its groups become the tasks."""

from collections.abc import Mapping

import pandas as pd

from judge.errors import RecountError
from leaderboard.aggregation import MAJORITY, MEAN, Aggregation
from leaderboard.formatting import format_count, format_list

# The column with each answer's value of `Aggregation.group_by`.
METADATA_COLUMN = "metadata_value"
MAX_GROUP_COUNT = 1000


def apply_aggregation(table: pd.DataFrame, aggregation: Aggregation) -> tuple[pd.DataFrame, list[str]]:
    """Return the rows to rank, and notes on the rows that are removed."""
    notes: list[str] = []
    if aggregation.group_by:
        table = _group_by_metadata(table, aggregation.group_by, notes)
    if aggregation.task_groups:
        groups = aggregation.assign_groups(table["task"].unique().tolist())
        table = table.assign(task=pd.Categorical(table["task"].astype(str).map(groups)))
    names = sorted(table["task"].unique())
    if aggregation.group is not None:
        if aggregation.group not in names:
            raise RecountError(
                f"There is no group {aggregation.group!r}. The groups are {format_list(names)}."
            )
        table = table[table["task"] == aggregation.group]
    elif isinstance(aggregation.weights, Mapping):
        table = _remove_unweighted_tasks(table, names, aggregation.weights)
    if aggregation.samples != MEAN:
        table = _remove_undersampled_questions(table, aggregation, notes)
    return table, notes


def _group_by_metadata(table: pd.DataFrame, column: str, notes: list[str]) -> pd.DataFrame:
    rows = table.dropna(subset=METADATA_COLUMN)
    if rows.empty:
        raise RecountError(f"None of the selected answers has a value of {column!r}.")
    if missing_count := len(table) - len(rows):
        notes.append(f"Excluded: {format_count(missing_count, 'answer')} with no value of {column}.")
    groups = pd.Categorical(rows[METADATA_COLUMN])
    if len(groups.categories) > MAX_GROUP_COUNT:
        raise RecountError(f"{column!r} has more than {MAX_GROUP_COUNT:,} values, so it is not a category.")
    # A column can describe the answer and not the question, which then belongs to several groups.
    return rows.assign(task=groups, question=rows["question"] * len(groups.categories) + groups.codes)


def _remove_unweighted_tasks(
    table: pd.DataFrame, names: list[str], weights: Mapping[str, float]
) -> pd.DataFrame:
    if unknown := [name for name in weights if name not in names]:
        raise RecountError(f"There is no {unknown[0]!r} to weight. The names are {format_list(names)}.")
    if unweighted := [name for name in names if name not in weights]:
        raise RecountError(
            f"There is no weight for {format_list(unweighted)}. A weight of 0 excludes a task."
        )
    if not any(weights.values()):
        raise RecountError("At least one weight must be above 0.")
    return table[table["task"].isin([name for name in names if weights[name]])]


def _remove_undersampled_questions(
    table: pd.DataFrame, aggregation: Aggregation, notes: list[str]
) -> pd.DataFrame:
    counts = table.groupby(["model", "question"], observed=True)["question"].transform("size")
    required_count = aggregation.k or 2
    if counts.max() < required_count:
        raise RecountError(
            f"{aggregation.samples} requires {required_count} samples of a question, "
            f"but no model has more than {counts.max()}."
        )
    if aggregation.samples == MAJORITY:
        if counts.min() < counts.max():
            notes.append(
                f"A vote has {counts.min()} to {counts.max()} samples, and more samples are an advantage."
            )
        return table
    if (is_short := counts < required_count).any():
        models = format_list(sorted(table["model"][is_short].unique()))
        notes.append(f"Questions with fewer than {required_count} samples count as missing, for {models}.")
    return table[~is_short]
