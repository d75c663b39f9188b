"""The bundled example audit. Its verdicts are recorded, so storing it loads no model."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judge.markers import Markers
from judge.methods import JudgeSettings, Method
from judge.types import JudgeInput, Reason, Verdict
from leaderboard.audit import Audit, Workspace
from leaderboard.readers import read_answers

AUDIT_NAME = "Example: five small models"
METHODS = (Method.REGEX, Method.BERT, Method.HYBRID, Method.HYBRID_PAPER)
ANSWERS_PATH = Path(__file__).with_name("outputs.jsonl")
# A header line, then one line per answer in input order. scripts/update_example.py writes it.
VERDICTS_PATH = Path(__file__).with_name("recorded_verdicts.jsonl")


@dataclass(frozen=True)
class _RecordedJudge:
    version: str
    verdicts: Mapping[JudgeInput, Verdict]

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        return [self.verdicts[judge_input] for judge_input in judge_inputs]


def store_example(workspace: Workspace, name: str = AUDIT_NAME) -> Audit:
    header, *lines = map(json.loads, VERDICTS_PATH.read_bytes().splitlines())
    markers_by_task = {task: Markers(tuple(presets)) for task, presets in header["presets"].items()}
    task_by_markers = {markers: task for task, markers in markers_by_task.items()}
    reader = read_answers([ANSWERS_PATH])
    audit = workspace.create_audit(reader, METHODS, JudgeSettings(), name=name, markers=markers_by_task)
    records = list(
        zip((judged_answer.answer.judge_input for judged_answer in audit.answers()), lines, strict=True)
    )

    def build_recorded_judge(method: Method, _settings: JudgeSettings, markers: Markers) -> _RecordedJudge:
        verdicts = {judge_input: _parse_verdict(line[method]) for judge_input, line in records}
        return _RecordedJudge(header["versions"][method][task_by_markers[markers]], verdicts)

    audit.score(judge_builder=build_recorded_judge)
    return audit


def _parse_verdict(values: Sequence[Any]) -> Verdict:
    probability, reason, extracted, span, *flags = values
    return Verdict(probability, Reason(reason), extracted, span and (span[0], span[1]), *flags)
