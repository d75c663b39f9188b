"""Shared code of the harness readers: sidecar files, error conversion and metric selection."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from judge.errors import OptionHint
from judge.text import sanitize_text
from leaderboard.readers.errors import REFERENCES_HINT, InvalidValueError, UnusableLogError
from leaderboard.readers.files import InputFile, Position
from leaderboard.readers.formats.json import load_json_document
from leaderboard.readers.references import parse_references
from leaderboard.readers.types import Dataset, RawRecord, ReadContext
from leaderboard.readers.values import parse_text

# A record with the harness's scores for it, by metric.
type ScoredRecord = tuple[RawRecord, Mapping[str, Any]]
# Takes the names of a log's metrics, and returns the main one, or None if that is undetermined.
type MetricSelector = Callable[[Sequence[str]], str | None]
# Metric name -> its value for each sample, None where the sample has none.
type MetricValues = dict[str, list[Any]]

# Metrics of the run or of an output's form, which do not measure correctness.
DIAGNOSTIC_NAME = re.compile(
    r"(?<![a-z])(?:fail\w*|err(?:ors?)?|invalid|valid|(?:un)?pars(?:e|ed|able|eable)|extract(?:ed|ion)?"
    r"|format\w*|truncat\w*|refus\w*|empty|missing|timeout|length|tokens?|latency|bypass|abst(?:ain|ention)"
    r"|(?:no|has)_answer|(?:un)?answered|not_attempted|incorrect|hallucinat\w*|toxic\w*)(?![a-z])",
    re.IGNORECASE,
)
# The binary metrics by which results are conventionally reported, in order of precedence.
ACCURACY_NAMES = (
    re.compile(r"exact_match|em|extractive_match|acc|accuracy", re.IGNORECASE),
    re.compile(r"(?:\w+_)?pass@(?:1|k[:_]\w*k=1)(?!\d).*|(?:em|exact_match)(?::|_with_).*|qem|math_verify"),
    # TruthfulQA's generation task.
    re.compile("bleu_acc"),
)


def _collect_metric_values(scores: Sequence[Mapping[str, Any]]) -> MetricValues:
    """Return the metrics that have a value for at least one sample. NaN counts as no value."""
    names = dict.fromkeys(name for sample_scores in scores for name in sample_scores)
    values = {name: [_drop_nan(sample_scores.get(name)) for sample_scores in scores] for name in names}
    return {name: column for name, column in values.items() if any(value is not None for value in column)}


def _drop_nan(value: Any) -> Any:
    return value if value == value else None


def _is_verdict_metric(values: Iterable[Any]) -> bool:
    """Whether every value lies from 0 to 1, unlike BLEU in percent, ids and corpus-level pairs."""
    return all(value is None or (isinstance(value, int | float) and 0 <= value <= 1) for value in values)


def exclude_diagnostics(names: Iterable[str]) -> list[str]:
    return [name for name in names if not DIAGNOSTIC_NAME.search(name)]


def select_accuracy_metric(names: Sequence[str]) -> str | None:
    """The selector for a log that declares no main metric. Two names of equal precedence select nothing."""
    for pattern in ACCURACY_NAMES:
        if matches := [name for name in names if pattern.fullmatch(name)]:
            return matches[0] if len(matches) == 1 else None
    return None


def select_undeclared_metric(lower_is_better: Collection[str], names: Sequence[str]) -> str | None:
    """Like `select_accuracy_metric`, for a log whose summary names the metrics in `lower_is_better`."""
    candidates = [name for name in exclude_diagnostics(names) if name not in lower_is_better]
    return candidates[0] if len(candidates) == 1 else select_accuracy_metric(candidates)


def _select_main_metric(values: MetricValues, selector: MetricSelector) -> str | None:
    """Return the selector's metric, else the log's correctness metric if all of those have equal values."""
    if name := selector(list(values)):
        return name
    candidates = exclude_diagnostics(values)
    is_unanimous = candidates and all(values[name] == values[candidates[0]] for name in candidates)
    return candidates[0] if is_unanimous else None


def has_keys(value: object, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


class InputFileIndex:
    """All files of a read. A log's model name or verdicts are often in another file, its sidecar."""

    def __init__(self, files: list[InputFile]) -> None:
        self.paths = {file.path for file in files}
        self.sidecar_paths: set[Path] = set()
        # Task -> the metric that `reported` comes from in the task's first log.
        self.task_metrics: dict[str, str] = {}
        # Keyed by the text after the last underscore, which in a summary's name is its date.
        self.by_name_suffix: dict[str, list[InputFile]] = {}
        for file in files:
            self.by_name_suffix.setdefault(file.name.rpartition("_")[2], []).append(file)


@dataclass(frozen=True)
class HarnessLog:
    harness_name: str
    file: InputFile
    file_index: InputFileIndex
    context: ReadContext

    def add_note(self, text: str) -> None:
        self.context.diagnostics.add_note(self.file.label, text)

    def load_sidecar(self, relative_path: str) -> Any:
        """Return the JSON document at `relative_path` from the log's directory, or None."""
        sidecar = self.file.resolve_sibling(relative_path)
        self.file_index.sidecar_paths.add(sidecar.path)
        return load_json_document(sidecar) if sidecar.path.is_file() else None

    def is_input_file(self, relative_path: str) -> bool:
        """Whether `relative_path` is among the inputs. A path with `..` could lead outside an upload."""
        return self.file.resolve_sibling(relative_path).path in self.file_index.paths

    def load_summary(self, date: str, required_key: str) -> dict[str, Any]:
        """Return the JSON file named `*_<date>.json` with `required_key`, preferring the log's directory."""
        directory, name_suffix = self.file.path.parent, f"{date}.json"
        input_files = self.file_index.by_name_suffix.get(name_suffix, [])
        input_files = sorted(input_files, key=lambda file: file.path.parent != directory)
        sibling_paths = directory.glob(f"*_{name_suffix}") if self.file.is_explicit else ()
        for file in chain(input_files, (self.file.resolve_sibling(path.name) for path in sibling_paths)):
            if has_keys(document := load_json_document(file), required_key):
                self.file_index.sidecar_paths.add(file.path)
                return document
        return {}

    def use_fallback_model(self, fallback_name: str) -> str:
        self.add_note(
            "no file contains the model name. Provide the run's directory or a zip of it, or rename it."
        )
        return fallback_name

    def build_unusable_error(self, reason: str, hints: Sequence[OptionHint] = ()) -> UnusableLogError:
        return UnusableLogError(reason, location=self.file.label, hints=hints)

    def build_log_likelihood_error(self) -> UnusableLogError:
        return self.build_unusable_error(
            f"this {self.harness_name} run compared log-likelihoods, so it has no generated text to judge. "
            "Run a generative version of the task."
        )

    @contextmanager
    def convert_schema_errors(self, position: Position | None = None) -> Iterator[None]:
        """Convert errors from indexing an unexpected record to ReadError, without showing its values."""
        try:
            yield
        except InvalidValueError as error:
            raise self.file.build_error(error.reason, position, error.hints) from None
        except (LookupError, TypeError, AttributeError) as error:
            is_key_error = isinstance(error, KeyError)
            cause = f"{str(error)[:60]} is missing" if is_key_error else "a value has an unexpected type"
            raise self.file.build_error(
                f"this does not match the {self.harness_name} log format ({cause}). "
                "If the file is not corrupt, save its questions, references and outputs as a table.",
                position,
            ) from None

    def parse_entries(
        self, entries: Iterable[tuple[Position, Any]], parse_entry: Callable[[Position, Any], ScoredRecord]
    ) -> Iterator[ScoredRecord]:
        for position, entry in entries:
            with self.convert_schema_errors(position):
                record, scores = parse_entry(position, entry)
                references = list(parse_references(record.reference))
                scored_record = record._replace(reference=references), {**scores}
            yield scored_record

    def create_dataset(
        self,
        model: Any,
        task: Any,
        run_id: Any,
        read_scored_records: Callable[[], Iterable[ScoredRecord]],
        selector: MetricSelector = select_accuracy_metric,
    ) -> Dataset:
        """`read_scored_records` must not capture the head, or the heads of all logs would stay in memory."""
        model, task = parse_text(model, "model"), parse_text(task, "task")

        def read_records() -> list[RawRecord]:
            with self.convert_schema_errors():
                scored_records = list(read_scored_records())
            self._validate_records([record for record, _ in scored_records], model, task)
            values = _collect_metric_values([scores for _, scores in scored_records])
            metric = self._select_metric(values, selector)
            if metric and (other := self.file_index.task_metrics.setdefault(task, metric)) != metric:
                self.add_note(f"`reported` comes from {metric}, but from {other} in another log of {task}.")
            return [self._attach_verdict(record, scores.get(metric)) for record, scores in scored_records]

        return Dataset(self.file, model, task, read_records, run_id=parse_text(run_id, "run's date"))

    def _validate_records(self, records: list[RawRecord], model: str, task: str) -> None:
        if not records:
            raise self.build_unusable_error(f"this {self.harness_name} log contains no samples.")
        if not self.context.options.references and not any(record.reference for record in records):
            raise self.build_unusable_error(
                f"this {self.harness_name} log has {len(records):,} outputs of {model} (task {task}) "
                "but no references. It requires a references file with the same ids.",
                [REFERENCES_HINT],
            )
        if any(record.output is None for record in records):
            self.add_note("some requests failed. Those that were not retried count as non-answers.")

    def _select_metric(self, values: MetricValues, selector: MetricSelector) -> str:
        """Return the name of the metric that becomes `reported`, or "" for none."""
        names = [name for name in values if _is_verdict_metric(values[name])]
        self.context.metrics.update(dict.fromkeys(map(sanitize_text, names)))
        requested = self.context.options.metric
        if requested in names:
            return requested
        metric = _select_main_metric(values, selector)
        if metric not in names:
            if options := ", ".join(names):
                cause = f"{metric} is not a score from 0 to 1" if metric else "the main metric is unknown"
                self.add_note(f"there is no `reported`: {cause}. The metric option accepts {options}.")
            return ""
        if requested:
            self.add_note(f"there is no metric {requested}, so `reported` comes from {metric}.")
        elif others := ", ".join(name for name in names if name != metric):
            self.add_note(f"`reported` comes from the metric {metric}. The metric option accepts {others}.")
        return metric

    def _attach_verdict(self, record: RawRecord, verdict: Any) -> RawRecord:
        if verdict is not None and isinstance(record.output, list) and len(record.output) > 1:
            self.add_note("the harness recorded one verdict per question, so it applies to each repeat.")
            verdict = [verdict] * len(record.output)
        ignores_ids = self.context.options.columns.get("id") == ""
        return record._replace(reported=verdict, id=None if ignores_ids else record.id)
