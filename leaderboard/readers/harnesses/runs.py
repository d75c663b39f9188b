"""Groups harness logs into runs and tasks: shards, retries, task arguments and repeated runs."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from leaderboard.readers.errors import UnusableLogError
from leaderboard.readers.identity import get_task_key
from leaderboard.readers.types import Dataset, Diagnostics, RawRecord

# Inspect writes worker logs to `<name>.shards/<number>/`, and the merged log to `<name>.eval`.
SHARDS_SUFFIX = ".shards"
MAX_ARGUMENTS_LENGTH = 150

# (task key, shard id) -> log.
type RunLogs = dict[tuple[str, str], Dataset]


@dataclass
class _TaskVariant:
    logs: list[Dataset]
    question_hashes: set[int]


def resolve_log_names(logs: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    logs = _drop_retried_logs(_combine_shards(logs, diagnostics), diagnostics)
    for log in logs:
        if not log.is_finished:
            diagnostics.add_note(log.file.label, "the run did not finish, so samples may be missing.")
    return _number_repeated_runs(_split_task_variants(logs, diagnostics), diagnostics)


def _read_usable_records(log: Dataset) -> list[RawRecord]:
    """Return no records for an unusable log, which `build_answers` reports."""
    try:
        return list(log.read_records())
    except UnusableLogError:
        return []


def _count_records(*logs: Dataset) -> int:
    return sum(len(_read_usable_records(log)) for log in logs)


def _combine_shards(logs: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    """Keep each sharded run once: as its merged log, or as its shards if they contain more records."""
    shard_sets: dict[Path, list[Dataset]] = defaultdict(list)
    logs_by_path: dict[Path, list[Dataset]] = defaultdict(list)
    for log in logs:
        path = log.file.path
        if path.parent.parent.suffix == SHARDS_SUFFIX:
            shard_sets[path.parent.parent.with_suffix("")].append(log)
        else:
            logs_by_path[path.with_suffix("")].append(log)
    for base_path, attempts in shard_sets.items():
        shards, merged_logs = _select_last_attempts(attempts, diagnostics), logs_by_path[base_path]
        if merged_logs and _count_records(merged_logs[0]) >= _count_records(*shards):
            for shard in shards:
                diagnostics.add_skipped_file(shard.file, f"it is a shard of {merged_logs[0].file.label}.")
            continue
        for log in merged_logs:
            diagnostics.add_skipped_file(log.file, "its shards contain more samples, and are read instead.")
        logs_by_path[base_path] = [
            replace(shard, run_id=shards[0].run_id, shard_id=shard.file.path.parent.name) for shard in shards
        ]
    return [log for group in logs_by_path.values() for log in group]


def _select_last_attempts(attempts: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    # A recovered log has the date of the log that it was recovered from.
    attempts = sorted(attempts, key=lambda log: (log.run_id, log.file.stem.endswith("-recovered")))
    last_attempts = {log.file.path.parent: log for log in attempts}
    for log in attempts:
        if (last := last_attempts[log.file.path.parent]) is not log:
            diagnostics.add_skipped_file(log.file, f"{last.file.label} is a later attempt at this shard.")
    return list(last_attempts.values())


def _drop_retried_logs(logs: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    """Drop each interrupted log that another attempt supersedes. A retry includes the completed samples."""
    attempts_by_run: dict[tuple[str, ...], list[Dataset]] = defaultdict(list)
    for log in logs:
        if log.retry_id:
            attempts_by_run[log.model, log.task, log.retry_id, log.shard_id].append(log)
    dropped_ids = set()
    for attempts in (attempts for attempts in attempts_by_run.values() if len(attempts) > 1):
        if finished := [log for log in attempts if log.is_finished]:
            selected = max(finished, key=lambda log: log.run_id)
        else:
            # A retry can be interrupted before it has copied the earlier samples.
            selected = max(attempts, key=lambda log: (_count_records(log), log.run_id))
        for log in attempts:
            if log is not selected and not log.is_finished:
                reason = f"it was interrupted, and {selected.file.label} is another attempt at the same run."
                diagnostics.add_skipped_file(log.file, reason)
                dropped_ids.add(id(log))
    return [log for log in logs if id(log) not in dropped_ids]


def _split_task_variants(logs: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    """Return `logs`, with the arguments that select the questions appended to each task's name.

    Arguments such as a grader or a prompt leave the questions unchanged, and do not split a task.
    """
    by_task: dict[str, dict[frozenset[tuple[str, str]], list[Dataset]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for log in logs:
        by_task[log.task][frozenset(log.task_arguments.items())].append(log)
    task_names: dict[int, str] = {}
    for task, by_arguments in by_task.items():
        variants = _group_by_questions(list(by_arguments.values())) if len(by_arguments) > 1 else []
        if len(variants) > 1:
            note = "its arguments select different questions, so each set is a task."
            diagnostics.add_note(f"Task {task}", note)
            for variant, suffix in zip(variants, _format_suffixes(variants), strict=True):
                task_names |= {id(log): f"{task} ({suffix})" for log in variant.logs}
    return [replace(log, task=task_names.get(id(log), log.task)) for log in logs]


def _group_by_questions(groups: list[list[Dataset]]) -> list[_TaskVariant]:
    variants: list[_TaskVariant] = []
    for logs in groups:
        hashes = {
            # A reference letter changes with the order of the options.
            hash(str((record.id, record.question, sorted(record.choices or record.reference))))
            for log in logs
            for record in _read_usable_records(log)
        }
        for variant in variants:
            if 2 * len(hashes & variant.question_hashes) > min(len(hashes), len(variant.question_hashes)):
                variant.logs += logs
                break
        else:
            variants.append(_TaskVariant(list(logs), hashes))
    return [variant for variant in variants if variant.question_hashes]


def _format_suffixes(variants: list[_TaskVariant]) -> list[str]:
    """Return the arguments that distinguish each variant, or its number where they do not."""
    arguments = [
        set.intersection(*(set(log.task_arguments.items()) for log in variant.logs)) for variant in variants
    ]
    common = set.intersection(*arguments)
    texts = (", ".join(map("=".join, sorted(pairs - common))) for pairs in arguments)
    suffixes = [text[:MAX_ARGUMENTS_LENGTH] or "default" for text in texts]
    return [
        suffix if suffixes.count(suffix) == 1 else f"{suffix}, set {number}"
        for number, suffix in enumerate(suffixes, 1)
    ]


def _number_repeated_runs(logs: list[Dataset], diagnostics: Diagnostics) -> list[Dataset]:
    """A model's runs share its name if they cover different tasks. Otherwise the name gets a run number."""
    runs_by_model: dict[str, dict[str, RunLogs]] = defaultdict(lambda: defaultdict(dict))
    for log in logs:
        first = runs_by_model[log.model][log.run_id].setdefault((get_task_key(log.task), log.shard_id), log)
        if first is not log:
            diagnostics.add_skipped_file(log.file, f"it is the same run as {first.file.label}.")
    renamed_logs = []
    for model, runs in runs_by_model.items():
        groups: list[RunLogs] = []
        for _, run_logs in sorted(runs.items()):
            group = next((group for group in groups if group.keys().isdisjoint(run_logs)), None)
            if group is None:
                groups.append(group := {})
            group.update(run_logs)
        for run_number, group in enumerate(groups, 1):
            name = f"{model} (run {run_number})" if len(groups) > 1 else model
            for log in group.values():
                renamed_logs.append(replace(log, model=name))
                if name != model:
                    note = f"{model} ran a task twice, so this is listed as {name}."
                    diagnostics.add_note(log.file.label, note)
    return renamed_logs
