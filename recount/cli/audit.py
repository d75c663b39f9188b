"""The commands that create, score, print or change an audit."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from judge.errors import JudgeUnavailableError, RecountError
from judge.methods import DEFAULT_METHODS, Method
from leaderboard.aggregation import EQUAL_WEIGHTS, MEAN, Aggregation, parse_task_groups, parse_weights
from leaderboard.formatting import escape_line, format_count, format_list
from recount.cli import options
from recount.cli.console import print_note, show_progress
from recount.cli.options import Inputs, JudgeOptions, RankingView

if TYPE_CHECKING:
    from leaderboard.audit import Audit, AuditInfo
    from leaderboard.ranking.types import RankingDiff

SHIFT_EXIT_CODE = 3
CHANGED_EXIT_CODE = 4
MAX_LISTED_CHANGES = 20


@dataclass(frozen=True)
class ReportOptions:
    view: RankingView
    aggregation: Aggregation
    output_directory: Path | None
    random_labels: bool
    fail_on_shift: int | None

    def check_outputs(self, inputs: Inputs | None = None) -> None:
        """Raise before any scoring if `output_directory` holds a file that must not be overwritten."""
        if self.output_directory:
            from leaderboard.output_files import check_outputs
            from leaderboard.report.export import OUTPUT_PREDICATES

            paths = [*inputs.paths, inputs.options.references] if inputs else []
            # Input directories need no check, because the readers skip Recount's outputs in them.
            input_files = [Path(path) for path in paths if path and Path(path).is_file()]
            check_outputs(self.output_directory, OUTPUT_PREDICATES, input_files)


def _build_aggregation(
    samples: str, group_by: str | None, task_groups: tuple[str, ...], group: str | None, weights: str
) -> Aggregation:
    return Aggregation(
        samples=samples,
        group_by=group_by,
        task_groups=parse_task_groups(task_groups),
        group=group,
        weights=parse_weights(weights),
    )


aggregation_options = options.group_options(
    "aggregation",
    _build_aggregation,
    click.option(
        "--samples",
        default=MEAN,
        metavar="RULE",
        help="for repeated samples: mean (default), majority or pass@K",
    ),
    click.option(
        "--group-by", metavar="COLUMN", help="rank by the values of a column, in place of the tasks"
    ),
    click.option(
        "--task-group",
        "task_groups",
        multiple=True,
        metavar="NAME=TASKS",
        help="pool tasks, as in mmlu=mmlu_*; repeatable",
    ),
    click.option("--group", metavar="NAME", help="rank on one group"),
    click.option(
        "--weights",
        default=EQUAL_WEIGHTS,
        metavar="RULE",
        help="of the tasks or groups: equal (default), size, or as in math=2,code=1",
    ),
)
report_options = options.combine_options(
    options.comparison_options,
    aggregation_options,
    options.group_options(
        "report",
        ReportOptions,
        options.add_output_directory_option(
            "write verdicts.jsonl, ranking.csv, ranking.md, report.html and audit.json here"
        ),
        click.option(
            "--random-labels",
            is_flag=True,
            help="a partly filled label column is a random sample of the answers",
        ),
        click.option(
            "--fail-on-shift",
            type=options.POSITIVE_INTEGER,
            metavar="N",
            help=f"exit with {SHIFT_EXIT_CODE} if a model's rank changes significantly, by N or more",
        ),
    ),
)


@click.command("audit")
@options.input_options
@click.option("--name", metavar="NAME", help="the audit's name (default: its file names)")
@options.judge_options
@report_options
@options.database_option
def create_audit(
    inputs: Inputs, name: str | None, judging: JudgeOptions, report: ReportOptions, database_url: str | None
) -> int:
    """Score files and print the ranking diff."""
    from leaderboard.audit.types import validate_methods
    from leaderboard.readers import read_answers

    report.check_outputs(inputs)
    reader = read_answers(inputs.paths, inputs.options)
    settings, markers = judging.build_settings(), judging.build_markers()
    # Validate first, so that invalid options do not create a database.
    methods = validate_methods(judging.methods or DEFAULT_METHODS, settings)
    audit = options.open_workspace(database_url, create=True).create_audit(
        reader, methods, settings, name=name, markers=markers
    )
    return _score_and_report(audit, audit.info(), report)


@click.command("add")
@options.stored_audit_options
@options.input_options
@report_options
def add_models(audit: "Audit", inputs: Inputs, report: ReportOptions) -> int:
    """Add models to an audit, scoring only the new answers."""
    from leaderboard.readers import read_answers

    report.check_outputs(inputs)
    previous_info = audit.info()
    audit.add_answers(read_answers(inputs.paths, inputs.options))
    audit.configure(previous_info.methods or DEFAULT_METHODS, previous_info.settings)
    return _score_and_report(audit, previous_info, report)


@click.command("resume")
@options.stored_audit_options
@options.judge_options
@report_options
def resume_audit(audit: "Audit", judging: JudgeOptions, report: ReportOptions) -> int:
    """Finish an audit, or score it with other settings."""
    report.check_outputs()
    info, markers = audit.info(), judging.build_markers()
    settings = judging.build_settings(info.settings)
    from leaderboard.audit.types import validate_methods

    methods = validate_methods(judging.methods or info.methods or DEFAULT_METHODS, settings)
    if markers:
        audit.set_markers(dict.fromkeys([report.view.task] if report.view.task else info.tasks, markers))
    audit.configure(methods, settings)
    return _score_and_report(audit, info, report)


@click.command("show")
@options.stored_audit_options
@report_options
def show_audit(audit: "Audit", report: ReportOptions) -> int:
    """Print a stored audit's ranking diff."""
    from leaderboard.audit import AuditStatus

    report.check_outputs()
    info = audit.info()
    _print_overview(info)
    for method, versions_by_task in info.versions.items():
        print_note(f"Version of {method}: {'; '.join(sorted(set(versions_by_task.values())))}")
    if info.status != AuditStatus.FINISHED:
        message = f"This audit is unfinished. {_format_resume_hint(audit)}"
        if not info.finished or report.fail_on_shift:
            raise RecountError(message)
        print_note(message)
    return _get_shift_exit_code(_report_ranking(audit, report), report.fail_on_shift)


@click.command("remove")
@options.stored_audit_options
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
def remove_models(audit: "Audit", models: tuple[str, ...]) -> None:
    """Remove models from an audit, with their verdicts and labels."""
    audit.remove_models(*models)
    _print_overview(audit.info())


@click.command("repeat")
@click.argument("manifest_path", metavar="FILE", type=options.PATH)
@click.option("--llm-url", metavar="URL", help="the LLM's server, which the file does not record")
@click.option("--trust-remote-code", is_flag=True, help="let the checkpoint run its own code")
@options.add_output_directory_option("write the new results here")
@click.option(
    "--db", "database_url", metavar="URL", help="store the audit here and reuse verdicts (default: neither)"
)
def repeat_from_manifest(
    manifest_path: Path,
    llm_url: str | None,
    trust_remote_code: bool,
    output_directory: Path | None,
    database_url: str | None,
) -> int:
    """Run an audit again from its audit.json, and list what changed."""
    from leaderboard.output_files import check_outputs
    from leaderboard.repetition import repeat_audit
    from leaderboard.report.export import MANIFEST_FILENAME, OUTPUT_PREDICATES, write_outputs

    manifest_path = manifest_path / MANIFEST_FILENAME if manifest_path.is_dir() else manifest_path
    if output_directory:
        check_outputs(output_directory, OUTPUT_PREDICATES, [manifest_path])
    # Windows cannot delete the database while its connections are open.
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory, show_progress() as on_progress:
        workspace = options.open_workspace(database_url or str(Path(directory, "repeat.db")), create=True)
        result = repeat_audit(manifest_path, workspace, llm_url, trust_remote_code, on_progress)
        if output_directory:
            write_outputs(result.audit, result.data, output_directory)
    for heading, changes in (
        ("Versions", result.version_changes),
        ("Inputs", result.input_changes),
        ("Verdicts", result.verdict_changes),
        ("Ranking", result.ranking_changes),
    ):
        print(f"{heading}: {format_count(len(changes), 'change') if changes else 'unchanged'}.")
        for change in changes[:MAX_LISTED_CHANGES]:
            print(f"  {escape_line(change)}")
        if len(changes) > MAX_LISTED_CHANGES:
            print(f"  … and {len(changes) - MAX_LISTED_CHANGES:,} more.")
    return CHANGED_EXIT_CODE if result.has_changed else 0


@click.command("rename")
@options.stored_audit_options
@click.argument("name")
def rename_audit(audit: "Audit", name: str) -> None:
    """Rename an audit."""
    audit.rename(name)


@click.command("delete")
@options.stored_audit_options
def delete_audit(audit: "Audit") -> None:
    """Delete an audit with its answers, verdicts and labels."""
    audit.delete()


COMMANDS = (
    create_audit,
    show_audit,
    add_models,
    remove_models,
    resume_audit,
    repeat_from_manifest,
    rename_audit,
    delete_audit,
)


def _score_and_report(audit: "Audit", previous_info: "AuditInfo", report: ReportOptions) -> int:
    _print_overview(audit.info())
    try:
        with show_progress() as on_progress:
            audit.score(on_progress)
    except BaseException:
        print_note(f"Interrupted. Completed verdicts are stored. {_format_resume_hint(audit)}")
        raise
    info = audit.info()
    _print_version_changes(previous_info, info)
    if not info.finished or {report.view.baseline, report.view.method} & set(info.failures):
        _raise_for_failures(audit)
    diff = _report_ranking(audit, report)
    _raise_for_failures(audit)
    return _get_shift_exit_code(diff, report.fail_on_shift)


def _raise_for_failures(audit: "Audit") -> None:
    try:
        audit.info().raise_for_failures()
    except JudgeUnavailableError as error:
        raise JudgeUnavailableError(f"{error} {_format_resume_hint(audit)}") from error


def _format_resume_hint(audit: "Audit") -> str:
    return f"Finish the audit with: recount resume {audit.id}"


def _print_overview(info: "AuditInfo") -> None:
    size = f"{format_count(info.answer_count, 'answer')} of {format_count(len(info.models), 'model')}"
    print_note(f"Audit {info.id} ({info.name}): {size} in {format_count(len(info.tasks), 'task')}.")
    for note in info.notes:
        print_note(note)
    if {Method.REGEX, Method.HYBRID_PAPER} & set(info.methods):
        tasks_by_markers = defaultdict(list)
        for task in info.tasks:
            tasks_by_markers[info.markers[task]].append(task)
        for markers, tasks in tasks_by_markers.items():
            print_note(f"Regex preset for {format_list(tasks)}: {markers.describe()}")


def _print_version_changes(previous_info: "AuditInfo", info: "AuditInfo") -> None:
    for method, versions in info.versions.items():
        previous_versions = previous_info.versions.get(method, {})
        changes = {
            (old, versions[task]) for task, old in previous_versions.items() if versions.get(task, old) != old
        }
        for old, new in sorted(changes):
            print_note(f"Earlier {method} verdicts were replaced, so scores may differ: {old} is now {new}.")


def _report_ranking(audit: "Audit", report: ReportOptions) -> "RankingDiff":
    from leaderboard.report.data import collect_report_data
    from leaderboard.report.terminal import format_audit

    view = report.view
    report_data = collect_report_data(
        audit, view.baseline, view.method, view.task, view.threshold, report.random_labels, report.aggregation
    )
    if report.output_directory:
        from leaderboard.report.export import write_outputs

        paths = write_outputs(audit, report_data, report.output_directory)
        print_note(f"Wrote {', '.join(path.name for path in paths)} to {report.output_directory}")
    print(f"\n{format_audit(report_data)}", flush=True)
    return report_data.diff


def _get_shift_exit_code(diff: "RankingDiff", min_shift: int | None) -> int:
    if min_shift is None:
        return 0
    if not diff.rows or diff.baseline == diff.method:
        raise RecountError("--fail-on-shift requires two rankings to compare, and this audit has fewer.")
    if not (rows := diff.get_significant_moves(min_shift)):
        if diff.unreliable_tasks:
            raise RecountError(f"--fail-on-shift cannot rule out a shift. {diff.warning}")
        return 0
    shifts = ", ".join(f"{row.model} ({row.shift:+d})" for row in rows)
    print_note(f"Significant rank changes of {min_shift} or more: {shifts}")
    return SHIFT_EXIT_CODE
