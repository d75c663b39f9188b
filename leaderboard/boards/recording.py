"""A recording: an audit's verdicts without its texts, as gzipped JSON from which the audit is rebuilt."""

import gzip
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from judge.markers import Markers
from judge.methods import JudgeSettings, Method
from judge.types import Answer, JudgeInput, Kind, Question, Reason, Verdict
from leaderboard.audit import Audit, JudgedAnswer, Workspace
from leaderboard.readers import SkippedFile

# Replaces a harness's extraction that is text. An empty one means that the harness found no answer.
OMITTED_TEXT = "(text)"
# The only metadata that is recorded. Other columns may quote a question.
METADATA_COLUMNS = ("category",)
PROBABILITY_STEPS = 1000
_NUMBER_OR_LETTER = re.compile(r"\(?[A-Za-z]\)?|[-+]?\$?[0-9][0-9,./]{0,11}%?")

# `models`, `presets` and `versions`, and `questions`. A question has `task`, `id`, `metadata`, its distinct
# `outcomes`, and for each answer an index in `models` and an index in `outcomes`.
# An outcome is `[reported, reported_answer, label, verdict by method]`.
type Recording = dict[str, Any]


@dataclass(frozen=True)
class AnswerList:
    """An `AnswerSource` for answers that are in memory."""

    answers: Sequence[Answer]
    sources: list[str]
    notes: Sequence[str] = ()
    skipped: Sequence[SkippedFile] = ()

    def __iter__(self) -> Iterator[Answer]:
        return iter(self.answers)


def build_recording(audit: Audit) -> Recording:
    info = audit.info()
    model_indexes = {model: index for index, model in enumerate(info.models)}
    questions: dict[tuple[str, str], dict[str, Any]] = {}
    for judged_answer in audit.answers():
        answer, outcome = judged_answer.answer, _serialize_outcome(judged_answer)
        metadata = {
            name: value for name, value in (answer.metadata or {}).items() if name in METADATA_COLUMNS
        }
        question = questions.setdefault(
            (answer.task, answer.id),
            {"task": answer.task, "id": answer.id, "metadata": metadata}
            | {"outcomes": [], "model_indexes": [], "outcome_indexes": []},
        )
        if outcome not in question["outcomes"]:
            question["outcomes"].append(outcome)
        question["model_indexes"].append(model_indexes[answer.model])
        question["outcome_indexes"].append(question["outcomes"].index(outcome))
    return {
        "models": info.models,
        "presets": {task: markers.presets for task, markers in info.markers.items()},
        "versions": info.versions,
        "questions": list(questions.values()),
    }


def _serialize_outcome(judged_answer: JudgedAnswer) -> list[Any]:
    answer = judged_answer.answer
    reported_answer = answer.reported_answer and (_filter_extracted(answer.reported_answer) or OMITTED_TEXT)
    verdicts = {method: _serialize_verdict(verdict) for method, verdict in judged_answer.verdicts.items()}
    return [answer.reported, reported_answer, answer.label, verdicts]


def _serialize_verdict(verdict: Verdict) -> list[Any]:
    # Rounding down preserves the verdict at each threshold that is a multiple of the step.
    steps = max(math.floor(verdict.probability * PROBABILITY_STEPS), int(verdict.probability > 0))
    extracted = _filter_extracted(verdict.extracted or "")
    return [steps / PROBABILITY_STEPS, verdict.reason, extracted, verdict.cut, verdict.uncertain]


def _filter_extracted(text: str) -> str | None:
    return text.strip() if _NUMBER_OR_LETTER.fullmatch(text.strip()) else None


def write_recording(recording: Recording, path: Path) -> None:
    """Equal recordings give identical files."""
    path.write_bytes(gzip.compress(orjson.dumps(recording, option=orjson.OPT_NON_STR_KEYS), mtime=0))


def read_recording(path: Path) -> Recording:
    return orjson.loads(gzip.decompress(path.read_bytes()))


@dataclass(frozen=True)
class _RecordedJudge:
    version: str
    method: Method
    outcomes_by_question: Mapping[str, Sequence[Any]]

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        return list(map(self._get_verdict, judge_inputs))

    def _get_verdict(self, judge_input: JudgeInput) -> Verdict:
        *_, verdicts = self.outcomes_by_question[judge_input.question.text][len(judge_input.output)]
        probability, reason, extracted, is_cut, is_uncertain = verdicts[self.method]
        return Verdict(probability, Reason(reason), extracted, None, is_cut, is_uncertain)


def store_recording(workspace: Workspace, recording: Recording, name: str, source: str, note: str) -> Audit:
    """Store a finished audit whose questions have no references and whose outputs are blank.

    Equal judge inputs share a verdict, so an output has as many spaces as its outcome's index.
    """
    answers, outcomes_by_question = [], {}
    for entry in recording["questions"]:
        question = Question(f"{entry['task']} {entry['id']}", references=(), kind=Kind.TEXT)
        outcomes_by_question[question.text] = entry["outcomes"]
        for model_index, outcome_index in zip(entry["model_indexes"], entry["outcome_indexes"], strict=True):
            reported, reported_answer, label, _ = entry["outcomes"][outcome_index]
            identity = recording["models"][model_index], entry["task"], entry["id"]
            answers.append(
                Answer(
                    *identity,
                    question,
                    output=" " * outcome_index,
                    reported=reported,
                    label=label,
                    reported_answer=reported_answer,
                    metadata=entry["metadata"],
                )
            )
    markers_by_task = {task: Markers(tuple(presets)) for task, presets in recording["presets"].items()}
    task_by_markers = {markers: task for task, markers in markers_by_task.items()}

    def build_recorded_judge(method: Method, _settings: JudgeSettings, markers: Markers) -> _RecordedJudge:
        version = recording["versions"][method][task_by_markers[markers]]
        return _RecordedJudge(version, method, outcomes_by_question)

    audit = workspace.create_audit(
        AnswerList(answers, [source], [note]),
        recording["versions"],
        JudgeSettings(),
        name=name,
        markers=markers_by_task,
    )
    audit.score(judge_builder=build_recorded_judge)
    return audit
