"""Stage 4: validates records and converts them to answers."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Container, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from statistics import mode
from typing import Any, NamedTuple

from judge.errors import OptionHint
from judge.types import Answer, FinishReason, Question
from leaderboard.readers.errors import (
    REFERENCES_HINT,
    ColumnMismatchError,
    IndexBaseError,
    InvalidValueError,
    UnusableLogError,
    build_ignore_hint,
)
from leaderboard.readers.identity import QuestionRegistry, TaskNameResolver
from leaderboard.readers.options import INDEX_BASE_HINTS
from leaderboard.readers.references import format_option, parse_references
from leaderboard.readers.types import Dataset, Diagnostics, RawRecord, ReadContext, RejectedFile
from leaderboard.readers.values import (
    SPREADSHEET_ERRORS,
    CellText,
    is_missing,
    parse_choices,
    parse_context,
    parse_finish_reasons,
    parse_grade,
    parse_kind,
    parse_label,
    parse_outputs,
    parse_question,
    parse_reported_answer,
    parse_text,
    parse_tolerance,
)

MAX_NAME_LENGTH = 300
MAX_EXCEL_CELL_LENGTH = 32_767
OPTION_NUMBER = re.compile(r"[0-9]{1,2}")
POOLED_NOTE = (
    "an earlier file has answers of the same model to the same task. They are pooled, "
    "and answers to the same question are treated as repeats."
)
RETRIED_NOTE = "some failed requests were retried. Each retry replaces the failure."

# Model, task and question id.
type AnswerKey = tuple[str, str, str]
# An answer with its dataset and whether its request failed.
type AnswerEntry = tuple[Dataset, Answer, bool]


class BuildSummary(NamedTuple):
    has_answers: bool
    # Logs that proved unusable only when read.
    rejected_files: list[RejectedFile]


def build_answers(
    datasets: list[Dataset], context: ReadContext, removed_models: Container[str] = ()
) -> Generator[Answer, None, BuildSummary]:
    diagnostics = context.diagnostics
    registry = _NameRegistry(context, QuestionRegistry(diagnostics))
    rejected_files: list[RejectedFile] = []
    latest_datasets: dict[tuple[str, str], Dataset] = {}
    retry_counts: Counter[AnswerKey] | None = None
    for dataset, answer, has_failed in _read_entries(datasets, registry, rejected_files):
        if answer.model in removed_models:
            continue
        if has_failed:
            if retry_counts is None:
                # A retry may be in any file, so the first failure costs one more pass over all of them.
                retry_counts = _count_retried_failures(_read_entries(datasets, registry, []))
            if retry_counts[key := (answer.model, answer.task, answer.id)] > 0:
                retry_counts[key] -= 1
                diagnostics.add_note(dataset.file.label, RETRIED_NOTE)
                continue
        if latest_datasets.setdefault((answer.model, answer.task), dataset) is not dataset:
            latest_datasets[answer.model, answer.task] = dataset
            diagnostics.add_note(dataset.file.label, POOLED_NOTE)
        yield answer
    model_counts = Counter(task for _, task in latest_datasets)
    registry.questions.report_row_number_ids({task for task, count in model_counts.items() if count > 1})
    for names in zip(*latest_datasets, strict=True):
        _report_similar_names(names, diagnostics)
    return BuildSummary(bool(latest_datasets), rejected_files)


def build_native_record(answer: Answer) -> dict[str, Any]:
    """Return the native JSONL object that is read back as `answer`."""
    question = answer.question
    references = question.references
    optional = {
        "choices": list(question.choices) or None,
        "context": question.context or None,
        "answer_kind": question.kind and question.kind.value,
        "tolerance": question.tolerance and str(question.tolerance),
        "finish_reason": answer.finish_reason and answer.finish_reason.value,
        "reported": answer.reported,
        "label": answer.label,
        "reported_answer": answer.reported_answer,
    }
    return {
        "model": answer.model,
        "task": answer.task,
        "id": answer.id,
        "question": question.text,
        "reference": references[0] if len(references) == 1 else list(references),
        "output": answer.output,
    } | {name: value for name, value in optional.items() if value is not None}


@dataclass
class _NameRegistry:
    """The model names, task names and questions that all datasets of a read share."""

    context: ReadContext
    questions: QuestionRegistry
    _task_names: TaskNameResolver = field(default_factory=TaskNameResolver)
    _interned_names: dict[str, str] = field(default_factory=dict)
    # The one model that `ReadOptions.model` renames.
    _renamed_model: str | None = None

    def resolve_model(self, record: RawRecord, dataset: Dataset) -> str:
        model = self._parse_name(dataset.model if record.model is None else record.model, "model")
        if not self.context.options.model:
            return model
        self._renamed_model = self._renamed_model or model
        if model != self._renamed_model:
            raise InvalidValueError(
                f"overriding the model name would merge {self._renamed_model} and {model}.",
                hints=[OptionHint("With the files of only one model", "model")],
            )
        return self._parse_name(self.context.options.model, "model")

    def resolve_task(self, record: RawRecord, dataset: Dataset) -> str:
        """Return the first spelling of the record's task, and add a note if the record has another."""
        value = self.context.options.task or (dataset.task if record.task is None else record.task)
        name = self._parse_name(value, "task")
        if (task := self._task_names.resolve_name(name)) != name:
            note = f"read as {task!r}, which differs only in case, width or spacing."
            self.context.diagnostics.add_note(f"Task {name!r}", note)
        return task

    def _parse_name(self, value: Any, field_name: str) -> str:
        if isinstance(value, str) and value in self._interned_names:
            return self._interned_names[value]
        name = parse_text(value, field_name).strip()
        if not name or len(name) > MAX_NAME_LENGTH:
            problem = f"longer than {MAX_NAME_LENGTH} characters" if name else "blank"
            raise InvalidValueError(f"the {field_name} name is {problem}. Every row requires a valid name.")
        return self._interned_names.setdefault(name, name)


def _read_entries(
    datasets: list[Dataset], registry: _NameRegistry, rejected_files: list[RejectedFile]
) -> Iterator[AnswerEntry]:
    """Yield the answers of `datasets`, and append unusable logs to `rejected_files`."""
    for dataset in datasets:
        try:
            yield from _RecordConverter(dataset, registry).read_entries()
        # A log raises this before its first record.
        except UnusableLogError as error:
            rejected_files.append((dataset.file, error))


@dataclass
class _OptionNumbering:
    """The possible meanings of a task's numeric references. In one row, 2 may be the option "2", B or C."""

    can_be_option_texts: bool = True
    possible_bases: set[int] = field(default_factory=lambda: {0, 1})

    def add_question(self, references: tuple[str, ...], choices: tuple[str, ...]) -> None:
        option_texts = {choice.strip() for choice in choices}
        self.can_be_option_texts = self.can_be_option_texts and option_texts.issuperset(references)
        for reference in references:
            number = int(reference) if OPTION_NUMBER.fullmatch(reference) else -1
            if number >= 0 or reference in option_texts:
                self.possible_bases &= {base for base in (0, 1) if 0 <= number - base < len(choices)}


class _RecordConverter:
    """Converts the records of one dataset."""

    def __init__(self, dataset: Dataset, registry: _NameRegistry) -> None:
        self._dataset, self._registry = dataset, registry
        self._options, self._diagnostics = registry.context.options, registry.context.diagnostics
        # (task, id or text) -> the raw values of the question, its id and the question.
        self._question_cache: dict[tuple[str, str], tuple[tuple[Any, ...], str, Question]] = {}

    def read_entries(self) -> Iterator[AnswerEntry]:
        dataset = self._dataset
        for record in dataset.read_records():
            try:
                answers = self._convert_record(record)
            except InvalidValueError as error:
                raise dataset.locate_error(error, record.position) from None
            yield from zip(repeat(dataset), answers, repeat(is_missing(record.output)))

    def _convert_record(self, record: RawRecord) -> list[Answer]:
        model = self._registry.resolve_model(record, self._dataset)
        task = self._registry.resolve_task(record, self._dataset)
        question_id, question = self._get_question(record, task)
        self._report_spreadsheet_losses(record)
        outputs = parse_outputs(record.output)
        reasons = _split_finish_reasons(record.finish_reason, len(outputs))
        if len(outputs) == 1 and not isinstance(record.reported, list) and not isinstance(record.label, list):
            grades, labels = [record.reported], [record.label]
            extracted = parse_reported_answer(record.reported_answer)
        else:
            grades = _split_verdicts(record.reported, len(outputs), "reported")
            labels = _split_verdicts(record.label, len(outputs), "label")
            extracted = None
        return [
            Answer(
                model,
                task,
                question_id,
                question,
                output,
                parse_grade(grade),
                parse_label(label),
                reason,
                extracted,
                record.metadata,
            )
            for output, grade, label, reason in zip(outputs, grades, labels, reasons, strict=True)
        ]

    def _add_note(self, text: str) -> None:
        self._diagnostics.add_note(self._dataset.file.label, text)

    def _report_spreadsheet_losses(self, record: RawRecord) -> None:
        for field_name, cell in (("reference", record.reference), ("output", record.output)):
            if not isinstance(cell, CellText):
                continue
            if cell in SPREADSHEET_ERRORS:
                problem = "is a spreadsheet error, such as #N/A, and is judged as that text."
            elif len(cell) == MAX_EXCEL_CELL_LENGTH:
                problem = f"has {MAX_EXCEL_CELL_LENGTH:,} characters, Excel's maximum, and may be truncated."
            else:
                continue
            location = self._dataset.file.format_location(record.position)
            self._diagnostics.add_note(location, f"the {field_name} {problem}")

    def _get_question(self, record: RawRecord, task: str) -> tuple[str, Question]:
        raw_values = (
            record.question,
            record.reference,
            record.choices,
            record.context,
            record.answer_kind,
            record.tolerance,
        )
        explicit_id = parse_text(record.id, "id").strip()
        key = (task, explicit_id or parse_question(record.question))
        cached = self._question_cache.get(key)
        if cached is None or cached[0] != raw_values:
            if len(explicit_id) > MAX_NAME_LENGTH:
                raise InvalidValueError(f"the id is longer than {MAX_NAME_LENGTH} characters. Shorten it.")
            location = self._dataset.file.format_location(record.position)
            question = self._build_question(record, task)
            registered = self._registry.questions.register_question(task, explicit_id, question, location)
            cached = self._question_cache[key] = (raw_values, *registered)
        return cached[1], cached[2]

    def _build_question(self, record: RawRecord, task: str) -> Question:
        references, choices = parse_references(record.reference), parse_choices(record.choices)
        if not references:
            reason = "the reference is blank. Add a value or remove the row."
            raise InvalidValueError(reason, hints=[REFERENCES_HINT])
        if isinstance(record.reference, CellText) and len(references) > 1:
            self._add_note("a reference written as a list is parsed as aliases.")
        if choices and all(map(OPTION_NUMBER.fullmatch, references)):
            references = self._resolve_option_numbers(references, choices, task, record)
        text, context = parse_question(record.question), parse_context(record.context)
        if not text:
            self._add_note("some answers have no question text, and are judged on the reference only.")
        kind = parse_kind(record.answer_kind) or self._options.kind
        tolerance = parse_tolerance(record.tolerance) or self._options.tolerance
        return Question(text, references, choices, context, kind, tolerance)

    def _resolve_option_numbers(
        self, references: tuple[str, ...], choices: tuple[str, ...], task: str, record: RawRecord
    ) -> tuple[str, ...]:
        base = self._options.index_base
        if base is None:
            numbering = self._numberings[task]
            if numbering.can_be_option_texts:
                return references
            if len(numbering.possible_bases) != 1:
                raise IndexBaseError(
                    f"the reference {references[0]} appears to be an option number, but the file does not "
                    "show whether options count from 0 or from 1.",
                    location=self._dataset.file.format_location(record.position),
                    hints=INDEX_BASE_HINTS,
                )
            (base,) = numbering.possible_bases
        if not all(0 <= int(reference) - base < len(choices) for reference in references):
            reason = f"there is no option {references[0]} among {len(choices)} counted from {base}."
            raise InvalidValueError(reason)
        self._add_note(f"references are option numbers, counted from {base}.")
        return tuple(format_option(int(reference) - base, choices) for reference in references)

    @cached_property
    def _numberings(self) -> dict[str, _OptionNumbering]:
        """By task. This costs a second pass, so it runs only for a dataset with numeric references."""
        numberings: dict[str, _OptionNumbering] = defaultdict(_OptionNumbering)
        for record in self._dataset.read_records():
            try:
                if choices := parse_choices(record.choices):
                    task = self._registry.resolve_task(record, self._dataset)
                    numberings[task].add_question(parse_references(record.reference), choices)
            except InvalidValueError as error:
                raise self._dataset.locate_error(error, record.position) from None
        return numberings


def _split_verdicts(verdicts: Any, output_count: int, field_name: str) -> list[Any]:
    if verdicts is None:
        return [None] * output_count
    if not isinstance(verdicts, list) or len(verdicts) != output_count:
        raise ColumnMismatchError(
            f"there are {output_count} outputs, so `{field_name}` must list {output_count} verdicts.",
            hints=[build_ignore_hint(field_name)],
        )
    return verdicts


def _split_finish_reasons(value: Any, output_count: int) -> list[FinishReason | None]:
    if value is None or not (reasons := parse_finish_reasons(value)):
        return [None] * output_count
    if len(reasons) not in (1, output_count):
        raise ColumnMismatchError(
            f"`finish_reason` has {len(reasons)} values, but the number of outputs is {output_count}.",
            hints=[build_ignore_hint("finish_reason")],
        )
    return reasons * (output_count // len(reasons))


def _count_retried_failures(entries: Iterable[AnswerEntry]) -> Counter[AnswerKey]:
    """Return how many failed requests of each question a retry replaces.

    A question keeps as many answers as the model's other questions have, so a failure among repeated samples
    stays a non-answer unless a further sample replaces it.
    """
    failures: Counter[AnswerKey] = Counter()
    indexes: dict[str, dict[str, int]] = defaultdict(dict)
    # By model and task: the number of successful requests at each question's index.
    successes: dict[tuple[str, str], array[int]] = defaultdict(lambda: array("I"))
    for _, answer, has_failed in entries:
        index = indexes[answer.task].setdefault(answer.id, len(indexes[answer.task]))
        counts = successes[answer.model, answer.task]
        counts.extend([0] * (index + 1 - len(counts)))
        if has_failed:
            failures[answer.model, answer.task, answer.id] += 1
        else:
            counts[index] += 1
    success_counts = {}
    for model, task, question_id in failures:
        counts, index = successes[model, task], indexes[task][question_id]
        success_counts[model, task, question_id], counts[index] = counts[index], 0
    repeat_counts = {key: mode(list(filter(None, counts)) or [1]) for key, counts in successes.items()}
    retained_counts = {key: max(0, repeat_counts[key[:2]] - count) for key, count in success_counts.items()}
    return Counter({key: failures[key] - retained_counts[key] for key in failures if success_counts[key]})


def _report_similar_names(names: Iterable[str], diagnostics: Diagnostics) -> None:
    first_spellings: dict[str, str] = {}
    for name in names:
        if (first := first_spellings.setdefault(name.casefold().rstrip("."), name)) != name:
            note = "these are treated as two names. To merge them, use identical spelling."
            diagnostics.add_note(f"{first} and {name}", note)
