"""Loads an audit's verdict table and review queue, and caches them by verdict version."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd

from db import Connection, Database, answers, audits, reference_edits, verdicts
from db.answers import LabelRecord
from db.audits import AuditRecord, ModelRunRecord
from db.reference_edits import ReferenceAction
from db.verdicts import ScoringRecord
from judge.errors import RecountError
from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD, MAX_EXTRACTED_LENGTH, NON_ANSWERS, Reason
from leaderboard.ranking.review import ReviewQueue
from leaderboard.ranking.table import (
    LabelSource,
    compute_credits,
    get_default_methods,
    get_reason_column,
    get_uncertain_column,
    has_reason,
)

MAX_CACHED_TABLES, MAX_CACHED_QUEUES = 12, 4
MAX_LOAD_ATTEMPTS = 10
REASON_DTYPE = pd.CategoricalDtype([reason.value for reason in Reason])
LABEL_SOURCE_DTYPE = pd.CategoricalDtype([source.value for source in LabelSource])

type Columns = Mapping[str, list]


class _LruCache[Value]:
    def __init__(self, max_size: int) -> None:
        self._max_size, self._lock = max_size, Lock()
        self._values: OrderedDict[Hashable, Value] = OrderedDict()

    def get(self, key: Hashable) -> Value | None:
        with self._lock:
            return self._values.get(key)

    def put(self, key: Hashable, value: Value) -> None:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > self._max_size:
                self._values.popitem(last=False)


# Keyed by database and verdict version. Manual labels change often, and are applied per call.
_table_cache = _LruCache[pd.DataFrame](MAX_CACHED_TABLES)
_queue_cache = _LruCache[ReviewQueue](MAX_CACHED_QUEUES)


class VerdictState(NamedTuple):
    """Everything that the verdict table depends on, except manual labels."""

    model_runs: list[ModelRunRecord]
    scorings: dict[Method, list[ScoringRecord]]
    # A hash of the fields above, the audit's id and its scoring generation.
    version: str


def load_verdict_state(connection: Connection, audit: AuditRecord) -> VerdictState:
    model_runs = audits.list_model_runs(connection, audit.id)
    scorings = verdicts.list_finished_scorings(connection, audit)
    values = [audit.id, audit.scoring_generation, model_runs, list(scorings.items())]
    return VerdictState(model_runs, scorings, sha256(orjson.dumps(values, default=list)).hexdigest())


def load_verdict_table(
    database: Database, owner: str, audit_id: str, include_excluded: bool = False
) -> tuple[pd.DataFrame, VerdictState]:
    for _ in range(MAX_LOAD_ATTEMPTS):
        with database.read() as connection:
            # Labels are read first, so that `state` includes every labelled answer.
            labels = answers.list_labels(connection, audit_id)
            edits = reference_edits.list_edits(connection, audit_id)
            state = load_verdict_state(connection, audits.get_audit(connection, owner, audit_id))
        key = database, state.version
        table = _table_cache.get(key)
        if table is None:
            table = _build_table(database, owner, audit_id, state)
        if table is not None:
            _table_cache.put(key, table)
            excluded_ids = [edit.answer_id for edit in edits if edit.action == ReferenceAction.EXCLUDE]
            labelled = _apply_labels(table, labels)
            if include_excluded or not excluded_ids:
                return labelled, state
            return labelled[~find_question_rows(table, excluded_ids)], state
    raise RecountError(f"Audit {audit_id} changed during each of {MAX_LOAD_ATTEMPTS} reads. Retry the read.")


def find_question_rows(table: pd.DataFrame, answer_ids: Sequence[int]) -> np.ndarray:
    """Return a mask of all answers to the questions of `answer_ids`."""
    return table["question"].isin(table["question"][table["answer_id"].isin(answer_ids)]).to_numpy()


def load_answer_groups(database: Database, table: pd.DataFrame, state: VerdictState) -> np.ndarray:
    """Return a group index per row of `table`. One label applies to all answers of a group.

    A group is one question's identical outputs. Where the recommended method is uncertain or used a model,
    it also includes the outputs with the same extracted answer and verdict. Where a rule was certain, an
    error usually means that the extraction failed on that one output, so its label must not be copied.
    """
    if not state.scorings:
        return np.arange(len(table))
    _, method = get_default_methods(table)
    with database.read() as connection:
        stored = verdicts.load_extracted_columns(connection, [entry.id for entry in state.scorings[method]])
    texts = pd.DataFrame(stored, dtype=object).set_index("answer_id").reindex(table["answer_id"])
    is_inexact = table[get_uncertain_column(method)].to_numpy() | has_reason(table, method, [Reason.JUDGED])
    has_answer = ~has_reason(table, method, NON_ANSWERS) & texts["extracted"].notna().to_numpy()
    keys = texts["digest"].to_numpy(copy=True)
    for row, extracted in zip(
        np.flatnonzero(is_inexact & has_answer), texts["extracted"][is_inexact & has_answer], strict=True
    ):
        # A longer answer was truncated, so equal texts need not be equal answers.
        if 0 < len(extracted) < MAX_EXTRACTED_LENGTH:
            keys[row] = " ".join(extracted.split()).removesuffix(".")
    columns = [table["question"].to_numpy(), compute_credits(table, method, DEFAULT_THRESHOLD), keys]
    return table.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()


def get_review_queue(database: Database, table: pd.DataFrame, state: VerdictState) -> ReviewQueue:
    """`table` and `state` are a result of `load_verdict_table`."""
    # The rows also depend on which questions are excluded.
    key = database, state.version, sha256(table["answer_id"].to_numpy().tobytes()).digest()
    queue = _queue_cache.get(key) or ReviewQueue(table, load_answer_groups(database, table, state))
    _queue_cache.put(key, queue)
    return queue


def _build_table(database: Database, owner: str, audit_id: str, state: VerdictState) -> pd.DataFrame | None:
    """Return None if `state` changed during the queries, which do not share a snapshot."""
    names = "id", "model_run_id", "question_id", "reported", "label", "sample_key"
    queries: list[Callable[[Connection], Any]] = [
        lambda connection: answers.load_answer_columns(connection, audit_id, *names),
        partial(answers.load_reported_answer_lengths, audit_id=audit_id),
        partial(answers.load_question_keys, audit_id=audit_id),
        *(
            partial(verdicts.load_verdict_columns, scoring_ids=[scoring.id for scoring in scorings])
            for scorings in state.scorings.values()
        ),
    ]
    answer_columns, extracted_lengths, question_keys, *verdict_columns = database.read_concurrently(queries)
    with database.read() as connection:
        if load_verdict_state(connection, audits.get_audit(connection, owner, audit_id)) != state:
            return None
    verdict_frames = list(map(_build_verdict_frame, state.scorings, verdict_columns))
    answer_frame = _build_answer_frame(answer_columns, question_keys, state.model_runs)
    answer_frame["reported_parsed"] = _get_parsed_flags(answer_frame, extracted_lengths)
    return answer_frame.join(verdict_frames, how="left").rename_axis("answer_id").reset_index()


def _build_answer_frame(stored: Columns, keys: Columns, runs: Sequence[ModelRunRecord]) -> pd.DataFrame:
    run_indices = pd.Index([run.id for run in runs]).get_indexer(np.array(stored["model_run_id"]))
    tasks = pd.Categorical([run.task for run in runs])[run_indices]
    key_codes, distinct_keys = pd.factorize(pd.Index(keys["key"]), sort=True)
    question_codes = key_codes[pd.Index(keys["id"]).get_indexer(np.array(stored["question_id"]))]
    labels = np.array(stored["label"], dtype=float)
    source_codes = np.where(
        np.isnan(labels), -1, LABEL_SOURCE_DTYPE.categories.get_loc(LabelSource.FILE.value)
    )
    columns = {
        "model": pd.Categorical([run.model for run in runs])[run_indices],
        "task": tasks,
        "question": tasks.codes.astype(np.int64) * len(distinct_keys) + question_codes,
        "reported": np.array(stored["reported"], dtype=float),
        "label": labels,
        "label_source": pd.Categorical.from_codes(source_codes, dtype=LABEL_SOURCE_DTYPE),
        "label_order": np.zeros(len(labels), dtype=np.int32),
        "sample_key": np.array(stored["sample_key"], dtype=np.int64),
    }
    return pd.DataFrame(columns, index=np.array(stored["id"])).sort_index()


def _get_parsed_flags(answer_frame: pd.DataFrame, stored: Columns) -> pd.Series:
    """A run in which every extraction is empty is taken to have no record of them."""
    flags = (
        pd.Series(stored["length"], index=stored["id"], dtype=float).clip(upper=1).reindex(answer_frame.index)
    )
    runs = flags.groupby([answer_frame["model"], answer_frame["task"]], observed=True)
    return flags.where(runs.transform("max") == 1)


def _build_verdict_frame(method: Method, stored: Columns) -> pd.DataFrame:
    columns = {
        method.value: np.array(stored["probability"], dtype=float),
        get_reason_column(method): pd.Categorical(stored["reason"], dtype=REASON_DTYPE),
        get_uncertain_column(method): np.array(stored["uncertain"], dtype=bool),
    }
    return pd.DataFrame(columns, index=np.array(stored["answer_id"])).sort_index()


def _apply_labels(table: pd.DataFrame, labels: Sequence[LabelRecord]) -> pd.DataFrame:
    # Each answer's latest label, at the position of its first label.
    latest = {label.answer_id: label for label in labels}.values()
    rows = table["answer_id"].searchsorted([label.answer_id for label in latest])
    values, sources = table["label"].to_numpy(copy=True), table["label_source"].array.copy()
    orders = table["label_order"].to_numpy(copy=True)
    values[rows] = [label.correct for label in latest]
    sources[rows] = [label.source for label in latest]
    orders[rows] = [0 if label.source == LabelSource.FILE else order for order, label in enumerate(latest, 1)]
    return table.assign(label=values, label_source=sources, label_order=orders)
