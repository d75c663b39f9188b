"""The Review view, which labels the answers of the review queue."""

from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr

from judge.errors import RecountError
from leaderboard.aggregation import DEFAULT_AGGREGATION
from leaderboard.example import store_example
from leaderboard.formatting import format_count
from leaderboard.ranking.correction import check_judge
from leaderboard.report.answer_card import render_answer_card
from leaderboard.report.html import render_judge_check
from recount.dashboard.bundled import BUNDLED_NAMES
from recount.dashboard.components import (
    Updates,
    bind_raw_event,
    create_hidden_textbox,
    render_notice,
    render_template,
    request_refresh,
)
from recount.dashboard.selection import Selection, View
from recount.dashboard.session import Session
from recount.dashboard.tabs.audits import AuditSelector

VIEW_NAME = "Review"
BUNDLED_NOTICE = "Here you label the answers that affect the ranking most. Bundled audits are read-only."


class ReviewView:
    def __init__(self, view_name: gr.Textbox, selector: AuditSelector, refresh_token: gr.Textbox) -> None:
        """`view_name` holds the name of the open view."""
        self._selector, self._refresh_token = selector, refresh_token
        with gr.Column(visible=False) as bundled_column:
            gr.HTML(render_notice(BUNDLED_NOTICE))
            copy_button = gr.Button(
                "Make my own copy of the example", variant="primary", elem_classes="standalone"
            )
        with gr.Column(visible=False, elem_id="review") as review_column:
            with gr.Row(elem_id="review-bar"):
                self._status = gr.HTML(elem_id="review-status")
                # page.js maps each keyboard shortcut to the button with id `key-<letter>`.
                correct_button, incorrect_button, undo_button = (
                    gr.Button(label, elem_id=f"key-{label[0].lower()}", scale=0, min_width=96)
                    for label in ("Correct", "Incorrect", "Undo")
                )
            progress = gr.HTML(elem_id="review-progress")
            self._share = gr.Checkbox(True, container=False, visible=False, elem_id="review-share")
            self._card = gr.HTML(elem_id="review-card")
        judge_check = gr.HTML(elem_id="corrected")
        self._answer_id = create_hidden_textbox()
        self.view = View([], [bundled_column, review_column, progress, judge_check], _render_review)

        dropdown, outputs = selector.dropdown, [self._status, self._share, self._card, self._answer_id]
        triggers = [view_name.change, dropdown.change, selector.version_token.change]
        bind_raw_event(triggers, self._open_view, [dropdown, view_name], outputs, trigger_mode="always_last")
        for button, correct in ((correct_button, True), (incorrect_button, False)):
            handler, inputs = partial(self._set_label, correct=correct), [self._answer_id, self._share]
            bind_raw_event(button.click, handler, [dropdown, *inputs], [*outputs, refresh_token])
        bind_raw_event(undo_button.click, self._undo_label, [dropdown], [*outputs, refresh_token])
        bind_raw_event(copy_button.click, self._copy_example, [], selector.outputs)

    def _open_view(self, session: Session, key: str, view_name: str) -> Updates:
        if key in BUNDLED_NAMES or view_name != VIEW_NAME:
            return {self._card: "", self._answer_id: ""}
        return self._show_next_answer(session, key)

    def _show_next_answer(self, session: Session, key: str) -> Updates:
        audit = session.open_audit(key)
        item = audit.get_next_review_item()
        equivalent_count = len(item.equivalent_ids) if item else 0
        share_label = f"Also label {format_count(equivalent_count, 'other output')} with the same answer"
        return {
            self._status: render_template("review_status", counts=audit.count_labels(), is_done=item is None),
            self._share: gr.update(value=True, label=share_label, visible=equivalent_count > 0),
            self._card: render_answer_card(item.answer, {}) if item else "",
            self._answer_id: str(item.answer_id) if item else "",
        }

    def _set_label(
        self, session: Session, key: str, displayed_id: str, is_shared: bool | None, *, correct: bool
    ) -> Updates:
        audit = session.open_audit(key)
        item = audit.get_next_review_item()
        # A repeated key press or another window may have labelled the displayed answer already.
        if item and str(item.answer_id) == displayed_id:
            audit.set_review_label(item._replace(equivalent_ids=()) if is_shared is False else item, correct)
        return self._show_next_answer(session, key) | request_refresh(self._refresh_token)

    def _undo_label(self, session: Session, key: str) -> Updates:
        if session.open_audit(key).undo_label() is None:
            raise RecountError(
                "There is no label from Review to undo. Labels set in Answers are cleared there."
            )
        return self._show_next_answer(session, key) | request_refresh(self._refresh_token)

    def _copy_example(self, session: Session) -> Updates:
        audit = store_example(session.workspace, "My copy of the example")
        return self._selector.select_audit(session, audit.id)


def _render_review(selection: Selection) -> tuple[Any, ...]:
    diff = selection.diff
    if selection.is_bundled and not diff.label_count:
        return gr.update(visible=True), gr.update(visible=False), "", ""
    check = check_judge(
        selection.table, diff.method, diff.task, diff.threshold, selection.random_labels, diff.baseline
    )
    if selection.aggregation != DEFAULT_AGGREGATION:
        # The corrected scores are means over equally weighted tasks.
        check = replace(check, rows=())
    return (
        gr.update(visible=selection.is_bundled),
        gr.update(visible=not selection.is_bundled),
        render_template("review_progress", diff=diff, has_estimate=bool(check.rows)),
        render_judge_check(check, diff),
    )
