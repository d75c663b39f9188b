"""The ranking diff as a notebook output. It needs no script, so it also displays in a saved notebook."""

from markupsafe import Markup

from leaderboard.ranking.types import RankingDiff
from leaderboard.report import charts, tables
from leaderboard.report.html import render_headline, render_section
from leaderboard.report.rendering import read_static_file

# The notebook's theme is unknown, so the output has its own background.
_TEMPLATE = Markup(
    "<style>{}{}</style>"
    '<div style="color-scheme: light; background: #fff; padding: 16px; max-width: 1040px; '
    'font-family: system-ui, sans-serif">{}{}{}</div>'
)


def render_notebook_output(diff: RankingDiff) -> str:
    chart = charts.render_slope_chart(diff, is_static=True) if diff.rows else ""
    unranked = render_section(tables=[tables.build_unranked_table(diff)]) if diff.unranked else ""
    styles = map(read_static_file, ("base.css", "charts.css"))
    return str(_TEMPLATE.format(*styles, render_headline(diff), chart, unranked))
