"""Renders, parses and applies the New audit tab's form for names, removals and regex presets."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from judge.errors import RecountError
from judge.markers import PRESETS, Markers, merge_markers
from judge.types import Answer
from leaderboard.audit import Audit
from leaderboard.audit.inspection import find_matching_tasks
from leaderboard.readers.identity import TaskNameResolver
from recount.dashboard.components import FormData, render_template
from recount.dashboard.workers import PLACEHOLDER_PATTERN

MAX_SAMPLE_CANDIDATES = 50


@dataclass(frozen=True)
class ModelEdit:
    name: str
    is_removed: bool = False


@dataclass(frozen=True)
class TaskEdit:
    name: str
    # The value of the preset dropdown, which is empty if unchanged.
    marker: str = ""
    pattern: str = ""
    # "=NAME" for a task of the target audit, "=" for a new task, and empty if the choice was not offered.
    match: str = ""

    @property
    def final_name(self) -> str:
        return self.match[1:] or self.name.strip()


@dataclass(frozen=True)
class DraftEdits:
    """The form's values, keyed by the stored names so that they also apply after the files are read again."""

    models: Mapping[str, ModelEdit] = field(default_factory=dict)
    tasks: Mapping[str, TaskEdit] = field(default_factory=dict)

    @classmethod
    def from_form(cls, form: FormData) -> Self:
        def zip_fields(*names: str) -> zip:
            return zip(*(form.get(name, ()) for name in names), strict=True)

        removals = form.get("removal", ())
        return cls(
            {key: ModelEdit(name, key in removals) for key, name in zip_fields("model_key", "model")},
            {
                key: TaskEdit(*values)
                for key, *values in zip_fields("task_key", "task", "marker", "pattern", "match")
            },
        )

    def merge_form(self, form: FormData) -> "DraftEdits":
        edits = self.from_form(form)
        return DraftEdits({**self.models, **edits.models}, {**self.tasks, **edits.tasks})

    def drop_placeholders(self) -> "DraftEdits":
        """Placeholders are numbered by position, so they can identify other files after a removal."""
        return DraftEdits(
            {key: edit for key, edit in self.models.items() if not PLACEHOLDER_PATTERN.search(key)},
            {key: edit for key, edit in self.tasks.items() if not PLACEHOLDER_PATTERN.search(key)},
        )

    def rekey_tasks(self) -> "DraftEdits":
        """Return the edits that remain after `apply_draft_edits` has stored the names."""
        tasks = {
            edit.final_name: TaskEdit(edit.final_name, edit.marker, edit.pattern, edit.match)
            for edit in self.tasks.values()
        }
        return DraftEdits(tasks=tasks)


def render_draft_form(audit: Audit, target: Audit | None, edits: DraftEdits) -> str:
    """Render the form for `audit`, to be merged into `target` if set."""
    info, target_info = audit.info(), target and target.info()
    model_counts, task_counts = Counter[str](), Counter[str]()
    for count in info.counts:
        model_counts[count.model] += count.answers
        task_counts[count.task] += count.answers
    target_tasks = target_info.tasks if target_info else ()
    resolver = TaskNameResolver(target_tasks)
    new_tasks = [task for task in info.tasks if target and resolver.resolve_name(task) not in target_tasks]
    matches = find_matching_tasks(audit, target) if target and new_tasks else {}
    model_samples = _select_sample_answers(audit, "model", info.models)
    task_samples = _select_sample_answers(audit, "task", info.tasks)
    return render_template(
        "draft",
        info=info,
        target=target_info,
        model_counts=model_counts,
        task_counts=task_counts,
        kinds=audit.count_question_kinds(),
        presets=PRESETS,
        model_edits={name: ModelEdit("" if name in model_samples else name) for name in info.models}
        | dict(edits.models),
        task_edits={name: TaskEdit("" if name in task_samples else name) for name in info.tasks}
        | dict(edits.tasks),
        suggested_matches={task: matches.get(task, "") for task in new_tasks},
        model_samples=model_samples,
        task_samples=task_samples,
    )


def _select_sample_answers(audit: Audit, field: str, names: Sequence[str]) -> dict[str, Answer]:
    """Return an answer for each placeholder in `names`, the values of `field` ("model" or "task").

    The answers are those at the row index where the files' outputs differ most.
    """
    if not (placeholders := list(filter(PLACEHOLDER_PATTERN.search, names))):
        return {}
    table = audit.table()
    candidates = table[table[field].isin(placeholders)].groupby(field).head(MAX_SAMPLE_CANDIDATES)
    answers_by_name = defaultdict(list)
    for judged_answer in audit.answers(candidates["answer_id"].tolist()):
        answers_by_name[getattr(judged_answer.answer, field)].append(judged_answer.answer)
    rows = zip(*answers_by_name.values(), strict=False)
    most_distinct_row = max(rows, key=lambda row: len({answer.output for answer in row}))
    return dict(zip(answers_by_name, most_distinct_row, strict=True))


def apply_draft_edits(audit: Audit, edits: DraftEdits, revision: str) -> dict[str, Markers]:
    """Store `edits`, and return the selected markers by task. `revision` is that of the rendered form."""
    info = audit.info()
    if revision != str(info.revision):
        raise RecountError(
            "The audit changed after this form was displayed. Check the form and run it again."
        )
    # A browser normalizes line breaks in a field's value, so the edits are matched by index.
    models = dict(zip(info.models, edits.models.values(), strict=True))
    removed = [model for model, edit in models.items() if edit.is_removed]
    kept_tasks = {count.task for count in info.counts if count.model not in removed}
    all_tasks = zip(info.tasks, edits.tasks.values(), strict=True)
    tasks = {task: edit for task, edit in all_tasks if task in kept_tasks}
    model_names = {model: edit.name for model, edit in models.items() if not edit.is_removed}
    task_names = {task: edit.final_name for task, edit in tasks.items()}
    renames = [*model_names.items(), *task_names.items()]
    if blank_name_keys := [old_name for old_name, new_name in renames if not new_name.strip()]:
        raise RecountError(f"Enter a name for: {', '.join(blank_name_keys)}.")
    markers = {
        edit.final_name: _parse_markers(edit.marker, edit.pattern) for edit in tasks.values() if edit.marker
    }
    if removed:
        audit.remove_models(*removed)
    if any(old_name != new_name for old_name, new_name in renames):
        audit.rename_models_and_tasks(model_names, task_names)
    # This must follow the renaming, which resets the markers of merged tasks.
    audit.set_markers(markers)
    return markers


def merge_into_target(target: Audit, draft: Audit, selected_markers: Mapping[str, Markers]) -> None:
    """Move `draft` into `target`. A task in both adds `selected_markers` to its existing markers."""
    target_markers = target.info().markers
    merged_markers = {
        task: merge_markers(target_markers[task], markers)
        for task, markers in selected_markers.items()
        if task in target_markers
    }
    target.merge_draft(draft)
    target.set_markers(merged_markers)


def _parse_markers(marker: str, pattern: str) -> Markers:
    if marker == "pattern":
        if not pattern:
            raise RecountError("The pattern is empty. Enter one, or choose a preset.")
        return Markers(pattern=pattern)
    return Markers() if marker == "whole" else Markers((marker,))
