"""The form of a new study, with a preview of its file."""

import json
from collections.abc import Sequence
from typing import Any

import gradio as gr
from markupsafe import Markup

from judge.errors import RecountError
from judge.rating.types import BUILT_IN_RUBRICS, ModelSpec
from recount.bias.columns import RATING_PREFIX
from recount.bias.config import (
    DEFAULT_ASPECT,
    DEFAULT_RANGES,
    build_study_config,
    parse_aspects,
    resolve_models,
)
from recount.bias.dataset import SUMMEVAL
from recount.dashboard.components import Updates, bind_event, render_notice, render_template
from recount.dashboard.errors import format_error
from recount.dashboard.files import resolve_uploads
from recount.dashboard.session import Session

CUSTOM_PAIR = "custom"
MODEL_ROLES = ("Main model", "Assistant")
FIELD_LABELS = {
    "text": "Text to rate",
    "source": "What it summarises or answers",
    "doc_id": "Document id",
    "system": "System that wrote it",
    "id": "Text id",
}
# Sets the component's value to a JSON object of the columns that the user selected, and fires `input`.
_COLUMN_RELAY_SCRIPT = """
document.addEventListener("change", ({ target }) => {
  if (!target.matches?.("#study-preview select")) return;
  props.value = JSON.stringify({ ...JSON.parse(props.value || "{}"), [target.name]: target.value });
  trigger("input");
});"""


class StudyForm:
    def __init__(self, tab: gr.Tab) -> None:
        with gr.Column(visible=False, elem_id="study-form") as self.column:
            gr.HTML(render_template("bias/formats"))
            self.file = gr.File(show_label=False, height=140, elem_id="study-file")
            self._preview = gr.HTML(elem_id="study-preview")
            use_summeval = gr.Checkbox(label="Use SummEval from the Hugging Face Hub instead of a file")
            pair = gr.Dropdown(label="Main model and assistant", filterable=False)
            with gr.Row(visible=False) as custom_models_row:
                names = [gr.Textbox(label=role, placeholder="Hub name or directory") for role in MODEL_ROLES]
                urls = [
                    gr.Textbox(label=f"{role}'s server", placeholder="Optional: http://…/v1")
                    for role in MODEL_ROLES
                ]
            with gr.Row():
                aspects = gr.CheckboxGroup(
                    list(BUILT_IN_RUBRICS), value=[DEFAULT_ASPECT], label="Aspects", min_width=300
                )
                ranges = gr.Textbox(", ".join(DEFAULT_RANGES), label="Ranges")
            rubrics = gr.Textbox(
                label="Rubrics of your own, one a line",
                lines=2,
                placeholder="fluency=the text reads naturally.",
            )
            self.submit_button = gr.Button("Estimate the time", variant="primary", elem_classes="standalone")
        self._columns = gr.HTML(
            html_template="", js_on_load=_COLUMN_RELAY_SCRIPT, elem_classes="hidden-input"
        )
        preview_inputs = [self.file, aspects, rubrics, self._columns]
        # In the order of the parameters of `start_estimate`.
        self.inputs = [*preview_inputs, use_summeval, ranges, pair, *names, *urls]
        bind_event(
            self.file.change,
            self._reset_preview,
            preview_inputs[:-1],
            [self._preview, self._columns],
            trigger_mode="always_last",
        )
        triggers = [aspects.input, rubrics.blur, self._columns.input]
        bind_event(triggers, _render_preview, preview_inputs, [self._preview], trigger_mode="always_last")
        bind_event(tab.select, _populate_pairs, [pair], [pair])
        bind_event(pair.input, _toggle_custom_models, [pair], [custom_models_row])

    def _reset_preview(self, session: Session, *values: Any) -> Updates:
        """Discard the previous file's column selection."""
        return {self._preview: _render_preview(session, *values), self._columns: ""}


def _render_preview(
    session: Session, file: str | None, aspects: list[str], rubric_lines: str, columns_json: str = ""
) -> Any:
    if not file:
        return Markup()
    try:
        names = [aspect.name for aspect in parse_aspects(aspects, _split_lines(rubric_lines))]
        columns = _parse_columns(columns_json, names)
        job = session.start_study_preview(resolve_uploads(session, [file])[0], names, columns)
    except RecountError as error:
        return render_notice(format_error(error), "error")
    job.finished.wait()
    if job.error:
        return render_notice(format_error(job.error), "error")
    if job.result is None:
        # A newer preview cancelled this one.
        return gr.skip()
    labels = FIELD_LABELS | {RATING_PREFIX + name: f"Human {name} rating" for name in names}
    return render_template("bias/preview", preview=job.result, labels=labels, is_modified=bool(columns))


def _split_lines(text: str | None) -> list[str]:
    return [line for line in (text or "").splitlines() if line.strip()]


def _parse_columns(columns_json: str | None, aspect_names: Sequence[str]) -> dict[str, str]:
    """Omit the rating columns of aspects that are no longer selected."""
    try:
        columns = dict(json.loads(columns_json or "{}"))
    except (TypeError, ValueError):
        raise RecountError("The column selection must be a JSON object. Add the file again.") from None
    fields = [*FIELD_LABELS, *(RATING_PREFIX + name for name in aspect_names)]
    return {field: str(columns[field]) for field in fields if field in columns}


def _populate_pairs(session: Session, selected_pair: str | None) -> Any:
    choices = [
        (f"{ModelSpec(main).display_name} with {ModelSpec(assistant).display_name}", name)
        for name, (main, assistant) in session.get_allowed_pairs().items()
    ]
    if session.is_local:
        choices.append(("Other models, local or behind a URL", CUSTOM_PAIR))
    return gr.update(choices=choices, value=selected_pair or choices[0][1])


def _toggle_custom_models(session: Session, pair: str) -> Any:
    return gr.update(visible=pair == CUSTOM_PAIR and session.is_local)


def start_estimate(
    session: Session,
    file: str | None,
    aspects: list[str],
    rubric_lines: str,
    columns_json: str,
    use_summeval: bool,
    ranges: str,
    pair: str,
    *custom_model_fields: str,
) -> None:
    rubrics = _split_lines(rubric_lines)
    if not aspects and not rubrics:
        raise RecountError("Select an aspect, or enter a rubric.")
    models = _resolve_pair(session, pair, custom_model_fields)
    config = build_study_config(models, aspects, rubrics, (ranges or "").replace(",", " ").split())
    if bool(file) == use_summeval:
        raise RecountError("Add a file of texts or select SummEval, but not both.")
    columns = _parse_columns(columns_json, [aspect.name for aspect in config.aspects])
    session.start_estimate(resolve_uploads(session, [file])[0] if file else SUMMEVAL, config, columns)


def _resolve_pair(
    session: Session, pair: str, custom_model_fields: Sequence[str]
) -> tuple[ModelSpec, ModelSpec]:
    if pair == CUSTOM_PAIR and session.is_local:
        return resolve_models(None, *((value or "").strip() for value in custom_model_fields))
    if pair not in (allowed_pairs := session.get_allowed_pairs()):
        raise RecountError("Choose a pair of models from the list.")
    return resolve_models(None, *allowed_pairs[pair])
