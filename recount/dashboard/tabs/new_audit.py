"""The New audit tab: reads files into a draft, previews the draft, and starts scoring."""

import secrets
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from db import NotFoundError
from judge.errors import RecountError
from leaderboard.audit import AuditStatus
from leaderboard.formatting import format_list
from leaderboard.readers import ReadOptions
from recount.dashboard.components import FormData, Updates, bind_raw_event, render_notice, render_progress
from recount.dashboard.errors import format_error
from recount.dashboard.files import remove_uploads, resolve_uploads
from recount.dashboard.session import Session
from recount.dashboard.settings import ServerSettings
from recount.dashboard.tabs.audits import AuditSelector, list_audit_choices
from recount.dashboard.tabs.draft_form import (
    DraftEdits,
    apply_draft_edits,
    merge_into_target,
    render_draft_form,
)
from recount.dashboard.tabs.new_audit_controls import (
    NEW_TARGET,
    NEW_TARGET_CHOICE,
    NewAuditControls,
    apply_request_cap,
)
from recount.dashboard.tabs.read_options_form import (
    has_column_changes,
    parse_options_form,
    render_options_form,
)
from recount.dashboard.workers import PLACEHOLDER_PATTERN, READ_PROGRESS, Draft

FORM_SCRIPT = "(...inputs) => recount.withFormData(':is(#read-status, #preview)', inputs)"
UNAPPLIED_MAPPING_MESSAGE = "You changed a column above. Press “Read the files this way” first."
EXPIRED_MESSAGE = "These files are no longer on the server. Add them again."


@dataclass(frozen=True)
class DraftState:
    """The server-side state of one page's New audit tab."""

    paths: tuple[Path, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    # The names and presets that were entered before the latest read.
    edits: DraftEdits = field(default_factory=DraftEdits)
    # Set instead of `paths` while a stored audit is being edited.
    edited_audit_id: str | None = None
    # The key of the job that reads `paths`.
    job_key: str = field(default_factory=lambda: secrets.token_hex(8))

    def create_next_state(
        self, form: FormData, paths: tuple[Path, ...], options: ReadOptions
    ) -> "DraftState":
        """Return the state for another read, which keeps the values in `form`."""
        edits = self.edits.merge_form(form)
        if paths[: len(self.paths)] != self.paths:
            edits, columns = edits.drop_placeholders(), options.file_columns
            kept_labels = [label for label in columns if not PLACEHOLDER_PATTERN.search(label)]
            options = replace(options, file_columns={label: columns[label] for label in kept_labels})
        return DraftState(paths, options, edits)

    def get_audit_id(self, session: Session) -> str | None:
        """Return the id of the edited audit or of the draft, or None if the job has created no draft."""
        job = session.get_job(self.job_key)
        return job.result.audit_id if job and isinstance(job.result, Draft) else self.edited_audit_id

    def get_upload_paths(self, session: Session) -> set[Path]:
        """Exclude local paths, which are read in place and must never be deleted."""
        paths = filter(None, (*self.paths, self.options.references))
        return {path for path in paths if path.is_relative_to(session.upload_directory)}

    def discard_draft(self, session: Session, next_state: "DraftState") -> None:
        """Cancel the job, and delete the draft and the uploads unless `next_state` uses them."""
        session.cancel_job(self.job_key)
        remove_uploads(self.get_upload_paths(session) - next_state.get_upload_paths(session))
        audit_id = self.get_audit_id(session)
        if audit_id and audit_id not in (self.edited_audit_id, next_state.edited_audit_id):
            with suppress(NotFoundError):
                draft = session.open_audit(audit_id)
                if draft.info().status == AuditStatus.DRAFT:
                    draft.delete()


class NewAuditTab:
    def __init__(
        self,
        tab: gr.Tab,
        settings: ServerSettings,
        selector: AuditSelector,
        edit_clicks: gr.HTML,
        extend_clicks: gr.HTML,
    ) -> None:
        self._tab, self._selector = tab, selector
        self._state = state = gr.State(DraftState())
        self._ui = ui = NewAuditControls(settings)
        bind = partial(bind_raw_event, outputs=[state, *ui.outputs, *selector.outputs])
        file_inputs = [ui.files, ui.references]
        file_events = [event for file in file_inputs for event in (file.upload, file.delete, file.clear)]
        source_inputs = [ui.form_data, state, ui.references, ui.local_path, *ui.dataset_fields]
        run_inputs = [ui.form_data, state, ui.target, ui.name, ui.methods, ui.checkpoint, ui.request_cap]
        upload_inputs = [ui.form_data, state, *file_inputs]
        bind(file_events, self._read_uploads, upload_inputs, js=FORM_SCRIPT, trigger_mode="always_last")
        bind(ui.read_source_button.click, self._read_named_source, source_inputs, js=FORM_SCRIPT)
        bind(ui.reread_button.click, self._reread_files, [ui.form_data, state], js=FORM_SCRIPT)
        bind(ui.timer.tick, self._poll_job, [state, ui.target, ui.name, ui.suggested_name])
        bind(ui.reset_button.click, self._reset_form, [state])
        bind(ui.target.change, self._change_target, [ui.form_data, state, ui.target], js=FORM_SCRIPT)
        bind(ui.run_button.click, self._run_audit, run_inputs, js=FORM_SCRIPT)
        bind(edit_clicks.input, self._edit_audit, [state, edit_clicks])
        bind(extend_clicks.input, self._extend_audit, [state, extend_clicks])

    def _read_uploads(
        self, session: Session, form: FormData, state: DraftState, files: Any, references: Any
    ) -> Updates:
        paths = resolve_uploads(session, [file["path"] for file in files or []])
        options = ReadOptions(
            file_columns=state.options.file_columns, references=_resolve_references(session, references)
        )
        return self._start_reading(session, state, state.create_next_state(form, tuple(paths), options))

    def _read_named_source(
        self, session: Session, form: FormData, state: DraftState, references: Any, *field_values: str | None
    ) -> Updates:
        if not session.is_local:
            raise RecountError(
                "Only this server's owner can read a local path or a data set. Upload your files."
            )
        path, dataset, config, split = ((value or "").strip() or None for value in field_values)
        if not path and not dataset:
            raise RecountError("Enter a path or the name of a data set.")
        options = ReadOptions(
            references=_resolve_references(session, references),
            dataset=dataset,
            dataset_config=config,
            dataset_split=split,
        )
        paths = (Path(path).expanduser(),) if path else ()
        return self._start_reading(session, state, state.create_next_state(form, paths, options))

    def _reread_files(self, session: Session, form: FormData, state: DraftState) -> Updates:
        # Only the session that started the job can find it, so this check authorizes `state.paths`.
        if not (job := session.get_job(state.job_key)):
            raise RecountError(EXPIRED_MESSAGE)
        options = parse_options_form(form, state.options, job.result.tables if job.result else {})
        return self._start_reading(session, state, state.create_next_state(form, state.paths, options))

    def _start_reading(self, session: Session, previous_state: DraftState, state: DraftState) -> Updates:
        previous_state.discard_draft(session, state)
        if not state.paths and not state.options.dataset:
            return self._show_status() | {self._state: state}
        session.start_reading(state.job_key, state.paths, state.options)
        return self._show_status(render_progress(READ_PROGRESS), is_polling=True) | {self._state: state}

    def _poll_job(
        self, session: Session, state: DraftState, target_id: str, name: str, suggested_name: str
    ) -> Updates:
        job = session.get_job(state.job_key)
        if job is None:
            return {self._ui.timer: gr.update(active=False)}
        if job.is_running:
            return self._show_status(render_progress(job.progress), is_polling=True)
        if job.result is None:
            return self._show_status(
                render_notice(format_error(job.error) if job.error else "The job was cancelled.", "error")
            )
        updates = self._show_status(render_options_form(job.result, state.options))
        if isinstance(job.result, Draft):
            updates |= self._show_preview(session, job.result.audit_id, target_id, state.edits)
            if name and name != suggested_name:
                del updates[self._ui.name]
        return updates

    def _show_status(self, status_html: str = "", is_polling: bool = False) -> Updates:
        """Display `status_html`, and hide the preview and the run controls."""
        ui = self._ui
        return {
            ui.timer: gr.update(active=is_polling),
            ui.read_status: status_html,
            ui.preview: "",
            ui.error: "",
            ui.run_column: gr.update(visible=False),
            ui.reset_button: gr.update(visible=bool(status_html)),
        }

    def _show_preview(self, session: Session, audit_id: str, target_id: str, edits: DraftEdits) -> Updates:
        ui, info = self._ui, session.open_audit(audit_id).info()
        updates = {
            ui.preview: _render_preview(session, audit_id, target_id, edits),
            ui.name: gr.update(value=info.name),
            ui.suggested_name: info.name,
            ui.run_column: gr.update(visible=True),
            ui.reset_button: gr.update(visible=True),
        }
        if info.status == AuditStatus.DRAFT:
            return updates | self._populate_targets(session, target_id)
        return updates | {
            ui.methods: list(map(str, info.methods)),
            ui.checkpoint: info.settings.checkpoint,
            ui.request_cap: "" if (cap := info.settings.llm_max_requests) is None else str(cap),
            ui.read_status: render_notice(
                f"You are changing {info.name}. For a new audit, press Start over."
            ),
            ui.target: gr.update(value=NEW_TARGET, visible=False),
        }

    def _populate_targets(self, session: Session, target_id: str) -> Updates:
        choices = list_audit_choices(session)
        value = target_id if target_id in dict(choices).values() else NEW_TARGET
        return {
            self._ui.target: gr.update(
                choices=[NEW_TARGET_CHOICE, *choices], value=value, visible=bool(choices)
            )
        }

    def _change_target(self, session: Session, form: FormData, state: DraftState, target_id: str) -> Updates:
        ui = self._ui
        # Merged answers inherit the target's name, methods and judge.
        updates = {
            control: gr.update(visible=target_id == NEW_TARGET) for control in (ui.name, ui.judge_accordion)
        }
        if "revision" in form and (audit_id := state.get_audit_id(session)):
            updates[ui.preview] = _render_preview(session, audit_id, target_id, DraftEdits.from_form(form))
        return updates

    def _run_audit(
        self,
        session: Session,
        form: FormData,
        state: DraftState,
        target_id: str,
        name: str,
        methods: list[str],
        checkpoint: str,
        request_cap: str | None,
    ) -> Updates:
        draft_id = state.get_audit_id(session)
        if draft_id is None:
            raise RecountError(EXPIRED_MESSAGE)
        audit = draft = session.open_audit(draft_id)
        settings = session.build_judge_settings(checkpoint)
        edits = DraftEdits.from_form(form)
        try:
            if has_column_changes(form):
                raise RecountError(UNAPPLIED_MAPPING_MESSAGE)
            selected_markers = apply_draft_edits(draft, edits, form["revision"][0])
            edits = edits.rekey_tasks()
            if target_id == NEW_TARGET:
                audit.rename(name)
                audit.configure(methods, apply_request_cap(settings, request_cap))
            else:
                audit = session.open_audit(target_id)
                merge_into_target(audit, draft, selected_markers)
        except RecountError as error:
            # Some edits may have been committed, so render the form for the current revision.
            return {
                self._ui.preview: _render_preview(session, draft_id, target_id, edits),
                self._state: replace(state, edits=state.edits.merge_form(form)),
                self._ui.error: render_notice(format_error(error), "error"),
            }
        session.cancel_job(audit.id)
        session.start_scoring(audit.id)
        return self._reset_form(session, state) | self._selector.show_results(session, audit.id)

    def _replace_state(self, session: Session, state: DraftState, next_state: DraftState) -> Updates:
        state.discard_draft(session, next_state)
        return self._show_status() | {
            self._state: next_state,
            self._ui.files: None,
            self._ui.references: None,
            self._ui.name: gr.update(value=""),
        }

    def _reset_form(self, session: Session, state: DraftState) -> Updates:
        updates = self._replace_state(session, state, DraftState())
        return updates | {self._ui.target: NEW_TARGET, self._ui.sources: gr.update(visible=True)}

    def _edit_audit(self, session: Session, state: DraftState, audit_id: str) -> Updates:
        updates = self._replace_state(session, state, DraftState(edited_audit_id=audit_id))
        updates |= self._show_preview(session, audit_id, NEW_TARGET, DraftEdits())
        return updates | {self._ui.sources: gr.update(visible=False)} | self._selector.select_tab(self._tab)

    def _extend_audit(self, session: Session, state: DraftState, audit_id: str) -> Updates:
        info = session.open_audit(audit_id).info()
        updates = self._reset_form(session, state) | self._populate_targets(session, audit_id)
        updates[self._ui.read_status] = render_notice(
            f"Drop the files of the models to add to {info.name}. Its tasks: {format_list(info.tasks)}."
        )
        return updates | self._selector.select_tab(self._tab)


def _render_preview(session: Session, audit_id: str, target_id: str, edits: DraftEdits) -> str:
    target = None
    # `target_id` may be `NEW_TARGET` or the id of a deleted audit.
    with suppress(NotFoundError):
        target = session.workspace.open(str(target_id))
    return render_draft_form(session.open_audit(audit_id), target, edits)


def _resolve_references(session: Session, file: Any) -> Path | None:
    return resolve_uploads(session, [file["path"]])[0] if file else None
