"""Decides which labels form a random sample of the answers."""

import numpy as np
import pandas as pd

from judge.types import DEFAULT_THRESHOLD
from leaderboard.formatting import format_count
from leaderboard.ranking.table import LabelSource, compute_credits, get_methods, has_label_source

# A random sample exceeds this z on any of the seven features with probability at most 0.003.
_MAX_SELECTION_BIAS_Z = 3.5


def find_random_labels(table: pd.DataFrame, is_declared_random: bool) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return a row mask of the labels that form a random sample, and notes on that choice.

    Labels from a file qualify where they cover a whole run, and elsewhere if `is_declared_random`.
    """
    from_queue, from_file, exhaustive = _classify_labels(table)
    if (from_file == exhaustive).all():
        return from_queue | from_file, ()
    prefix = f"The label column covers {from_file.sum():,} of {format_count(len(table), 'answer')}"
    if not is_declared_random:
        note = (
            f"{prefix}. Labels on part of a model's task are treated as hand-picked, unless you declare "
            "them a random sample."
        )
        return from_queue | exhaustive, (note,)
    if _has_selection_bias(table, from_file):
        note = (
            f"{prefix}, and their verdicts differ significantly from the rest, so they are "
            "treated as hand-picked. Label answers in the review queue to get a random sample."
        )
        return from_queue | exhaustive, (note,)
    return from_queue | from_file, (f"{prefix}. They are treated as a random sample, as declared.",)


def has_partial_file_labels(table: pd.DataFrame) -> bool:
    _, from_file, exhaustive = _classify_labels(table)
    return bool((from_file != exhaustive).any())


def _classify_labels(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return row masks: labelled in the queue, in the file, and in the file for a fully labelled run."""
    from_queue, from_file = _find_queue_sample(table), has_label_source(table, LabelSource.FILE)
    if not from_file.any():
        return from_queue, from_file, from_file
    runs = table.assign(mask=table["label"].notna() & ~from_queue).groupby(["model", "task"], observed=True)
    return from_queue, from_file, from_file & runs["mask"].transform("all").to_numpy()


def _find_queue_sample(table: pd.DataFrame) -> np.ndarray:
    """Return a mask of the labelled answers that the queue's random order has reached.

    The queue skips an answer that it has already served by impact. Omitting those would bias the sample
    toward easy answers.
    """
    is_sampled = has_label_source(table, LabelSource.RANDOM)
    is_skipped = has_label_source(table, LabelSource.IMPACT, LabelSource.SHARED)
    if not is_sampled.any() or not is_skipped.any():
        return is_sampled
    keys = table["sample_key"]
    last_key = keys[is_sampled].max()
    # The order restarts for a run that was added later.
    pending_keys = keys.where(table["label"].isna(), last_key)
    limits = pending_keys.groupby([table["model"], table["task"]], observed=True).transform("min")
    return is_sampled | (is_skipped & (keys < limits.clip(upper=last_key)).to_numpy())


def _has_selection_bias(table: pd.DataFrame, labelled: np.ndarray) -> bool:
    """Test whether `labelled` depends on a method's verdict or on disagreement between methods."""
    verdicts = [compute_credits(table, method, DEFAULT_THRESHOLD) >= 0.5 for method in get_methods(table)]
    disputed = np.any(verdicts, axis=0) & ~np.all(verdicts, axis=0)
    row_runs = table.groupby(["model", "task"], observed=True).ngroup().to_numpy()
    row_questions, _ = pd.factorize(table["question"].to_numpy())

    def compute_run_means(values: np.ndarray) -> np.ndarray:
        return (np.bincount(row_runs, weights=values) / np.bincount(row_runs))[row_runs]

    rate = compute_run_means(labelled)
    for feature in (*verdicts, disputed):
        centered = feature - compute_run_means(feature)
        excess = (labelled - rate) * centered
        # The first term clusters labels by question. The second is a floor for features too rare to sample.
        variance = max(
            np.square(np.bincount(row_questions, weights=excess)).sum(),
            (rate * (1 - rate) * np.square(centered)).sum(),
        )
        if excess.sum() ** 2 > _MAX_SELECTION_BIAS_Z**2 * variance:
            return True
    return False
