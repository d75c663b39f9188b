"""Labels and sentences that the terminal, the dashboard and the report share."""

from judge.methods import Method
from judge.types import Reason, Verdict
from leaderboard.aggregation import EQUAL_WEIGHTS, MAJORITY
from leaderboard.formatting import format_count, format_list
from leaderboard.ranking.causes import NO_ANSWER_REASONS, get_explaining_method
from leaderboard.ranking.types import Cause, RankingDiff

METHOD_DESCRIPTIONS = {
    Method.REPORTED: "the file's own verdicts",
    Method.REGEX: "a pattern, then exact match, ROUGE-L or Math-Verify",
    Method.BERT: "an encoder reads every answer",
    Method.HYBRID: "rules, then the encoder",
    Method.HYBRID_PAPER: "regex, then the encoder if unparsed",
    Method.LLM: "a generative judge",
    Method.CASCADE: "hybrid, then an LLM if uncertain",
}
_REASON_LABELS = {
    Reason.MATCH: "Matches the reference",
    Reason.MISMATCH: "Differs from the reference",
    Reason.JUDGED: "Read by the judge",
    Reason.NOT_PARSED: "The pattern found no answer",
    Reason.NO_ANSWER: "Commits to no single answer",
    Reason.CUT_OFF: "Cut off before an answer",
    Reason.LOOPING: "Loops without answering",
    Reason.REFUSED: "Refuses to answer",
    Reason.UNDECIDED: "Timed out, or the judge's reply could not be parsed",
}
_CAUSE_DESCRIPTIONS = {
    Cause.NOT_PARSED: "{baseline} found no answer in the output, and {method} accepts it",
    Cause.MISMATCHED: "{baseline} read an answer and rejected it, and {method} accepts it",
    Cause.WRONGLY_CREDITED: "{baseline} accepted an answer that {method} rejects",
    Cause.UNDECIDED: "one of the two could not decide",
    Cause.UNEXPLAINED: "{method} accepts the answer, and {baseline} rejected it without recording a reason",
    Cause.ESTIMATED: "the credit estimated for the model's missing answers differs between the two",
    Cause.LABELLED: "{baseline} and {method} agree, and a label overrules them",
}


def get_method_label(method: Method) -> str:
    return f"{method} ({METHOD_DESCRIPTIONS[method]})"


def describe_cause(cause: Cause, baseline: Method, method: Method) -> str:
    names = ("the file's scorer" if side == Method.REPORTED else side for side in (baseline, method))
    return _CAUSE_DESCRIPTIONS[cause].format_map(dict(zip(("baseline", "method"), names, strict=True)))


def format_grade(value: float) -> str:
    return {0.0: "Incorrect", 1.0: "Correct"}.get(value, f"Graded {value:.2f}")


def describe_verdict(verdict: Verdict) -> str:
    """Return the reason, the probability and the caveats of `verdict`, as sentences."""
    reason = _REASON_LABELS[verdict.reason]
    if verdict.reason == Reason.JUDGED and 0 < verdict.probability < 1:
        reason += f": {min(max(verdict.probability, 0.01), 0.99):.0%} likely to be correct"
    if verdict.cut:
        reason += ", from part of the output"
    return (
        f"{reason}. Uncertain." if verdict.uncertain and verdict.reason != Reason.UNDECIDED else f"{reason}."
    )


def get_outcome_label(verdict: Verdict, threshold: float) -> str:
    if verdict.is_correct(threshold):
        return "Correct"
    if verdict.reason == Reason.UNDECIDED:
        return "Could not decide"
    return "No answer" if verdict.reason in NO_ANSWER_REASONS else "Incorrect"


def describe_scope(diff: RankingDiff) -> str:
    if not diff.rows:
        return ""
    noun = "groups" if diff.aggregation.is_grouped else "tasks"
    tasks = (
        f"of {diff.tasks[0]}"
        if len(diff.tasks) == 1
        else f"in {len(diff.tasks)} {noun}, {_describe_weights(diff)}"
    )
    return f"{format_count(len(diff.rows), 'model')} on {format_count(diff.questions, 'question')} {tasks}."


def _describe_weights(diff: RankingDiff) -> str:
    weights = diff.aggregation.weights
    if isinstance(weights, str):
        return "weighted equally" if weights == EQUAL_WEIGHTS else "weighted by size"
    return f"with the weights {', '.join(f'{task} {weights[task]:g}' for task in diff.tasks)}"


def describe_aggregation(diff: RankingDiff) -> str:
    aggregation, sentences = diff.aggregation, []
    if aggregation.k:
        sentences.append(f"Scores are {aggregation.samples}, estimated from each question's samples.")
    elif aggregation.samples == MAJORITY:
        sentences.append("Scores are the accuracy of a majority vote among each question's samples.")
    if aggregation.group_by:
        sentences.append(f"The groups are the values of {aggregation.group_by}.")
    sentences += (
        f"{name} pools {', '.join(patterns)}." for name, patterns in aggregation.task_groups.items()
    )
    return " ".join(sentences)


def describe_significance(diff: RankingDiff) -> str:
    """Return "" if no rank changes, which the summary already states."""
    moved_count = sum(row.shift != 0 for row in diff.rows)
    if not moved_count:
        return ""
    significant_count = len(diff.get_significant_moves(1))
    sentence = f"Real moves: {significant_count} of {moved_count}."
    if uncertain_count := sum(row.depends_on_uncertain for row in diff.rows):
        sentence += f" Moves that depend on uncertain verdicts: {uncertain_count}."
    if diff.tau is None:
        return sentence
    return f"{sentence} Kendall's tau: {diff.tau:.2f} (1 is the same order)."


def describe_open_ranks(diff: RankingDiff) -> str:
    if not diff.open_rank_count:
        return ""
    return f"Ranks that uncertain verdicts could still change: {diff.open_rank_count} of {len(diff.rows)}."


def describe_labels(diff: RankingDiff) -> str:
    """Return "" if no ranked answer has a label."""
    labelled_count = sum(row.labelled_count for row in diff.rows)
    if not labelled_count:
        return ""
    scope = format_count(diff.label_count, "label")
    if labelled_count > diff.label_count:
        scope += f", and {labelled_count - diff.label_count:,} implied by equal answers or edited references"
    if not diff.overruled_count:
        return f"Applied: {scope}. No {diff.method} verdict is overruled."
    to_correct = sum(row.overruled_to_correct for row in diff.rows)
    has_same_order = len(diff.rows) > 1 and all(row.judged.rank == row.after.rank for row in diff.rows)
    return (
        f"Applied: {scope}. Overruled: {format_count(diff.overruled_count, f'{diff.method} verdict')} "
        f"({to_correct:,} to correct, {diff.overruled_count - to_correct:,} to incorrect)."
    ) + (f" The order under {diff.method} alone is the same." if has_same_order else "")


def describe_ranking(diff: RankingDiff) -> list[str]:
    """Return the sentences that follow the summary."""
    describers = (
        describe_scope,
        describe_aggregation,
        describe_labels,
        describe_significance,
        describe_open_ranks,
    )
    return [sentence for describe in describers if (sentence := describe(diff))]


def summarize_causes(diff: RankingDiff) -> str:
    gained, lost = sum(row.gained for row in diff.rows), sum(row.lost for row in diff.rows)
    if not gained and not lost:
        return f"{diff.baseline} and {diff.ranking_name} agree on every ranked answer."
    points = {cause: sum(abs(row.causes[cause]) for row in diff.rows) for cause in diff.causes}
    main_cause = max(points, key=points.__getitem__)
    return (
        f"Under {diff.ranking_name}, {format_count(gained, 'answer')} gained credit and {lost:,} lost it. "
        f"The main cause is “{main_cause.label.lower()}”."
    )


def get_reliability_notes(diff: RankingDiff) -> list[str]:
    if not diff.unreliable_tasks:
        return []
    names = format_list([entry.task for entry in diff.unreliable_tasks])
    return [f"The changes on {names} may be errors of the judge, which cannot be trusted there."]


def get_cause_notes(diff: RankingDiff) -> list[str]:
    notes = get_reliability_notes(diff)
    if get_explaining_method(diff.baseline, diff.methods) not in (diff.baseline, None):
        notes.append(
            "Where the file does not record what its scorer extracted, causes are derived from regex."
        )
    return notes
