"""The selected audit, methods, task, threshold and aggregation, and the `View` type that renders them."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd

from judge.errors import RecountError
from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD
from leaderboard.aggregation import EQUAL_WEIGHTS, MAJORITY, MEAN, SIZE_WEIGHTS, Aggregation
from leaderboard.audit import Audit, AuditInfo
from leaderboard.audit.inspection import AggregationChoices, find_aggregation_choices
from leaderboard.ranking.table import get_default_methods, get_methods
from leaderboard.ranking.types import RankingDiff
from recount.dashboard.bundled import BUNDLED_NAMES
from recount.dashboard.session import Session

MAX_CACHED_RESULTS = 64
# Every k up to this one is offered for pass@k, and above it the powers of two and the multiples of ten.
MAX_CONSECUTIVE_K = 10
# The fields of `Selection` that the user sets. They are also the query parameters of links and downloads.
PARAMETERS = ("baseline", "method", "task", "threshold", "random_labels", "samples", "group_by", "weights")


@dataclass(frozen=True)
class Selection:
    session: Session
    # The audit's id, or a key of `BUNDLED_NAMES`.
    key: str
    audit: Audit
    info: AuditInfo
    table: pd.DataFrame
    choices: AggregationChoices
    baseline: Method
    method: Method
    task: str | None
    threshold: float
    # True if the user declared the file's partially filled label column a random sample.
    random_labels: bool
    samples: str
    group_by: str | None
    weights: str

    @property
    def is_bundled(self) -> bool:
        return self.key in BUNDLED_NAMES

    @property
    def aggregation(self) -> Aggregation:
        return Aggregation(samples=self.samples, group_by=self.group_by, weights=self.weights)

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PARAMETERS}

    @cached_property
    def diff(self) -> RankingDiff:
        version = self.info.verdict_version, self.info.revision
        return _compare_rankings(self.audit, version, **self.parameters)


@dataclass(frozen=True)
class View:
    """A sub-tab of Results. While it is open, `outputs` is set to `render(selection, *input_values)`."""

    inputs: Sequence[Any]
    outputs: Sequence[Any]
    render: Callable[..., Sequence[Any]]


@lru_cache(MAX_CACHED_RESULTS)
def _compare_rankings(
    audit: Audit,
    _version: tuple[str, int],
    samples: str,
    group_by: str | None,
    weights: str,
    **arguments: Any,
) -> RankingDiff:
    """`_version`, the audit's verdict version and revision, is only part of the cache key."""
    aggregation = Aggregation(samples=samples, group_by=group_by, weights=weights)
    return audit.compare(**arguments, aggregation=aggregation)


@lru_cache(MAX_CACHED_RESULTS)
def _find_choices(audit: Audit, _verdict_version: str) -> AggregationChoices:
    return find_aggregation_choices(audit)


def list_sample_reductions(sample_count: int) -> list[str]:
    """Return the values of `Aggregation.samples` to offer."""
    if sample_count < 2:
        return [MEAN]
    k_values = (
        k
        for k in range(2, sample_count + 1)
        if k <= MAX_CONSECUTIVE_K or k == sample_count or k.bit_count() == 1 or k % 10 == 0
    )
    return [MEAN, MAJORITY, *(f"pass@{k}" for k in k_values)]


def load_selection(session: Session, key: str, values: Mapping[str, Any] | None = None) -> Selection | None:
    """Return None if the audit has no verdicts. `values` are untrusted, and keyed by `PARAMETERS`.

    A value that is missing, or that the audit does not support, is replaced by the default.
    """
    audit = session.open_readable_audit(key)
    info, table = audit.info(), audit.table()
    methods = get_methods(table)
    if not methods:
        return None
    values, choices = values or {}, _find_choices(audit, info.verdict_version)

    def get_choice(name: str, supported: Sequence[str], default: Any = None) -> Any:
        return values[name] if values.get(name) in supported else default

    baseline, method = get_choice("baseline", methods), get_choice("method", methods)
    if not (baseline and method):
        baseline, method = get_default_methods(table)
    return Selection(
        session,
        key,
        audit,
        info,
        table,
        choices,
        baseline=Method(baseline),
        method=Method(method),
        task=get_choice("task", info.tasks),
        threshold=_parse_threshold(values.get("threshold")),
        random_labels=values.get("random_labels") in (True, "True"),
        samples=get_choice("samples", list_sample_reductions(choices.sample_count), MEAN),
        group_by=get_choice("group_by", choices.group_columns),
        weights=get_choice("weights", [SIZE_WEIGHTS], EQUAL_WEIGHTS),
    )


def _parse_threshold(value: float | str | None) -> float:
    """Clamp `value` to [0, 1]. The slider's number field can be empty or out of range."""
    if value is None:
        return DEFAULT_THRESHOLD
    with suppress(ValueError):
        if math.isfinite(threshold := float(value)):
            return min(max(threshold, 0.0), 1.0)
    raise RecountError("The threshold must be a number from 0 to 1.")
