"""Result types of the ranking statistics. Scores and rates are percentages; strings contain no markup."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from judge.methods import Method
from judge.types import Reason
from leaderboard.aggregation import DEFAULT_AGGREGATION, Aggregation


class Interval(NamedTuple):
    """A 95% interval."""

    low: float
    high: float


class RankInterval(NamedTuple):
    """An inclusive 95% interval for a rank or a rank shift."""

    low: int
    high: int


class Cause(StrEnum):
    """Why two methods differ on an answer."""

    NOT_PARSED = "not_parsed"
    MISMATCHED = "mismatched"
    WRONGLY_CREDITED = "wrongly_credited"
    UNDECIDED = "undecided"
    # The harness rejected it and records no reason, and `regex` suggests none.
    UNEXPLAINED = "unexplained"
    # The change in the credit estimated for missing answers. No single answer has this cause.
    ESTIMATED = "estimated"
    # A label overrules the method, which agreed with the baseline.
    LABELLED = "labelled"

    @property
    def label(self) -> str:
        return {
            Cause.NOT_PARSED: "Not parsed",
            Cause.MISMATCHED: "Parsed but mismatched",
            Cause.WRONGLY_CREDITED: "Credit removed",
            Cause.UNDECIDED: "Could not decide",
            Cause.UNEXPLAINED: "Methods disagree",
            Cause.ESTIMATED: "Estimated for missing answers",
            Cause.LABELLED: "Changed by a label",
        }[self]


ANSWER_CAUSES: tuple[Cause, ...] = tuple(cause for cause in Cause if cause != Cause.ESTIMATED)


@dataclass(frozen=True)
class RankedScore:
    """A model's score and rank under one method. Equal scores share the better rank."""

    score: float
    interval: Interval
    rank: int
    rank_range: RankInterval


@dataclass(frozen=True)
class Outcomes:
    """The distribution of a model's outcomes under one method. The four rates sum to 100."""

    correct: float
    incorrect: float
    no_answer: float
    undecided: float
    # The nonzero components of `no_answer`.
    no_answer_by_reason: Mapping[Reason, float]


@dataclass(frozen=True)
class ModelDiff:
    model: str
    before: RankedScore
    # The final score and rank: under the method, with every label applied.
    after: RankedScore
    # Under the method, without labels.
    judged: RankedScore
    # The rank under the baseline minus the rank under the method: positive is an improvement.
    shift: int
    shift_interval: RankInterval
    # Whether `shift` is significant, with the family-wise error rate controlled over all models,
    # and does not depend on uncertain verdicts.
    significant: bool
    depends_on_uncertain: bool
    # The percentage of answers that are uncertain under the method and have no label.
    uncertain_rate: float
    # The best and the worst rank that labels on the uncertain verdicts could give.
    possible_ranks: RankInterval
    # Labelled answers, and those whose verdict the label changes to correct and to incorrect.
    labelled_count: int
    overruled_to_correct: int
    overruled_to_incorrect: int
    # Points gained, and the paired interval.
    change: float
    change_interval: Interval
    # Points by cause, adding up to `change`. Every row has the keys `RankingDiff.causes`.
    causes: Mapping[Cause, float]
    # Answers that gained and lost credit.
    gained: int
    lost: int
    # Questions without an answer, whose credit is estimated.
    missing_count: int
    # Undecided answers, for each method that has any among the ranked answers.
    undecided_counts: Mapping[Method, int]
    # Under the method; under the baseline when the method is `reported`; None when both are.
    outcomes: Outcomes | None
    # Under every method, without labels. `reported` is absent where the model has too few reported verdicts.
    scores: Mapping[Method, float]
    ranks: Mapping[Method, int]
    # Scores by method and then by task, for the baseline and the method.
    task_scores: Mapping[Method, Mapping[str, float]]


def count_overruled_verdicts(rows: Iterable[ModelDiff]) -> int:
    return sum(row.overruled_to_correct + row.overruled_to_incorrect for row in rows)


def get_ranking_name(method: Method, rows: Iterable[ModelDiff]) -> str:
    return f"{method} with labels" if count_overruled_verdicts(rows) else method


@dataclass(frozen=True)
class UnrankedModel:
    model: str
    # Such as "answered 40 of the 100 questions of gsm8k".
    reason: str
    # On the model's own questions, so not comparable with any other score.
    scores: Mapping[Method, float]
    # Under the ranking's method, with every label applied. None if it has no verdict under that method.
    final_score: float | None


@dataclass(frozen=True)
class UnreliableTask:
    """A task that failed the health check."""

    task: str
    method: Method
    # A predicate for "the judge", such as "is uncertain of 40% of the answers".
    finding: str


@dataclass(frozen=True)
class RankingDiff:
    # Equal to `method` if only one method is usable. All shifts are then 0.
    baseline: Method
    method: Method
    # None is the mean over tasks.
    task: str | None
    threshold: float
    methods: tuple[Method, ...]
    # The tasks and the number of questions that are scored.
    tasks: tuple[str, ...]
    questions: int
    # Sorted by rank under `method`, then by name. Empty if the models share too few questions.
    rows: tuple[ModelDiff, ...]
    unranked: tuple[UnrankedModel, ...]
    # The health check's warning, if any, and the one-sentence result.
    warning: str
    result: str
    # The model that `result` names.
    biggest_mover: str | None
    unreliable_tasks: tuple[UnreliableTask, ...]
    # The labels that were set on ranked answers. Their copies on equivalent answers are not counted.
    label_count: int
    # Exclusions and caveats.
    notes: tuple[str, ...]
    # True if one side is a graded `reported`. The difference is not due to format, and `causes` is empty.
    graded: bool
    # The first three causes always, the others where they occur. Empty with only one method.
    causes: tuple[Cause, ...]
    # Kendall's tau-b between the baseline and the method; None where one of them ties every model.
    tau: float | None
    # The same for every pair of methods, in the order of `methods`.
    taus: Mapping[tuple[Method, Method], float | None]
    # If it has groups, they are the `tasks`.
    aggregation: Aggregation = DEFAULT_AGGREGATION

    def _repr_html_(self) -> str:
        from leaderboard.report.notebook import render_notebook_output

        return render_notebook_output(self)

    @property
    def summary(self) -> str:
        return f"{self.warning} {self.result}".lstrip()

    @property
    def overruled_count(self) -> int:
        return count_overruled_verdicts(self.rows)

    @property
    def ranking_name(self) -> str:
        return get_ranking_name(self.method, self.rows)

    @property
    def open_rank_count(self) -> int:
        """The number of models whose rank could still change by labels on uncertain verdicts."""
        return sum(row.possible_ranks.low < row.possible_ranks.high for row in self.rows)

    def get_significant_moves(self, min_shift: int) -> tuple[ModelDiff, ...]:
        """Return the rows with a significant shift of at least `min_shift` ranks in either direction."""
        return tuple(row for row in self.rows if row.significant and abs(row.shift) >= min_shift)


@dataclass(frozen=True)
class PairwiseResult:
    first: str
    second: str
    method: Method
    question_count: int
    first_score: float
    second_score: float
    # First minus second, in points.
    difference: float
    interval: Interval
    # The number of questions on which each model has the higher credit.
    first_wins: int
    second_wins: int
    p_value: float
    significant: bool
    summary: str


@dataclass(frozen=True)
class SuspectReference:
    task: str
    question: int
    # The answer that the strong models gave, and the number of them that gave it.
    answer: str
    agreeing_count: int
    strong_model_count: int
    # The agreeing answers, best model first.
    answer_ids: tuple[int, ...]


@dataclass(frozen=True)
class Agreement:
    """One method's agreement with the labels."""

    method: Method
    label_count: int
    accuracy: float
    interval: Interval
    # Counts of accepted answers labelled incorrect, and of rejected answers labelled correct.
    false_accepts: int
    false_rejects: int
    # Percentages of the answers labelled incorrect and correct, respectively; None if there are none.
    false_accept_rate: float | None
    false_reject_rate: float | None
    # None where labels and verdicts are all the same.
    kappa: float | None


@dataclass(frozen=True)
class CorrectedScore:
    model: str
    # The final score and rank, as in `ModelDiff.after`.
    final_score: float
    final_rank: int
    # The expected score if every answer were labelled, and its interval, which includes the judge's errors.
    corrected: float
    interval: Interval


@dataclass(frozen=True)
class JudgeCheck:
    method: Method
    random_label_count: int
    impact_label_count: int
    picked_label_count: int
    # One entry per binary method, on the random labels. Empty if there are none.
    agreements: tuple[Agreement, ...]
    # Sorted by final rank. Empty if there are too few labels or no ranked models.
    rows: tuple[CorrectedScore, ...]
    summary: str
    notes: tuple[str, ...]
