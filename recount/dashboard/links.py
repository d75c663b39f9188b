"""Converts between a selection and the query string of the page's address."""

from contextlib import suppress
from urllib.parse import parse_qsl, urlencode

from judge.errors import RecountError
from recount.dashboard.bundled import DEFAULT_KEY
from recount.dashboard.selection import PARAMETERS, Selection, load_selection

AUDIT_PARAMETER = "audit"
# Gradio uses `view` for its API page.
VIEW_PARAMETER = "tab"
DEFAULT_VIEW = "Ranking"
LINK_PARAMETERS = (AUDIT_PARAMETER, *PARAMETERS, VIEW_PARAMETER)


def parse_link(query: str | None) -> dict[str, str]:
    return {AUDIT_PARAMETER: DEFAULT_KEY} | dict(parse_qsl((query or "").removeprefix("?")))


def build_link(key: str, selection: Selection | None = None, view_name: str = DEFAULT_VIEW) -> str:
    """Defaults are omitted, because the default methods change as scoring proceeds."""
    values = {AUDIT_PARAMETER: key}
    if selection and (default := load_selection(selection.session, key)):
        changed = {name for name in PARAMETERS if selection.parameters[name] != default.parameters[name]}
        if changed & (method_names := {"baseline", "method"}):
            changed |= method_names
        values |= {name: value for name, value in selection.parameters.items() if name in changed}
    return urlencode(values | ({VIEW_PARAMETER: view_name} if view_name != DEFAULT_VIEW else {}))


def apply_link(selection: Selection, link: dict[str, str]) -> Selection:
    """Return the selection that `link` describes. An invalid threshold is replaced by the default."""
    with suppress(RecountError):
        return load_selection(selection.session, selection.key, link) or selection
    return load_selection(selection.session, selection.key, link | {"threshold": None}) or selection
