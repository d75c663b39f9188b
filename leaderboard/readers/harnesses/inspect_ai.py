"""Reads the `.eval` and `.json` logs of Inspect."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from string import ascii_uppercase
from typing import Any
from zlib import crc32

from leaderboard.readers.files import InputFile, Position, ZipFile
from leaderboard.readers.formats.json import load_json_document, parse_json
from leaderboard.readers.harnesses.base import (
    HarnessLog,
    ScoredRecord,
    exclude_diagnostics,
    has_keys,
    select_undeclared_metric,
)
from leaderboard.readers.metadata import extract_metadata
from leaderboard.readers.types import Dataset, RawRecord
from leaderboard.readers.values import SECRET_NAME, parse_choices, parse_message_content, parse_question

HARNESS_NAME = "Inspect"
# A running or crashed evaluation has only the second.
HEADER_MEMBERS = ("header.json", "_journal/start.json")
GRADES = {"C": True, "I": False, "P": 0.5, "N": False, "yes": True, "no": False, "true": True, "false": False}
# Argument values that may go into a task's name. URLs and free text may hold credentials.
SAFE_ARGUMENT = re.compile(r"[\w ,./+-]{0,80}")
FIRST_OPTION = re.compile(r"(?<!\S)(?=A\) )")
TARGET_LETTERS = re.compile(r"[A-Z](?:[, ]*[A-Z])*")


def read_zip_header(file: InputFile) -> Any:
    with file.open_zip(file.limits.unpacked_bytes) as archive:
        for name in HEADER_MEMBERS:
            if name in archive.namelist() and is_log(header := _load_member(archive, name, file)):
                return header
    raise file.build_error("this is not an Inspect log: it has no header.")


def is_log(head: Any) -> bool:
    return has_keys(head, "eval") and has_keys(head["eval"], "model", "task")


def build_dataset(log: HarnessLog, head: Any) -> Dataset:
    spec = head["eval"]
    run_id = f"{spec.get('created', '')} {spec.get('task_id', log.file.name)}"
    headline = _get_headline(head)
    if headline.get("reducer") not in (None, "mean"):
        log.add_note(f"Inspect reduces the epochs with {headline['reducer']}, but `reported` is their mean.")
    selector = partial(_select_headline_metric, headline)

    def read_records() -> Iterator[ScoredRecord]:
        return log.parse_entries(_read_samples(log.file), parse_sample)

    dataset = log.create_dataset(spec["model"], spec["task"], run_id, read_records, selector)
    arguments = spec.get("task_args") or {}
    return replace(
        dataset,
        retry_id=str(spec.get("task_id") or ""),
        is_finished=head.get("status") == "success",
        task_arguments={name: _format_argument(name, arguments[name]) for name in arguments},
    )


def _format_argument(name: str, value: Any) -> str:
    """Return `value` as text, or as a checksum where it could hold a secret."""
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    if SECRET_NAME.search(name) or name.lower().endswith(("key", "token")):
        return "hidden"
    return text if SAFE_ARGUMENT.fullmatch(text) else f"{crc32(ascii(text).encode()):08x}"


def _get_headline(head: dict[str, Any]) -> dict[str, Any]:
    """Return the `scorer`, `score` and `reducer` that Inspect ranks by: as declared, else the first."""
    results = head.get("results") or {}
    declared = results.get("headline") or head["eval"].get("headline_metric") or {}
    declared = {key: value for key, value in declared.items() if value is not None}
    scores = [
        {
            "scorer": score.get("scorer", score["name"]),
            "score": score["name"],
            "reducer": score.get("reducer"),
        }
        for score in results.get("scores") or ()
    ]
    matches = [score for score in scores if all(declared.get(key, score[key]) == score[key] for key in score)]
    return next(iter(matches or scores), declared)


def _select_headline_metric(headline: dict[str, Any], names: Sequence[str]) -> str | None:
    # A log without results would have had its first scorer as the headline.
    scorer = headline.get("scorer") or next(iter(exclude_diagnostics(names)), "").partition("/")[0]
    for name in (f"{scorer}/{headline.get('score')}", scorer):
        if name in names:
            return name
    keys = [name.removeprefix(f"{scorer}/") for name in names if name.startswith(f"{scorer}/")]
    key = select_undeclared_metric((), keys)
    return key and f"{scorer}/{key}"


def _read_samples(file: InputFile) -> Iterator[tuple[Position, Any]]:
    if file.suffix != ".eval":
        for number, sample in enumerate(load_json_document(file).get("samples") or [], 1):
            yield f"sample {number}", sample
        return
    with file.open_zip(file.limits.unpacked_bytes) as archive:
        # A retried sample is stored again under the same name, and the last entry is used.
        names = {
            name for name in archive.namelist() if name.startswith("samples/") and name.endswith(".json")
        }
        for name in sorted(names, key=lambda name: (len(name), name)):
            yield name, _load_member(archive, name, file)


def _load_member(archive: ZipFile, name: str, file: InputFile) -> Any:
    if archive.getinfo(name).file_size > file.limits.document_bytes:
        raise file.build_size_error("the uncompressed size", file.limits.document_bytes, name)
    return parse_json(archive.read(name), file)


def parse_sample(position: Position, sample: dict[str, Any]) -> ScoredRecord:
    resolve_attachments = partial(_resolve_attachments, sample.get("attachments") or {})
    result = sample.get("output") or {}
    # An agent's submitted answer is only in `completion`, which older logs lack.
    output = resolve_attachments(result["completion"]) if result.get("completion") else None
    if output is None and (replies := result.get("choices")):
        output = resolve_attachments(parse_message_content(replies[0]["message"]["content"]))
    target, choices = sample.get("target"), sample.get("choices")
    if choices and isinstance(target, list):
        # Several letters form one multi-select answer; they are not aliases.
        target = ", ".join(target)
    if choices and isinstance(target, str):
        turns = sample.get("messages") or ()
        user_turns = (turn for turn in turns if turn["role"] == "user")
        prompts = [resolve_attachments(parse_message_content(turn["content"])) for turn in user_turns]
        choices = list(map(resolve_attachments, parse_choices(choices)))
        choices, target = _apply_prompt_order(prompts, choices, target)
    question = resolve_attachments(parse_question(sample["input"]))
    finish_reason = (result.get("choices") or [{}])[0].get("stop_reason")
    record = RawRecord(
        position, question, target, output, id=sample["id"], choices=choices, finish_reason=finish_reason
    )
    return record._replace(metadata=extract_metadata(sample.get("metadata") or {})), _extract_scores(sample)


def _resolve_attachments(attachments: dict[str, str], text: str) -> str:
    if "attachment://" not in text:
        return text
    return "\n".join(attachments.get(line.removeprefix("attachment://"), line) for line in text.split("\n"))


def _extract_scores(sample: dict[str, Any]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for scorer, score in (sample.get("scores") or {}).items():
        if isinstance(score["value"], dict):
            values |= {f"{scorer}/{part}": value for part, value in score["value"].items()}
        else:
            values[scorer] = score["value"]
    return {name: _parse_grade(value) if isinstance(value, str) else value for name, value in values.items()}


def _parse_grade(text: str) -> Any:
    with suppress(ValueError):
        return float(text)
    return GRADES.get(text, GRADES.get(text.lower(), text))


def _apply_prompt_order(prompts: Sequence[str], choices: list[str], target: str) -> tuple[list[str], str]:
    """Return `choices` and `target` in the order of the last list of these options in `prompts`.

    `multiple_choice(shuffle=True)` logs both in the data set's order. Where it parses an answer, it rewrites
    the prompt and the completion to that order too, so the prompt always matches the completion.
    """
    blocks = [prompt[match.start() :] for prompt in prompts for match in FIRST_OPTION.finditer(prompt)]
    order = next(filter(None, (_parse_order(block, choices) for block in reversed(blocks))), None)
    if order is None or (reordered := [choices[index] for index in order]) == choices:
        return choices, target
    new_letters = {ascii_uppercase[old]: ascii_uppercase[new] for new, old in enumerate(order)}
    letters = re.findall("[A-Z]", target)
    if TARGET_LETTERS.fullmatch(target.strip()) and set(letters) <= new_letters.keys():
        target = ", ".join(sorted(new_letters[letter] for letter in letters))
    return reordered, target


def _parse_order(block: str, choices: list[str]) -> list[int] | None:
    """Return the index in `choices` of each option that `block` starts with, if it lists them all."""
    # Longest first, since one option may be a prefix of another.
    remaining = sorted(range(len(choices)), key=lambda index: -len(choices[index].strip()))
    order = []
    for letter in ascii_uppercase[: len(choices)]:
        block = block.lstrip().removeprefix(f"{letter})").lstrip()
        index = next((index for index in remaining if block.startswith(choices[index].strip())), None)
        if index is None:
            return None
        remaining.remove(index)
        order.append(index)
        block = block.removeprefix(choices[index].strip())
    return None if remaining else order
