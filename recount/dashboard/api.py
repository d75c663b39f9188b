"""The endpoints for `gradio_client`. Their names, parameters and docstrings are the public API."""

import secrets
from typing import Any

import gradio as gr

from judge.encoder import BUILT_IN_CHECKPOINT
from judge.errors import RecountError
from judge.methods import DEFAULT_METHODS
from judge.types import DEFAULT_THRESHOLD
from leaderboard.audit import Audit
from leaderboard.audit.types import validate_methods
from leaderboard.readers import ReadOptions
from leaderboard.report.export import WRITERS, build_ranking_records
from recount.dashboard.components import translate_errors
from recount.dashboard.errors import format_api_hint
from recount.dashboard.files import build_download_url, remove_uploads, resolve_uploads
from recount.dashboard.jobs import Job
from recount.dashboard.workers import Draft

# Each call blocks a thread, and page events need the rest of Gradio's 40.
MAX_CONCURRENT_CALLS = 16


def register_endpoints() -> None:
    with gr.Column(visible=False):
        inputs = [
            gr.File(file_count="multiple", label="Model outputs"),
            gr.Textbox(",".join(DEFAULT_METHODS), label="Methods, separated by commas"),
            gr.Number(DEFAULT_THRESHOLD, label="Threshold", minimum=0, maximum=1),
            gr.Textbox(BUILT_IN_CHECKPOINT, label="Judge"),
            gr.JSON(label="Field to column, where the names are ambiguous"),
        ]
        output = gr.JSON(label="Ranking diff")
        gr.Button().click(run_audit, inputs, output, api_name="audit", concurrency_limit=MAX_CONCURRENT_CALLS)
        gr.Button().click(list_audits, None, gr.JSON(label="Audits"))
        gr.Button().click(delete_audit, gr.Textbox(label="The audit's id"))


def run_audit(
    request: gr.Request,
    files: list[str],
    methods: str,
    threshold: float | None,
    checkpoint: str,
    columns: dict[str, str] | None = None,
) -> dict[str, Any]:
    """Score the files, store the audit, and return its ranking diff."""
    session = request.state.session
    with translate_errors(format_api_hint):
        paths = resolve_uploads(session, files or [])
        try:
            settings = session.build_judge_settings(checkpoint)
            selected_methods = validate_methods(map(str.strip, methods.split(",")), settings)
            options = ReadOptions(columns=_validate_columns(columns))
            result = _wait_for_result(session.start_reading(secrets.token_hex(8), paths, options))
        finally:
            remove_uploads(paths)
        if not isinstance(result, Draft):
            raise result.error
        audit = session.open_audit(result.audit_id)
        audit.configure(selected_methods, settings)
        _wait_for_result(session.start_scoring(audit.id))
        return _build_response(audit, DEFAULT_THRESHOLD if threshold is None else threshold)


def list_audits(request: gr.Request) -> list[dict[str, Any]]:
    """Return your stored audits, newest first."""
    with translate_errors(format_api_hint):
        infos = request.state.session.workspace.list_audits()
    return [{"id": info.id, "name": info.name, "status": info.status} for info in infos]


def delete_audit(request: gr.Request, audit_id: str) -> None:
    """Delete one of your audits, with its verdicts and labels."""
    with translate_errors(format_api_hint):
        request.state.session.delete_audit(audit_id)


def _validate_columns(columns: object) -> dict[str, str]:
    columns = columns or {}
    if not isinstance(columns, dict) or not all(isinstance(name, str) for name in columns.values()):
        raise RecountError('`columns` must map fields to column names, such as {"reference": "answer"}.')
    return columns


def _wait_for_result(job: Job) -> Any:
    job.finished.wait()
    if job.error:
        raise job.error
    if job.cancel_requested.is_set():
        raise RecountError("The audit was cancelled.")
    return job.result


def _build_response(audit: Audit, threshold: float) -> dict[str, Any]:
    info = audit.info()
    if not info.finished:
        raise RecountError(info.format_failures())
    diff = audit.compare(threshold=threshold)
    return {
        "id": info.id,
        "summary": diff.summary,
        "baseline": diff.baseline,
        "method": diff.method,
        "ranking": build_ranking_records(diff),
        "notes": [*info.notes, *diff.notes],
        "failures": info.failures,
        "downloads": {name: build_download_url(name, key=info.id, threshold=threshold) for name in WRITERS},
    }
