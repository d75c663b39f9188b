import html
import json
import re

import plotly.graph_objects as go
import pytest

from leaderboard.report.charts import GAIN_COLOR
from leaderboard.report.html import render_causes, render_ranking_diff, render_task_heat_map
from tests.leaderboard.report.factories import build_dataset, create_audit


@pytest.fixture(scope="module")
def diff(tmp_path_factory):
    return create_audit(build_dataset(), tmp_path_factory.mktemp("audit")).compare()


def parse_figure(fragment):
    """`go.Figure` validates the figure against Plotly's schema."""
    return go.Figure(json.loads(html.unescape(re.search(r'figure="([^"]+)"', fragment)[1])))


def test_slope_lines_connect_model_rows_with_largest_shift_last(diff):
    chart = render_ranking_diff(diff)
    names = re.findall(r'data-model="([^"]+)"', chart)
    baseline_names, method_names = names[:4], names[4:]
    lines = parse_figure(chart).data
    assert (baseline_names[0], method_names[0]) == ("steady", "riser")
    endpoints = sorted((baseline_names[int(line.y[0])], method_names[int(line.y[-1])]) for line in lines)
    assert endpoints == [(name, name) for name in sorted(baseline_names)]
    assert (baseline_names[int(lines[-1].y[0])], lines[-1].line.color) == ("riser", GAIN_COLOR)


def test_ties_are_marked(diff):
    ranks = re.findall(r'class="rc-rank">([^<]+)', render_ranking_diff(diff))
    assert ranks == ["1", "=2", "=2", "4", "1", "2", "=3", "=3"]


def test_cause_bars_sum_to_score_change(diff):
    chart = render_causes(diff)
    totals = map(sum, zip(*(bar.x for bar in parse_figure(chart).data), strict=True))
    totals_by_model = dict(zip(re.findall(r'data-model="([^"]+)"', chart), totals, strict=True))
    assert totals_by_model == pytest.approx({"riser": 85, "steady": -5})
    assert "2 models with no changed verdict" in chart


def test_heat_map_shows_change_and_score_per_task(diff):
    cells = re.findall(r"<td[^>]*>(\S+) <small>([\d.]+)", render_task_heat_map(diff))
    assert diff.tasks == ("more sums", "sums")
    assert cells[:4] == [("+83.3", "93.3"), ("+86.7", "96.7"), ("-3.3", "70.0"), ("-6.7", "70.0")]
