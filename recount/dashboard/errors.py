"""Renders a `RecountError` for the page or the API. A hint that the user cannot apply there is omitted."""

import json

from judge.errors import OptionHint, RecountError
from leaderboard.formatting import replace_backticks

_CONTROL_ACTIONS = {
    "rubrics": "enter NAME=CRITERION under “Rubrics of your own”",
    "references": "add the file under “References in a second file”",
    "dataset_config": "fill in “Its configuration”",
    "dataset_split": "fill in “Its split”",
}
_SERVER_VARIABLES = {
    "db": "RECOUNT_DB",
    "llm_model": "RECOUNT_LLM_MODEL",
    "llm_url": "RECOUNT_LLM_URL",
    "port": "GRADIO_SERVER_PORT",
    "trust_remote_code": "RECOUNT_TRUST_REMOTE_CODE=1",
}


def format_error(error: RecountError) -> str:
    return replace_backticks(error.format_message(_format_page_hint))


def to_picklable_error(error: RecountError) -> RecountError:
    """Copy `error` to the base class, since a subclass with other constructor arguments fails to unpickle."""
    return RecountError(error.reason, location=error.location, hints=error.hints)


def get_ignored_field(hint: OptionHint) -> str | None:
    """Return the field that `hint` maps to no column, or None if it is another kind of hint."""
    field, _, column = hint.value.partition("=")
    return field if hint.option == "columns" and field and not column else None


def format_mapping_error(error: RecountError) -> str:
    """Like `format_error`, above the form that maps columns."""

    def format_hint(hint: OptionHint) -> str:
        field = get_ignored_field(hint)
        return f"{hint.purpose}, choose “No column” for {field}." if field else _format_page_hint(hint)

    return replace_backticks(error.format_message(format_hint))


def format_api_hint(hint: OptionHint) -> str:
    if hint.option != "columns":
        return _format_server_hint(hint)
    field, _, column = hint.value.partition("=")
    return f"{hint.purpose}, pass columns={json.dumps({field: column}, ensure_ascii=False)}."


def _format_page_hint(hint: OptionHint) -> str:
    if field := get_ignored_field(hint):
        return f"{hint.purpose}, remove the {field} column from the file."
    if action := _CONTROL_ACTIONS.get(hint.option):
        return f"{hint.purpose}, {action}."
    return _format_server_hint(hint)


def _format_server_hint(hint: OptionHint) -> str:
    variable = _SERVER_VARIABLES.get(hint.option)
    return f"{hint.purpose}, set {variable} on the server." if variable else ""
