"""`recount validate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judge.methods import DEFAULT_METHODS, Method
from leaderboard.formatting import escape_line
from recount.cli import options
from recount.cli.console import show_progress
from recount.cli.options import Inputs, JudgeOptions

if TYPE_CHECKING:
    from leaderboard.validation import ValidationResult


@click.command("validate")
@options.input_options
@options.judge_options
@click.option(
    "--stress", is_flag=True, help="test on generated non-answers, near misses and reformatted answers"
)
@options.add_output_directory_option("write the answers that a method graded incorrectly here")
@options.threshold_option
def validate_methods(
    inputs: Inputs, judging: JudgeOptions, stress: bool, output_directory: Path | None, threshold: float
) -> None:
    """Measure each method against labelled answers."""
    from leaderboard.validation.runner import DISAGREEMENTS_FILENAME, run_validation

    with show_progress() as on_progress:
        results = run_validation(
            inputs.paths,
            judging.methods or DEFAULT_METHODS,
            judging.build_settings(),
            inputs.options,
            stress=stress,
            threshold=threshold,
            markers=judging.build_markers(),
            output_directory=output_directory,
            on_progress=on_progress,
        )
    print("\n\n".join(_format_results(results, stress)))
    if output_directory:
        print(f"\nWrote the misgraded answers to {output_directory / DISAGREEMENTS_FILENAME}.")


def _format_results(results: Sequence["ValidationResult"], stress: bool) -> Iterator[str]:
    from leaderboard.report.terminal import format_terminal_table
    from leaderboard.validation import build_accuracy_tables, build_stress_tables

    notes = []
    for result in results:
        tables = build_stress_tables(result) if stress else build_accuracy_tables(result)
        yield _format_heading(result)
        yield from map(format_terminal_table, tables)
        notes += [table.note for table in tables if table.note]
    if stress and len(results) > 1:
        yield "== All files =="
        yield from map(format_terminal_table, build_stress_tables(*results))
    yield from dict.fromkeys(notes)


def _format_heading(result: "ValidationResult") -> str:
    answer_set = result.answer_set
    lines = [f"== {answer_set.name} ==", *answer_set.notes]
    if result.verdicts.keys() & {Method.REGEX, Method.HYBRID_PAPER}:
        descriptions = dict.fromkeys(markers.describe() for markers in answer_set.markers_by_task.values())
        lines.append(f"Regex presets: {'; '.join(descriptions)}")
    return "\n".join(map(escape_line, lines))
