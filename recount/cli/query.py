"""The commands that read stored audits without changing them."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from judge.methods import Method
from leaderboard.formatting import escape_line, format_count, truncate_middle
from leaderboard.ranking.types import ANSWER_CAUSES, Cause
from recount.cli import options
from recount.cli.console import print_note
from recount.cli.options import RankingView

if TYPE_CHECKING:
    from leaderboard.audit import Audit, JudgedAnswer

FLIPS_PER_PAGE = 10
MAX_EXCERPT_LENGTH = 300


@click.command("list")
@options.database_option
def list_audits(database_url: str | None) -> None:
    """List the stored audits."""
    from db import MissingDatabaseError
    from leaderboard.report.tables import Cell, Table
    from leaderboard.report.terminal import format_terminal_table

    try:
        audits = options.open_workspace(database_url).list_audits()
    except MissingDatabaseError as error:
        print_note(str(error))
        audits = []
    rows = []
    for info in audits:
        created = f"{info.created.astimezone():%Y-%m-%d %H:%M}"
        texts = created, f"{len(info.models):,}", f"{info.answer_count:,}", info.status
        rows.append((f"{info.id}  {truncate_middle(info.name)}", [Cell(text) for text in texts]))
    if rows:
        print(format_terminal_table(Table(["Audit", "Created", "Models", "Answers", "Status"], rows)))
    else:
        print("No audits are stored yet. Start one with: recount audit PATH")


@click.command("flips")
@options.stored_audit_options
@click.option("--model", metavar="NAME", help="one model's answers")
@click.option(
    "--direction",
    type=click.Choice(["gained", "lost", "either"]),
    default="either",
    help="the change in credit",
)
@click.option(
    "--cause",
    type=click.Choice(list(map(str, ANSWER_CAUSES))),
    metavar="CAUSE",
    help=", ".join(ANSWER_CAUSES),
)
@click.option(
    "--confidence",
    type=options.parse_probability,
    default=1.0,
    metavar="P",
    help="the judge's maximum confidence",
)
@click.option("--search", default="", metavar="TEXT", help="text in the question, reference or output")
@click.option(
    "--page", type=options.POSITIVE_INTEGER, default=1, metavar="N", help=f"{FLIPS_PER_PAGE} answers per page"
)
@options.comparison_options
def print_flips(
    audit: "Audit",
    model: str | None,
    direction: str,
    cause: str | None,
    confidence: float,
    search: str,
    page: int,
    view: RankingView,
) -> None:
    """Print the answers on which two methods differ."""
    from leaderboard.audit import AnswerFilter, Flip
    from leaderboard.audit.types import validate_choices
    from leaderboard.ranking.table import resolve_methods
    from leaderboard.report.data import describe_changes

    info = audit.info()
    for noun, name, known_names in (("task", view.task, info.tasks), ("model", model, info.models)):
        if name is not None:
            validate_choices(noun, [name], known_names)
    baseline, method = resolve_methods(audit.table(), view.baseline, view.method)
    answer_filter = AnswerFilter(
        baseline,
        method,
        view.threshold,
        model,
        view.task,
        Flip(direction),
        cause=Cause(cause) if cause else None,
        confidence=(0.5, confidence),
        text=search,
    )
    offset = (page - 1) * FLIPS_PER_PAGE
    total, answers = audit.search(answer_filter, offset, FLIPS_PER_PAGE)
    page_range = f" These are {offset + 1} to {offset + len(answers)}." if answers else ""
    print(f"{format_count(total, 'answer')} flipped between {baseline} and {method}.{page_range}")
    notes = describe_changes(
        audit, [judged.answer_id for judged in answers], baseline, method, view.threshold
    )
    for judged in answers:
        lines = [
            *_format_flip(judged, method, view.threshold),
            *(f"  {note}" for note in notes[judged.answer_id]),
        ]
        print("", *map(escape_line, lines), sep="\n")


@click.command("versus")
@options.stored_audit_options
@click.argument("models", metavar="MODEL MODEL", nargs=2)
@options.ranking_options
def print_pairwise_test(audit: "Audit", models: tuple[str, str], view: RankingView) -> None:
    """Test whether one model is significantly ahead of another."""
    from leaderboard.ranking.pairwise import compare_models
    from leaderboard.ranking.table import get_default_methods

    table = audit.table()
    method = view.method or get_default_methods(table)[1]
    result = compare_models(table, *models, method, view.task, view.threshold)
    warning = audit.compare(method, method, view.task, view.threshold).warning
    print(escape_line(f"{warning} {result.summary}".lstrip()))


@click.command("labels")
@options.stored_audit_options
@click.argument("path", metavar="FILE", type=options.PATH)
def export_labels(audit: "Audit", path: Path) -> None:
    """Export the labels set in the dashboard as training JSONL."""
    print(f"Labelled answers written to {path}: {audit.export_labels(path):,}")


COMMANDS = (list_audits, print_flips, print_pairwise_test, export_labels)


def _format_flip(judged_answer: "JudgedAnswer", ranking_method: Method, threshold: float) -> Iterator[str]:
    from leaderboard.report.text import describe_verdict, format_grade, get_outcome_label

    answer, ranking_verdict = judged_answer.answer, judged_answer.verdicts.get(ranking_method)
    yield f"{answer.model}, task {answer.task}, id {answer.id}"
    yield f"  question:  {_format_excerpt(answer.question.text)}"
    yield f"  reference: {_format_excerpt(' | '.join(answer.question.references))}"
    yield f"  output:    {_highlight_span(answer.output, ranking_verdict.span if ranking_verdict else None)}"
    if answer.reported is not None:
        extracted = (
            f". Extracted: {answer.reported_answer or 'nothing'}"
            if answer.reported_answer is not None
            else ""
        )
        yield f"  {Method.REPORTED}: {answer.reported}{extracted}"
    for method, verdict in judged_answer.verdicts.items():
        yield f"  {method}: {get_outcome_label(verdict, threshold)}. {describe_verdict(verdict)}"
    if (label := answer.label if judged_answer.hand_label is None else judged_answer.hand_label) is not None:
        yield f"  label: {format_grade(label)}"


def _format_excerpt(text: str) -> str:
    return truncate_middle(" ".join(text.split()), MAX_EXCERPT_LENGTH)


def _highlight_span(output: str, span: tuple[int, int] | None) -> str:
    if span is None:
        return _format_excerpt(output)
    start, end = span
    prefix, match, suffix = map(_format_excerpt, (output[:start], output[start:end], output[end:]))
    return f"{prefix} «{match}» {suffix}".strip()
