"""Loads and renders Tables 13 to 24 of BERT-as-a-Judge (Gisserot-Boukhlef et al., arXiv 2604.09497).

The paper reports regex minus its labels. Recount reports the method minus the baseline, so the values are
negated here: a positive value is a model's gain.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from leaderboard.formatting import format_count, format_signed
from leaderboard.ranking.types import Cause
from leaderboard.report import charts
from leaderboard.report.html import render_section
from leaderboard.report.rendering import render_template

FAMILIES = {"multiple-choice": "Multiple choice", "extraction": "Extraction", "math": "Math"}
DEFAULT_FAMILY = "multiple-choice"
_NEGATED_COLUMNS = {
    "rank_shift": "shift",
    "delta_accuracy": "points",
    "delta_from_parsing": Cause.NOT_PARSED,
    "delta_from_matching": Cause.MISMATCHED,
}

_CAUSE_DESCRIPTIONS = {
    Cause.NOT_PARSED: "the pattern found no answer",
    Cause.MISMATCHED: "the pattern found an answer, and the fixed comparison misjudged it",
}
_COLORS = {"up": charts.GAIN_COLOR, "down": charts.LOSS_COLOR, "neutral": charts.NEUTRAL_COLOR}
_PAPER_PATTERN = re.compile(r"Final answer:\s*(.+)")
# Invented for this page.
_EXAMPLE_QUESTION = "Which planet is closest to the Sun? A) Venus B) Mercury C) Mars"
_EXAMPLE_OUTPUT = "Mercury has the smallest orbit.\nFinal answer: **B) Mercury**"
_EXAMPLE_REFERENCE = "B"
CITATION_HTML = Markup(
    '<div class="rc"><p class="rc-quoted"><b>Quoted figures, not measured by Recount.</b> '
    'From Tables 13 to 24 of <a href="https://arxiv.org/abs/2604.09497" target="_blank" rel="noreferrer">'
    "BERT-as-a-Judge</a> (Gisserot-Boukhlef et al., arXiv 2604.09497).</p></div>"
)


@dataclass(frozen=True)
class PaperResults:
    family: str
    tasks: tuple[str, ...]
    # One row per model, by descending shift. Columns are means over tasks: shift, points and two causes.
    models: pd.DataFrame
    # The model-by-task rank shifts, for all tasks of the family.
    shifts_by_task: pd.DataFrame
    regex_agreement: float
    bert_agreement: float


def list_tasks(family: str) -> list[str]:
    return sorted(_read_family_rows(family)["task"].unique())


def load_paper_results(family: str = DEFAULT_FAMILY, task: str | None = None) -> PaperResults:
    family_rows = _read_family_rows(family)
    selected_rows = family_rows if task is None else family_rows[family_rows["task"] == task]
    means = selected_rows.groupby("model")[list(_NEGATED_COLUMNS.values())].mean()
    models = means.sort_values(["shift", "points"], ascending=False)
    return PaperResults(
        family=family,
        tasks=tuple(sorted(selected_rows["task"].unique())),
        models=models,
        shifts_by_task=family_rows.pivot(index="model", columns="task", values="shift").loc[models.index],
        regex_agreement=selected_rows["regex_agreement_with_labels"].mean(),
        bert_agreement=selected_rows["bert_agreement_with_labels"].mean(),
    )


@cache
def _read_family_rows(family: str) -> pd.DataFrame:
    published = pd.read_csv(Path(__file__).with_name("bert_judge_published.csv"))
    negated = published.assign(**{target: -published[source] for source, target in _NEGATED_COLUMNS.items()})
    return negated[negated["family"] == family]


def render_headline(results: PaperResults) -> Markup:
    model, top_row = results.models.index[0], results.models.iloc[0]
    if len(results.tasks) == 1:
        scope, shift_text, mean_text = f"on {results.tasks[0]}", f"{top_row['shift']:g} ranks", ""
    else:
        scope = f"on {FAMILIES[results.family].lower()}"
        shift_text = format_count(round(top_row["shift"]), "rank")
        mean_text = f"That is {top_row['shift']:.1f}, the mean over {len(results.tasks)} tasks. "
    return render_section(
        f"{model} loses {shift_text} {scope} under regex, and regains them under the labels.",
        f"{mean_text}From regex to the paper's labels, its score changes by "
        f"{format_signed(top_row['points'])} points: "
        f"{format_signed(top_row[Cause.NOT_PARSED])} from parsing and "
        f"{format_signed(top_row[Cause.MISMATCHED])} from matching. Over all {len(results.models)} models, "
        f"regex agrees with the labels on {results.regex_agreement:.1f}% of answers, and the paper's BERT "
        f"judge on {results.bert_agreement:.1f}%.",
    )


def render_case(results: PaperResults) -> Markup:
    """Render the largest loss under regex, and for multiple choice an invented example of a mismatch."""
    extracted = _PAPER_PATTERN.findall(_EXAMPLE_OUTPUT)[0]
    example = {
        "question": _EXAMPLE_QUESTION,
        "reference": _EXAMPLE_REFERENCE,
        "prefix": _EXAMPLE_OUTPUT.removesuffix(extracted),
        "extracted": extracted,
    }
    return render_template(
        "paper_case",
        model=results.models.index[0],
        shift=f"{round(results.models['shift'].iloc[0], 1):g}",
        example=example if results.family == DEFAULT_FAMILY else None,
        colors=_COLORS,
    )


def render_shifts(results: PaperResults) -> Markup:
    shifts = results.models["shift"].round(1)
    chart = render_template("paper_shifts", shifts=shifts, max_shift=shifts.abs().max(), colors=_COLORS)
    note = (
        "The labels are an LLM judge's verdicts. Without scores, the moves cannot be tested against noise. "
        "Tied models share their mean rank."
    )
    return chart + render_section(notes=[note])


def render_causes(results: PaperResults) -> Markup:
    bars = []
    for index, (model, row) in enumerate(results.models.iterrows()):
        causes = {cause: row[cause] for cause in _CAUSE_DESCRIPTIONS}
        bars.append(charts.CauseBar(model, row["shift"], index == 0, row["points"], causes))
    note = (
        "Changes from regex to the labels. The printed figures are rounded, so parts may miss their total "
        "by a tenth."
    )
    chart = charts.render_cause_bars(bars, _CAUSE_DESCRIPTIONS, clickable=False, shift_digits=1)
    return chart + render_section(notes=[note])


def render_task_heat_map(results: PaperResults) -> Markup:
    note = "Ranks regained on each task."
    return charts.render_heat_map(results.shifts_by_task, format_signed, note, clickable=False)
