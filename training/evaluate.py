"""The evaluate step: scores the new judge on labels that it was not trained on, and writes the model card."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from judge.errors import RecountError
from judge.methods import DEFAULT_METHODS, JudgeSettings
from leaderboard.formatting import escape_markdown
from leaderboard.progress import ProgressCallback, ignore_progress
from leaderboard.report.tables import Cell, Table
from leaderboard.report.terminal import format_markdown_table
from leaderboard.validation import build_accuracy_tables, run_validation
from training.artifacts import (
    TRAINING_RECORD_FILENAME,
    RunDirectory,
    Split,
    require_step_output,
    write_atomically,
)
from training.config import MixConfig, TrainingConfig

SPLIT_TITLES = {
    Split.VALIDATION: "Validation questions",
    Split.HELD_OUT_MODELS: "Held-out models",
    Split.HELD_OUT_TASKS: "Held-out tasks",
}

USAGE_TEXT = """\
A [BERT-as-a-Judge](https://arxiv.org/abs/2604.09497) encoder for Recount: it gives the probability that an
output answers a question as its reference does. Use it with `recount audit FILE --checkpoint DIR`, which
builds the input that `recount.json` names. It is not for summaries, translation or code."""

SPLITS_TEXT = """\
Validation questions share no stem with training, and set the temperature. Held-out models answer questions
that training may have seen from other models. These sets count each distinct input once, and exclude inputs
that were trained on."""

type TitledTable = tuple[str, Table]


def evaluate_judge(
    config: TrainingConfig, run: RunDirectory, on_progress: ProgressCallback = ignore_progress
) -> list[TitledTable]:
    """Return one agreement table per evaluation set, and write them to the model card."""
    record_path = require_step_output("fine-tune", run.checkpoint_directory / TRAINING_RECORD_FILENAME)
    record = json.loads(record_path.read_bytes())
    if record["rows_digest"] != run.compute_rows_digest():
        raise RecountError(
            "The training rows changed after this judge was trained, so it may have been trained on rows "
            "that are now held out. Run the fine-tune step again."
        )
    row_counts = json.loads(run.mix_summary_path.read_bytes())["rows"]
    settings = JudgeSettings(checkpoint=str(run.checkpoint_directory))
    splits = [
        (title, run.get_answers_path(split)) for split, title in SPLIT_TITLES.items() if row_counts[split]
    ]
    tables = [
        (title or result.answer_set.name, build_accuracy_tables(result)[0])
        for title, path in [*splits, *(("", path) for path in config.evaluate.files)]
        for result in run_validation([path], DEFAULT_METHODS, settings, on_progress=on_progress)
    ]
    model_card = _render_model_card(config, record, row_counts[Split.TRAIN], tables)
    write_atomically(run.model_card_path, [model_card.encode()])
    return tables


def _render_model_card(
    config: TrainingConfig,
    record: Mapping[str, Any],
    row_counts: Mapping[str, int],
    tables: Sequence[TitledTable],
) -> str:
    data_table = Table(["Task", "Rows"], [(task, [Cell(f"{count:,}")]) for task, count in row_counts.items()])
    labeller = _redact_path(config.label.model) if config.label else ""
    blocks = [
        _render_front_matter(record["base"]),
        "# A judge for Recount",
        USAGE_TEXT,
        "## Training",
        format_markdown_table(_build_settings_table(record)),
        "## Data",
        config.evaluate.credits.strip(),
        f"Generated answers are model-labelled, by {labeller}." if labeller else "",
        _describe_held_out_names(config.mix),
        format_markdown_table(data_table),
        "## Agreement with labels",
        SPLITS_TEXT,
        tables[0][1].note,
        *(f"### {escape_markdown(title)}\n\n{format_markdown_table(table)}" for title, table in tables),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _redact_path(model: str) -> str:
    """Reduce an absolute path to its last component, because a model card may be published."""
    return Path(model).name if Path(model).is_absolute() else model


def _render_front_matter(base: str) -> str:
    base_lines = [] if Path(base).is_absolute() else [f"base_model: {json.dumps(base)}"]
    return "\n".join(["---", *base_lines, "pipeline_tag: text-classification", "tags: [recount]", "---"])


def _build_settings_table(record: Mapping[str, Any]) -> Table:
    settings = record["settings"]
    values = {
        "Base encoder": _redact_path(record["base"]),
        **({"Continued from": _redact_path(record["continued_from"])} if record["continued_from"] else {}),
        "Weights trained": f"LoRA, rank {record['lora_rank']}" if record["lora_rank"] else "all",
        "Input": f"{record['layout']}, up to {settings['max_length']} tokens",
        "Rows": f"{record['train_rows']:,}",
        "Epochs": f"{settings['epochs']:g}",
        **({"Runs averaged": record["runs"]} if record.get("runs", 1) > 1 else {}),
        "Batch": settings["batch_size"] * record["processes"],
        "Learning rate": f"{settings['learning_rate']:g}",
        "Seed": record["seed"],
        "Temperature": record["temperature"],
    }
    return Table(["Setting", "Value"], [(name, [Cell(str(value))]) for name, value in values.items()])


def _describe_held_out_names(config: MixConfig) -> str:
    return " ".join(
        f"{noun} held out from training: {escape_markdown(', '.join(names))}."
        for noun, names in (("Models", config.held_out_models), ("Tasks", config.held_out_tasks))
        if names
    )
