"""Reads the `details_*.parquet` files of lighteval, with flat columns or with structs."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from leaderboard.readers.columns import normalize_column_name
from leaderboard.readers.files import Position
from leaderboard.readers.formats import read_table_rows
from leaderboard.readers.formats.parquet import read_parquet_rows
from leaderboard.readers.harnesses.base import HarnessLog, ScoredRecord, has_keys, select_undeclared_metric
from leaderboard.readers.types import Dataset, RawRecord, Row
from leaderboard.readers.values import is_text_list, parse_literal

HARNESS_NAME = "lighteval"
FILE_NAME = re.compile(r"details_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d-]+(?:\.\d+)?)")
EXCLUDED_COLUMNS = ("input_tokens", "cont_tokens", "output_tokens", "logits", "fewshot_samples", "images")
LOG_LIKELIHOOD = re.compile(r"[(\[]-?\d[\d.e-]*, (?:True|False)[)\]]")


def is_log(head: Any) -> bool:
    return has_keys(head, "example", "predictions", "full_prompt") or (
        has_keys(head, "doc", "model_response") and has_keys(head["doc"], "query")
    )


def build_dataset(log: HarnessLog, head: Any) -> Dataset:
    match = FILE_NAME.match(log.file.stem)
    task, date = (match["task"], match["date"]) if match else (log.file.stem, log.file.name)
    summary = log.load_summary(date, "config_general") if match else {}
    directories = log.file.get_directories_below("details")
    model = (
        summary.get("config_general", {}).get("model_name")
        or (directories[-1:] == (date,) and "/".join(directories[:-1]))
        or log.use_fallback_model(f"run {date}")
    )
    is_parquet = log.file.suffix == ".parquet"
    read_rows = (
        partial(read_parquet_rows, excluded_columns=EXCLUDED_COLUMNS) if is_parquet else read_table_rows
    )
    task = _restore_task_name(task, summary)
    config = _find_task_config(task, summary)
    has_splits = len(config.get("evaluation_splits") or ()) > 1
    read_records = partial(_read_records, log, partial(read_rows, log.file), has_splits)
    selector = partial(select_undeclared_metric, _list_lower_is_better(config))
    return log.create_dataset(model, task, date, read_records, selector)


def _find_task_config(task: str, summary: dict[str, Any]) -> dict[str, Any]:
    """Older summaries omit the few-shot count from the key."""
    configs = summary.get("config_tasks") or {}
    return configs.get(task) or configs.get(task.rpartition("|")[0]) or {}


def _list_lower_is_better(config: dict[str, Any]) -> list[str]:
    directions: dict[str, Any] = {}
    for metric in config.get("metrics") or config.get("metric") or ():
        if has_keys(metric, "metric_name", "higher_is_better"):
            name, direction = metric["metric_name"], metric["higher_is_better"]
            directions |= direction if isinstance(direction, dict) else {str(name): direction}
    return [name for name, higher_is_better in directions.items() if higher_is_better is False]


def _read_records(
    log: HarnessLog, read_rows: Callable[[], Iterable[Row]], has_splits: bool
) -> list[ScoredRecord]:
    rows = list(read_rows())
    # An instruction that differs between rows holds part of the question.
    instructions = {row.get("doc", row).get("instruction") or "" for _, row in rows}
    instruction = instructions.pop() if len(instructions) == 1 else ""
    parse_row = _parse_struct_row if "doc" in rows[0][1] else _parse_flat_row
    scored_records = list(log.parse_entries(rows, partial(parse_row, log, instruction)))
    questions = {(record.id, record.question) for record, _ in scored_records if record.id is not None}
    if questions and (has_splits or len(dict(questions)) < len(questions)):
        log.add_note("ids restart in each split, so questions are matched by their text.")
        return [(record._replace(id=None), scores) for record, scores in scored_records]
    return scored_records


def _strip_instruction(query: str, instruction: str) -> str:
    """Some tasks, such as MMLU-Pro, give the whole query as the instruction."""
    return query.removeprefix(instruction).strip() or query


def _restore_task_name(task: str, summary: dict[str, Any]) -> str:
    """Uploads and Windows remove `|` and `:` from a file name, but the summary still has them."""
    task_key = normalize_column_name(task)
    names = [name for name in summary.get("results") or () if normalize_column_name(name) == task_key]
    return names[0] if len(names) == 1 else task


def _parse_struct_row(
    log: HarnessLog, instruction: str, position: Position, row: dict[str, Any]
) -> ScoredRecord:
    doc, response = row["doc"], row["model_response"]
    outputs = response.get("text_post_processed") or response["text"]
    if not outputs and response.get("logprobs"):
        raise log.build_log_likelihood_error()
    question = _strip_instruction(doc["query"], instruction)
    references = _select_golds(doc["choices"], doc["gold_index"])
    record = RawRecord(position, question, references, outputs, id=doc.get("id"))
    return record, row.get("metric") or {}


def _parse_flat_row(
    log: HarnessLog, instruction: str, position: Position, row: dict[str, Any]
) -> ScoredRecord:
    outputs, gold, choices, index, metrics = (
        _parse_stringified(row.get(name))
        for name in ("predictions", "gold", "choices", "gold_index", "metrics")
    )
    has_text = is_text_list(outputs) and not all(map(LOG_LIKELIHOOD.fullmatch, outputs))
    if not has_text and (outputs or _parse_stringified(row.get("pred_logits"))):
        raise log.build_log_likelihood_error()
    question = _strip_instruction(row["example"], instruction)
    references = _flatten_golds(gold) if gold else _select_golds(choices, index)
    return RawRecord(position, question, references, outputs), metrics or {}


def _parse_stringified(value: Any) -> Any:
    """Versions of 2024 wrote every column as text."""
    return parse_literal(value) if isinstance(value, str) else value


def _select_golds(choices: list[Any] | None, gold_index: Any) -> list[Any]:
    indexes = gold_index if isinstance(gold_index, list) else [gold_index]
    return _flatten_golds([choices[index] for index in indexes]) if choices else []


def _flatten_golds(golds: list[Any]) -> list[Any]:
    return [alias for gold in golds for alias in (gold if isinstance(gold, list) else [gold])]
