"""The verdict table: a DataFrame with one row per answer and no texts. Accessors and default methods.

| column               | type        | content                                                      |
|----------------------|-------------|--------------------------------------------------------------|
| `answer_id`          | int         |                                                              |
| `model`, `task`      | categorical |                                                              |
| `question`           | int         | the same across models and repeats, unique across tasks      |
| `reported`           | float       | the harness's verdict or grade, NaN where there is none      |
| `reported_parsed`    | float       | whether the harness extracted an answer that it rejected     |
| `label`              | float       | 0 or 1, NaN where there is none                              |
| `label_source`       | categorical | a `LabelSource`, missing where there is no label             |
| `label_order`        | int         | the order in which answers were labelled; 0 for a file's own |
| `sample_key`         | int         | the answer's position in the review queue's random order     |
| `<method>`           | float       | the probability, for each method that has judged every row   |
| `<method>_reason`    | categorical | a `Reason`                                                   |
| `<method>_uncertain` | bool        | `Verdict.uncertain`                                          |

`reported_parsed` is NaN where that is unknown. Excluded questions have no rows.
No result depends on the order of rows or categories, or on how answers and questions are numbered.
"""

from collections.abc import Collection
from enum import StrEnum

import numpy as np
import pandas as pd

from judge.errors import RecountError
from judge.methods import Method
from judge.types import Reason
from leaderboard.formatting import format_count

# Up to this fraction of `reported` may be partial credit in a metric that is otherwise binary.
MAX_PARTIAL_CREDIT_FRACTION = 0.05

# A ranked model has this fraction of the median model's answers, and more than half of the questions.
MIN_COVERAGE = 0.8
# In order of preference as the default method.
_METHOD_ORDER = (
    Method.CASCADE,
    Method.HYBRID,
    Method.BERT,
    Method.LLM,
    Method.HYBRID_PAPER,
    Method.REGEX,
    Method.REPORTED,
)
# `regex` fails on a model's task if it scores this far below `reported`.
MIN_FAILURE_GAP = 0.3
# Failures invalidate the baseline once they cost a model this much overall score and this many answers.
MIN_FAILURE_SCORE_LOSS = 0.1
MIN_FAILURE_ANSWER_COUNT = 3


class LabelSource(StrEnum):
    FILE = "file"
    # From the review queue: in uniformly random order, or by expected effect on the ranking.
    RANDOM = "random"
    IMPACT = "impact"
    # Copied from a review label on an equivalent answer.
    SHARED = "shared"
    PICKED = "picked"
    # Implied by an edit of the question's reference.
    REFERENCE = "reference"


# The sources of labels on answers that nobody read.
DERIVED_SOURCES = (LabelSource.SHARED, LabelSource.REFERENCE)


def get_reason_column(method: str) -> str:
    return f"{method}_reason"


def get_uncertain_column(method: str) -> str:
    return f"{method}_uncertain"


def get_vote_column(method: str) -> str:
    """For a majority vote, this column is equal on a model's equivalent answers to a question."""
    return f"{method}_vote"


def get_methods(table: pd.DataFrame) -> tuple[Method, ...]:
    return tuple(method for method in Method if method in table and table[method].notna().any())


def validate_method(table: pd.DataFrame, name: str) -> Method:
    if name not in get_methods(table):
        raise RecountError(f"The audit has no verdicts under method {str(name)!r}.")
    return Method(name)


def is_graded(table: pd.DataFrame) -> bool:
    """Return whether `reported` is a partial-credit metric, such as F1, rather than a binary verdict."""
    reported = table["reported"].dropna().to_numpy()
    return bool(is_partial_credit(reported).sum() > MAX_PARTIAL_CREDIT_FRACTION * len(reported))


def is_partial_credit(credits: np.ndarray) -> np.ndarray:
    return (credits > 0) & (credits < 1)


def compute_credits(table: pd.DataFrame, method: str, threshold: float) -> np.ndarray:
    """Return each answer's credit: 0 or 1, or for `reported` its grade, which may be NaN."""
    values = table[method].to_numpy(dtype=float)
    if method == Method.REPORTED:
        return values
    # A probability of 0 is incorrect even at a threshold of 0.
    return ((values >= threshold) & (values > 0)).astype(float)


def compute_final_credits(table: pd.DataFrame, method: str, threshold: float) -> np.ndarray:
    """Return `compute_credits`, with each label in place of its answer's verdict."""
    labels = table["label"].to_numpy(dtype=float)
    return np.where(np.isnan(labels), compute_credits(table, method, threshold), labels)


def find_uncertain_rows(table: pd.DataFrame, method: str) -> np.ndarray:
    """Return a mask of the unlabelled answers whose verdict under `method` is uncertain."""
    if method == Method.REPORTED:
        return np.zeros(len(table), dtype=bool)
    return table[get_uncertain_column(method)].to_numpy(dtype=bool) & table["label"].isna().to_numpy()


def has_label_source(table: pd.DataFrame, *sources: LabelSource) -> np.ndarray:
    return (table["label_source"].isin(sources) & table["label"].notna()).to_numpy()


def has_reason(table: pd.DataFrame, method: str, reasons: Collection[Reason]) -> np.ndarray:
    column = table[get_reason_column(method)].cat
    return np.array([reason in reasons for reason in column.categories])[column.codes.to_numpy()]


def find_undecided_rows(table: pd.DataFrame) -> dict[Method, np.ndarray]:
    """Return a mask of the undecided rows without a label, for each method that has any."""
    judged = [method for method in get_methods(table) if method != Method.REPORTED]
    is_unlabelled = table["label"].isna().to_numpy()
    masks = {method: is_unlabelled & has_reason(table, method, [Reason.UNDECIDED]) for method in judged}
    return {method: mask for method, mask in masks.items() if mask.any()}


def filter_by_task(table: pd.DataFrame, task: str | None) -> pd.DataFrame:
    if task is None:
        return table
    rows = table[table["task"] == task]
    if rows.empty:
        raise RecountError(f"There is no task named {task!r}.")
    return rows


def factorize_sorted(column: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return each row's index into the sorted unique names of `column`, and those names."""
    codes, names = pd.factorize(column)
    sorted_names = pd.Index(sorted(names))
    return sorted_names.get_indexer(list(names))[codes], tuple(sorted_names)


def get_default_methods(table: pd.DataFrame) -> tuple[Method, Method]:
    """Return the default (baseline, method). They are equal if only one method is usable."""
    available = get_methods(table)
    if not available:
        raise RecountError("The audit has no verdicts yet. Score it with at least one method.")
    method, *others = (method for method in _METHOD_ORDER if method in available)
    if Method.REPORTED in others and not _can_use_reported_baseline(table, Method.REGEX in others):
        others.remove(Method.REPORTED)
    return (others[-1] if others else method), method


def get_judging_method(baseline: Method, method: Method) -> Method:
    """Return the method whose reasons and extracted answers are displayed. `reported` has none."""
    return baseline if method == Method.REPORTED else method


def resolve_methods(table: pd.DataFrame, baseline: str | None, method: str | None) -> tuple[Method, Method]:
    """Return `baseline` and `method`, validated, with the default for each that is None."""
    default_baseline, default_method = get_default_methods(table)
    baseline, method = baseline or default_baseline, method or default_method
    return validate_method(table, baseline), validate_method(table, method)


def _can_use_reported_baseline(table: pd.DataFrame, has_regex: bool) -> bool:
    if is_graded(table):
        return False
    present = table["reported"].notna()
    if present.all():
        return True
    # An answer without `reported` would be excluded under both methods, so `regex` is preferred.
    by_run = present.groupby([table["model"], table["task"]], observed=True).mean()
    return not has_regex and by_run.min() >= MIN_COVERAGE


def describe_preset_failure(table: pd.DataFrame) -> str:
    """Return a sentence if `regex` scores a model far below its own harness, and "" otherwise.

    `regex` imitates a harness. Where it does not, a shift from it measures the preset, not the leaderboard.
    """
    if not {Method.REGEX, Method.REPORTED} <= set(get_methods(table)):
        return ""
    groups = table.dropna(subset="reported").groupby(["model", "task"], observed=True)
    runs = groups.agg(regex=("regex", "mean"), reported=("reported", "mean"), size=("regex", "size"))
    runs["gap"] = (runs["reported"] - runs["regex"]).round(9)
    failed = runs[runs["gap"] >= MIN_FAILURE_GAP]
    losses = (
        failed.assign(count=failed["gap"] * failed["size"]).groupby("model", observed=True).transform("sum")
    )
    failed = failed[
        (losses["gap"] >= MIN_FAILURE_SCORE_LOSS * table["task"].nunique())
        & (losses["count"].round(6) >= MIN_FAILURE_ANSWER_COUNT)
    ]
    if failed.empty:
        return ""
    model, task = min(failed.index[failed["gap"] == failed["gap"].max()])
    worst, other_count = failed.loc[model, task], len(failed.index.unique("model")) - 1
    others = f", and also fails on {format_count(other_count, 'other model')}" if other_count else ""
    return (
        f"The regex preset does not reproduce the file's scorer: it gives {model} {worst['regex']:.1%} "
        f"on {task}, where the file reports {worst['reported']:.1%}{others}. "
        "Set a preset or pattern that matches the outputs."
    )
