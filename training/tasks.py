"""Loads a task's rows and converts them to questions."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from judge.errors import RecountError
from judge.rules.reference import BOXED_ANSWER
from judge.types import Question
from leaderboard.readers import Row, read_rows
from leaderboard.readers.errors import InvalidValueError
from leaderboard.readers.formats import read_hub_rows
from leaderboard.readers.references import format_option, parse_references
from leaderboard.readers.values import parse_choices, parse_text
from training.config import TaskConfig, parse_toml


def load_bundled_tasks() -> dict[str, TaskConfig]:
    document = parse_toml(Path(__file__).with_name("tasks.toml"), dict[str, list[TaskConfig]])
    return {task.name: task for task in document["tasks"]}


def find_task(task: str | TaskConfig) -> TaskConfig:
    """Resolve a string of the form "name" or "name:split" to a bundled task."""
    if isinstance(task, TaskConfig):
        return task
    bundled_tasks = load_bundled_tasks()
    name, _, split = task.partition(":")
    if name not in bundled_tasks:
        raise RecountError(f"Unknown task {name!r}. The bundled tasks are {', '.join(bundled_tasks)}.")
    return replace(bundled_tasks[name], name=task, split=split or bundled_tasks[name].split)


def load_questions(task: TaskConfig, limit: int | None, seed: int) -> dict[str, Question]:
    """Return up to `limit` questions, keyed by row number. A larger `limit` returns a superset."""
    rows = list(enumerate((row for _, row in _read_task_rows(task)), start=1))
    random.Random(seed).shuffle(rows)
    questions: dict[int, Question] = {}
    for row_number, row in rows:
        if len(questions) == limit:
            break
        try:
            if _evaluate_expression(task.where, row):
                questions[row_number] = _build_question(task, row, random.Random(f"{seed} {row_number}"))
        except (InvalidValueError, TemplateError, LookupError, TypeError, ValueError) as error:
            raise RecountError(
                f"Row {row_number} of the task {task.name} is invalid: {str(error).rstrip('.')}. "
                f"Its columns are {', '.join(row)}."
            ) from error
    if not questions:
        raise RecountError(f"The task {task.name} has no questions.")
    return {str(row_number): questions[row_number] for row_number in sorted(questions)}


def _read_task_rows(task: TaskConfig) -> Iterator[Row]:
    if task.dataset:
        for subset in task.subsets or [None]:
            yield from read_hub_rows(task.dataset, subset, task.split)
    for path in task.files:
        yield from read_rows(path)


def _build_question(task: TaskConfig, row: dict[str, Any], rng: random.Random) -> Question:
    text = parse_text(_evaluate_expression(task.question, row), "question").strip()
    context = parse_text(_evaluate_expression(task.context, row), "context") if task.context else ""
    reference = _evaluate_expression(task.reference, row)
    choices: tuple[str, ...] = ()
    if task.choices:
        source_choices = parse_choices(_evaluate_expression(task.choices, row))
        indices = list(range(len(source_choices)))
        if int(reference) not in indices:
            raise ValueError(f"the reference {reference} is not a zero-based index of {len(indices)} choices")
        if task.shuffle_choices:
            rng.shuffle(indices)
        choices = tuple(source_choices[index].strip() for index in indices)
        reference = format_option(indices.index(int(reference)), choices)
        text = "\n".join([text, *(format_option(index, choices) for index in range(len(choices)))])
    references = (reference,) if choices else parse_references(reference)
    if not text or not references:
        raise ValueError("its question or reference is empty")
    return Question(text, references, choices, context, task.kind)


def _evaluate_expression(expression: str, row: dict[str, Any]) -> Any:
    value = _compile_expression(expression)({**row, "row": row})
    if isinstance(value, StrictUndefined):
        raise LookupError(f"`{expression}` is undefined")
    return value


@cache
def _compile_expression(expression: str) -> Callable[[dict[str, Any]], Any]:
    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.filters["boxed"] = _extract_last_boxed
    return environment.compile_expression(expression, undefined_to_none=False)


def _extract_last_boxed(solution: str) -> str:
    return ["", *(match[2] for match in BOXED_ANSWER.finditer(solution))][-1]
