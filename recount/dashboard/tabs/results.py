"""The Results tab: the headline, and the Ranking and Why views."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from leaderboard.aggregation import DEFAULT_AGGREGATION
from leaderboard.audit import ReferenceAction
from leaderboard.ranking.pairwise import compare_models
from leaderboard.ranking.table import get_judging_method
from leaderboard.report import html
from recount.dashboard import links
from recount.dashboard.components import (
    Updates,
    bind_raw_event,
    create_click_relay,
    create_hidden_textbox,
    create_tab,
    request_refresh,
)
from recount.dashboard.selection import Selection, View, load_selection
from recount.dashboard.session import Session
from recount.dashboard.tabs import review
from recount.dashboard.tabs.answers import build_answers_view
from recount.dashboard.tabs.audits import AuditSelector
from recount.dashboard.tabs.downloads import build_download_view
from recount.dashboard.tabs.results_controls import ResultsControls

WHY_RENDERERS = {
    "Causes": lambda selection: html.render_causes(selection.diff),
    "Task by task": lambda selection: html.render_task_heat_map(selection.diff),
    "No answer": lambda selection: html.render_no_answers(selection.diff),
    "Suspect references": lambda selection: html.render_suspect_references(
        selection.audit, selection.diff, editable=not selection.is_bundled
    ),
}
HEAD_TO_HEAD = "Head to head"


class ResultsTab:
    """One event renders both the headline and the open view, so they always show the same selection."""

    def __init__(self, selector: AuditSelector, refresh_token: gr.Textbox, model_clicks: gr.HTML) -> None:
        self._selector = selector
        self._view_name = create_hidden_textbox(links.DEFAULT_VIEW)
        # The query string that describes the rendered selection.
        self._address = create_hidden_textbox()
        with gr.Column(visible=False, elem_id="results") as self._body:
            self._headline = gr.HTML(elem_id="headline")
            self._controls = ResultsControls()
            self._views = self._build_views(refresh_token, model_clicks)
        self._bind_events(refresh_token)

    def _build_views(self, refresh_token: gr.Textbox, model_clicks: gr.HTML) -> dict[str, View]:
        views, selector = {}, self._selector
        with gr.Tabs(elem_id="views", overflow_behavior="wrap") as self._view_tabs:
            with self._create_view_tab(links.DEFAULT_VIEW) as tab:
                views[tab.id] = _build_ranking_view()
            with self._create_view_tab("Why") as tab:
                views[tab.id] = _build_why_view()
                self._bind_reference_edits(refresh_token)
            with self._create_view_tab("Answers") as tab:
                views[tab.id] = build_answers_view(
                    self._view_tabs, tab, selector.dropdown, refresh_token, model_clicks
                )
            with self._create_view_tab(review.VIEW_NAME) as tab:
                views[tab.id] = review.ReviewView(self._view_name, selector, refresh_token).view
            with self._create_view_tab("Download") as tab:
                views[tab.id] = build_download_view()
        return views

    def _bind_reference_edits(self, refresh_token: gr.Textbox) -> None:
        clicks, dropdown = create_click_relay("reference"), self._selector.dropdown

        def edit_reference(session: Session, values: Mapping[Any, Any]) -> Updates:
            answer_id, action = values[clicks].split()
            editor = session.open_audit(values[dropdown]).references
            if action == "restore":
                editor.restore_reference(int(answer_id))
            elif selection := load_selection(session, values[dropdown], self._controls.get_values(values)):
                method = get_judging_method(selection.baseline, selection.method)
                editor.edit_reference(int(answer_id), ReferenceAction(action), method, selection.threshold)
            return request_refresh(refresh_token)

        inputs = {clicks, dropdown, *self._controls.inputs}
        bind_raw_event(clicks.input, edit_reference, inputs, [refresh_token], trigger_mode="multiple")

    def _create_view_tab(self, name: str) -> gr.Tab:
        tab = create_tab(name)
        tab.select(None, None, self._view_name, js=f"() => {name!r}")
        return tab

    def _bind_events(self, refresh_token: gr.Textbox) -> None:
        view_inputs = [component for view in self._views.values() for component in view.inputs]
        view_outputs = [component for view in self._views.values() for component in view.outputs]
        selector, controls = self._selector, self._controls
        inputs = [self._view_name, selector.dropdown, *controls.inputs, *view_inputs]
        outputs = [self._body, self._headline, self._address, self._view_tabs, self._view_name]
        bind_raw_event(
            # Not `input`, which a dropdown fires twice per selection.
            [component.change for component in (*inputs, selector.version_token, refresh_token)],
            self._render_results,
            {*inputs, controls.state, selector.link},
            [*outputs, controls.state, *controls.inputs, *view_outputs],
            trigger_mode="always_last",
        )
        script = f"(query) => recount.setQuery(query, {list(links.LINK_PARAMETERS)})"
        self._address.change(None, self._address, js=script)

    def _render_results(self, session: Session, values: Mapping[Any, Any]) -> Updates:
        controls, key, view_name = self._controls, values[self._selector.dropdown], values[self._view_name]
        selection = load_selection(session, key, controls.get_values(values))
        if selection is None:
            return {
                self._body: gr.update(visible=False),
                self._address: links.build_link(key),
                controls.state: "{}",
            }
        link = links.parse_link(values[self._selector.link])
        if not controls.is_populated(values) and link[links.AUDIT_PARAMETER] == key:
            selection = links.apply_link(selection, link)
            updates = controls.populate_controls(selection)
            if link.get(links.VIEW_PARAMETER) in self._views:
                view_name = link[links.VIEW_PARAMETER]
                updates |= {self._view_name: view_name, self._view_tabs: gr.update(selected=view_name)}
        else:
            selection, updates = controls.update_controls(selection, values)
        updates |= {
            self._body: gr.update(visible=True),
            self._headline: html.render_headline(selection.diff),
            self._address: links.build_link(key, selection, view_name),
        }
        if view := self._views.get(view_name):
            rendered = view.render(selection, *(values[component] for component in view.inputs))
            updates.update(zip(view.outputs, rendered, strict=True))
        return updates


def _build_ranking_view() -> View:
    ranking = gr.HTML(elem_id="ranking")
    with gr.Accordion("Every method's scores, with intervals", open=False):
        scores = gr.HTML(elem_id="scores")
    return View([], [ranking, scores], _render_ranking)


def _render_ranking(selection: Selection) -> tuple[str, str]:
    return html.render_ranking_diff(selection.diff), html.render_score_table(selection.diff)


def _build_why_view() -> View:
    section = gr.Radio([*WHY_RENDERERS, HEAD_TO_HEAD], value="Causes", label="Look at", container=False)
    with gr.Row(visible=False) as model_row:
        models = [gr.Dropdown(label="First model"), gr.Dropdown(label="Second model")]
    return View([section, *models], [gr.HTML(elem_id="why"), model_row, *models], _render_why)


def _render_why(
    selection: Selection, section: str, first_model: str | None, second_model: str | None
) -> tuple[Any, ...]:
    hidden_dropdowns = gr.update(visible=False), gr.skip(), gr.skip()
    if section != HEAD_TO_HEAD:
        return WHY_RENDERERS[section](selection), *hidden_dropdowns
    models = [row.model for row in selection.diff.rows]
    if len(models) < 2:
        return html.render_section(text="A head-to-head requires two ranked models."), *hidden_dropdowns
    first_model = first_model if first_model in models else models[0]
    other_models = [model for model in models if model != first_model]
    second_model = second_model if second_model in other_models else other_models[0]
    result = compare_models(
        selection.table, first_model, second_model, selection.method, selection.task, selection.threshold
    )
    note = "This test averages repeated samples and weights the tasks equally."
    notes = [note] * (selection.aggregation != DEFAULT_AGGREGATION)
    return (
        html.render_pairwise_result(result) + html.render_section(notes=notes),
        gr.update(visible=True),
        gr.update(choices=models, value=first_model),
        gr.update(choices=other_models, value=second_model),
    )
