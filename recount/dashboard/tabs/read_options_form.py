"""Renders and parses the New audit tab's form for `ReadOptions`, which has a column mapping per table."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from judge.errors import RecountError
from judge.types import ANSWER_KINDS
from leaderboard.formatting import format_list
from leaderboard.readers import FIELDS, ReadOptions, parse_tolerance_option
from leaderboard.readers.errors import TablePreview
from recount.dashboard.components import FormData, render_template
from recount.dashboard.errors import format_error, format_mapping_error, get_ignored_field
from recount.dashboard.workers import Draft, ReadResult

# The other tables are mapped through a listed one with the same columns.
MAX_LISTED_TABLES = 40


def render_options_form(result: ReadResult, options: ReadOptions) -> str:
    """Render the form for the `ReadOptions` that `result` requires or supports."""
    error = None if isinstance(result, Draft) else result.error
    previews = list(result.tables.items())

    def requires_mapping(label: str, preview: TablePreview) -> bool:
        if (
            error
            and any(hint.option == "columns" for hint in error.hints)
            and error.location.startswith(label)
        ):
            return True
        # A single record is usually a file of settings or totals.
        return not preview.is_complete and len(preview.rows) > 1

    required_labels = {label for label, preview in previews if requires_mapping(label, preview)}
    header_counts = Counter(preview.column_names for _, preview in previews)
    # A table that is the first with its columns is listed even if many others precede it.
    first_labels = set({preview.column_names: label for label, preview in reversed(previews)}.values())
    indexes = sorted(
        range(len(previews)),
        key=lambda index: (previews[index][0] not in first_labels, previews[index][0] not in required_labels),
    )
    return render_template(
        "read_options",
        draft=None if error else result,
        message=error and (format_mapping_error(error) if previews else format_error(error)),
        requires_index_base=error and any(hint.option == "index_base" for hint in error.hints),
        tables=[(index, *previews[index]) for index in sorted(indexes[:MAX_LISTED_TABLES])],
        table_count=len(previews),
        required_labels=required_labels,
        expanded_labels=required_labels & first_labels or required_labels,
        header_counts=header_counts,
        fields=FIELDS,
        show_all_fields=error and any(map(get_ignored_field, error.hints)),
        options=options,
        kinds=list(ANSWER_KINDS),
    )


def parse_options_form(
    form: FormData, options: ReadOptions, tables: Mapping[str, TablePreview]
) -> ReadOptions:
    """Return `options` updated with the values in `form`, which was rendered for `tables`."""
    values = {name: field_values[0] for name, field_values in form.items() if field_values}
    file_columns = dict(options.file_columns)
    for label, changes in _parse_column_changes(form, tables).items():
        _validate_distinct_columns(label, {**tables[label].mapped_columns, **changes})
        file_columns[label] = {**file_columns.get(label, {}), **changes}
    return replace(
        options,
        file_columns=file_columns,
        metric=values.get("metric", options.metric),
        filter=values.get("filter", options.filter),
        kind=ANSWER_KINDS.get(values.get("kind", options.kind or "")),
        tolerance=parse_tolerance_option(values.get("default_tolerance", str(options.tolerance or ""))),
        index_base={"0": 0, "1": 1}.get(values.get("index_base", ""), options.index_base),
    )


def has_column_changes(form: FormData) -> bool:
    return any(any(form.get(f"{field}_column", ())) for field in FIELDS)


def _parse_column_changes(form: FormData, tables: Mapping[str, TablePreview]) -> dict[str, dict[str, str]]:
    """Return the changed columns by label and field. A table's own changes override shared ones."""
    labels = {str(index): label for index, label in enumerate(tables)}
    own_changes: dict[str, dict[str, str]] = {}
    shared_changes: dict[Sequence[str], dict[str, str]] = defaultdict(dict)
    for position, index in enumerate(form.get("table", ())):
        if index not in labels:
            raise RecountError("The files changed after this form was displayed. Add them again.")
        # A column is sent as "=NAME". "=" selects no column, and an empty value leaves the field unchanged.
        values = {field: form[f"{field}_column"][position] for field in FIELDS}
        own_changes[labels[index]] = changes = {field: value[1:] for field, value in values.items() if value}
        if index in form.get("shared_table", ()):
            shared_changes[tables[labels[index]].column_names] |= changes
    return {
        label: changes
        for label, preview in tables.items()
        if (changes := shared_changes[preview.column_names] | own_changes.get(label, {}))
    }


def _validate_distinct_columns(label: str, columns: Mapping[str, str]) -> None:
    for column, count in Counter(filter(None, columns.values())).items():
        if count > 1:
            fields = format_list([field for field in FIELDS if columns.get(field) == column])
            raise RecountError(
                f"the column `{column}` is chosen for {fields}. A column can fill only one field.",
                location=label,
            )
