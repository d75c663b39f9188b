"""`recount bias`."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import click

from judge.rating.types import PRECISIONS
from leaderboard.formatting import format_duration
from recount.cli import options
from recount.cli.console import show_progress


@click.command("bias")
@click.argument("source", metavar="FILE")
@click.option("--main", metavar="MODEL", help="the rater")
@click.option("--assistant", metavar="MODEL", help="the smaller model to contrast it with")
@click.option("--pair", metavar="NAME", help="a named pair of models, instead of the two")
@click.option("--aspect", "aspects", multiple=True, metavar="NAME[:DOCUMENTS]", help="default: coherence")
@click.option("--rubric", "rubrics", multiple=True, metavar="NAME=CRITERION", help="a custom aspect")
@click.option("--range", "ranges", multiple=True, metavar="LOW-HIGH", help="default: 0-4, 1-5, 2-6 and 3-7")
@click.option(
    "--column", "columns", multiple=True, metavar="FIELD=NAME", help="the column that holds a field"
)
@click.option("--main-url", metavar="URL", help="the rater's OpenAI-compatible server")
@click.option(
    "--assistant-url",
    metavar="URL",
    help="the assistant's server (on another host, key: $RECOUNT_ASSISTANT_API_KEY)",
)
@click.option("--lambda", "weight", type=float, metavar="X", help="the assistant's weight (default: tuned)")
@click.option("--temperature", type=float, metavar="T", help="the assistant's temperature")
@click.option("--estimate", "estimate_only", is_flag=True, help="only estimate the duration")
@click.option("--precision", type=click.Choice(PRECISIONS), help="the dtype of local models")
@options.add_output_directory_option("write scores.csv and the log-probabilities here")
@options.database_option
def study_bias(
    source: str,
    aspects: Sequence[str],
    rubrics: Sequence[str],
    ranges: Sequence[str],
    columns: Sequence[str],
    weight: float | None,
    temperature: float | None,
    estimate_only: bool,
    output_directory: Path | None,
    database_url: str | None,
    **model_options: str | None,
) -> None:
    """Study how a rater's scores depend on its scale, on a JSONL or CSV file or hf:summeval."""
    from db import open_database
    from leaderboard.output_files import check_outputs
    from leaderboard.readers import parse_columns
    from recount.bias.analysis import summarize_study
    from recount.bias.config import build_study_config, resolve_fixed_weight, resolve_models
    from recount.bias.dataset import read_items
    from recount.bias.export import STUDY_PREDICATES, write_study
    from recount.bias.report import format_terminal_report
    from recount.bias.runner import run_study
    from recount.bias.store import StudyStore

    config = build_study_config(resolve_models(**model_options), aspects, rubrics, ranges)
    fixed_weight = resolve_fixed_weight(weight, temperature)
    items = read_items(source, [aspect.name for aspect in config.aspects], columns=parse_columns(columns))
    if output_directory:
        check_outputs(output_directory, STUDY_PREDICATES, [Path(source)])
    with closing(open_database(database_url)) as database:
        store = StudyStore(database)
        study = store.get_or_create_study(Path(source).name, config, items)
        with show_progress() as on_progress:
            run_study(study, on_progress, estimate_only)
        info = store.open_study(study.info.id).info
        if not info.is_finished:
            print(f"Estimated remaining time for this study: {format_duration(info.seconds_left or 0)}.")
            return
        log_probs, summary = study.load_log_probs(), study.load_summary()
    if fixed_weight is not None:
        summary = summarize_study(config, items, log_probs, fixed_weight)
    if output_directory:
        write_study(output_directory, summary, log_probs, {item.id: item.document_id for item in items})
    print(format_terminal_report(summary))
