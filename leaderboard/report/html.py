"""HTML fragments for the dashboard, and the self-contained report that is built from them.

The fragments need the styles and scripts of `rendering.render_head`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd
from markupsafe import Markup

from judge.methods import Method
from leaderboard.aggregation import MEAN
from leaderboard.audit import AnswerFilter, Audit, Flip, JudgedAnswer
from leaderboard.formatting import format_count, format_signed, format_signed_interval
from leaderboard.ranking import bootstrap
from leaderboard.ranking.suspect_references import find_suspect_references
from leaderboard.ranking.table import compute_credits, filter_by_task, get_judging_method
from leaderboard.ranking.types import JudgeCheck, ModelDiff, PairwiseResult, RankingDiff
from leaderboard.report import charts, rendering, tables, text
from leaderboard.report.answer_card import render_answer_card
from leaderboard.report.data import ReportData, describe_changes
from leaderboard.report.rendering import render_template
from leaderboard.report.tables import Cell, Table
from leaderboard.version import VERSION

MAX_EXAMPLE_MODELS = 3
MAX_EXAMPLES_PER_DIRECTION = 2
MAX_DISPLAYED_SUSPECTS = 20
MAX_OVERRULED_EXAMPLES = 20


def render_section(
    heading: str = "",
    text: str = "",
    tables: Sequence[Table] = (),
    notes: Sequence[str] = (),
    warning: str = "",
) -> Markup:
    return render_template("section", heading=heading, text=text, tables=tables, notes=notes, warning=warning)


def render_headline(diff: RankingDiff) -> Markup:
    details = " ".join(text.describe_ranking(diff))
    return render_section(diff.result, details, notes=diff.notes, warning=diff.warning)


def render_ranking_diff(diff: RankingDiff) -> Markup:
    chart = charts.render_slope_chart(diff) if diff.rows else Markup()
    return chart + render_section(tables=[tables.build_unranked_table(diff)]) if diff.unranked else chart


def render_score_table(diff: RankingDiff) -> Markup:
    return render_section(
        tables=[
            tables.build_ranking_table(diff),
            *tables.build_group_tables(diff),
            tables.build_tau_table(diff),
        ]
    )


def render_causes(diff: RankingDiff) -> Markup:
    if not diff.rows:
        return render_section(text=diff.summary)
    if diff.graded:
        return render_section(
            text="reported is a graded score, such as F1, so differences are not attributed to formatting."
        )
    if diff.aggregation.samples != MEAN:
        return render_section(text="Causes are attributed only when repeated samples are averaged.")
    if not diff.causes:
        return render_section(text="Causes require two different methods to compare.")
    summary = render_section(text=text.summarize_causes(diff))
    flipped = sorted(tables.get_flipped_rows(diff), key=lambda row: -row.change)
    if not flipped:
        return summary
    bars = [charts.CauseBar(row.model, row.shift, row.significant, row.change, row.causes) for row in flipped]
    descriptions = {cause: text.describe_cause(cause, diff.baseline, diff.method) for cause in diff.causes}
    notes = text.get_cause_notes(diff)
    if unchanged_count := len(diff.rows) - len(flipped):
        notes.insert(0, f"Not shown: {format_count(unchanged_count, 'model')} with no changed verdict.")
    chart = charts.render_cause_bars(bars, descriptions, clickable=True)
    return summary + chart + render_section(notes=notes)


def render_no_answers(diff: RankingDiff) -> Markup:
    if diff.aggregation.samples != MEAN:
        return render_section(text="These rates are shown only when repeated samples are averaged.")
    table = tables.build_outcomes_table(diff)
    if not table.rows:
        return render_section(
            text="This requires a ranking under a method that gives reasons, such as hybrid."
        )
    return render_section(
        text="An output that never answers earns nothing, but it is not an incorrect answer.", tables=[table]
    )


def render_task_heat_map(diff: RankingDiff) -> Markup:
    if len(diff.tasks) < 2 or not diff.rows:
        return render_section(text="The model-by-task heat map requires a ranking over two tasks or more.")
    before, after = (
        pd.DataFrame.from_dict({row.model: dict(row.task_scores[method]) for row in diff.rows}, "index")
        for method in (diff.baseline, diff.method)
    )
    caveat = render_section(notes=text.get_reliability_notes(diff))
    if diff.baseline == diff.method:
        note = f"Scores under {diff.ranking_name}, in percent."
        return charts.render_heat_map(after, "{:.1f}".format, note, clickable=True) + caveat
    note = f"Points gained from {diff.baseline} to {diff.ranking_name}. The new score is in small type."
    return charts.render_heat_map(after - before, format_signed, note, clickable=True, details=after) + caveat


def render_pairwise_result(result: PairwiseResult) -> Markup:
    table = Table(
        ["Model", result.method, "Questions it won"],
        [
            (result.first, [Cell(f"{result.first_score:.1f}"), Cell(f"{result.first_wins:,}")]),
            (result.second, [Cell(f"{result.second_score:.1f}"), Cell(f"{result.second_wins:,}")]),
        ],
        f"A paired test, question by question. The first model's lead has a 95% interval of "
        f"{format_signed_interval(result.interval)} points.",
    )
    return render_section(text=result.summary, tables=[table])


def render_judge_check(check: JudgeCheck, diff: RankingDiff) -> Markup:
    label_tables = [
        tables.build_agreement_table(check.agreements),
        tables.build_overruled_table(diff),
        tables.build_corrected_table(check),
    ]
    return render_section(text=check.summary, tables=label_tables, notes=check.notes)


def render_answer_cards(audit: Audit, answers: Sequence[JudgedAnswer], diff: RankingDiff) -> list[Markup]:
    answer_ids = [judged.answer_id for judged in answers]
    notes = describe_changes(audit, answer_ids, diff.baseline, diff.method, diff.threshold)
    return [
        render_answer_card(answer, verdicts, diff.threshold, hand_label, notes[answer_id])
        for answer_id, answer, verdicts, hand_label in answers
    ]


def _render_overruled_answers(audit: Audit, diff: RankingDiff) -> list[Markup]:
    table = filter_by_task(audit.table(), diff.task)
    is_overruled = table["label"].notna() & (
        table["label"] != compute_credits(table, diff.method, diff.threshold)
    )
    answer_ids = table["answer_id"][is_overruled][:MAX_OVERRULED_EXAMPLES].tolist()
    return render_answer_cards(audit, list(audit.answers(answer_ids)), diff)


def _render_example_flips(audit: Audit, diff: RankingDiff) -> list[tuple[ModelDiff, Markup]]:
    """Render the first gained and lost answers of the biggest movers. Content does not affect the choice."""
    flipped = tables.get_flipped_rows(diff)
    flipped.sort(key=lambda row: (row.model != diff.biggest_mover, -abs(row.shift), -abs(row.change)))
    return [(row, _render_flip_cards(audit, diff, row.model)) for row in flipped[:MAX_EXAMPLE_MODELS]]


def _render_flip_cards(audit: Audit, diff: RankingDiff, model: str) -> Markup:
    cards = []
    for flip in (Flip.GAINED, Flip.LOST):
        answer_filter = AnswerFilter(
            diff.baseline, diff.method, diff.threshold, model=model, task=diff.task, flip=flip
        )
        matches = audit.search(answer_filter, limit=MAX_EXAMPLES_PER_DIRECTION).answers
        cards += render_answer_cards(audit, matches, diff)
    return Markup().join(cards)


def render_suspect_references(audit: Audit, diff: RankingDiff, editable: bool = False) -> Markup:
    method = get_judging_method(diff.baseline, diff.method)
    if method == Method.REPORTED:
        return render_section(text="This requires a method that extracts answers, such as hybrid.")
    all_suspects = find_suspect_references(
        audit.table(), method, partial(audit.get_extracted_answers, method), diff.task, diff.threshold
    )
    displayed = all_suspects[:MAX_DISPLAYED_SUSPECTS]
    answers = [
        judged_answer.answer
        for judged_answer in audit.answers([suspect.answer_ids[0] for suspect in displayed])
    ]
    return render_template(
        "suspects",
        displayed=list(zip(displayed, answers, strict=True)),
        total_count=len(all_suspects),
        edits=audit.references.list_edits(diff.task),
        editable=editable,
    )


def render_report(audit: Audit, data: ReportData) -> str:
    info, diff = data.info, data.diff
    return render_template(
        "report",
        info=info,
        diff=diff,
        check=data.check,
        render_headline=render_headline,
        render_ranking_diff=render_ranking_diff,
        render_score_table=render_score_table,
        render_causes=render_causes,
        render_task_heat_map=render_task_heat_map,
        render_no_answers=render_no_answers,
        render_judge_check=render_judge_check,
        overruled=_render_overruled_answers(audit, diff),
        # The search for examples cannot select a group.
        examples=[] if diff.aggregation.group else _render_example_flips(audit, diff),
        suspects=render_suspect_references(audit, diff),
        bootstrap=bootstrap,
        versions={method: _group_tasks_by_version(versions) for method, versions in info.versions.items()},
        recount_version=VERSION,
        head=rendering.render_head(),
        style=rendering.read_static_file("report.css"),
    )


def _group_tasks_by_version(task_versions: Mapping[str, str]) -> dict[str, list[str]]:
    tasks = defaultdict(list)
    for task, version in sorted(task_versions.items()):
        tasks[version].append(task)
    return tasks
