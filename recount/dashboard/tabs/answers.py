"""The Answers view, which searches the open audit and corrects single verdicts."""

from typing import Any

import gradio as gr

from leaderboard.audit import AnswerFilter, Flip
from leaderboard.ranking.types import ANSWER_CAUSES
from leaderboard.report.html import render_answer_cards
from recount.dashboard.components import (
    Updates,
    bind_raw_event,
    create_click_relay,
    render_template,
    request_refresh,
)
from recount.dashboard.selection import Selection, View
from recount.dashboard.session import Session

PAGE_SIZE = 10
# Model names are stripped, so this value cannot collide with one.
ALL_MODELS_CHOICE = ("All models", " ")
FLIP_FILTERS = {
    "Flipped": Flip.EITHER,
    "Gained credit": Flip.GAINED,
    "Lost credit": Flip.LOST,
    "All answers": None,
}
CAUSE_FILTERS = {"Any cause": None} | {cause.label: cause for cause in ANSWER_CAUSES}
UNCERTAIN_CHOICE = "Uncertain"
CONFIDENCE_FILTERS = {
    "Any confidence": (0.5, 1.0),
    UNCERTAIN_CHOICE: (0.5, 1.0),
    "Under 90%": (0.5, 0.9),
    "Over 90%": (0.9, 1.0),
}


def build_answers_view(
    tabs: gr.Tabs, tab: gr.Tab, audit_dropdown: gr.Dropdown, refresh_token: gr.Textbox, model_clicks: gr.HTML
) -> View:
    with gr.Row(elem_id="filters"):
        model = gr.Dropdown([ALL_MODELS_CHOICE], label="Model", container=False, scale=2, elem_id="model")
        dropdowns = [
            gr.Dropdown(list(choices), label=label, container=False, filterable=False, min_width=140)
            for label, choices in (
                ("Show", FLIP_FILTERS),
                ("Cause", CAUSE_FILTERS),
                ("Confidence", CONFIDENCE_FILTERS),
            )
        ]
        search = gr.Textbox(label="Search", placeholder="Search", container=False, max_lines=1, min_width=140)
    answer_list = gr.HTML(elem_id="answers")
    page_clicks, label_clicks = create_click_relay("page"), create_click_relay("label")
    filters = [model, *dropdowns, search]

    def show_model_flips(_session: Session, model_name: str) -> Updates:
        return {
            **{dropdown: dropdown.value for dropdown in dropdowns},
            search: "",
            model: gr.update(choices=[model_name], value=model_name),
            tabs: gr.update(selected=tab.id),
            **request_refresh(refresh_token),
        }

    def set_label(session: Session, key: str, label_click: str) -> Updates:
        answer_id, action = label_click.split()
        audit = session.open_audit(key)
        if action == "clear":
            audit.clear_correction(int(answer_id))
        else:
            audit.set_label(int(answer_id), action == "correct")
        return request_refresh(refresh_token)

    bind_raw_event(model_clicks.input, show_model_flips, [model_clicks], [*filters, tabs, refresh_token])
    bind_raw_event(
        label_clicks.input,
        set_label,
        [audit_dropdown, label_clicks],
        [refresh_token],
        trigger_mode="multiple",
    )
    return View([*filters, page_clicks], [answer_list, model], _render_answers)


def _render_answers(
    selection: Selection,
    model: str,
    flip: str,
    cause: str,
    confidence: str,
    text: str,
    page_click: str | None,
) -> tuple[Any, ...]:
    models = selection.info.models
    answer_filter = AnswerFilter(
        baseline=selection.baseline,
        method=selection.method,
        threshold=selection.threshold,
        model=model if model in models else None,
        task=selection.task,
        flip=FLIP_FILTERS[flip],
        cause=CAUSE_FILTERS[cause],
        confidence=CONFIDENCE_FILTERS[confidence],
        text=text or "",
        uncertain_only=confidence == UNCERTAIN_CHOICE,
    )
    # A clicked offset applies only to the search that rendered its button.
    search_id = str(hash((selection.key, answer_filter)))
    clicked_search_id, _, clicked_offset = (page_click or "").partition(" ")
    offset = int(clicked_offset) if clicked_search_id == search_id else 0
    page = selection.audit.search(answer_filter, offset, PAGE_SIZE)
    answer_list = render_template(
        "answers",
        page=page,
        answer_filter=answer_filter,
        cards=render_answer_cards(selection.audit, page.answers, selection.diff),
        offset=offset,
        page_size=PAGE_SIZE,
        search_id=search_id,
        corrected_ids=selection.audit.get_corrected_answer_ids(),
        can_label=not selection.is_bundled,
    )
    choices = [ALL_MODELS_CHOICE, *((name, name) for name in models)]
    return answer_list, gr.update(choices=choices, value=answer_filter.model or ALL_MODELS_CHOICE[1])
