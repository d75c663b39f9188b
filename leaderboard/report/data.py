"""The results of an audit, computed once for the terminal and the export files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD
from leaderboard.aggregation import DEFAULT_AGGREGATION, Aggregation
from leaderboard.audit import Audit, AuditInfo
from leaderboard.ranking.causes import find_answer_causes
from leaderboard.ranking.correction import check_judge
from leaderboard.ranking.table import is_graded
from leaderboard.ranking.types import Cause, JudgeCheck, RankingDiff
from leaderboard.report.text import describe_cause


@dataclass(frozen=True)
class ReportData:
    info: AuditInfo
    diff: RankingDiff
    # None where no answer has a label.
    check: JudgeCheck | None


def collect_report_data(
    audit: Audit,
    baseline: Method | None = None,
    method: Method | None = None,
    task: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    random_labels: bool = False,
    aggregation: Aggregation = DEFAULT_AGGREGATION,
) -> ReportData:
    diff = audit.compare(baseline, method, task, threshold, random_labels, aggregation)
    table, check = audit.table(), None
    if table["label"].notna().any():
        check = check_judge(table, diff.method, task, threshold, random_labels, diff.baseline)
        # The corrected scores are means over equally weighted tasks.
        check = check if aggregation == DEFAULT_AGGREGATION else replace(check, rows=())
    return ReportData(audit.info(), diff, check)


def describe_changes(
    audit: Audit, answer_ids: Sequence[int], baseline: Method, method: Method, threshold: float
) -> dict[int, list[str]]:
    """Return, by answer id, why the answer's final credit differs from `baseline`, or that it is excluded."""
    table, excluded_ids = audit.table(), audit.references.get_excluded_answer_ids()
    notes = {
        key: ["The question is excluded from the ranking."] * (key in excluded_ids) for key in answer_ids
    }
    if baseline != method and not (Method.REPORTED in (baseline, method) and is_graded(table)):
        rows = table[table["answer_id"].isin(answer_ids)]
        for cause, mask in find_answer_causes(rows, baseline, method, threshold).items():
            for answer_id in rows["answer_id"][mask]:
                is_derived = baseline == Method.REPORTED and cause in (Cause.NOT_PARSED, Cause.MISMATCHED)
                if is_derived and rows["reported_parsed"][rows["answer_id"] == answer_id].hasnans:
                    description = (
                        f"the file records no reason, and {describe_cause(cause, Method.REGEX, method)}"
                    )
                else:
                    description = describe_cause(cause, baseline, method)
                notes[answer_id].append(f"{cause.label}: {description}.")
    return notes
