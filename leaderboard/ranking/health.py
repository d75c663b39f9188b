"""The health check: finds the tasks on which a judge's verdicts are not reliable enough to publish."""

from collections.abc import Sequence

import numpy as np

from judge.methods import LLM_METHODS, Method
from judge.types import NON_ANSWERS, Reason
from leaderboard.formatting import format_count, format_list
from leaderboard.ranking.label_samples import find_random_labels
from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.statistics import compute_wilson_interval
from leaderboard.ranking.table import compute_credits, find_uncertain_rows, has_reason
from leaderboard.ranking.types import UnreliableTask

# Each rate is a fraction of the task's answers. A labelled answer counts only in the denominator.
MAX_UNCERTAIN_RATE = 0.25
# Answers that `reported` accepts and the judge rejects. The reverse is what an audit is expected to find.
MAX_CONTRADICTED_RATE = 0.15
# Outputs in which the judge finds no answer, except refusals and those that `reported` rejects too.
MAX_NO_ANSWER_RATE = 0.4
# The first two rates, as fractions of one model's answers to the task.
MAX_RUN_UNCERTAIN_RATE = 0.6
MAX_RUN_CONTRADICTED_RATE = 0.3
# A rate that is based on fewer affected answers is ignored.
MIN_AFFECTED_COUNT = 5
# Random labels decide instead of the rates, once the interval of the accuracy excludes this percentage.
MIN_ACCURACY = 90
MIN_DECIDING_LABELS = 20

_NO_ANSWER_REASONS = NON_ANSWERS - {Reason.REFUSED}


def find_unreliable_tasks(
    matrix: ScoreMatrix, method: Method, threshold: float, random_labels: bool = False
) -> tuple[UnreliableTask, ...]:
    """`reported` and `regex` are baselines, whose errors are the subject of an audit, so they always pass."""
    if method in (Method.REPORTED, Method.REGEX):
        return ()
    table = matrix.table
    credits, labels = compute_credits(table, method, threshold), table["label"].to_numpy(dtype=float)
    is_unlabelled, reported = np.isnan(labels), table["reported"].to_numpy(dtype=float)
    is_rejected = is_unlabelled & (credits == 0)
    uncertain = find_uncertain_rows(table, method), "is uncertain of {rate} of {answers}"
    contradicted = is_rejected & (reported == 1), "rejects {rate} of {answers} although the file accepts them"
    has_no_answer = is_rejected & has_reason(table, method, _NO_ANSWER_REASONS) & (reported != 0)
    no_answer = has_no_answer, "finds no final answer in {rate} of {answers}"
    task_checks = [
        (*uncertain, MAX_UNCERTAIN_RATE),
        (*contradicted, MAX_CONTRADICTED_RATE),
        (*no_answer, MAX_NO_ANSWER_RATE),
    ]
    run_checks = [(*uncertain, MAX_RUN_UNCERTAIN_RATE), (*contradicted, MAX_RUN_CONTRADICTED_RATE)]
    findings = _run_checks(matrix, task_checks, is_per_run=False)

    is_random, _ = find_random_labels(table, random_labels)
    label_counts, match_counts, unlabelled_counts = (
        np.bincount(matrix.row_tasks, mask)
        for mask in (is_random, is_random & (credits == labels), is_unlabelled)
    )
    unlabelled_rates = unlabelled_counts / np.bincount(matrix.row_tasks)
    for task in np.flatnonzero(label_counts >= MIN_DECIDING_LABELS).tolist():
        accuracy = match_counts[task] / label_counts[task]
        low, high = compute_wilson_interval(accuracy, label_counts[task])
        if (100 - high) * unlabelled_rates[task] > 100 - MIN_ACCURACY:
            sample = format_count(int(label_counts[task]), "random label")
            findings[task] = f"agrees with only {accuracy:.0%} of {sample}"
        elif low >= MIN_ACCURACY:
            findings.pop(task, None)
    # A sample of all models says little about one of them, so it does not clear a finding on one run.
    findings = _run_checks(matrix, run_checks, is_per_run=True) | findings
    return tuple(UnreliableTask(matrix.tasks[task], method, findings[task]) for task in sorted(findings))


def _run_checks(
    matrix: ScoreMatrix, checks: Sequence[tuple[np.ndarray, str, float]], is_per_run: bool
) -> dict[int, str]:
    """Return the first finding by task index. A check is a row mask, a template and a maximum rate."""
    cells = matrix.row_runs if is_per_run else matrix.row_tasks
    findings: dict[int, str] = {}
    for mask, template, max_rate in checks:
        counts = np.bincount(cells, mask)
        rates = counts / np.maximum(np.bincount(cells), 1)
        excess = np.flatnonzero((rates > max_rate) & (counts >= MIN_AFFECTED_COUNT))
        for cell in excess[np.argsort(-rates[excess], kind="stable")].tolist():
            model, task = divmod(cell, len(matrix.tasks))
            answers = f"{matrix.models[model]}'s answers" if is_per_run else "the answers"
            findings.setdefault(task, template.format(rate=f"{rates[cell]:.0%}", answers=answers))
    return findings


def describe_unreliable_tasks(tasks: Sequence[UnreliableTask], has_reliable_task: bool) -> str:
    """Return the warning that precedes the result, or "" if `tasks` is empty."""
    if not tasks:
        return ""
    first = tasks[0]
    location = f"on {first.task}, " if len(tasks) > 1 else ""
    advice = "Label answers in the dashboard's Review"
    if first.method not in LLM_METHODS:
        advice += ", or add the cascade method, which sends uncertain answers to an LLM"
    if has_reliable_task:
        advice += ". Until then, the overall scores are provisional"
    return (
        f"The {first.method} verdicts cannot be trusted on {format_list([entry.task for entry in tasks])}: "
        f"{location}the judge {first.finding}. {advice}."
    )
