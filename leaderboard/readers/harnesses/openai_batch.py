"""Reads the output files of the OpenAI Batch API."""

from dataclasses import replace
from typing import Any

from leaderboard.readers.files import Position
from leaderboard.readers.formats import read_table_rows
from leaderboard.readers.harnesses.base import HarnessLog, ScoredRecord, has_keys
from leaderboard.readers.types import DEFAULT_TASK, Dataset, RawRecord
from leaderboard.readers.values import parse_message_content

HARNESS_NAME = "OpenAI batch"


def is_log(head: Any) -> bool:
    if not has_keys(head, "custom_id", "response"):
        return False
    return has_keys(head["response"], "body") or (head["response"] is None and "error" in head)


def build_dataset(log: HarnessLog, head: Any) -> Dataset:
    bodies = (_get_response_body(entry) for _, entry in read_table_rows(log.file))
    model = next((body["model"] for body in bodies if body), None)
    if model is None:
        raise log.build_unusable_error("every request in this batch failed.")
    run_id = head.get("id") or log.file.name
    dataset = log.create_dataset(
        model, DEFAULT_TASK, run_id, lambda: log.parse_entries(read_table_rows(log.file), _parse_entry)
    )
    # The batches of one job, and those that retry its failures, share no answered request.
    entries = (entry for _, entry in read_table_rows(log.file))
    answered_ids = (str(entry["custom_id"]) for entry in entries if _get_response_body(entry))
    return replace(dataset, shard_id=min(answered_ids))


def _get_response_body(entry: dict[str, Any]) -> dict[str, Any] | None:
    response = entry["response"]
    return response["body"] if response and response.get("status_code", 200) == 200 else None


def _parse_entry(position: Position, entry: dict[str, Any]) -> ScoredRecord:
    body = _get_response_body(entry)
    outputs, reasons = (_extract_outputs(body), _extract_finish_reasons(body)) if body else (None, None)
    return RawRecord(position, output=outputs, id=entry["custom_id"], finish_reason=reasons), {}


def _extract_finish_reasons(body: dict[str, Any]) -> Any:
    if "choices" in body:
        return [choice.get("finish_reason") for choice in body["choices"]]
    # The Responses API gives a reason only for an incomplete response.
    return "stop" if body.get("status") == "completed" else body.get("incomplete_details")


def _extract_outputs(body: dict[str, Any]) -> list[str] | str:
    if "choices" not in body:
        items = (item for item in body["output"] if item["type"] == "message")
        return "\n".join(parse_message_content(item["content"]) for item in items)
    messages = (choice.get("message") or {"content": choice["text"]} for choice in body["choices"])
    return [parse_message_content(message.get("content") or message.get("refusal")) for message in messages]
