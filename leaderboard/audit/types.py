"""The argument and result types of `Audit` and `Workspace`, and the validation of their arguments."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple, Protocol

from db.search import SearchFilter
from judge.errors import JudgeUnavailableError, RecountError
from judge.markers import Markers
from judge.methods import JUDGED_METHODS, JudgeSettings, Method, validate_judge_settings
from judge.types import Answer, Verdict
from leaderboard.ranking.table import LabelSource
from leaderboard.ranking.types import Cause
from leaderboard.readers import SkippedFile
from leaderboard.readers.answers import MAX_NAME_LENGTH


class AnswerSource(Protocol):
    """The answers to store in an audit. The properties are read after iteration ends."""

    def __iter__(self) -> Iterator[Answer]: ...

    @property
    def sources(self) -> list[str]: ...

    @property
    def notes(self) -> Sequence[str]: ...

    @property
    def skipped(self) -> Sequence[SkippedFile]: ...


class AuditStatus(StrEnum):
    # The answers are stored, and no methods are configured.
    DRAFT = "draft"
    # Scoring is running, was interrupted, or lacked a judge. `Audit.score` resumes it.
    UNFINISHED = "unfinished"
    FINISHED = "finished"


class AnswerCount(NamedTuple):
    model: str
    task: str
    answers: int


@dataclass(frozen=True)
class AuditInfo:
    id: str
    name: str
    created: datetime
    # Incremented by every change, including labels.
    revision: int
    # Changes whenever `Audit.table()` does, except for manual labels. Use it as a cache key.
    verdict_version: str
    counts: tuple[AnswerCount, ...]
    # Keyed by task.
    markers: Mapping[str, Markers]
    methods: tuple[Method, ...]
    settings: JudgeSettings
    # The judge version by task, for each method that has scored every answer.
    versions: Mapping[Method, Mapping[str, str]]
    # The error message of each method whose judge was unavailable.
    failures: Mapping[Method, str]
    sources: tuple[str, ...]
    # The reader's notes and skipped files.
    notes: tuple[str, ...]

    @property
    def finished(self) -> tuple[Method, ...]:
        return tuple(method for method in self.methods if method in self.versions)

    @property
    def status(self) -> AuditStatus:
        if not self.methods:
            return AuditStatus.DRAFT
        return AuditStatus.FINISHED if self.finished == self.methods else AuditStatus.UNFINISHED

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(sorted({count.model for count in self.counts}))

    @property
    def tasks(self) -> tuple[str, ...]:
        return tuple(sorted(self.markers))

    @property
    def answer_count(self) -> int:
        return sum(count.answers for count in self.counts)

    def format_failures(self) -> str:
        """Join the distinct messages of `failures`."""
        return " ".join(dict.fromkeys(self.failures.values()))

    def raise_for_failures(self) -> None:
        if self.failures:
            verdicts = f" and the {' and '.join(self.finished)} verdicts" if self.finished else ""
            raise JudgeUnavailableError(
                f"Could not judge with {' or '.join(self.failures)}. {self.format_failures()}\n"
                f"The answers{verdicts} are stored in audit {self.id}."
            )


class JudgedAnswer(NamedTuple):
    answer_id: int
    # `answer.label` is the label from the input file.
    answer: Answer
    # Only finished methods are included.
    verdicts: Mapping[Method, Verdict]
    hand_label: bool | None


@dataclass(frozen=True)
class AnswerFilter(SearchFilter):
    cause: Cause | None = None


class AnswerPage(NamedTuple):
    total: int
    answers: list[JudgedAnswer]


class LabelCounts(NamedTuple):
    """Labels set in Review, and those set only in Answers."""

    reviewed: int
    picked: int


class ReviewItem(NamedTuple):
    answer_id: int
    # Without the harness's verdict and extraction, for blind labelling.
    answer: Answer
    source: LabelSource
    # The unlabelled answers to which the same label applies.
    equivalent_ids: tuple[int, ...]


def validate_name(name: str) -> str:
    """Return `name` without surrounding whitespace."""
    if not 0 < len(name.strip()) <= MAX_NAME_LENGTH:
        raise RecountError(f"A name must have 1 to {MAX_NAME_LENGTH} characters.")
    return name.strip()


def validate_choices(noun: str, names: Iterable[str], choices: Collection[str]) -> None:
    for name in names:
        if name not in choices:
            raise RecountError(f"There is no {noun} {name!r}. Choose from: {', '.join(choices)}.")


def validate_methods(methods: Iterable[Method | str], settings: JudgeSettings) -> tuple[Method, ...]:
    """Return `methods` in canonical order, without `reported`, whose verdicts come from the input files."""
    names = list(methods)
    validate_choices("method", names, list(Method))
    if not (judged_methods := tuple(method for method in JUDGED_METHODS if method in names)):
        raise RecountError(f"Choose at least one method of: {', '.join(JUDGED_METHODS)}.")
    validate_judge_settings(judged_methods, settings)
    return judged_methods
