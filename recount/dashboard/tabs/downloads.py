"""The Download view, and the writers of its files."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import gradio as gr

from judge.errors import RecountError
from leaderboard import example
from leaderboard.report.data import collect_report_data
from leaderboard.report.export import WRITERS
from recount.dashboard.components import render_template
from recount.dashboard.files import DownloadWriter, render_download_link
from recount.dashboard.selection import Selection, View, load_selection
from recount.dashboard.session import Session

LABELS_FILENAME = "labels.jsonl"
# The label and description of each file.
DOWNLOAD_LINKS = {
    "report.html": ("Report", "One page that stands alone, with the settings needed to repeat the audit."),
    "ranking.csv": ("Ranking as CSV", "One row per model: the final score and rank, intervals and causes."),
    "ranking.md": ("Ranking as Markdown", "The table, ready to paste."),
    "verdicts.jsonl": ("Verdicts", "One line per answer: every method's verdict and its evidence."),
    LABELS_FILENAME: ("Your labels", "The answers that you labelled, as JSONL to train a judge on."),
}


def build_download_view() -> View:
    return View([], [gr.HTML(elem_id="downloads")], _render_download_links)


def _render_download_links(selection: Selection) -> list[str]:
    has_labels = any(selection.audit.count_labels())
    links = [
        (render_download_link(filename, label, key=selection.key, **selection.parameters), description)
        for filename, (label, description) in DOWNLOAD_LINKS.items()
        if filename != LABELS_FILENAME or has_labels
    ]
    return [render_template("downloads", links=links, info=selection.info)]


def _write_report_file(session: Session, query: Mapping[str, str], path: Path) -> None:
    selection = load_selection(session, query.get("key", ""), query)
    if selection is None:
        raise RecountError("This audit has no verdicts yet.")
    data = collect_report_data(
        selection.audit,
        selection.baseline,
        selection.method,
        selection.task,
        selection.threshold,
        selection.random_labels,
        selection.aggregation,
    )
    WRITERS[path.name](selection.audit, data, path)


def _write_labels(session: Session, query: Mapping[str, str], path: Path) -> None:
    session.open_readable_audit(query.get("key", "")).export_labels(path)


def _write_example(_session: Session, _query: Mapping[str, str], path: Path) -> None:
    shutil.copyfile(example.ANSWERS_PATH, path)


DOWNLOAD_WRITERS: dict[str, DownloadWriter] = {
    **dict.fromkeys(WRITERS, _write_report_file),
    LABELS_FILENAME: _write_labels,
    "example.jsonl": _write_example,
}
