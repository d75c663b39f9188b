"""Runs the steps of a training config in order. Each step's module is imported only if the step runs."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from judge.errors import OptionHint, RecountError
from leaderboard.formatting import escape_line
from leaderboard.progress import ProgressCallback, ignore_progress
from training.artifacts import RunDirectory, check_run_outputs
from training.config import TrainingConfig, find_config, load_config

DEFAULT_RUNS_DIRECTORY = Path("runs")


def run_pipeline(
    config_name: str,
    output_directory: Path | None = None,
    steps: Sequence[str] | None = None,
    on_progress: ProgressCallback = ignore_progress,
) -> Iterator[str]:
    """Run `steps`, by default all that the config supports, and yield each step's summary lines."""
    config_path = find_config(config_name)
    config = load_config(config_path)
    run = RunDirectory(output_directory or DEFAULT_RUNS_DIRECTORY / config_path.stem)
    step_functions = {
        "generate": partial(_run_generate, config, run),
        "label": partial(_run_label, config, run),
        "mix": partial(_run_mix, config, run),
        "fine-tune": partial(_run_fine_tune, config, run),
        "evaluate": partial(_run_evaluate, config, run, on_progress),
    }
    selected_steps = _select_steps(config, list(step_functions), steps or ())
    check_run_outputs(config, run, selected_steps)
    for step in selected_steps:
        yield from step_functions[step]()


def _select_steps(config: TrainingConfig, all_steps: list[str], requested_steps: Sequence[str]) -> list[str]:
    if unknown_steps := [step for step in requested_steps if step not in all_steps]:
        raise RecountError(f"Unknown step {unknown_steps[0]!r}. The steps are {', '.join(all_steps)}.")
    missing_settings = {}
    if not config.generate:
        missing_settings["generate"] = "a [generate] section"
    if not config.label:
        missing_settings["label"] = "a [label] section"
    if not (config.label or config.mix.labelled or config.mix.public_data):
        missing_settings |= dict.fromkeys(
            ["mix", "fine-tune", "evaluate"], "mix.labelled, mix.public_data or a [label] section"
        )
    enabled_steps = set(requested_steps) or set(all_steps) - missing_settings.keys()
    selected_steps = [step for step in all_steps if step in enabled_steps]
    for step in selected_steps or ["mix"]:
        if step in missing_settings:
            raise RecountError(f"The {step} step requires {missing_settings[step]} in the config.")
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and selected_steps != ["fine-tune"]:
        hint = OptionHint("To run only that step", "steps", "fine-tune")
        raise RecountError("Only the fine-tune step supports multiple processes.", hints=[hint])
    return selected_steps


def _run_generate(config: TrainingConfig, run: RunDirectory) -> Iterator[str]:
    from training.generate import generate_answers

    assert config.generate
    counts = generate_answers(config.generate, config.seed, run)
    yield f"Generated {counts['answered']:,} answers: {run.outputs_path}"
    if counts["skipped"]:
        yield f"  Skipped {counts['skipped']:,} prompts: filtered, or too long with max_new_tokens."


def _run_label(config: TrainingConfig, run: RunDirectory) -> Iterator[str]:
    from training.label import label_answers

    assert config.label
    counts = label_answers(config.label, run)
    yield f"Labelled {counts[True]:,} answers correct and {counts[False]:,} incorrect: {run.labelled_path}"
    if counts[None]:
        yield f"  No label for {counts[None]:,}: the judge's verdict was undecided."


def _run_mix(config: TrainingConfig, run: RunDirectory) -> Iterator[str]:
    from training.mix import mix_answers

    summary = mix_answers(config, run)
    sizes = (f"{sum(counts.values()):,} {split}" for split, counts in summary.row_counts.items() if counts)
    yield f"Mixed rows ({', '.join(sizes)}): {run.mix_directory}"
    if drops := [f"{count:,} ({reason})" for reason, count in summary.drop_counts.items()]:
        yield f"  Skipped: {', '.join(drops)}."


def _run_fine_tune(config: TrainingConfig, run: RunDirectory) -> Iterator[str]:
    from training.fine_tune import fine_tune_model

    for tier in config.tiers:
        yield from _run_fine_tune(config.select_tier(tier), RunDirectory(run.path, tier))
    if record := fine_tune_model(config, run):
        accuracy = record["validation_accuracy"]
        yield f"Fine-tuned to {accuracy:.1%} on the validation rows: {run.checkpoint_directory}"


def _run_evaluate(config: TrainingConfig, run: RunDirectory, on_progress: ProgressCallback) -> Iterator[str]:
    from leaderboard.report.terminal import format_terminal_table
    from training.evaluate import evaluate_judge

    for title, table in evaluate_judge(config, run, on_progress):
        yield f"\n== {escape_line(title)} ==\n{format_terminal_table(table)}"
    yield f"\nWrote the model card: {run.model_card_path}"
