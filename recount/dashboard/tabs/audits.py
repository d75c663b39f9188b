"""The audit dropdown with the status bar of its scoring job, and the My audits tab."""

import gradio as gr
from markupsafe import Markup

from leaderboard.audit import AuditInfo, AuditStatus
from leaderboard.boards import BOARDS
from leaderboard.formatting import replace_backticks
from recount.dashboard.bundled import BUNDLED_NAMES, DEFAULT_KEY, EXAMPLE_KEY
from recount.dashboard.components import (
    JOB_POLL_SECONDS,
    Updates,
    bind_raw_event,
    create_click_relay,
    create_hidden_textbox,
    deduplicate_labels,
    render_notice,
    render_progress,
    render_template,
)
from recount.dashboard.errors import format_error
from recount.dashboard.jobs import Job
from recount.dashboard.links import AUDIT_PARAMETER, parse_link
from recount.dashboard.session import Session

MISSING_AUDIT_NOTICE = (
    "The audit that you asked for has been deleted, or belongs to another browser. "
    f"This is {BUNDLED_NAMES[DEFAULT_KEY]} instead."
)


class AuditSelector:
    """An event that returns the updates of a public method must list `outputs` among its outputs."""

    def __init__(self, tabs: gr.Tabs, results_tab: gr.Tab) -> None:
        self._tabs, self._results_tab = tabs, results_tab
        self._notice = gr.HTML(elem_id="audit-notice")
        with gr.Row(elem_id="audit-bar"):
            self.dropdown = gr.Dropdown(
                label="Audit", container=False, filterable=False, elem_id="audit-selector"
            )
            self._description = gr.HTML(elem_id="about")
        with gr.Row(visible=False, elem_id="status-bar") as self._status_bar:
            self._status = gr.HTML(elem_id="status")
            self._cancel_button = gr.Button("Cancel", size="md", scale=0, min_width=100)
            self._resume_button = gr.Button("Resume", size="md", scale=0, min_width=100, variant="primary")
        self._timer = gr.Timer(JOB_POLL_SECONDS, active=False)
        # Changes whenever the views must be rendered again.
        self.version_token = create_hidden_textbox()
        # The query string with which the page was opened.
        self.link = create_hidden_textbox()
        self._status_outputs = [
            self._status_bar,
            self._status,
            self._cancel_button,
            self._resume_button,
            self._timer,
            self.version_token,
        ]
        self.outputs = [tabs, self.dropdown, self._description, self._notice, *self._status_outputs]

    def bind_events(self, blocks: gr.Blocks) -> None:
        inputs = [self.dropdown]
        bind_raw_event(
            [blocks.load, self.dropdown.input, self._results_tab.select],
            self._open_page,
            [self.dropdown, self.link],
            [*self.outputs, self.link],
            js="(audit, link) => [audit, audit ? link : location.search]",
            trigger_mode="always_last",
        )
        bind_raw_event(self._timer.tick, self._update_status, inputs, self._status_outputs)
        bind_raw_event(self._cancel_button.click, self._cancel_scoring, inputs, self._status_outputs)
        bind_raw_event(self._resume_button.click, self._resume_scoring, inputs, self._status_outputs)

    def _open_page(self, session: Session, key: str | None, link: str | None) -> Updates:
        updates = self.select_audit(session, key or parse_link(link)[AUDIT_PARAMETER])
        # Gradio also fires `select` during the page load, which must not clear the notice.
        if key == DEFAULT_KEY:
            del updates[self._notice]
        return updates | {self.link: link}

    def select_audit(self, session: Session, key: str) -> Updates:
        """Reload the choices and select `key`, or the default board if the session has no such audit."""
        choices = [*list_audit_choices(session), *((name, key) for key, name in BUNDLED_NAMES.items())]
        is_missing = key not in dict(choices).values()
        key = DEFAULT_KEY if is_missing else key
        info = session.open_readable_audit(key).info()
        return self._update_status(session, key) | {
            self.dropdown: gr.update(choices=choices, value=key),
            self._description: render_template(
                "about", info=info, board=BOARDS.get(key), is_example=key == EXAMPLE_KEY
            ),
            self._notice: render_notice(MISSING_AUDIT_NOTICE, "warning") if is_missing else "",
        }

    def select_tab(self, tab: gr.Tab) -> Updates:
        return {self._tabs: gr.update(selected=tab.id)}

    def show_results(self, session: Session, key: str) -> Updates:
        return self.select_audit(session, key) | self.select_tab(self._results_tab)

    def _update_status(self, session: Session, key: str) -> Updates:
        job = session.get_job(key)
        # Read before `info`, so that `info` is final if the job has finished.
        is_running = job is not None and job.is_running
        info = session.open_readable_audit(key).info()
        status = _render_running_status(info, job) if job and is_running else _render_idle_status(info, job)
        return {
            self._status_bar: gr.update(visible=bool(status)),
            self._status: status,
            self._cancel_button: gr.update(visible=is_running),
            self._resume_button: gr.update(visible=not is_running and info.status != AuditStatus.FINISHED),
            self._timer: gr.update(active=is_running),
            # Each scored batch increments the revision, but a ranking changes only when a method finishes.
            self.version_token: info.verdict_version if is_running else str(info.revision),
        }

    def _cancel_scoring(self, session: Session, key: str) -> Updates:
        session.cancel_job(key)
        return self._update_status(session, key)

    def _resume_scoring(self, session: Session, key: str) -> Updates:
        session.start_scoring(session.open_audit(key).id)
        return self._update_status(session, key)


def list_audit_choices(session: Session) -> list[tuple[str, str]]:
    """Return `(label, id)` for each audit except drafts, newest first."""
    infos = session.workspace.list_audits()
    choices = [(info.name, info.id) for info in infos if info.status != AuditStatus.DRAFT]
    return deduplicate_labels(choices, reserved_labels=BUNDLED_NAMES.values())


def _render_running_status(info: AuditInfo, job: Job) -> Markup:
    return render_progress(job.progress, f"Ready below: {', '.join(info.finished)}." if info.finished else "")


def _render_idle_status(info: AuditInfo, job: Job | None) -> Markup:
    if info.status == AuditStatus.FINISHED:
        return render_notice(job.progress.note) if job and job.progress.note else Markup()
    pending_methods = ", ".join(method for method in info.methods if method not in info.finished)
    job_errors = [format_error(job.error)] if job and job.error else []
    causes = " ".join(dict.fromkeys([*map(replace_backticks, info.failures.values()), *job_errors]))
    return render_notice(
        f"This audit is unfinished: no ranking under {pending_methods} yet. {causes}", "warning"
    )


def build_audit_list_tab(tab: gr.Tab, selector: AuditSelector) -> None:
    """`NewAuditTab` handles the buttons that edit or extend an audit."""
    audit_list = gr.HTML(elem_id="audits")
    open_clicks, rename_clicks, delete_clicks = map(create_click_relay, ("open", "rename", "delete"))

    def delete_audit(session: Session, audit_id: str, selected_key: str) -> Updates:
        session.delete_audit(audit_id)
        key = DEFAULT_KEY if selected_key == audit_id else selected_key
        return {audit_list: _render_audit_list(session)} | selector.select_audit(session, key)

    bind_raw_event(tab.select, _render_audit_list, [], [audit_list])
    bind_raw_event(open_clicks.input, selector.show_results, [open_clicks], selector.outputs)
    bind_raw_event(rename_clicks.input, _rename_audit, [rename_clicks], [audit_list])
    bind_raw_event(
        delete_clicks.input, delete_audit, [delete_clicks, selector.dropdown], [audit_list, *selector.outputs]
    )


def _rename_audit(session: Session, rename_click: str) -> str:
    audit_id, _, name = rename_click.partition(" ")
    session.open_audit(audit_id).rename(name)
    return _render_audit_list(session)


def _render_audit_list(session: Session) -> str:
    infos = session.workspace.list_audits()
    running_ids = {info.id for info in infos if (job := session.get_job(info.id)) and job.is_running}
    return render_template("audits", audits=infos, running_ids=running_ids, limits=session.limits)
