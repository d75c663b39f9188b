"""`recount train`."""

from pathlib import Path

import click

from recount.cli import options
from recount.cli.console import show_progress


@click.command("train")
@click.argument("config")
@click.option(
    "--steps",
    metavar="LIST",
    help="any of generate, label, mix, fine-tune, evaluate, with commas (default: all in the config)",
)
@options.add_output_directory_option("the run directory (default: runs/CONFIG)")
def train_judge(config: str, steps: str | None, output_directory: Path | None) -> None:
    """Train a judge from CONFIG: a TOML file, builtin or paper."""
    from training.pipeline import run_pipeline

    step_names = None if steps is None else steps.split(",")
    with show_progress() as on_progress:
        for line in run_pipeline(config, output_directory, step_names, on_progress):
            print(line, flush=True)
