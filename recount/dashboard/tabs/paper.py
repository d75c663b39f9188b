"""The tab with the published results of the BERT-as-a-Judge paper."""

from typing import Any

import gradio as gr

from leaderboard.paper import results as paper
from recount.dashboard.components import bind_raw_event
from recount.dashboard.session import Session

ALL_TASKS = "All tasks"


def build_paper_tab(tab: gr.Tab) -> None:
    gr.HTML(paper.CITATION_HTML)
    headline = gr.HTML(elem_id="paper-headline")
    case = gr.HTML(elem_id="paper-case")
    with gr.Row():
        choices = [(label, name) for name, label in paper.FAMILIES.items()]
        family = gr.Radio(
            choices, value=paper.DEFAULT_FAMILY, label="Family of tasks", scale=2, min_width=320
        )
        task = gr.Dropdown([ALL_TASKS], label="Task of the paper", filterable=False)
    shifts = gr.HTML(elem_id="paper-shifts")
    with gr.Accordion("Points regained, by cause", open=False):
        causes = gr.HTML(elem_id="paper-causes")
    with gr.Accordion("Task by task", open=False):
        heat_map = gr.HTML(elem_id="paper-heat-map")
    triggers = [tab.select, family.input, task.input]
    outputs = [task, headline, case, shifts, causes, heat_map]
    bind_raw_event(triggers, _render_results, [family, task], outputs, trigger_mode="always_last")


def _render_results(_session: Session, family: str, task: str) -> tuple[Any, ...]:
    tasks = paper.list_tasks(family)
    selected_task = task if task in tasks else None
    results = paper.load_paper_results(family, selected_task)
    return (
        gr.update(choices=[ALL_TASKS, *tasks], value=selected_task or ALL_TASKS),
        paper.render_headline(results),
        paper.render_case(results),
        paper.render_shifts(results),
        paper.render_causes(results),
        paper.render_task_heat_map(results),
    )
