"""Finds references that may be incorrect: nearly all strong models agree on a different answer."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from math import ceil

import numpy as np
import pandas as pd

from judge.methods import Method
from judge.types import DEFAULT_THRESHOLD, Reason
from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.selection import select_answers
from leaderboard.ranking.statistics import compute_ranks
from leaderboard.ranking.table import compute_final_credits, filter_by_task, has_reason, validate_method
from leaderboard.ranking.types import SuspectReference

MIN_STRONG_MODELS = 3
MAX_STRONG_MODELS = 10
MIN_AGREEING_FRACTION = 0.8


def find_suspect_references(
    table: pd.DataFrame,
    method: str,
    get_extracted_answers: Callable[[Sequence[int]], Mapping[int, str | None]],
    task: str | None = None,
    threshold: float = DEFAULT_THRESHOLD,
) -> tuple[SuspectReference, ...]:
    """Return suspects by descending agreement. `get_extracted_answers` maps answer ids to texts."""
    method = validate_method(table, method)
    if method == Method.REPORTED:
        return ()
    matrix = select_answers(filter_by_task(table, task), [method]).matrix
    if matrix is None or len(matrix.models) < MIN_STRONG_MODELS:
        return ()
    credits = compute_final_credits(matrix.table, method, threshold)
    strong_models = _select_strong_models(matrix, credits)
    min_agreeing_count = ceil(MIN_AGREEING_FRACTION * len(strong_models))
    is_incorrect = (credits == 0) & has_reason(matrix.table, method, [Reason.MISMATCH, Reason.JUDGED])
    failures = matrix.average_repeats(is_incorrect.astype(float))[strong_models] > 0.5
    failed = failures.sum(axis=0) >= min_agreeing_count

    candidates = np.isin(matrix.row_models, strong_models) & failed[matrix.row_questions]
    rows = matrix.table.loc[candidates, ["answer_id", "task", "question"]].assign(
        model_rank=pd.Index(strong_models).get_indexer(matrix.row_models[candidates]),
        is_incorrect=is_incorrect[candidates],
    )
    rows["repeats"] = rows.groupby(["question", "model_rank"])["answer_id"].transform("size")
    rows = rows[rows["is_incorrect"]].sort_values(["model_rank", "answer_id"])
    texts = get_extracted_answers(rows["answer_id"].tolist())
    suspects = _find_consensus_answers(rows, texts, min_agreeing_count, len(strong_models))
    suspects.sort(key=lambda entry: (-entry.agreeing_count, entry.task, entry.answer, entry.question))
    return tuple(suspects)


def _select_strong_models(matrix: ScoreMatrix, credits: np.ndarray) -> np.ndarray:
    """Return the indices of the top half of the models, sorted by rank."""
    count = min(max(ceil(len(matrix.models) / 2), MIN_STRONG_MODELS), MAX_STRONG_MODELS)
    return np.argsort(compute_ranks(matrix.estimate_scores(credits)), kind="stable")[:count]


def _find_consensus_answers(
    rows: pd.DataFrame, texts: Mapping[int, str | None], min_agreeing_count: int, strong_model_count: int
) -> list[SuspectReference]:
    groups: dict[tuple[str, int, str], dict[int, list]] = defaultdict(lambda: defaultdict(list))
    for row in rows.itertuples():
        if text := (texts.get(row.answer_id) or "").strip():
            key = row.task, row.question, normalize_answer(text)
            groups[key][row.model_rank].append((text, row.answer_id, row.repeats))
    suspects = []
    for (task, question, _), by_model in groups.items():
        # With repeats, a model supports the answer that most of its samples give.
        supporters = [min(samples) for samples in by_model.values() if 2 * len(samples) > samples[0][2]]
        if len(supporters) >= min_agreeing_count:
            answer_ids = tuple(answer_id for _, answer_id, _ in supporters)
            answer, count = supporters[0][0], len(supporters)
            suspects.append(SuspectReference(task, question, answer, count, strong_model_count, answer_ids))
    return suspects


def normalize_answer(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(".")
