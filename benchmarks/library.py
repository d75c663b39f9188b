"""Compares warm `grade_answers` with Math-Verify on the same batches, and times single calls."""

import argparse
import random
import time
from collections.abc import Callable, Sequence
from itertools import batched
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from math_verify import parse, verify

from benchmarks.audit_command import load_all_tiers
from judge.encoder import BUILT_IN_CHECKPOINT
from judge.types import Reason
from leaderboard.readers import build_native_record, read_answers
from recount import grade_answer, grade_answers

BATCH_SIZE = 64
WARM_UP_BATCH_COUNT = 2
SINGLE_CALL_COUNT = 500

type Batch = Sequence[dict[str, Any]]


def get_cpu_seconds() -> float:
    """Include the SymPy subprocesses, both running and finished."""
    process = psutil.Process()
    times = [member.cpu_times() for member in (process, *process.children(recursive=True))]
    return sum(item.user + item.system + item.children_user + item.children_system for item in times)


def measure_batch(grade: Callable[[Batch], object], batch: Batch) -> tuple[float, float]:
    """Return the CPU seconds and the wall seconds."""
    start_cpu, start_wall = get_cpu_seconds(), time.perf_counter()
    grade(batch)
    wall_seconds = time.perf_counter() - start_wall
    return get_cpu_seconds() - start_cpu, wall_seconds


def grade_with_math_verify(batch: Batch) -> list[bool]:
    return [verify(parse(f"${record['reference']}$"), parse(record["output"])) for record in batch]


def measure_single_calls(records: Batch) -> list[float]:
    """Return the wall seconds of each call that the rules settle."""
    durations = []
    for record in records:
        start_time = time.perf_counter()
        verdict = grade_answer(record["question"], record["reference"], record["output"])
        if verdict.reason in (Reason.MATCH, Reason.MISMATCH):
            durations.append(time.perf_counter() - start_time)
    return durations


def benchmark_file(path: Path, batch_count: int, single_call_count: int) -> None:
    # Each record is graded once, so no side replays a cached result of the same call.
    records = [build_native_record(answer) for answer in read_answers([path])]
    random.Random(0).shuffle(records)
    batches = list(batched(records[single_call_count:], BATCH_SIZE))[: WARM_UP_BATCH_COUNT + batch_count]
    graders: dict[str, Callable[[Batch], object]] = {
        "grade_answers": grade_answers,
        "Math-Verify": grade_with_math_verify,
    }
    # Loads every encoder and starts the SymPy subprocess, in case the warm-up batches do not.
    load_all_tiers(BUILT_IN_CHECKPOINT)
    grade_answer("Simplify.", "x + x", "$\\boxed{2x}$")
    # Interleaved, so that a change in the machine's load affects both sides.
    results = [[measure_batch(grade, batch) for grade in graders.values()] for batch in batches]
    results = results[WARM_UP_BATCH_COUNT:]
    print(f"{path.name}: mean of {len(results)} batches of {BATCH_SIZE}")
    for index, clock in enumerate(("CPU", "wall")):
        ours, theirs = (sum(result[side][index] for result in results) / len(results) for side in (0, 1))
        print(
            f"  {clock} time: grade_answers {1000 * ours:,.0f} ms, Math-Verify {1000 * theirs:,.0f} ms, "
            f"speedup {theirs / ours:.2f}"
        )
    if durations := measure_single_calls(records[:single_call_count]):
        print(f"  grade_answer: median {1000 * median(durations):.2f} ms of {len(durations)} rule verdicts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="answers to GSM8K or MATH")
    parser.add_argument("--batches", type=int, default=30)
    parser.add_argument("--single-calls", type=int, default=SINGLE_CALL_COUNT)
    options = parser.parse_args()
    for path in options.files:
        benchmark_file(path, options.batches, options.single_calls)


if __name__ == "__main__":
    main()
