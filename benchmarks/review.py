"""Simulates the review queue on labelled files, and prints a Markdown table.

    python -m benchmarks.review [--db PATH] [--labels 100] [--trials 100] LABELLED_FILE...

Each file is scored once with `regex` and `hybrid`. With `--db`, a later run reuses the verdicts of an
unchanged judge. Its labels are hidden, and each trial reveals those of the answers that the queue selects.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.coverage import print_table
from benchmarks.simulation import label_by_impact, label_randomly
from leaderboard import run_audit
from leaderboard.ranking.correction import check_judge
from leaderboard.ranking.score_matrix import ScoreMatrix


def measure_review(
    table: pd.DataFrame, groups: np.ndarray, label_count: int, trial_count: int
) -> Iterator[tuple[str, dict[str, float]]]:
    """Yield the metrics of each labelling order. Widths and errors are means over models, in points."""
    matrix = ScoreMatrix.from_table(table)
    true_scores = dict(
        zip(matrix.models, 100 * matrix.estimate_scores(table["label"].to_numpy()), strict=True)
    )
    for order, reveal_labels in (
        ("queue", partial(label_by_impact, groups=groups)),
        ("random", label_randomly),
    ):
        rng, metrics = np.random.default_rng(4), defaultdict(list)
        for _ in range(trial_count):
            rows = check_judge(reveal_labels(table, label_count, rng), "hybrid").rows
            truth = np.array([true_scores[row.model] for row in rows])
            low, high = np.array([row.interval for row in rows]).T
            metrics["coverage"].append(100 * np.mean((low <= truth) & (truth <= high)))
            metrics["width"].append(np.mean(high - low))
            metrics["final score error"].append(np.abs([row.final_score for row in rows] - truth).mean())
            metrics["estimate error"].append(np.abs([row.corrected for row in rows] - truth).mean())
        yield order, {name: float(np.mean(values)) for name, values in metrics.items()}


def _run_cases(args: argparse.Namespace, database: str) -> Iterator[tuple[str, dict[str, float]]]:
    for path in args.paths:
        audit = run_audit(path, ["regex", "hybrid"], db=database)
        for order, metrics in measure_review(*audit.load_grouped_table(), args.labels, args.trials):
            yield f"{path.name.split('.')[0]}, {order}", metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="files with a label on every answer")
    parser.add_argument("--db", help="a database that caches the verdicts")
    parser.add_argument("--labels", type=int, default=100)
    parser.add_argument("--trials", type=int, default=100)
    args = parser.parse_args()
    with TemporaryDirectory() as directory:
        print_table(_run_cases(args, args.db or f"{directory}/recount.db"), digits=2)


if __name__ == "__main__":
    main()
