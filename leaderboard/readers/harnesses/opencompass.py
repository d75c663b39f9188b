"""Reads the `predictions/` files of OpenCompass, with the verdicts in `results/`."""

import re
from functools import partial
from itertools import count, takewhile, zip_longest
from typing import Any

from leaderboard.readers.files import Position
from leaderboard.readers.formats.json import load_json_document
from leaderboard.readers.harnesses.base import HarnessLog, ScoredRecord, has_keys
from leaderboard.readers.harnesses.questions import use_prompt_tail
from leaderboard.readers.types import Dataset, RawRecord

HARNESS_NAME = "OpenCompass"
SHARD_NAME = re.compile(r"(?P<task>.+)_(?P<number>\d+)")
VERDICT_KEYS = ("cascade_correct", "correct", "is_correct")


def is_log(head: Any) -> bool:
    first = head.get("0") if isinstance(head, dict) else None
    return has_keys(first, "prediction") and any(
        key.startswith(("origin_prompt", "label: ")) for key in first or ()
    )


def build_dataset(log: HarnessLog, head: Any) -> Dataset:
    file = log.file
    if "origin_prompt" not in head["0"] or any(key.startswith("label: ") for key in head["0"]):
        raise log.build_log_likelihood_error()
    if file.stem.startswith("tmp_"):
        raise log.build_unusable_error("OpenCompass has not finished this file.")
    task, later_shards = file.stem, []
    shard = SHARD_NAME.fullmatch(task)
    if shard and all(
        file.resolve_sibling(f"{shard['task']}_{number}.json").path.is_file() for number in (0, 1)
    ):
        task = shard["task"]
        names = (f"{task}_{number}.json" for number in count(1))
        later_shards = list(takewhile(lambda name: file.resolve_sibling(name).path.is_file(), names))
        if int(shard["number"]) > len(later_shards):
            raise file.build_error(f"the shard {task}_{len(later_shards) + 1}.json is missing. Add it.")
        if int(shard["number"]):
            raise log.build_unusable_error(f"it is read as a part of {task}_0.json.")
    directories = file.get_directories_below("predictions")
    fallback_name = file.directories[-1] if file.directories else file.stem
    model = "/".join(directories) or log.use_fallback_model(fallback_name)
    results_path = f"../../results/{model}/{task}.json"
    verdicts = _extract_verdicts(log.load_sidecar(results_path)) if log.is_input_file(results_path) else []
    return log.create_dataset(model, task, file.name, partial(_read_records, log, later_shards, verdicts))


def _extract_verdicts(results: dict[str, Any]) -> list[list[Any]]:
    """Return, for each entry of `details`, one verdict per repeat."""
    details = results.get("details") or []
    if isinstance(details, dict):
        indexes = [int(key) for key in details if key.isdecimal()]
        detail_count = min(max(indexes, default=-1) + 1, len(details))
        details = [details.get(str(index)) for index in range(detail_count)]
    return [_extract_repeat_verdicts(detail) if isinstance(detail, dict) else [None] for detail in details]


def _extract_repeat_verdicts(detail: dict[str, Any]) -> list[Any]:
    verdict = next((detail[key] for key in VERDICT_KEYS if detail.get(key) is not None), None)
    return verdict if isinstance(verdict, list) else [verdict]


def _read_records(log: HarnessLog, later_shards: list[str], verdicts: list[list[Any]]) -> list[ScoredRecord]:
    # The keys of each shard start at 0.
    shards = [load_json_document(log.file), *map(log.load_sidecar, later_shards)]
    entries = [shard[str(number)] for shard in shards for number in range(len(shard))]
    golds = [entry["gold"] for entry in entries if "gold" in entry]
    # OpenCompass omits a gold of 0, along with empty ones.
    default_gold = 0 if golds and all(isinstance(gold, int | float) for gold in golds) else None

    def parse_entry(position: Position, entry: dict[str, Any]) -> ScoredRecord:
        gold = entry.get("gold", default_gold)
        # Subjective tasks keep metadata here.
        reference = None if isinstance(gold, dict) else gold
        question = use_prompt_tail(entry["origin_prompt"], log)
        return RawRecord(position, question, reference, entry["prediction"]), {}

    numbered_entries = ((f"sample {number}", entry) for number, entry in enumerate(entries))
    records = [record for record, _ in log.parse_entries(numbered_entries, parse_entry)]
    # With `n` above 1 the predictions cover the data set `n` times, and `details` has one entry per question.
    record_verdicts = [verdict for repeat in zip_longest(*verdicts) for verdict in repeat]
    if len(record_verdicts) != len(records):
        if any(verdict is not None for verdict in record_verdicts):
            log.add_note("there is no `reported`: the numbers of verdicts and of outputs differ.")
        record_verdicts = [None] * len(records)
    has_repeats = 0 < len(verdicts) < len(records) and any(verdict is not None for verdict in record_verdicts)
    question_count = len(verdicts) if has_repeats else _find_period(records)
    return [
        (record._replace(id=str(index % question_count)), {"correct": verdict})
        for index, (record, verdict) in enumerate(zip(records, record_verdicts, strict=True))
    ]


def _find_period(records: list[RawRecord]) -> int:
    """Return the length of the shortest sequence of questions whose repetition gives `records`."""
    keys = [(record.question, record.reference) for record in records]
    periods = (period for period in range(1, len(keys) + 1) if len(keys) % period == 0)
    return next(period for period in periods if keys[period:] == keys[:-period])
