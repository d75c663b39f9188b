"""The Score-range bias tab: selects, creates and runs studies."""

from typing import Any

import gradio as gr
from markupsafe import Markup

from judge.errors import RecountError
from leaderboard.formatting import format_duration, truncate_middle
from recount.bias.export import BUNDLED_STUDY_NAME
from recount.bias.store import StudyInfo
from recount.dashboard.components import (
    JOB_POLL_SECONDS,
    Updates,
    bind_event,
    bind_raw_event,
    create_click_relay,
    deduplicate_labels,
    render_notice,
    render_progress,
    render_template,
)
from recount.dashboard.errors import format_error
from recount.dashboard.jobs import Job
from recount.dashboard.session import NEW_STUDY_KEY, Session, get_study_job_key
from recount.dashboard.tabs.bias_explorer import BUNDLED_STUDY_KEY, StudyExplorer
from recount.dashboard.tabs.bias_form import StudyForm, start_estimate

BUNDLED_STUDY_CHOICE = (BUNDLED_STUDY_NAME, BUNDLED_STUDY_KEY)
MAX_LABEL_PART_LENGTH = 32
# Scrolls the status into view when a notice or a progress bar appears, but not on each progress update.
_SCROLL_SCRIPT = """
let previousState = "";
new MutationObserver(() => {
  const state = element.querySelector("progress") ? "running" : element.querySelector(".notice")?.textContent;
  if (state && state !== previousState) element.closest("#study-status").scrollIntoView({ block: "nearest" });
  previousState = state;
}).observe(element, { childList: true, subtree: true, characterData: true });"""


class BiasTab:
    def __init__(self, tab: gr.Tab) -> None:
        with gr.Row(elem_id="study-bar"):
            self._dropdown = dropdown = gr.Dropdown(
                [BUNDLED_STUDY_CHOICE], label="Study", filterable=False, min_width=280
            )
            self._actions = gr.HTML(elem_id="study-actions")
        self._form = form = StudyForm(tab)
        self._status = gr.HTML(elem_id="study-status", js_on_load=_SCROLL_SCRIPT)
        self._explorer = StudyExplorer(dropdown)
        self._timer = gr.Timer(JOB_POLL_SECONDS, active=False)
        action_clicks = create_click_relay("study")
        outputs = [dropdown, self._actions, self._status, self._timer, form.column, form.file]
        outputs += self._explorer.outputs
        bind_raw_event([tab.select, dropdown.input], self._show_study, [dropdown], outputs)
        bind_raw_event(self._timer.tick, self._poll_job, [dropdown], outputs)
        bind_raw_event(action_clicks.input, self._handle_action, [action_clicks, dropdown], outputs)
        bind_event(form.submit_button.click, self._submit_form, form.inputs, outputs)

    def _show_study(self, session: Session, key: str) -> Updates:
        """Select the study `key`, or the bundled study if the session has no such study."""
        infos = {info.id: info for info in session.study_store.list_studies()}
        info = infos.get(str(key))
        is_new = key == NEW_STUDY_KEY
        key = key if info or is_new else BUNDLED_STUDY_KEY
        job = session.get_job(get_study_job_key(key))
        is_running = bool(job and job.is_running)
        choices = deduplicate_labels([(_format_study_label(study), study.id) for study in infos.values()])
        updates = {
            self._dropdown: gr.update(
                choices=[BUNDLED_STUDY_CHOICE, *choices, ("New study", NEW_STUDY_KEY)], value=key
            ),
            self._actions: render_template("bias/actions", study=info, is_running=is_running, is_new=is_new),
            self._status: render_progress(job.progress)
            if job and is_running
            else _render_idle_status(info, job),
            self._timer: gr.Timer(active=is_running),
            self._form.column: gr.update(visible=is_new),
            self._explorer.column: gr.update(visible=False),
        }
        if key == BUNDLED_STUDY_KEY or (info and info.is_finished):
            updates |= self._explorer.show_study(session, key)
        return updates

    def _poll_job(self, session: Session, key: str) -> Updates:
        job = session.get_job(get_study_job_key(key))
        if job and job.is_running:
            return {self._status: render_progress(job.progress)}
        if job and job.result:
            return self._show_study(session, job.result) | {self._form.file: None}
        updates = self._show_study(session, key)
        # A study whose models fail to load is deleted, so `_show_study` does not display its error.
        if job and job.error:
            updates[self._status] = render_notice(format_error(job.error), "error")
        return updates

    def _handle_action(self, session: Session, action: str, key: str) -> Updates:
        if action == "run":
            session.start_study(key)
        if action in ("stop", "delete"):
            session.cancel_job(get_study_job_key(key))
        if action == "delete":
            session.open_study(key).delete()
        return self._show_study(session, NEW_STUDY_KEY if action == "new" else key)

    def _submit_form(self, session: Session, *values: Any) -> Updates:
        try:
            start_estimate(session, *values)
        except RecountError as error:
            return {self._status: render_notice(format_error(error), "error")}
        return self._show_study(session, NEW_STUDY_KEY) | {self._timer: gr.Timer(active=True)}


def _format_study_label(info: StudyInfo) -> str:
    name = truncate_middle(info.name, MAX_LABEL_PART_LENGTH)
    model = truncate_middle(info.config.main.display_name, MAX_LABEL_PART_LENGTH)
    aspects = ", ".join(aspect.name for aspect in info.config.aspects)
    return f"{name}: {aspects}, by {model}{'' if info.is_finished else ' (unfinished)'}"


def _render_idle_status(info: StudyInfo | None, job: Job | None) -> Markup:
    if info is None or info.is_finished:
        return Markup()
    text = f"This study is {info.fraction_done:.0%} complete. Completed results are stored."
    if info.seconds_left is not None:
        text += f" Estimated remaining time: {format_duration(info.seconds_left)}."
    error = render_notice(format_error(job.error), "error") if job and job.error else Markup()
    return error + render_notice(text)
