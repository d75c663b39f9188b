"""Event binding, template rendering and the controls that several tabs use."""

import html
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, Literal

import gradio as gr
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from judge.errors import OptionHint, RecountError
from judge.methods import JUDGED_METHODS, LLM_METHODS, Method
from leaderboard.formatting import format_count, format_duration, replace_backticks
from leaderboard.progress import Progress
from recount.dashboard.errors import format_error
from recount.dashboard.settings import ServerSettings

# New values by component. A handler returns this to change only some of its outputs.
type Updates = dict[Any, Any]
# The values of each field name of an HTML form, in document order.
type FormData = Mapping[str, Sequence[str]]

JOB_POLL_SECONDS = 0.5

_TEMPLATES = Environment(
    loader=PackageLoader("recount.dashboard"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= {
    "format_number": "{:,}".format,
    "format_count": format_count,
    "replace_backticks": replace_backticks,
}


def bind_event(
    triggers: Any,
    handler: Callable[..., Any],
    inputs: Sequence[Any] | set[Any] = (),
    outputs: Sequence[Any] = (),
    **options: Any,
) -> None:
    """Call `handler(session, *input_values)` outside Gradio's queue, so that events do not block each other.

    If `inputs` is a set, the handler receives one dict of values by component instead.
    The values are untrusted: the handler must look up every id through `session`.
    """

    def handle_event(request: gr.Request, *values: Any) -> Any:
        with translate_errors():
            return handler(request.state.session, *values)

    defaults = {"queue": False, "api_visibility": "private", "show_progress": "hidden"}
    inputs = inputs if isinstance(inputs, set) else list(inputs)
    gr.on(triggers, handle_event, inputs, list(outputs), **defaults | options)


# For dropdowns with dynamic choices. Gradio's preprocessing rejects a value that it has not offered
# to this page, which happens after a reload, a restart or a change of audit.
bind_raw_event = partial(bind_event, preprocess=False)


@contextmanager
def translate_errors(format_hint: Callable[[OptionHint], str] | None = None) -> Iterator[None]:
    """Convert a RecountError to a `gr.Error`, whose message Gradio sends to the client."""
    try:
        yield
    except RecountError as error:
        message = error.format_message(format_hint) if format_hint else format_error(error)
        # Gradio renders the message as HTML, and it may quote the user's file.
        raise gr.Error(
            html.escape(message, quote=False), title="Request failed", print_exception=False
        ) from error


def create_tab(name: str) -> gr.Tab:
    return gr.Tab(name, id=name)


def create_hidden_textbox(value: str = "") -> gr.Textbox:
    """Return a value stored in the browser. CSS hides it: Gradio shows a "hidden" one when its tab opens."""
    return gr.Textbox(value, elem_classes="hidden-input")


def create_click_relay(name: str) -> gr.HTML:
    """Return a hidden input that receives the `data-{name}` attribute of each clicked element."""
    script = f"recount.relayClicks({name!r}, element, props, trigger)"
    return gr.HTML(html_template="", js_on_load=script, elem_classes="hidden-input")


def request_refresh(refresh_token: gr.Textbox) -> Updates:
    """Return an update that renders the open view again. `refresh_token` must be an output of the event."""
    return {refresh_token: secrets.token_hex(4)}


def create_checkpoint_dropdown(settings: ServerSettings) -> gr.Dropdown:
    """Custom values are for the local session. `Session.build_judge_settings` enforces that."""
    return gr.Dropdown(
        [(label, name) for name, label in settings.checkpoint_labels.items()],
        label="Judge behind bert and hybrid",
        info=None if settings.shared else "Or type a Hub name or a directory.",
        allow_custom_value=not settings.shared,
        filterable=not settings.shared,
    )


def list_available_methods(settings: ServerSettings) -> list[Method]:
    return [method for method in JUDGED_METHODS if method not in LLM_METHODS or settings.llm_model]


def deduplicate_labels(
    choices: Sequence[tuple[str, str]], reserved_labels: Iterable[str] = ()
) -> list[tuple[str, str]]:
    """Number the repeated labels of `(label, id)` pairs, since a dropdown identifies a choice by its label.

    `choices` is sorted newest first. Numbering starts from the oldest, so that existing labels are stable.
    """
    used_labels, unique_choices = set(reserved_labels), []
    for name, choice_id in reversed(choices):
        label, numbers = name, count(2)
        while label in used_labels:
            label = f"{name} ({next(numbers)})"
        used_labels.add(label)
        unique_choices.append((label, choice_id))
    return unique_choices[::-1]


def render_template(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(f"{template}.html").render(values))


def render_notice(text: str, level: Literal["info", "warning", "error"] = "info") -> Markup:
    role = "alert" if level == "error" else "status"
    return Markup('<p class="notice {}" role="{}">{}</p>').format(level, role, text)


def render_progress(progress: Progress, note: str = "") -> Markup:
    note = f"{progress.note} {note}".strip()
    if not progress.done or not progress.total:
        text = f"Starting {progress.method}" if progress.method else progress.description
        return render_template("progress", text=text, fraction=None, note=note)
    fraction = progress.done / progress.total
    amount = f"{progress.done:,} of {progress.total:,} answers" if progress.method else f"{fraction:.0%} done"
    estimate = f", about {format_duration(progress.seconds_left)} remaining" if progress.seconds_left else ""
    text = f"{progress.description}: {amount}{estimate}"
    return render_template("progress", text=text, fraction=fraction, note=note)
