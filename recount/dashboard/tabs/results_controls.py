"""The controls that the views of the Results tab share."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gradio as gr

from judge.types import DEFAULT_THRESHOLD
from leaderboard.aggregation import EQUAL_WEIGHTS, MAJORITY, MEAN, SIZE_WEIGHTS
from leaderboard.ranking.label_samples import has_partial_file_labels
from leaderboard.ranking.table import get_default_methods, get_methods
from recount.dashboard.components import Updates, create_hidden_textbox
from recount.dashboard.selection import PARAMETERS, Selection, list_sample_reductions, load_selection

# Task and column names are stripped, so this value cannot collide with one.
NO_VALUE = " "
SAMPLE_LABELS = {MEAN: "Mean", MAJORITY: "Majority vote"}
WEIGHT_CHOICES = [("Equal", EQUAL_WEIGHTS), ("By size", SIZE_WEIGHTS)]
# page.css shows it only on a narrow screen, where it expands the controls and the headline's details.
TOGGLE_HTML = '<details class="expander"><summary>Details, methods and task</summary></details>'


class ResultsControls:
    def __init__(self) -> None:
        # The JSON of `_build_state` when the controls were last populated.
        self.state = create_hidden_textbox("{}")
        gr.HTML(TOGGLE_HTML, elem_id="controls-toggle")
        with gr.Row(elem_id="controls"):
            controls = {
                name: gr.Dropdown(
                    label=label, filterable=False, min_width=120, visible=name in PARAMETERS[:3]
                )
                for name, label in (
                    ("baseline", "Before"),
                    ("method", "After"),
                    ("task", "Task"),
                    ("samples", "Repeated samples"),
                    ("group_by", "Group by"),
                    ("weights", "Weights"),
                )
            }
            controls["threshold"] = gr.Slider(
                0.01, 0.99, DEFAULT_THRESHOLD, step=0.01, label="Judge's threshold", min_width=180, buttons=[]
            )
        controls["random_labels"] = gr.Checkbox(
            label="The file's labels are a random sample", container=False, visible=False
        )
        self._controls = controls
        self.inputs = list(controls.values())

    def get_values(self, values: Mapping[Any, Any]) -> dict[str, Any]:
        """Convert an event's values by component to the argument of `load_selection`."""
        return {name: values[control] for name, control in self._controls.items()}

    def is_populated(self, values: Mapping[Any, Any]) -> bool:
        return bool(json.loads(values[self.state]))

    def update_controls(self, selection: Selection, values: Mapping[Any, Any]) -> tuple[Selection, Updates]:
        """Populate the controls if the audit has changed, and return the selection that they then show."""
        state, previous_state = _build_state(selection), json.loads(values[self.state])
        if state == previous_state:
            return selection, {}
        if previous_state.get("key") != selection.key:
            kept_values = {"threshold": selection.threshold}
            selection = load_selection(selection.session, selection.key, kept_values) or selection
        elif previous_state["defaults"] == [values[self._controls[name]] for name in ("baseline", "method")]:
            # The default methods change as scoring proceeds. Follow them unless the user selected others.
            baseline, method = state["defaults"]
            selection = replace(selection, baseline=baseline, method=method)
        return selection, self.populate_controls(selection)

    def populate_controls(self, selection: Selection) -> Updates:
        methods = [method.value for method in get_methods(selection.table)]
        tasks, columns = selection.info.tasks, selection.choices.group_columns
        reductions = list_sample_reductions(selection.choices.sample_count)
        properties: dict[str, dict[str, Any]] = {
            "baseline": {"choices": methods},
            "method": {"choices": methods},
            "task": {"choices": [("All tasks", NO_VALUE), *((task, task) for task in tasks)]},
            "threshold": {},
            "random_labels": {"visible": has_partial_file_labels(selection.table)},
            "samples": {
                "choices": [(SAMPLE_LABELS.get(name, name), name) for name in reductions],
                "visible": len(reductions) > 1,
            },
            "group_by": {
                "choices": [("Task", NO_VALUE), *((column, column) for column in columns)],
                "visible": bool(columns),
            },
            "weights": {"choices": WEIGHT_CHOICES, "visible": len(tasks) > 1 or bool(columns)},
        }
        return {self.state: json.dumps(_build_state(selection))} | {
            self._controls[name]: gr.update(value=NO_VALUE if value is None else value, **properties[name])
            for name, value in selection.parameters.items()
        }


def _build_state(selection: Selection) -> dict[str, Any]:
    """Return the values that determine the controls' choices and defaults."""
    return {
        "key": selection.key,
        "defaults": list(get_default_methods(selection.table)),
        "methods": list(get_methods(selection.table)),
        "tasks": list(selection.info.tasks),
        "aggregations": [selection.choices.sample_count, *selection.choices.group_columns],
    }
