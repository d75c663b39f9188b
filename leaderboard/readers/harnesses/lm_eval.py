"""Reads the `samples_*.jsonl` files of lm-evaluation-harness."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from judge.text import sanitize_text
from leaderboard.readers.errors import IndexBaseError
from leaderboard.readers.files import Position
from leaderboard.readers.formats import read_table_rows
from leaderboard.readers.harnesses.base import HarnessLog, ScoredRecord, has_keys, select_undeclared_metric
from leaderboard.readers.harnesses.questions import (
    extract_doc_fields,
    extract_prompt_tail,
    find_omitted_passages,
    use_prompt_tail,
)
from leaderboard.readers.metadata import extract_metadata
from leaderboard.readers.options import INDEX_BASE_HINTS
from leaderboard.readers.references import format_option, parse_alias_list
from leaderboard.readers.types import Dataset, RawRecord, Row
from leaderboard.readers.values import is_text_list, parse_text

HARNESS_NAME = "lm-evaluation-harness"
FILE_NAME = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d-]+(?:\.\d+)?)")
FILE_NAME_2023 = re.compile(r"pretrained(?:=|__)(?P<model>(?:[^_,]|__)+)(?:,.*=[^_]*)?_(?P<task>.+)")
NON_METRIC_KEYS = ("doc_id", "target")
# A `question` such as COPA's "cause" only fills a slot of the task's template.
TEMPLATE_SLOT = re.compile(r"\s*[A-Za-z_-]+(?: [A-Za-z_-]+)?\s*")


def is_log(head: Any) -> bool:
    head = head[0] if isinstance(head, list) and head else head
    return has_keys(head, "doc_id", "doc", "resps")


def build_dataset(log: HarnessLog, head: Any) -> Dataset:
    stem = log.file.stem
    if match := FILE_NAME.match(stem):
        task, run_id = match["task"], match["date"]
        summary = log.load_summary(run_id, "configs")
        model = summary.get("model_name") or _infer_model_from_directory(log, f"run {run_id}")
        config = summary.get("configs", {}).get(task, {})
    else:
        match = FILE_NAME_2023.match(stem)
        task, run_id, config = match["task"] if match else stem.removeprefix("samples_"), log.file.name, {}
        model = match["model"].replace("__", "/") if match else _infer_model_from_directory(log, stem)
    filters = [step["name"] for step in config.get("filter_list") or ()]
    metrics = config.get("metric_list") or ()
    lower_is_better = [metric["metric"] for metric in metrics if metric.get("higher_is_better") is False]
    selector = partial(select_undeclared_metric, lower_is_better)
    return log.create_dataset(model, task, run_id, partial(_read_records, log, filters), selector)


def _infer_model_from_directory(log: HarnessLog, fallback_name: str) -> str:
    directories = log.file.directories
    directory = directories[-1] if directories else log.file.path.parent.name
    if "__" in directory:
        return directory.replace("__", "/")
    return log.use_fallback_model(directory if directories else fallback_name)


def _read_records(log: HarnessLog, filter_names: list[str]) -> list[ScoredRecord]:
    by_filter: dict[str, list[ScoredRecord]] = {}
    for name, row in _assign_filter_names(log, filter_names):
        by_filter.setdefault(name, []).extend(log.parse_entries([row], partial(_parse_entry, log)))
    return by_filter[_select_filter(log, list(by_filter))]


def _select_filter(log: HarnessLog, names: list[str]) -> str:
    """Return the requested filter, else the one that the task's configuration lists first."""
    log.context.filters.update(dict.fromkeys(map(sanitize_text, names)))
    requested = log.context.options.filter
    if requested in names:
        return requested
    if requested:
        log.add_note(f"there is no filter {requested}, so `reported` comes from {names[0]}.")
    elif len(names) > 1:
        others = ", ".join(names[1:])
        log.add_note(f"`reported` comes from the filter {names[0]}. The filter option accepts {others}.")
    return names[0]


def _assign_filter_names(log: HarnessLog, names: list[str]) -> Iterator[tuple[str, Row]]:
    """Yield each row with its filter. In older logs, which name none, line n of a document is filter n."""
    occurrences: Counter[Any] = Counter()
    for position, entry in read_table_rows(log.file):
        with log.convert_schema_errors(position):
            key = entry["doc_id"], entry.get("filter")
            occurrences[key] += 1
            name = entry.get("filter") or (names[occurrences[key] - 1 :] or [f"filter-{occurrences[key]}"])[0]
            name = parse_text(name, "filter")
        if entry.get("filter") and occurrences[key] > 1:
            log.add_note("a document is logged twice under one filter. Only its first line is used.")
        else:
            yield name, (position, entry)


def _parse_entry(log: HarnessLog, position: Position, entry: dict[str, Any]) -> ScoredRecord:
    outputs = entry["resps"][0]
    outputs = outputs if isinstance(outputs, list) else [outputs]
    if any(isinstance(output, list | int | float) for output in outputs) or _is_perplexity(entry):
        raise log.build_log_likelihood_error()
    fields = _extract_question_fields(log, entry)
    fields["metadata"] = extract_metadata(entry["doc"])
    index_base, location = log.context.options.index_base, log.file.format_location(position)
    reference = extract_reference(entry["doc"], entry["target"], fields["choices"], index_base, location)
    numeric_keys = (name for name, value in entry.items() if isinstance(value, int | float))
    names = entry.get("metrics") or [name for name in numeric_keys if name not in NON_METRIC_KEYS]
    record = RawRecord(position, reference=reference, output=outputs, id=entry["doc_id"], **fields)
    record = record._replace(reported_answer=_get_filtered_response(entry, outputs))
    return record, {name: entry.get(name) for name in names}


def _get_filtered_response(entry: dict[str, Any], outputs: list[Any]) -> str | None:
    """Return None if the filter passed the output through. `[invalid]` is the regex filter's fallback."""
    match entry.get("filtered_resps"):
        case [str(response)] if response not in outputs:
            return "" if response == "[invalid]" else response
    return None


def _extract_question_fields(log: HarnessLog, entry: dict[str, Any]) -> dict[str, Any]:
    fields = extract_doc_fields(entry["doc"])
    prompt = _extract_prompt(entry["arguments"]) if entry.get("arguments") else ""
    if not fields["question"] or (prompt and TEMPLATE_SLOT.fullmatch(fields["question"])):
        return fields | {"question": use_prompt_tail(prompt, log)}
    if passages := find_omitted_passages(entry["doc"], fields, extract_prompt_tail(prompt)):
        return fields | {"context": "\n\n".join(filter(None, [fields["context"], *passages]))}
    return fields


def _is_perplexity(entry: dict[str, Any]) -> bool:
    """A perplexity task logs one number per document as text, which looks like an output."""
    return "word_perplexity" in entry or "bits_per_byte" in entry


def _extract_prompt(arguments: Any) -> Any:
    prompt = arguments["gen_args_0"]["arg_0"] if isinstance(arguments, dict) else arguments
    while isinstance(prompt, list) and not isinstance(prompt[0], dict):
        prompt = prompt[0]
    return prompt


def extract_reference(
    doc: Mapping[str, Any], target: Any, choices: list[str] | None, index_base: int | None, location: str = ""
) -> Any:
    """Prefer the `doc` where `target` is a stringified list, a partial answer or a placeholder."""
    answer, answers = doc.get("answer"), doc.get("answers")
    if has_keys(answer, "aliases"):
        return [doc["answer"].get("value"), *doc["answer"]["aliases"]]
    if has_keys(answers, "text") and doc["answers"]["text"]:
        return answers
    if isinstance(answers, list) and answers and all(map(is_text_list, answers)):
        # DROP: each answer is a list of spans, all of which are needed.
        return [", ".join(spans) for spans in answers]
    if isinstance(target, list):
        return target
    text = parse_text(target, "target").strip()
    if not text:
        return doc.get("correct_answers")
    is_index = text not in (choices or ()) or (isinstance(answer, int) and str(answer) == text)
    if choices and is_index and index_base is None:
        if text in map(str, range(len(choices))):
            return format_option(int(text), tuple(choices))
        if text == str(len(choices)):
            raise IndexBaseError(
                f"the target {text} is out of range if options count from 0, as is usual in this harness.",
                location=location,
                hints=INDEX_BASE_HINTS[1:],
            )
    if text == "0" and "instruction_id_list" in doc:
        # IFEval checks instructions, and has no reference.
        return None
    return text if text in doc.values() else parse_alias_list(text) or text
