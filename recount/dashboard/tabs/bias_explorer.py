"""A finished study: its three answers, and the folded details. No Plotly figure contains user text."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import gradio as gr
from markupsafe import Markup

from judge.errors import RecountError
from judge.rating.decoding import DECODINGS_BY_ESTIMATOR, ScoreEstimator, compute_contrast_weight
from judge.rating.types import Scale
from leaderboard.report.charts import GAIN_COLOR, LOSS_COLOR, NEUTRAL_COLOR, FigureSpec
from leaderboard.report.html import render_section
from recount.bias import export, report
from recount.bias.answers import DECODING_LABELS
from recount.bias.results import (
    CONTRAST_WEIGHT_STEP,
    CONTRAST_WEIGHTS,
    AspectSummary,
    Estimate,
    Metrics,
    StudySummary,
)
from recount.dashboard.components import Updates, bind_raw_event, render_template
from recount.dashboard.files import DownloadWriter, render_download_link
from recount.dashboard.session import Session
from recount.dashboard.tabs.bias_answers import render_answers

BUNDLED_STUDY_KEY = "bundled"
ESTIMATOR_CHOICES = [
    ("Likeliest score", ScoreEstimator.ARGMAX.value),
    ("Expected score", ScoreEstimator.EXPECTATION.value),
]
HUMAN_COLOR, UNCONTRASTED_COLOR, CONTRASTIVE_COLOR = NEUTRAL_COLOR, LOSS_COLOR, GAIN_COLOR
GRID_COLOR = "rgba(139,147,161,0.22)"
INTERVAL_COLOR = "rgba(18,165,148,0.18)"


class StudyExplorer:
    def __init__(self, study_dropdown: gr.Dropdown) -> None:
        with gr.Column(visible=False) as self.column:
            self._aspect = gr.Radio(label="Aspect", show_label=False, visible=False, elem_id="bias-aspects")
            self._answers = gr.HTML(elem_id="bias-answers")
            with gr.Accordion("Try other amounts of contrast", open=False):
                with gr.Row(elem_id="bias-controls"):
                    self._estimator = gr.Radio(
                        ESTIMATOR_CHOICES, value=ScoreEstimator.ARGMAX.value, label="Take the", min_width=300
                    )
                    self._slider = gr.Slider(
                        0,
                        CONTRAST_WEIGHTS[-1],
                        step=CONTRAST_WEIGHT_STEP,
                        label="Lambda",
                        buttons=[],
                        min_width=260,
                    )
                self._charts = gr.HTML(elem_id="bias-charts")
            self._summary = gr.HTML(elem_id="bias-summary")
        radios = [self._aspect, self._estimator]
        self.outputs = [self.column, self._answers, *radios, self._slider, self._charts, self._summary]
        inputs, triggers = [study_dropdown, *radios], [radio.input for radio in radios]
        bind_raw_event(triggers, self.show_study, inputs, self.outputs, trigger_mode="always_last")
        bind_raw_event(
            self._slider.input,
            _change_weight,
            [*inputs, self._slider],
            [self._charts],
            trigger_mode="always_last",
        )

    def show_study(
        self, session: Session, key: str, aspect_name: str = "", estimator_name: str = ""
    ) -> Updates:
        """Display the study at its tuned or default lambda."""
        summary = _load_summary(session, key)
        aspect, estimator = _resolve_controls(summary, aspect_name, estimator_name)
        weight = aspect.get_contrast_weight(estimator)
        weight_source = "tuned" if aspect.tuning_document_count else "default"
        return {
            self.column: gr.update(visible=True),
            self._answers: render_answers(key, summary, aspect),
            self._aspect: gr.update(
                choices=list(summary.aspects), value=aspect.aspect, visible=len(summary.aspects) > 1
            ),
            self._estimator: estimator.value,
            self._slider: gr.update(value=weight, label=f"Lambda ({weight_source}: {weight:g})"),
            self._charts: _render_charts(key, summary, aspect, estimator, weight),
            self._summary: _render_summary(summary, aspect),
        }


def _change_weight(session: Session, key: str, aspect_name: str, estimator_name: str, weight: float) -> str:
    summary = _load_summary(session, key)
    aspect, estimator = _resolve_controls(summary, aspect_name, estimator_name)
    return _render_charts(key, summary, aspect, estimator, _parse_weight(weight))


def _load_summary(session: Session, key: str) -> StudySummary:
    return (
        export.load_bundled_summary() if key == BUNDLED_STUDY_KEY else session.open_study(key).load_summary()
    )


def _resolve_controls(
    summary: StudySummary, aspect_name: str, estimator_name: str
) -> tuple[AspectSummary, ScoreEstimator]:
    """An unknown name falls back to the first choice."""
    aspect = summary.aspects.get(str(aspect_name)) or next(iter(summary.aspects.values()))
    is_expectation = estimator_name == ScoreEstimator.EXPECTATION
    return aspect, ScoreEstimator.EXPECTATION if is_expectation else ScoreEstimator.ARGMAX


def _parse_weight(value: str | float | None) -> float:
    try:
        return compute_contrast_weight(float(value or 0), temperature=1)
    except (TypeError, ValueError):
        raise RecountError("Lambda must be a number.") from None


def _write_scores(session: Session, query: Mapping[str, str], path: Path) -> None:
    key = query.get("study", "")
    weight = _parse_weight(query["weight"]) if "weight" in query else None
    if key == BUNDLED_STUDY_KEY:
        directory = export.BUNDLED_STUDY_DIRECTORY
        log_probs, document_ids = export.read_log_probs(directory), export.read_document_ids(directory)
    else:
        study = session.open_study(key)
        log_probs, document_ids = study.load_log_probs(), study.load_document_ids()
    export.write_scores(path, _load_summary(session, key), log_probs, document_ids, weight)


DOWNLOAD_WRITERS: dict[str, DownloadWriter] = {export.SCORES_FILENAME: _write_scores}


def _render_summary(summary: StudySummary, aspect: AspectSummary) -> Markup:
    decoding_tables = [
        report.build_metrics_table(aspect, aspect.metrics),
        report.build_comparison_table(aspect),
    ]
    return render_template(
        "bias/summary",
        distributions=render_section(tables=[report.build_distributions_table(summary, aspect)]),
        decodings=render_section(tables=decoding_tables),
        correlations=render_section(tables=[report.build_correlations_table(summary, aspect.metrics)])
        if aspect.human_ratings
        else "",
        paper_citation=report.PAPER_CITATION,
        paper_table=render_section(tables=[report.PAPER_TABLE]),
    )


def _render_charts(
    key: str, summary: StudySummary, aspect: AspectSummary, estimator: ScoreEstimator, weight: float
) -> Markup:
    """Render everything that depends on the slider, at the precomputed lambda nearest to `weight`."""
    uncontrasted, contrastive = DECODINGS_BY_ESTIMATOR[estimator]
    metrics = aspect.find_nearest_metrics(estimator, weight)
    weight, labels = metrics.contrast_weight, DECODING_LABELS
    metrics_by_decoding = {uncontrasted: aspect.metrics[uncontrasted], contrastive: metrics}
    differences = {
        f"{labels[contrastive].capitalize()} less {labels[uncontrasted]}": metrics.versus_no_contrast
    }
    # The color of each series, and its histogram for each range.
    series = {"People": (HUMAN_COLOR, aspect.human_ratings.histograms)} if aspect.human_ratings else {}
    for decoding, color in ((uncontrasted, UNCONTRASTED_COLOR), (contrastive, CONTRASTIVE_COLOR)):
        histograms = [range_metrics.histogram for range_metrics in metrics_by_decoding[decoding].ranges]
        series[labels[decoding].capitalize()] = color, histograms
    metrics_tables = [
        report.build_metrics_table(aspect, metrics_by_decoding),
        report.build_differences_table(aspect, differences),
    ]
    systems_tables = (
        [report.build_systems_table(summary, aspect, metrics_by_decoding)] if aspect.systems[1:] else []
    )
    return render_template(
        "bias/charts",
        human_ratings=aspect.human_ratings,
        is_rounded=estimator is ScoreEstimator.EXPECTATION,
        legend={name: color for name, (color, _) in series.items()},
        histograms={
            str(scale): json.dumps(_build_histogram_figure(scale, index, series))
            for index, scale in enumerate(summary.scales)
        },
        curves=_build_curves(aspect.sweep[estimator], weight),
        metrics=render_section(tables=metrics_tables),
        correlations=render_section(tables=[report.build_correlations_table(summary, metrics_by_decoding)]),
        systems=render_section(tables=systems_tables) if systems_tables else "",
        download_link=render_download_link(
            export.SCORES_FILENAME, f"Download scores at λ = {weight:g}", study=key, weight=weight
        ),
    )


def _build_histogram_figure(
    scale: Scale, scale_index: int, series: Mapping[str, tuple[str, Sequence[Sequence[int]]]]
) -> FigureSpec:
    bars = [
        {
            "type": "bar",
            "x": list(scale.scores),
            "y": [round(count / sum(histograms[scale_index]), 4) for count in histograms[scale_index]],
            "marker": {"color": color},
            "hovertemplate": f"{name}: %{{y:.1%}} get %{{x}}<extra></extra>",
        }
        for name, (color, histograms) in series.items()
    ]
    x_axis = {"tick0": scale.low, "dtick": max(1, (scale.high - scale.low) // 10)}
    y_axis = {"range": [0, 1.03], "tickformat": ".0%", "dtick": 0.25}
    return {"data": bars, "layout": _build_layout(x_axis, y_axis)}


def _build_curves(sweep: Sequence[Metrics], selected_weight: float) -> dict[str, str]:
    """Return the JSON of each figure by title. A metric without values has no figure."""
    weights = [metrics.contrast_weight for metrics in sweep]
    estimates_by_title = {
        "Mean Spearman with people (higher is better)": [metrics.spearman for metrics in sweep],
        "Movement between ranges, % of the scale (lower is better)": [
            metrics.cross_range_distance for metrics in sweep
        ],
    }
    return {
        title: json.dumps(_build_curve_figure(weights, estimates, selected_weight))
        for title, estimates in estimates_by_title.items()
        if any(estimates)
    }


def _build_curve_figure(
    weights: list[float], estimates: Sequence[Estimate | None], selected_weight: float
) -> FigureSpec:
    """Plot `estimates` and their intervals against lambda, with a vertical line at `selected_weight`."""
    values, lows, highs = zip(*(estimate or (None, None, None) for estimate in estimates), strict=True)
    trace = {"type": "scatter", "x": weights, "mode": "lines"}
    bound = trace | {"line": {"width": 0}, "hoverinfo": "skip"}
    curve = trace | {
        "y": values,
        "line": {"color": CONTRASTIVE_COLOR, "width": 2.5},
        "hovertemplate": "λ %{x}: %{y:.3f}<extra></extra>",
    }
    layout = _build_layout({"title": {"text": "λ", "standoff": 2}}, {"rangemode": "tozero"})
    position = {"x0": selected_weight, "x1": selected_weight, "y0": 0, "y1": 1, "yref": "paper"}
    layout["shapes"] = [
        {"type": "line", **position, "line": {"color": NEUTRAL_COLOR, "width": 1.5, "dash": "dot"}}
    ]
    interval = [bound | {"y": lows}, bound | {"y": highs, "fill": "tonexty", "fillcolor": INTERVAL_COLOR}]
    return {"data": [*interval, curve], "layout": layout}


def _build_layout(x_axis: FigureSpec, y_axis: FigureSpec) -> FigureSpec:
    axis = {"fixedrange": True, "gridcolor": GRID_COLOR, "zerolinecolor": GRID_COLOR}
    return {
        "margin": {"l": 38, "r": 8, "t": 6, "b": 34 if "title" in x_axis else 22},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "system-ui, sans-serif", "size": 11, "color": NEUTRAL_COLOR},
        "showlegend": False,
        "dragmode": False,
        "xaxis": axis | {"showgrid": False, "zeroline": False} | x_axis,
        "yaxis": axis | y_axis,
    }
