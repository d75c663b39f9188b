"""Compares the throughput of `recount audit` with the paper's implementation and Math-Verify."""

import argparse
import random
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from math_verify import parse, verify

from benchmarks.audit_command import WARM_UP_INPUT, load_all_tiers, measure_audit
from judge.encoder import BUILT_IN_CHECKPOINT
from judge.types import Answer, JudgeInput
from leaderboard.readers import read_answers
from leaderboard.report.tables import Cell, Table
from leaderboard.report.terminal import format_terminal_table
from training.artifacts import write_answers

type Scorer = Callable[[Sequence[JudgeInput]], object]


class Measurement(NamedTuple):
    name: str
    answer_count: int
    # Answers per second.
    rate: float


def measure_throughput(score: Scorer, judge_inputs: Sequence[JudgeInput]) -> float:
    """Return answers per second, excluding loading and warm-up."""
    score([WARM_UP_INPUT])
    start_time = time.perf_counter()
    score(judge_inputs)
    return len(judge_inputs) / (time.perf_counter() - start_time)


def load_fastest_paper_scorer(probe_input: JudgeInput) -> tuple[str, Scorer]:
    """Return the precision that scores `probe_input` fastest on this CPU, and its scorer."""
    # torch takes seconds to import.
    from benchmarks.paper_baseline import build_paper_scorers

    scorers = build_paper_scorers()
    return max(scorers.items(), key=lambda item: measure_throughput(item[1], [probe_input]))


def score_with_math_verify(judge_inputs: Sequence[JudgeInput]) -> list[bool]:
    return [verify(parse(f"${item.question.references[0]}$"), parse(item.output)) for item in judge_inputs]


def sample_by_question(answers: Sequence[Answer], size: int) -> list[Answer]:
    """Return about `size` answers, as complete questions, so that cache hit rates are realistic."""
    answers_by_question = defaultdict(list)
    for answer in answers:
        answers_by_question[answer.task, answer.id].append(answer)
    groups = list(answers_by_question.values())
    group_count = min(len(groups), max(1, round(size * len(groups) / len(answers))))
    return [answer for group in random.Random(0).sample(groups, group_count) for answer in group]


def sample_by_length(answers: Sequence[Answer], size: int) -> list[JudgeInput]:
    """Return a sample stratified by length, which determines an encoder's cost."""
    by_length = sorted(answers, key=lambda answer: len(answer.question.text) + len(answer.output))
    size, rng = min(size, len(answers)), random.Random(0)
    indices = [int((stratum + rng.random()) * len(answers) / size) for stratum in range(size)]
    return [by_length[index].judge_input for index in indices]


def split_into_tasks(answers: Sequence[Answer], task_count: int) -> list[Answer]:
    """Assign the questions to `task_count` tasks in turn."""
    indices = {
        key: index for index, key in enumerate(dict.fromkeys((item.task, item.id) for item in answers))
    }
    return [
        replace(answer, task=f"task {index % task_count}", id=str(index))
        for answer in answers
        for index in [indices[answer.task, answer.id]]
    ]


def measure_baselines(answers: Sequence[Answer], options: argparse.Namespace) -> list[Measurement]:
    measurements = []
    if "math-verify" in options.baselines:
        inputs = [answer.judge_input for answer in sample_by_question(answers, options.math_verify_sample)]
        rate = measure_throughput(score_with_math_verify, inputs)
        measurements.append(Measurement("Math-Verify", len(inputs), rate))
    if "paper" in options.baselines:
        inputs = sample_by_length(answers, options.paper_sample)
        precision, score = load_fastest_paper_scorer(inputs[len(inputs) // 2])
        rate = measure_throughput(score, inputs)
        measurements.append(Measurement(f"paper ({precision})", len(inputs), rate))
    return measurements


def benchmark_file(path: Path, temp_directory: Path, options: argparse.Namespace) -> Table:
    answers = list(read_answers([path]))
    if options.answers:
        answers = sample_by_question(answers, options.answers)
    if options.tasks:
        answers = split_into_tasks(answers, options.tasks)
    if options.answers or options.tasks:
        path = temp_directory / "answers.jsonl"
        write_answers(path, answers)
    baselines = measure_baselines(answers, options)
    measurements = list(baselines)
    for methods in options.methods:
        seconds = measure_audit(path, methods, options.checkpoint, options.with_export).seconds
        measurements.append(Measurement(f"--methods {methods}", len(answers), len(answers) / seconds))
    rows = []
    for name, count, rate in measurements:
        values = count / rate, rate, *(rate / baseline.rate for baseline in baselines)
        rows.append((name, [Cell(f"{count:,}"), *(Cell(f"{value:,.2f}") for value in values)]))
    return Table(["", "Answers", "Seconds", "Per second", *(f"× {item.name}" for item in baselines)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument(
        "--methods", nargs="+", default=["hybrid"], help="each value, such as regex,hybrid, is one command"
    )
    parser.add_argument("--baselines", nargs="*", choices=["math-verify", "paper"], default=["math-verify"])
    parser.add_argument("--checkpoint", default=BUILT_IN_CHECKPOINT)
    parser.add_argument("--answers", type=int, help="audit about this many answers instead of the whole file")
    parser.add_argument("--tasks", type=int, help="split the questions into this many tasks")
    parser.add_argument("--with-export", action="store_true", help="start with no exported graph")
    parser.add_argument("--paper-sample", type=int, default=30)
    parser.add_argument("--math-verify-sample", type=int, default=3000)
    options = parser.parse_args()
    load_all_tiers(options.checkpoint)
    with TemporaryDirectory() as temp_directory:
        for path in options.files:
            table = benchmark_file(path, Path(temp_directory), options)
            print(f"{path.name}\n{format_terminal_table(table)}\n", flush=True)


if __name__ == "__main__":
    main()
