"""The settings that combine the credits of answers into a model's score."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from judge.errors import RecountError

MEAN, MAJORITY = "mean", "majority"
EQUAL_WEIGHTS, SIZE_WEIGHTS = "equal", "size"
_PASS_AT_K = re.compile(r"pass@([1-9][0-9]{0,5})")


@dataclass(frozen=True, kw_only=True)
class Aggregation:
    """The default is the mean over a question's samples, then over a task's questions, then over tasks."""

    # "mean", "majority", or "pass@" and a number.
    samples: str = MEAN
    # A metadata column whose values replace the tasks.
    group_by: str | None = None
    # Group name -> patterns of the names that it pools, with `*` and `?` as wildcards.
    task_groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Rank only on this group.
    group: str | None = None
    # "equal", "size", or a weight for every task or group.
    weights: str | Mapping[str, float] = EQUAL_WEIGHTS

    def __post_init__(self) -> None:
        if self.samples not in (MEAN, MAJORITY) and not _PASS_AT_K.fullmatch(str(self.samples)):
            raise RecountError(
                f"samples must be mean, majority or pass@K, as in pass@4, not {self.samples!r}."
            )
        if isinstance(self.weights, Mapping):
            for name, weight in self.weights.items():
                if not (isinstance(weight, int | float) and math.isfinite(weight) and weight >= 0):
                    raise RecountError(
                        f"The weight of {name!r} must be a number of 0 or more, not {weight!r}."
                    )
        elif self.weights not in (EQUAL_WEIGHTS, SIZE_WEIGHTS):
            raise RecountError(f"weights must be equal, size or a weight per task, not {self.weights!r}.")
        for name, patterns in self.task_groups.items():
            if isinstance(patterns, str) or not patterns or not name.strip():
                raise RecountError(f"The task group {name!r} must have a name and a list of patterns.")

    @property
    def k(self) -> int | None:
        """The k of pass@k."""
        return int(match[1]) if (match := _PASS_AT_K.fullmatch(self.samples)) else None

    @property
    def is_grouped(self) -> bool:
        return bool(self.group_by or self.task_groups)

    def assign_groups(self, names: Sequence[str]) -> dict[str, str]:
        """Return the group of each of `names`. A name that matches no pattern is its own group."""
        groups: dict[str, str] = {}
        for group, patterns in self.task_groups.items():
            for pattern in patterns:
                matches = [name for name in names if name == pattern or fnmatchcase(name, pattern)]
                if not matches:
                    raise RecountError(f"The pattern {pattern!r} of the group {group!r} matches no task.")
                for name in matches:
                    if groups.setdefault(name, group) != group:
                        raise RecountError(f"{name!r} is in two groups: {groups[name]!r} and {group!r}.")
        if shadowed := [name for name in names if name in self.task_groups and name not in groups]:
            raise RecountError(f"The group {shadowed[0]!r} has the name of a task that is not in it.")
        return {name: groups.get(name, name) for name in names}


DEFAULT_AGGREGATION = Aggregation()


def parse_weights(text: str) -> str | dict[str, float]:
    """Convert "equal", "size" or "NAME=WEIGHT,NAME=WEIGHT" to `Aggregation.weights`."""
    if "=" not in text:
        return text.strip()
    weights = {}
    # A name may contain commas and equals signs, as in `quiz (subset=a,b)`.
    for assignment in re.split(r"(?<=[\d.]),", text):
        name, _, number = assignment.rpartition("=")
        try:
            weights[name.strip()] = float(number)
        except ValueError:
            raise RecountError(f"A weight must be NAME=NUMBER, as in math=2, not {assignment!r}.") from None
    return weights


def parse_task_groups(assignments: Iterable[str]) -> dict[str, list[str]]:
    """Convert "NAME=PATTERN,PATTERN" strings to `Aggregation.task_groups`."""
    groups: dict[str, list[str]] = {}
    for assignment in assignments:
        name, separator, patterns = assignment.partition("=")
        if not separator:
            raise RecountError(f"A task group must be NAME=PATTERNS, as in mmlu=mmlu_*, not {assignment!r}.")
        groups.setdefault(name.strip(), []).extend(pattern.strip() for pattern in patterns.split(","))
    return groups
