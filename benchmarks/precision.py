"""Compares the accuracy of one checkpoint in int8 and in fp32, on labelled files."""

import argparse
from pathlib import Path

import numpy as np

from judge.encoder import BUILT_IN_CHECKPOINT, EncoderJudge
from leaderboard.readers import read_answers
from leaderboard.report.tables import Cell, Table
from leaderboard.report.terminal import format_terminal_table


def compare_with_labels(path: Path, checkpoint: str) -> np.ndarray:
    """Return whether each verdict equals its label. Row 0 is fp32, and row 1 is int8."""
    answers = [answer for answer in read_answers([path]) if answer.label is not None]
    judge_inputs = [answer.judge_input for answer in answers]
    judges = EncoderJudge(checkpoint, force_fp32=True), EncoderJudge(checkpoint)
    accepted = np.array([[verdict.is_correct() for verdict in judge(judge_inputs)] for judge in judges])
    return accepted == [answer.label for answer in answers]


def build_cells(matches: np.ndarray) -> list[Cell]:
    fp32, int8 = 100 * matches.mean(axis=1)
    changed_count = (matches[0] != matches[1]).sum()
    texts = f"{matches.shape[1]:,}", f"{fp32:.2f}", f"{int8:.2f}", f"{int8 - fp32:+.2f}", f"{changed_count:,}"
    return [Cell(text) for text in texts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--checkpoint", default=BUILT_IN_CHECKPOINT)
    options = parser.parse_args()
    results = {path.name: compare_with_labels(path, options.checkpoint) for path in options.files}
    results["All"] = np.hstack(list(results.values()))
    rows = [(name, build_cells(matches)) for name, matches in results.items()]
    print(
        format_terminal_table(Table(["File", "Labels", "fp32", "int8", "Points", "Verdicts changed"], rows))
    )


if __name__ == "__main__":
    main()
