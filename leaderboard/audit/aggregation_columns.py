"""Loads the columns of the verdict table that only some aggregations need: metadata and votes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from db import Connection, answers, verdicts
from judge.errors import RecountError
from judge.methods import Method
from judge.rules.equivalence import classify_answers
from judge.types import MAX_EXTRACTED_LENGTH, NON_ANSWERS, Question, Reason
from leaderboard.aggregation import MAJORITY, Aggregation
from leaderboard.audit.verdict_table import VerdictState
from leaderboard.formatting import format_list
from leaderboard.ranking.grouping import METADATA_COLUMN
from leaderboard.ranking.samples import ABSTENTION
from leaderboard.ranking.table import get_methods, get_uncertain_column, get_vote_column, has_reason

# The methods that extract answers, best first. The others vote with the extractions of the first one present.
EXTRACTING_METHODS = (Method.HYBRID, Method.CASCADE, Method.BERT, Method.HYBRID_PAPER, Method.REGEX)
ABSTAINING_REASONS = NON_ANSWERS | {Reason.NOT_PARSED}


def add_aggregation_columns(
    connection: Connection, audit_id: str, table: pd.DataFrame, state: VerdictState, aggregation: Aggregation
) -> pd.DataFrame:
    if aggregation.group_by:
        values = _load_metadata_values(connection, audit_id, aggregation.group_by)
        table = table.assign(**{METADATA_COLUMN: table["answer_id"].map(values)})
    if aggregation.samples == MAJORITY:
        table = table.assign(**_load_vote_columns(connection, audit_id, table, state))
    return table


def _load_metadata_values(connection: Connection, audit_id: str, column: str) -> dict[int, str]:
    """Return the values by answer id. `subject` also selects `metadata.subject`."""
    metadata = answers.load_metadata(connection, audit_id)
    names = sorted(set().union(*metadata.values()))
    matches = [name for name in names if name == column] or [
        name for name in names if name.rpartition(".")[2].casefold() == column.casefold()
    ]
    if not matches:
        available = f"The columns are {', '.join(names)}." if names else "The answers have no metadata."
        raise RecountError(f"There is no metadata column {column!r}. {available}")
    values: dict[int, str] = {}
    for name in matches:
        for answer_id, entry in metadata.items():
            if name in entry and values.setdefault(answer_id, entry[name]) != entry[name]:
                raise RecountError(f"{column!r} is ambiguous. Choose from {format_list(matches)}.")
    return values


def _load_vote_columns(
    connection: Connection, audit_id: str, table: pd.DataFrame, state: VerdictState
) -> dict[str, np.ndarray]:
    methods = get_methods(table)
    if not (extracting := [method for method in EXTRACTING_METHODS if method in methods]):
        raise RecountError("A majority vote requires a method that extracts answers, such as hybrid.")
    stored = answers.load_answer_columns(connection, audit_id, "id", "question_id")
    question_ids = pd.Series(stored["question_id"], index=stored["id"])[table["answer_id"]].to_numpy()
    questions = answers.load_questions(connection, set(question_ids.tolist()))
    all_cells = table.groupby(["model", "question"], observed=True).indices.values()
    # Comparing formulas is slow, and a vote in which no sample can be correct is lost anyway.
    uncertain_columns = [get_uncertain_column(method) for method in methods if method != Method.REPORTED]
    may_be_correct = (table[[*methods, "label", *uncertain_columns]] > 0).any(axis=1).to_numpy()
    cells = [rows for rows in all_cells if may_be_correct[rows].any()]
    votes = {}
    for method in extracting:
        columns = verdicts.load_extracted_columns(connection, [entry.id for entry in state.scorings[method]])
        texts = pd.DataFrame(columns, dtype=object).set_index("answer_id").reindex(table["answer_id"])
        extracted, digests = texts["extracted"].to_numpy(), texts["digest"].to_numpy()
        is_voter, votes[method] = (
            ~has_reason(table, method, ABSTAINING_REASONS),
            np.full(len(table), ABSTENTION),
        )
        for rows in cells:
            voters = rows[is_voter[rows]]
            question = questions[question_ids[rows[0]]].question
            votes[method][voters] = _assign_votes(
                question, extracted[voters].tolist(), digests[voters].tolist()
            )
    return {get_vote_column(method): votes.get(method, votes[extracting[0]]) for method in methods}


def _assign_votes(question: Question, extracted: Sequence[str | None], digests: Sequence[str]) -> list[int]:
    """An answer with no complete extraction is equivalent only to identical outputs."""
    texts = [text for text in set(extracted) if text and len(text) < MAX_EXTRACTED_LENGTH]
    classes: dict[str | None, int] = dict(zip(texts, classify_answers(question, texts), strict=True))
    return [
        classes[text] if text in classes else len(texts) + digests.index(digest)
        for text, digest in zip(extracted, digests, strict=True)
    ]
