"""The slope chart of two rankings, the bar chart of causes, and the heat map.

Names and axes are HTML beside the Plotly figures, so no user text is passed to Plotly.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup

from leaderboard.formatting import format_signed
from leaderboard.ranking.types import Cause, RankingDiff
from leaderboard.report.rendering import render_template

# A higher opacity makes the contrast of the cell's text too low.
_MAX_CELL_OPACITY = 0.62

# Plotly's JSON format. Its Python classes would add 0.1 s to a report, so only the tests use them.
type FigureSpec = dict[str, Any]

# Mid tones that are visible on white and black, and distinct under red-green color blindness.
GAIN_COLOR = "#12a594"
LOSS_COLOR = "#ec6a24"
NEUTRAL_COLOR = "#8b93a1"
CAUSE_COLORS = {
    Cause.NOT_PARSED: "#5b63e6",
    Cause.MISMATCHED: "#0e9384",
    Cause.WRONGLY_CREDITED: "#dd5f1a",
    Cause.UNDECIDED: "#a05fdc",
    Cause.UNEXPLAINED: "#757d8b",
    Cause.ESTIMATED: "#b8912a",
    Cause.LABELLED: "#c2478f",
}

# The minimum range of a chart, so that small changes do not look large.
MIN_SCALE_POINTS = 5

_CURVE_STEPS = [step / 16 for step in range(17)]
_EASED_STEPS = [step * step * (3 - 2 * step) for step in _CURVE_STEPS]


@dataclass(frozen=True)
class CauseBar:
    model: str
    shift: float
    significant: bool
    points: float
    causes: Mapping[Cause, float]


def render_slope_chart(diff: RankingDiff, is_static: bool = False) -> Markup:
    """If `is_static`, the lines are SVG, for a page without Plotly."""
    # Ties are ordered by the other column's rank, so that their lines do not cross.
    before = sorted(diff.rows, key=lambda row: (row.before.rank, row.after.rank, row.model))
    after = sorted(diff.rows, key=lambda row: (row.after.rank, row.before.rank, row.model))
    starts = {row.model: start for start, row in enumerate(before)}
    slopes = [Slope(starts[row.model], end, row.shift * row.significant) for end, row in enumerate(after)]
    figure = _build_slope_figure(slopes)
    return render_template(
        "ranking",
        diff=diff,
        before=before,
        after=after,
        line_indices=starts,
        figure=json.dumps(figure),
        static_lines=figure["data"] if is_static else [],
        colors={"up": GAIN_COLOR, "down": LOSS_COLOR, "neutral": NEUTRAL_COLOR},
    )


def render_cause_bars(
    bars: Sequence[CauseBar], descriptions: Mapping[Cause, str], clickable: bool, shift_digits: int = 0
) -> Markup:
    return render_template(
        "bars",
        bars=bars,
        legend=[(CAUSE_COLORS[cause], cause.label, text) for cause, text in descriptions.items()],
        figure=json.dumps(_build_causes_figure([bar.causes for bar in bars])),
        clickable=clickable,
        shift_digits=shift_digits,
    )


def render_heat_map(
    values: pd.DataFrame,
    format_value: Callable[[float], str],
    note: str,
    clickable: bool,
    details: pd.DataFrame | None = None,
) -> Markup:
    """`values` and `details` are model-by-task tables. `values` determines the colors."""
    scale = max(values.abs().max(axis=None), MIN_SCALE_POINTS)
    rows = {
        model: {task: (format_value(value), _get_cell_color(value / scale)) for task, value in row.items()}
        for model, row in values.to_dict("index").items()
    }
    detail_rows = {} if details is None else details.to_dict("index")
    return render_template(
        "heat_map", tasks=list(values.columns), rows=rows, details=detail_rows, note=note, clickable=clickable
    )


def _get_cell_color(intensity: float) -> str:
    alpha = round(abs(intensity) * _MAX_CELL_OPACITY * 255)
    return f"{GAIN_COLOR if intensity > 0 else LOSS_COLOR}{alpha:02x}"


@dataclass(frozen=True)
class Slope:
    """One model's line, from its row in the left column to its row in the right one."""

    start: int
    end: int
    # The rank shift, or 0 if it is not significant.
    significant_shift: int

    @property
    def weight(self) -> int:
        return abs(self.significant_shift)


def _build_slope_figure(slopes: Sequence[Slope]) -> FigureSpec:
    """Larger significant shifts get thicker lines and are drawn last."""
    max_weight = max(slope.weight for slope in slopes) or 1
    back_to_front = sorted(slopes, key=lambda slope: slope.weight)
    traces = [_build_slope_trace(slope, slope.weight / max_weight) for slope in back_to_front]
    return {"data": traces, "layout": _build_layout(len(slopes), {"visible": False, "range": [-0.1, 1.1]})}


def _build_slope_trace(slope: Slope, intensity: float) -> FigureSpec:
    end_size, shift = 5 + 3 * intensity, slope.significant_shift
    color = NEUTRAL_COLOR if not shift else GAIN_COLOR if shift > 0 else LOSS_COLOR
    marker_sizes = [end_size, *[0] * (len(_CURVE_STEPS) - 2), end_size]
    return {
        "type": "scatter",
        "uid": f"line{slope.start}",
        "x": _CURVE_STEPS,
        "y": [round(slope.start + (slope.end - slope.start) * step, 3) for step in _EASED_STEPS],
        "mode": "lines+markers",
        "line": {"color": color, "width": 1.25 + 2.25 * intensity, "shape": "spline"},
        "marker": {"size": marker_sizes, "opacity": 1, "line": {"width": 0}},
        "opacity": 0.9 if intensity else 0.5,
        "cliponaxis": False,
        "hoverinfo": "skip",
    }


def _build_causes_figure(rows: Sequence[Mapping[Cause, float]]) -> FigureSpec:
    """Return one stacked bar per row, with gains to the right of zero and losses to the left."""
    x_min = min(sum(min(points, 0) for points in row.values()) for row in rows)
    x_max = max(sum(max(points, 0) for points in row.values()) for row in rows)
    x_max = max(x_max, x_min + MIN_SCALE_POINTS)
    padding = (x_max - x_min) * 0.01
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "x": [round(row[cause], 3) for row in rows],
            "width": 0.76,
            "marker": {"color": CAUSE_COLORS[cause]},
            # Preformatted, because Plotly rounds halves differently from the adjacent totals.
            "text": [format_signed(row[cause]) for row in rows],
            "textposition": "inside",
            "textangle": 0,
            "textfont": {"color": "white", "size": 11},
            "hovertemplate": f"{cause.label}: %{{text}} points<extra></extra>",
        }
        for cause in rows[0]
    ]
    x_axis = {
        "range": [x_min - padding, x_max + padding],
        "showgrid": False,
        "showticklabels": False,
        "zerolinecolor": NEUTRAL_COLOR,
    }
    stacked_layout = {"barmode": "relative", "uniformtext": {"mode": "hide", "minsize": 11}}
    return {"data": bars, "layout": _build_layout(len(rows), x_axis) | stacked_layout}


def _build_layout(row_count: int, x_axis: FigureSpec) -> FigureSpec:
    return {
        "margin": {"l": 0, "r": 0, "t": 0, "b": 0},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "system-ui, sans-serif"},
        "showlegend": False,
        "dragmode": False,
        "xaxis": {"fixedrange": True, **x_axis},
        "yaxis": {"fixedrange": True, "visible": False, "range": [row_count - 0.5, -0.5]},
    }
