"""Runs a judge on several cores.

The rules hold the GIL, whereas ONNX Runtime and the SymPy subprocess do not. With a few threads, the rules of
one chunk run while other chunks wait for the encoder or for SymPy.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from judge.types import Judge, JudgeInput, Verdict

MAX_CORE_COUNT = 16
# More threads would only contend for the GIL. Each of these starts its own encoder threads.
CHUNK_THREAD_COUNT = 3
MIN_CHUNK_SIZE, MAX_CHUNK_SIZE = 64, 256


def get_space_core_count() -> int | None:
    """Return None outside a Hugging Face Space. Inside one, the operating system reports the host's cores."""
    cores = os.environ.get("CPU_CORES", "").strip()
    return int(cores) or None if "SPACE_ID" in os.environ and cores.isdecimal() else None


def get_core_count() -> int:
    """Return the number of cores that this process may use, up to `MAX_CORE_COUNT`."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(get_space_core_count() or count or 1, MAX_CORE_COUNT)


def judge_concurrently(judge: Judge, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
    """Return `judge(judge_inputs)`. An interrupt or an error waits only for the running chunks."""
    if len(judge_inputs) <= MIN_CHUNK_SIZE or get_core_count() == 1:
        return judge(judge_inputs)
    with ThreadPoolExecutor(CHUNK_THREAD_COUNT) as pool:
        return [verdict for verdicts in pool.map(judge, _split_inputs(judge_inputs)) for verdict in verdicts]


def _split_inputs(judge_inputs: Sequence[JudgeInput]) -> Iterator[list[JudgeInput]]:
    """Prefer to split between questions, or two threads would compute the same cache entries."""
    chunk: list[JudgeInput] = []
    for _, group in groupby(judge_inputs, lambda judge_input: judge_input.question):
        for index, judge_input in enumerate(group):
            if len(chunk) >= (MAX_CHUNK_SIZE if index else MIN_CHUNK_SIZE):
                yield chunk
                chunk = []
            chunk.append(judge_input)
    yield chunk
