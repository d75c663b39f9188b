"""The autoescaping Jinja environment, its filters, and the static assets of the dashboard and report."""

import re
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from judge.rules.choices import parse_options
from judge.types import Question
from leaderboard.formatting import (
    MAX_DISPLAY_NAME_LENGTH,
    format_count,
    format_interval,
    format_signed,
    format_signed_interval,
    replace_backticks,
    truncate_middle,
)
from leaderboard.report.text import METHOD_DESCRIPTIONS

PLOTLY_JS_PATH = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
_STATIC_DIRECTORY = Path(__file__).parent / "static"

# Visible characters before and after the marked span of an excerpt.
PREFIX_LENGTH = 450
SUFFIX_LENGTH = 250
# A shorter segment is not collapsed, because its expand control would take as much space.
MIN_COLLAPSED_LENGTH = 300
MAX_WORD_LENGTH = 30


def read_static_file(filename: str) -> Markup:
    return Markup((_STATIC_DIRECTORY / filename).read_text(encoding="utf-8"))


def render_head(plotly_url: str | None = None) -> Markup:
    """Return the style and script elements. If `plotly_url` is None, Plotly is inlined for offline use."""
    if plotly_url is None:
        source = Markup(PLOTLY_JS_PATH.read_text("utf-8"))
        plotly = Markup('<script id="rc-plotly">{}</script>').format(source)
    else:
        plotly = Markup('<script id="rc-plotly" src="{}" async></script>').format(plotly_url)
    template = Markup("<style>{}{}</style><script>{}</script>")
    return plotly + template.format(*map(read_static_file, ("base.css", "charts.css", "plot.js")))


@dataclass(frozen=True)
class Segment:
    text: str
    role: Literal["plain", "marked", "collapsed"] = "plain"


def split_excerpt(text: str, span: tuple[int, int] | None = None) -> list[Segment]:
    """Split `text` into visible and collapsed segments. Without `span`, its start and end are visible."""
    if span is None:
        segments = _collapse_middle(
            text, head_length=SUFFIX_LENGTH, tail_length=PREFIX_LENGTH + SUFFIX_LENGTH
        )
    else:
        start, end = span
        segments = [
            *_collapse_middle(text[:start], head_length=0, tail_length=PREFIX_LENGTH),
            *_collapse_middle(text[start:end], PREFIX_LENGTH, PREFIX_LENGTH, role="marked"),
            *_collapse_middle(text[end:], head_length=SUFFIX_LENGTH, tail_length=0),
        ]
    return [segment for segment in segments if segment.text]


def _collapse_middle(
    text: str, head_length: int, tail_length: int, role: Literal["plain", "marked"] = "plain"
) -> list[Segment]:
    end = len(text) - tail_length
    if end - head_length < MIN_COLLAPSED_LENGTH:
        return [Segment(text, role)]
    start, end = _find_word_end(text, head_length) if head_length else 0, _find_word_end(text, end)
    return [Segment(text[:start], role), Segment(text[start:end], "collapsed"), Segment(text[end:], role)]


def _find_word_end(text: str, offset: int) -> int:
    space_index = text.find(" ", offset, offset + MAX_WORD_LENGTH)
    return offset if space_index < 0 else space_index + 1


def _insert_word_breaks(name: str, max_length: int = MAX_DISPLAY_NAME_LENGTH) -> Markup:
    """Browsers wrap a name at its hyphens, but not at its slashes and underscores."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_@])", truncate_middle(name, max_length)))


def _get_unlisted_choices(question: Question) -> tuple[str, ...]:
    """Return the choices, unless the question text lists all of them with their letters."""
    mentioned = all(choice in question.text for choice in question.choices)
    return () if mentioned and parse_options(question.text) else question.choices


_TEMPLATES = Environment(
    loader=PackageLoader("leaderboard.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    METHOD_DESCRIPTIONS=METHOD_DESCRIPTIONS,
    split_excerpt=split_excerpt,
    get_unlisted_choices=_get_unlisted_choices,
)
_TEMPLATES.filters.update(
    format_count=format_count,
    format_interval=format_interval,
    format_signed=format_signed,
    format_signed_interval=format_signed_interval,
    insert_word_breaks=_insert_word_breaks,
    replace_backticks=replace_backticks,
    truncate_middle=truncate_middle,
)


def render_template(template: str, **values: Any) -> Markup:
    return Markup(_TEMPLATES.get_template(f"{template}.html").render(values))
