"""Writes the export files, and recognizes them by content so that no other file is overwritten."""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import orjson

from judge.methods import Method
from judge.types import Verdict
from leaderboard.aggregation import MEAN
from leaderboard.audit import Audit, JudgedAnswer
from leaderboard.formatting import (
    dump_json_line,
    escape_document,
    escape_markdown_paragraph,
    escape_spreadsheet_cell,
)
from leaderboard.output_files import OutputPredicate, replace_outputs
from leaderboard.ranking.types import ModelDiff, RankingDiff, UnrankedModel
from leaderboard.report import tables, text
from leaderboard.report.data import ReportData
from leaderboard.report.html import render_report
from leaderboard.report.manifest import build_manifest
from leaderboard.report.terminal import format_markdown_table

CSV_DIGITS = 4
MANIFEST_FILENAME = "audit.json"

MAX_HEAD_LENGTH = 2**20
_METHOD_PATTERN = f"(?:{'|'.join(Method)})"
_CSV_HEADER = re.compile(rf"model,({_METHOD_PATTERN})_score,\1_rank\b")
_MARKDOWN_TABLE = re.compile(rf"(?:[^#|\n].*\n\n)+\| Model \|.* {_METHOD_PATTERN} .*\n\| :-- \| --: ")
_HTML_TITLE = re.compile(r"\s*<!doctype html>\n(?:<.*>\n)*<title>Recount report: ")


def write_outputs(audit: Audit, data: ReportData, output_directory: Path) -> list[Path]:
    with replace_outputs(output_directory, OUTPUT_PREDICATES) as staging_directory:
        for name, write in WRITERS.items():
            write(audit, data, staging_directory / name)
        manifest = build_manifest(audit, data, output_directory).model_dump_json(indent=1)
        (staging_directory / MANIFEST_FILENAME).write_text(escape_document(manifest) + "\n", encoding="utf-8")
    return [output_directory / name for name in OUTPUT_PREDICATES]


def _write_verdicts(audit: Audit, data: ReportData, path: Path) -> None:
    excluded_ids = audit.references.get_excluded_answer_ids()
    has_repeats = audit.table().duplicated(["model", "question"]).any()
    sample_indexes: dict[tuple[str, str, str], Iterator[int]] = defaultdict(count)
    with path.open("wb") as file:
        for judged_answer in audit.answers():
            answer, is_excluded = judged_answer.answer, judged_answer.answer_id in excluded_ids
            sample = next(sample_indexes[answer.model, answer.task, answer.id]) if has_repeats else None
            file.write(
                dump_json_line(_build_verdict_record(judged_answer, data.diff.threshold, is_excluded, sample))
            )


def _build_verdict_record(
    judged_answer: JudgedAnswer, threshold: float, is_excluded: bool, sample_index: int | None
) -> dict[str, Any]:
    answer = judged_answer.answer
    optional_fields = {
        "sample": sample_index,
        "metadata": answer.metadata,
        "reported": answer.reported,
        "reported_answer": answer.reported_answer,
        "label": answer.label,
        "hand_label": judged_answer.hand_label,
        "excluded": is_excluded or None,
    }
    return {
        "model": answer.model,
        "task": answer.task,
        "id": answer.id,
        **{method: verdict.is_correct(threshold) for method, verdict in judged_answer.verdicts.items()},
        **{name: value for name, value in optional_fields.items() if value is not None},
        "evidence": {
            method: serialize_verdict(verdict) for method, verdict in judged_answer.verdicts.items()
        },
    }


def serialize_verdict(verdict: Verdict) -> dict[str, Any]:
    """The keys are a documented file format, independent of the field names of `Verdict`."""
    return {
        "probability": verdict.probability,
        "reason": verdict.reason,
        "extracted": verdict.extracted,
        "span": verdict.span,
        "cut": verdict.cut,
        "uncertain": verdict.uncertain,
    }


def _write_ranking_csv(_audit: Audit, data: ReportData, path: Path) -> None:
    diff = data.diff
    records = build_ranking_records(diff)
    method_columns = [
        f"{method}_{metric}" for method in (*diff.methods, "final") for metric in ("score", "rank")
    ]
    columns = list(
        dict.fromkeys(["model", *method_columns, *(name for record in records for name in record)])
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(
            {name: _format_csv_cell(value) for name, value in record.items()} for record in records
        )


def build_ranking_records(diff: RankingDiff) -> list[dict[str, Any]]:
    unranked = [
        {**_build_score_fields(row), "final_score": row.final_score, "not_ranked_because": row.reason}
        for row in diff.unranked
    ]
    ranked = [_build_ranked_record(diff, row) for row in diff.rows]
    for group, results in tables.get_group_results(diff).items():
        for record in ranked:
            record[f"final_score:{group}"], record[f"final_rank:{group}"] = results[record["model"]]
    return [*ranked, *unranked]


def _build_score_fields(row: ModelDiff | UnrankedModel) -> dict[str, Any]:
    return {"model": row.model} | {f"{method}_score": score for method, score in row.scores.items()}


def _build_ranked_record(diff: RankingDiff, row: ModelDiff) -> dict[str, Any]:
    record = _build_score_fields(row) | {f"{method}_rank": rank for method, rank in row.ranks.items()}
    record |= {"final_score": row.after.score, "final_rank": row.after.rank}
    for method, ranked_score in (
        (diff.baseline, row.before),
        (diff.method, row.judged),
        ("final", row.after),
    ):
        record |= _build_interval_fields(f"{method}_score", ranked_score.interval)
        record |= _build_interval_fields(f"{method}_rank", ranked_score.rank_range)
    if diff.baseline != diff.method:
        record |= {"shift": row.shift, **_build_interval_fields("shift", row.shift_interval)}
        record["significant"] = row.significant
        record["depends_on_uncertain"] = row.depends_on_uncertain
        record |= {"change": row.change, **_build_interval_fields("change", row.change_interval)}
        record |= {f"change_{cause}": points for cause, points in row.causes.items()}
    if diff.aggregation.samples != MEAN:
        record["samples"] = diff.aggregation.samples
    record["uncertain_rate"] = row.uncertain_rate
    if diff.unreliable_tasks:
        record["unreliable_tasks"] = "; ".join(entry.task for entry in diff.unreliable_tasks)
    if diff.overruled_count:
        record["overruled"] = row.overruled_to_correct + row.overruled_to_incorrect
    if row.outcomes:
        record["no_answer_rate"] = row.outcomes.no_answer
    if row.missing_count:
        record["missing_answers"] = row.missing_count
    return record | {f"{method}_undecided": total for method, total in row.undecided_counts.items()}


def _build_interval_fields(name: str, bounds: tuple[float, float]) -> dict[str, float]:
    return {f"{name}_low": bounds[0], f"{name}_high": bounds[1]}


def _format_csv_cell(value: str | float | None) -> str | float | None:
    if isinstance(value, str):
        return escape_spreadsheet_cell(value)
    return round(value, CSV_DIGITS) if isinstance(value, float) else value


def _write_markdown(_audit: Audit, data: ReportData, path: Path) -> None:
    diff = data.diff
    blocks = [escape_markdown_paragraph(diff.summary)]
    for table in (
        tables.build_ranking_table(diff),
        *tables.build_group_tables(diff),
        tables.build_unranked_table(diff),
    ):
        if table.rows:
            blocks += [format_markdown_table(table), escape_markdown_paragraph(table.note)]
    footnotes = (*text.describe_ranking(diff), *diff.notes)
    blocks += map(escape_markdown_paragraph, filter(None, footnotes))
    path.write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8")


def _write_report(audit: Audit, data: ReportData, path: Path) -> None:
    path.write_text(escape_document(render_report(audit, data)), encoding="utf-8")


WRITERS: Mapping[str, Callable[[Audit, ReportData, Path], None]] = {
    "verdicts.jsonl": _write_verdicts,
    "ranking.csv": _write_ranking_csv,
    "ranking.md": _write_markdown,
    "report.html": _write_report,
}


def _read_head(path: Path) -> str:
    with path.open(encoding="utf-8") as file:
        return file.read(MAX_HEAD_LENGTH)


def _is_verdicts_file(path: Path) -> bool:
    with path.open("rb") as file:
        return all(_is_verdict_line(line) for line in file)


def _is_verdict_line(line: bytes) -> bool:
    if not line.startswith(b'{"model":"'):
        return False
    record = orjson.loads(line)
    has_texts = not record.keys().isdisjoint({"question", "reference", "output"})
    return not has_texts and all(method in list(Method) for method in record["evidence"])


def _is_ranking_markdown(path: Path) -> bool:
    """Recount writes no headings, so a file with one is a document into which its table was pasted."""
    head = _read_head(path)
    return bool(_MARKDOWN_TABLE.match(head)) and "\n#" not in head


OUTPUT_PREDICATES: Mapping[str, OutputPredicate] = {
    "verdicts.jsonl": _is_verdicts_file,
    "ranking.csv": lambda path: bool(_CSV_HEADER.match(_read_head(path))),
    "ranking.md": _is_ranking_markdown,
    "report.html": lambda path: bool(_HTML_TITLE.match(_read_head(path))),
    MANIFEST_FILENAME: lambda path: _read_head(path).startswith('{\n "format": "recount-audit-'),
}
