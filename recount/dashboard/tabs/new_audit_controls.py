"""The Gradio components of the New audit tab."""

import re
from dataclasses import replace

import gradio as gr

from judge.errors import RecountError
from judge.methods import DEFAULT_METHODS, JudgeSettings
from leaderboard.report.text import get_method_label
from recount.dashboard.components import (
    JOB_POLL_SECONDS,
    create_checkpoint_dropdown,
    create_hidden_textbox,
    list_available_methods,
    render_template,
)
from recount.dashboard.settings import ServerSettings

NEW_TARGET = "new"
NEW_TARGET_CHOICE = ("A new audit", NEW_TARGET)


class NewAuditControls:
    def __init__(self, settings: ServerSettings) -> None:
        self.timer = gr.Timer(JOB_POLL_SECONDS, active=False)
        # A placeholder input. `recount.withFormData` replaces its value with the `FormData` of an event.
        self.form_data = create_hidden_textbox()
        with gr.Column() as self.sources:
            self._build_source_controls(settings)
        self.read_status = gr.HTML(elem_id="read-status")
        # page.js clicks it for the buttons and fields of `read_status`.
        self.reread_button = gr.Button(elem_id="reread", elem_classes="hidden-input")
        # The value that the server last put in `name`. Any other value was typed, and is kept.
        self.suggested_name = create_hidden_textbox()
        self.preview = gr.HTML(elem_id="preview")
        with gr.Column(visible=False) as self.run_column:
            self._build_run_controls(settings)
        self.reset_button = gr.Button("Start over", visible=False, elem_id="reset")
        self.outputs = [
            *(self.timer, self.sources, self.files, self.references, self.read_status, self.suggested_name),
            *(self.preview, self.run_column, self.target, self.name, self.judge_accordion, self.methods),
            *(self.checkpoint, self.request_cap, self.error, self.reset_button),
        ]

    def _build_source_controls(self, settings: ServerSettings) -> None:
        gr.HTML(render_template("formats", limits=settings.limits if settings.shared else None))
        self.files = gr.File(file_count="multiple", show_label=False, height=170, elem_id="files")
        with gr.Accordion("References in a second file, and other sources", open=False):
            gr.HTML('<p class="muted">A table of references, joined to the answers by id:</p>')
            self.references = gr.File(show_label=False, height=140, elem_id="references")
            with gr.Column(visible=not settings.shared):
                self.local_path = gr.Textbox(label="A file or directory on this machine", max_lines=1)
                with gr.Row():
                    self.dataset_fields = [
                        gr.Textbox(label=label, max_lines=1, min_width=120)
                        for label in ("Or a data set on the Hub", "Its configuration", "Its split")
                    ]
                self.read_source_button = gr.Button("Read from there", elem_classes="standalone")

    def _build_run_controls(self, settings: ServerSettings) -> None:
        choices = [(get_method_label(method), method.value) for method in list_available_methods(settings)]
        with gr.Row():
            self.target = gr.Dropdown([NEW_TARGET_CHOICE], label="Put these answers in", filterable=False)
            self.name = gr.Textbox(label="Name", max_lines=1)
        with gr.Accordion("Methods and judge", open=False) as self.judge_accordion:
            self.methods = gr.CheckboxGroup(choices, value=list(map(str, DEFAULT_METHODS)), label="Methods")
            self.checkpoint = create_checkpoint_dropdown(settings)
            self.request_cap = gr.Textbox(
                label="Request cap for cascade",
                info="The most uncertain answers go to the LLM first. Enter 0 to count the requests only.",
                placeholder="No cap" if settings.llm_max_requests is None else str(settings.llm_max_requests),
                max_lines=1,
                visible=bool(settings.llm_model),
            )
        self.error = gr.HTML(elem_id="form-error")
        self.run_button = gr.Button("Run the audit", variant="primary", elem_classes="standalone")


def apply_request_cap(settings: JudgeSettings, text: str | None) -> JudgeSettings:
    """Return `settings` with the cap in `text`. It cannot exceed the server's cap, which `settings` has."""
    if not (text := str(text or "").strip()):
        return settings
    if not re.fullmatch("[0-9]{1,9}", text):
        raise RecountError(f"The request cap must be a non-negative integer, but is {text[:40]!r}.")
    if settings.llm_max_requests is not None and int(text) > settings.llm_max_requests:
        raise RecountError(f"This server allows a request cap of at most {settings.llm_max_requests}.")
    return replace(settings, llm_max_requests=int(text))
