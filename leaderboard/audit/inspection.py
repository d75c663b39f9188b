"""Queries from which an interface offers choices: the possible aggregations, and tasks to merge."""

from collections import Counter, defaultdict
from typing import NamedTuple

from db import answers, audits
from leaderboard.audit.audit import Audit

MAX_GROUP_COUNT = 100


class AggregationChoices(NamedTuple):
    # The most common number of samples of a question by one model.
    sample_count: int
    # The metadata columns that have from 2 to `MAX_GROUP_COUNT` distinct values.
    group_columns: tuple[str, ...]


def find_aggregation_choices(audit: Audit) -> AggregationChoices:
    sample_counts = audit.table().groupby(["model", "question"], observed=True).size()
    with audit.database.read() as connection:
        metadata = answers.load_metadata(connection, audit.id)
    values_by_column = defaultdict(set)
    # Equal objects are shared, so each is inspected once.
    for entry in {id(entry): entry for entry in metadata.values()}.values():
        for column, value in entry.items():
            values_by_column[column].add(value)
    columns = (column for column, values in values_by_column.items() if 1 < len(values) <= MAX_GROUP_COUNT)
    return AggregationChoices(int(max(sample_counts.mode(), default=1)), tuple(sorted(columns)))


def find_matching_tasks(draft: Audit, target: Audit) -> dict[str, str]:
    """Map each task of `draft` to the task of `target` that has more than half of its questions, if any."""
    tasks_by_question = defaultdict(list)
    for task, questions in _load_questions_by_task(target).items():
        for question in questions:
            tasks_by_question[question].append(task)
    matches = {}
    for task, questions in _load_questions_by_task(draft).items():
        counts = Counter(other for question in questions for other in tasks_by_question.get(question, ()))
        candidates = [other for other, count in counts.items() if 2 * count > len(questions)]
        if len(candidates) == 1:
            matches[task] = candidates[0]
    return matches


def _load_questions_by_task(audit: Audit) -> dict[str, set[tuple[str, str, tuple[str, ...]]]]:
    """Return the id, text and references of the questions of each task's largest model run."""
    with audit.database.read() as connection:
        audits.get_audit(connection, audit.owner, audit.id)
        runs = sorted(audits.list_model_runs(connection, audit.id), key=lambda run: run.answer_count)
        return {
            task: {
                (key, question.text, question.references)
                for key, _, question in answers.list_run_questions(connection, [run_id])
            }
            for task, run_id in {run.task: run.id for run in runs}.items()
        }
