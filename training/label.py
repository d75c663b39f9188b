"""The label step: the `llm` judge grades the generated answers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from judge.llm import LlmJudge
from judge.methods import DEFAULT_LLM_CONCURRENCY
from judge.types import Answer, JudgeInput, Reason
from leaderboard.readers import read_answers
from training.artifacts import ResultCache, RunDirectory, require_step_output, write_answers
from training.config import LabelConfig


def label_answers(config: LabelConfig, run: RunDirectory) -> Counter[bool | None]:
    """Write `run.labelled_path` and return the counts by label. An undecided verdict has the label None."""
    judge = LlmJudge(config.model, config.url)
    reader = read_answers([require_step_output("generate", run.outputs_path)])
    result_cache = ResultCache(run.progress_directory, (judge.version,))
    counts: Counter[bool | None] = Counter()

    def label_batch(batch: list[JudgeInput]) -> list[bool | None]:
        verdicts = judge(batch)
        return [None if verdict.reason == Reason.UNDECIDED else verdict.is_correct() for verdict in verdicts]

    def iter_labelled_answers() -> Iterator[Answer]:
        for model, group in groupby(reader, key=lambda answer: answer.model):
            answers = list(group)
            judge_inputs = [answer.judge_input for answer in answers]
            labels = result_cache.get_or_compute(
                label_batch, judge_inputs, DEFAULT_LLM_CONCURRENCY, description=f"Labelling {model}"
            )
            counts.update(labels)
            yield from (replace(answer, label=label) for answer, label in zip(answers, labels, strict=True))

    write_answers(run.labelled_path, iter_labelled_answers())
    return counts
