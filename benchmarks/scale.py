"""Measures an audit's time and peak memory at two sizes, by replicating a file under new model names."""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.audit_command import load_all_tiers, measure_audit
from judge.encoder import BUILT_IN_CHECKPOINT
from judge.types import Answer
from leaderboard.readers import read_answers
from training.artifacts import write_answers

_DIGITS_TO_LETTERS = str.maketrans("0123456789", "klmnpqrstv")


def replicate_answers(path: Path) -> Iterator[Answer]:
    """Yield copies endlessly. Each has a unique output prefix, in letters so that no number is added."""
    answers = list(read_answers([path]))
    for copy_index in count():
        prefix = f"Draft {f'{copy_index:03}'.translate(_DIGITS_TO_LETTERS)}.\n"
        for answer in answers:
            yield replace(answer, model=f"{answer.model} {copy_index}", output=prefix + answer.output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100_000, 1_000_000])
    parser.add_argument("--methods", default="regex,hybrid")
    parser.add_argument("--checkpoint", default=BUILT_IN_CHECKPOINT)
    options = parser.parse_args()
    load_all_tiers(options.checkpoint)
    durations = []
    with TemporaryDirectory() as temp_directory:
        path = Path(temp_directory, "answers.jsonl")
        for size in options.sizes:
            write_answers(path, islice(replicate_answers(options.file), size))
            usage = measure_audit(path, options.methods, options.checkpoint)
            durations.append(usage.seconds)
            peak_megabytes = usage.peak_bytes / 1e6
            print(f"{size:>9,} answers: {usage.seconds:6.1f} s, peak {peak_megabytes:,.0f} MB", flush=True)
    size_ratio, time_ratio = options.sizes[1] / options.sizes[0], durations[1] / durations[0]
    print(f"{size_ratio:.1f} times the answers took {time_ratio:.1f} times as long.")


if __name__ == "__main__":
    main()
