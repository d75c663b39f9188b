"""Grades answers in memory, with the readers and judges of an audit and without a database."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

from judge.concurrency import judge_concurrently
from judge.errors import ArgumentTypeError, RecountError
from judge.markers import Markers, choose_markers
from judge.methods import (
    JUDGED_METHODS,
    LLM_METHODS,
    JudgeSettings,
    Method,
    build_judge,
    validate_judge_settings,
)
from judge.rules.task_kinds import infer_task_kinds
from judge.types import PROBABILITY_DECIMALS, Answer, Verdict
from leaderboard.readers import ReadOptions
from leaderboard.readers.records import Records, convert_raw_records, convert_value, read_independent_answers
from leaderboard.readers.types import RawRecord
from leaderboard.readers.values import is_object_list, parse_text

type Scalar = str | int | float | Decimal | Fraction
type Messages = Sequence[Mapping[str, Any]]

_SCALAR_TYPES = (str, int, float, Decimal)


def grade_answer(
    question: str | Messages | None,
    reference: Scalar | Sequence[Scalar],
    output: Scalar | Messages | None,
    *,
    choices: Sequence[Scalar] | None = None,
    context: str | Sequence[str] | None = None,
    answer_kind: str | None = None,
    tolerance: str | float | None = None,
    finish_reason: str | None = None,
    index_base: int | None = None,
    method: Method | str = Method.HYBRID,
    settings: JudgeSettings | None = None,
    markers: Markers | None = None,
) -> Verdict:
    """Return the verdict of `method` on `output`. Safe to call from threads and worker processes.

    `reference` is one accepted answer or a list of aliases. `question` and `output` may be chat messages, and
    an `output` of None is a failed request. `index_base` is the first option's number, if `reference` is an
    index into `choices`. Raises `RecountError`, which is also a `TypeError` if an argument has another type.
    """
    values = convert_value([question, reference, output, choices, context, answer_kind, tolerance])
    question, reference, output, choices, context, answer_kind, tolerance = values
    _validate_argument_types(question, reference, output)
    record = RawRecord(
        "arguments",
        question,
        reference,
        output,
        choices=choices,
        context=context,
        answer_kind=answer_kind,
        tolerance=tolerance,
        finish_reason=finish_reason,
    )
    answers = convert_raw_records([record], ReadOptions(index_base=index_base), "grade_answer")
    return judge_answers(answers, method, settings, markers)[0]


def grade_answers(
    records: Records,
    *,
    method: Method | str = Method.HYBRID,
    options: ReadOptions | None = None,
    settings: JudgeSettings | None = None,
    markers: Markers | None = None,
    infer_kinds: bool = True,
) -> list[Verdict]:
    """Return one verdict per record, in order. `records` is an iterable of dicts, a DataFrame or a Dataset.

    As in an audit, the kind of an ambiguous reference, such as `10115`, is inferred from the other references
    of its task. If `infer_kinds` is false, each record's kind depends only on that record.
    """
    answers = read_independent_answers(records, options or ReadOptions())
    return judge_answers(answers, method, settings, markers, infer_kinds)


def judge_answers(
    answers: Sequence[Answer],
    method: Method | str,
    settings: JudgeSettings | None = None,
    markers: Markers | None = None,
    infer_kinds: bool = False,
) -> list[Verdict]:
    """Return one verdict per answer, in order. `markers` defaults to those that each task's outputs use."""
    settings = settings or JudgeSettings()
    method = validate_grading_method(method, settings)
    indexes_by_task = defaultdict(list)
    for index, answer in enumerate(answers):
        indexes_by_task[answer.task].append(index)
    verdicts: dict[int, Verdict] = {}
    for indexes in indexes_by_task.values():
        inputs = [answers[index].judge_input for index in indexes]
        if infer_kinds and (kinds := infer_task_kinds({item.question for item in inputs})):
            questions = {question: replace(question, kind=kind) for question, kind in kinds.items()}
            inputs = [replace(item, question=questions.get(item.question, item.question)) for item in inputs]
        task_markers = markers
        if markers is None and method in (Method.REGEX, Method.HYBRID_PAPER):
            task_markers = choose_markers({"": [item.output for item in inputs]})
        distinct_inputs = list(dict.fromkeys(inputs))
        judge = build_judge(method, settings, task_markers or Markers())
        # The LLM client schedules its own requests.
        results = (
            judge(distinct_inputs) if method in LLM_METHODS else judge_concurrently(judge, distinct_inputs)
        )
        by_input = dict(zip(distinct_inputs, map(_round_probability, results), strict=True))
        verdicts.update(zip(indexes, map(by_input.__getitem__, inputs), strict=True))
    return [verdicts[index] for index in range(len(answers))]


def validate_grading_method(method: Method | str, settings: JudgeSettings) -> Method:
    if not isinstance(settings, JudgeSettings):
        raise ArgumentTypeError(f"settings must be a JudgeSettings, not {type(settings).__name__}.")
    if method not in JUDGED_METHODS:
        raise RecountError(f"method must be one of {', '.join(JUDGED_METHODS)}, not {method!r}.")
    if method == Method.CASCADE and settings.llm_max_requests is not None:
        raise RecountError("llm_max_requests applies only to an audit. Remove it, or call run_audit.")
    validate_judge_settings([Method(method)], settings)
    return Method(method)


def _round_probability(verdict: Verdict) -> Verdict:
    """Round as the database does, so that a verdict equals that of an audit."""
    return replace(verdict, probability=round(verdict.probability, PROBABILITY_DECIMALS))


def _validate_argument_types(question: object, reference: object, output: object) -> None:
    if not (isinstance(question, str | None) or is_object_list(question)):
        raise _build_type_error("question", "a string or a list of chat messages", question)
    aliases = reference if isinstance(reference, list) else [reference]
    for alias in aliases:
        if not isinstance(alias, _SCALAR_TYPES):
            raise _build_type_error("reference", "a string, a number or a list of them", alias)
    if not any(parse_text(alias, "reference").strip() for alias in aliases):
        raise RecountError("reference is blank. Pass at least one accepted answer.")
    if not (output is None or isinstance(output, _SCALAR_TYPES) or is_object_list(output)):
        raise _build_type_error("output", "a string or a list of chat messages", output)


def _build_type_error(name: str, expected: str, value: object) -> ArgumentTypeError:
    advice = " To grade several answers, call grade_answers." if isinstance(value, list) else ""
    return ArgumentTypeError(f"{name} must be {expected}, not {type(value).__name__}.{advice}")
