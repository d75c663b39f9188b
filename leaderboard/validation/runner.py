"""Reads and scores answers through in-memory audits, so that validation and audits give equal verdicts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import orjson
import pandas as pd

from db import open_database
from judge.errors import JudgeUnavailableError, OptionHint, RecountError
from judge.markers import Markers
from judge.methods import JudgeSettings, Method
from judge.types import DEFAULT_THRESHOLD, Answer, Verdict
from leaderboard.audit import Workspace
from leaderboard.formatting import dump_json_line
from leaderboard.output_files import check_outputs, replace_outputs
from leaderboard.progress import Progress, ProgressCallback, ignore_progress
from leaderboard.ranking.table import compute_credits, get_uncertain_column
from leaderboard.readers import ReadOptions, SkippedFile, build_native_record, read_answers
from leaderboard.report.export import serialize_verdict
from leaderboard.validation.stress_cases import generate_stress_cases

IN_MEMORY_DATABASE_URL = "sqlite://"
DISAGREEMENTS_FILENAME = "disagreements.jsonl"


@dataclass(frozen=True)
class AnswerSet:
    """An `AnswerSource` held in memory."""

    name: str
    answers: Sequence[Answer]
    markers_by_task: Mapping[str, Markers]
    notes: Sequence[str]
    skipped: Sequence[SkippedFile] = ()

    @property
    def sources(self) -> list[str]:
        return [self.name]

    def __iter__(self) -> Iterator[Answer]:
        return iter(self.answers)


@dataclass(frozen=True)
class ValidationResult:
    answer_set: AnswerSet
    # In the order of `answer_set.answers`.
    verdicts: Mapping[Method, Sequence[Verdict]]
    threshold: float

    def build_verdict_table(self) -> pd.DataFrame:
        """Return the columns of an audit's verdict table that the agreement statistics require."""
        answers = self.answer_set.answers
        columns = {
            "model": [answer.model for answer in answers],
            "question": pd.Series([(answer.task, answer.id) for answer in answers]).factorize()[0],
            "reported": pd.Series([answer.reported for answer in answers], dtype=float),
            "label": pd.Series([answer.label for answer in answers], dtype=float),
        }
        for method, verdicts in self.verdicts.items():
            columns[method.value] = [verdict.probability for verdict in verdicts]
            columns[get_uncertain_column(method)] = [verdict.uncertain for verdict in verdicts]
        return pd.DataFrame(columns)

    def iter_disagreements(self) -> Iterator[dict[str, Any]]:
        """Yield a native record, with every method's verdict, for each answer that a method misgraded."""
        table = self.build_verdict_table()
        accepted = {method: compute_credits(table, method, self.threshold) > 0 for method in self.verdicts}
        for index, answer in enumerate(self.answer_set.answers):
            if any(column[index] != answer.label for column in accepted.values()):
                yield {
                    "file": self.answer_set.name,
                    **build_native_record(answer),
                    **{method.value: bool(column[index]) for method, column in accepted.items()},
                    "evidence": {
                        method.value: serialize_verdict(self.verdicts[method][index]) for method in accepted
                    },
                }


def run_validation(
    paths: Sequence[Path],
    methods: Sequence[Method],
    settings: JudgeSettings,
    options: ReadOptions | None = None,
    *,
    stress: bool = False,
    threshold: float = DEFAULT_THRESHOLD,
    markers: Markers | None = None,
    output_directory: Path | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> list[ValidationResult]:
    """Score the labelled answers in `paths`, or with `stress`, cases generated from their questions.

    Inputs and `output_directory` are checked before scoring starts, so that errors are raised early.
    """
    options = options or ReadOptions()
    judged_methods = [method for method in methods if method != Method.REPORTED]
    if stress and not judged_methods:
        raise RecountError("The stress test requires a method other than `reported`, which its cases lack.")
    if output_directory:
        input_paths = map(Path, filter(None, [*paths, options.references]))
        check_outputs(output_directory, _OUTPUT_PREDICATES, input_paths)
    prepare_set = _replace_with_stress_cases if stress else _filter_labelled_answers
    answer_sets = [prepare_set(answer_set) for answer_set in _read_answer_sets(paths, options, markers)]
    results = [
        ValidationResult(
            answer_set, _score_answers(answer_set, judged_methods, settings, on_progress), threshold
        )
        for answer_set in answer_sets
    ]
    if output_directory:
        _write_disagreements(results, output_directory)
    return results


@contextmanager
def _open_temporary_workspace() -> Iterator[Workspace]:
    with closing(open_database(IN_MEMORY_DATABASE_URL)) as database:
        yield Workspace(database)


def _read_answer_sets(
    paths: Sequence[Path], options: ReadOptions, markers: Markers | None
) -> Iterator[AnswerSet]:
    """Yield one set per file, per task in a directory, and for `options.dataset`."""
    sources = [([path], replace(options, dataset=None)) for path in paths]
    if options.dataset or not paths:
        sources.append(([], options))
    for source_paths, source_options in sources:
        with _open_temporary_workspace() as workspace:
            audit = workspace.create_draft(read_answers(source_paths, source_options), markers=markers)
            info, answers = audit.info(), [scored.answer for scored in audit.answers()]
        [name] = info.sources
        answers_by_task = defaultdict(list)
        for answer in answers:
            answers_by_task[answer.task].append(answer)
        if source_paths and source_paths[0].is_dir() and len(answers_by_task) > 1:
            for index, task in enumerate(sorted(answers_by_task)):
                notes = () if index else info.notes
                yield AnswerSet(f"{name}: {task}", answers_by_task[task], {task: info.markers[task]}, notes)
        else:
            yield AnswerSet(name, answers, info.markers, info.notes)


def _filter_labelled_answers(answer_set: AnswerSet) -> AnswerSet:
    labelled = [answer for answer in answer_set.answers if answer.label is not None]
    if not labelled:
        raise RecountError(
            f"{answer_set.name} has no labels. Add a `label` of true or false to its answers.",
            hints=[OptionHint("To validate without labels", "stress")],
        )
    unlabelled_count = len(answer_set.answers) - len(labelled)
    notes = [f"Skipped answers without a label: {unlabelled_count:,}."] if unlabelled_count else []
    return replace(answer_set, answers=labelled, notes=[*answer_set.notes, *notes])


def _replace_with_stress_cases(answer_set: AnswerSet) -> AnswerSet:
    cases = generate_stress_cases(answer_set.answers)
    skip_reason = "the reference is too long, selects multiple options or is an abstention"
    if not cases.answers:
        raise RecountError(f"{answer_set.name} has no question to generate stress cases from: {skip_reason}.")
    note = f"Questions used: {cases.question_count:,}."
    if cases.skipped_count:
        note += f" Skipped because {skip_reason}: {cases.skipped_count:,}."
    return replace(answer_set, answers=cases.answers, notes=[*answer_set.notes, note])


def _score_answers(
    answer_set: AnswerSet, methods: Sequence[Method], settings: JudgeSettings, on_progress: ProgressCallback
) -> dict[Method, list[Verdict]]:
    if not methods:
        return {}

    def report_progress(progress: Progress) -> None:
        on_progress(replace(progress, description=f"{answer_set.name}: {progress.method}"))

    verdicts: dict[Method, list[Verdict]] = {method: [] for method in methods}
    with _open_temporary_workspace() as workspace:
        audit = workspace.create_audit(answer_set, methods, settings, markers=answer_set.markers_by_task)
        audit.score(report_progress)
        if (info := audit.info()).failures:
            raise JudgeUnavailableError(info.format_failures())
        for scored in audit.answers():
            for method, verdict in scored.verdicts.items():
                verdicts[method].append(verdict)
    return verdicts


def _write_disagreements(results: Iterable[ValidationResult], directory: Path) -> None:
    with (
        replace_outputs(directory, _OUTPUT_PREDICATES) as staging_directory,
        (staging_directory / DISAGREEMENTS_FILENAME).open("wb") as file,
    ):
        for result in results:
            file.writelines(map(dump_json_line, result.iter_disagreements()))


def _is_disagreements_file(path: Path) -> bool:
    with path.open("rb") as file:
        return all(line.startswith(b'{"file":"') and "evidence" in orjson.loads(line) for line in file)


_OUTPUT_PREDICATES = {DISAGREEMENTS_FILENAME: _is_disagreements_file}
