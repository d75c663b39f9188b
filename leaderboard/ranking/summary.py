"""The one-sentence result of a comparison. It says where two methods differ, not which one is correct."""

from collections.abc import Sequence
from statistics import fmean

from judge.methods import Method
from leaderboard.formatting import format_count, format_list, format_ordinal, format_signed
from leaderboard.ranking.types import Cause, ModelDiff, get_ranking_name

_UNRANKABLE_SUMMARY = "The models share too few questions to be ranked; every answer still has its verdicts."
_UNRELIABLE_SUMMARY = "Until then, the scores and ranks are provisional, and no shift is a finding."
_GRADED_CLAUSE = "; reported is a graded metric, so this need not be formatting"
_CAUSE_CLAUSES = {
    Cause.NOT_PARSED: "{method} accepts answers that {baseline} did not parse",
    Cause.MISMATCHED: "{method} accepts answers that {baseline} parsed and rejected",
    Cause.WRONGLY_CREDITED: "{method} rejects answers that {baseline} accepts",
    Cause.UNDECIDED: "a scorer could not decide on its answers",
    Cause.UNEXPLAINED: "the methods disagree: {method} accepts answers that {baseline} rejects",
    Cause.ESTIMATED: "the estimate for its missing answers changed",
    Cause.LABELLED: "labels overrule verdicts on which the methods agree",
}


def summarize_ranking(
    rows: Sequence[ModelDiff], baseline: Method, method: Method, graded: bool, is_unreliable: bool
) -> tuple[str, str | None]:
    """Return the sentence and the mover that it names. `is_unreliable` is true if every task is."""
    name = get_ranking_name(method, rows)
    if not rows:
        return _UNRANKABLE_SUMMARY, None
    if is_unreliable:
        return _UNRELIABLE_SUMMARY, None
    if len(rows) == 1:
        return _summarize_single_model(rows[0], None if baseline == method else baseline, name), None
    if baseline == method:
        return _summarize_single_method(rows, name), None
    mover = _find_biggest_mover(rows)
    if mover is None:
        return _summarize_unchanged_ranks(rows, baseline, name), None
    rank_before, rank_after = format_ordinal(mover.before.rank), format_ordinal(mover.after.rank)
    rank_clause = f"from {rank_before} under {baseline} to {rank_after} under {name}"
    if mover.depends_on_uncertain:
        details = f"{mover.model}, {rank_clause}, depends on uncertain verdicts"
        return f"No change of rank is established; the largest, {details}.", mover.model
    if not mover.significant:
        details = f"{mover.model}, {rank_clause}{_describe_score_change(mover)}"
        return f"No change of rank stands out from noise; the largest is {details}.", mover.model
    is_largest = abs(mover.shift) == max(abs(row.shift) for row in rows)
    cause_clause = _GRADED_CLAUSE if graded else _describe_main_cause(mover, rows, baseline, method)
    shift_clause = f"{'up' if mover.shift > 0 else 'down'} {format_count(abs(mover.shift), 'rank')}"
    subject = "The biggest mover" if is_largest else "The biggest real mover"
    return f"{subject} is {mover.model}, {shift_clause} {rank_clause}{cause_clause}.", mover.model


def _find_biggest_mover(rows: Sequence[ModelDiff]) -> ModelDiff | None:
    """Return the row with the largest shift. Significant shifts take precedence."""
    moved = (row for row in rows if row.shift)
    return max(moved, key=lambda row: (row.significant, abs(row.shift), abs(row.change)), default=None)


def _summarize_single_model(row: ModelDiff, baseline: Method | None, method: str) -> str:
    before = "" if baseline is None else f"{row.before.score:.1f}% under {baseline} and "
    return (
        f"{row.model} scores {before}{row.after.score:.1f}% under {method}; one model has no rank to change."
    )


def _summarize_single_method(rows: Sequence[ModelDiff], method: str) -> str:
    leaders = [row.model for row in rows if row.after.rank == 1]
    verb = "leads" if len(leaders) == 1 else "share the lead"
    return (
        f"{format_list(leaders)} {verb} under {method} with {rows[0].after.score:.1f}%; "
        "a rank comparison requires a second method."
    )


def _summarize_unchanged_ranks(rows: Sequence[ModelDiff], baseline: Method, method: str) -> str:
    row = max(rows, key=lambda candidate: abs(candidate.change))
    sentence = f"Every model has the same rank under {baseline} and {method}"
    if not round(row.change, 1):
        return f"{sentence}."
    return f"{sentence}; the score that changes most is {row.model}'s, by {row.change:+.1f} points."


def _describe_score_change(mover: ModelDiff) -> str:
    """Return a clause on a significant score change, which an insignificant rank shift must not hide."""
    low, high = mover.change_interval
    return "" if low <= 0 <= high else f", with a score change of {mover.change:+.1f} points"


def _describe_main_cause(
    mover: ModelDiff, rows: Sequence[ModelDiff], baseline: Method, method: Method
) -> str:
    direction = 1 if mover.shift > 0 else -1
    rival_changes = [
        row.change
        for row in rows
        if (row.before.rank < mover.before.rank) != (row.after.rank < mover.after.rank)
        and (row.before.rank < mover.before.rank) == (direction > 0)
    ]
    rival_change = fmean(rival_changes)
    # The gap to the crossed models changed by the sum of these two terms.
    if mover.change * direction < -rival_change * direction:
        subject, suffix = ("model", "") if len(rival_changes) == 1 else ("models", " on average")
        action = "it passed lost" if direction > 0 else "passed it gained"
        return (
            f", mostly because the {subject} that {action} {abs(rival_change):.1f} points{suffix}; "
            f"its own score changed by {format_signed(mover.change)}"
        )
    contributions = {
        cause: points * direction for cause, points in mover.causes.items() if points * direction > 0
    }
    change = f" ({mover.change:+.1f} points)"
    main_cause = max(contributions, key=contributions.__getitem__, default=None)
    if main_cause is None or contributions[main_cause] <= sum(contributions.values()) / 2:
        return change
    return f"{change}, mostly because {_CAUSE_CLAUSES[main_cause].format(baseline=baseline, method=method)}"
