"""Scoring with an LLM: all answers for `llm`, and the uncertain ones for `cascade`.

Both store the LLM's verdicts in the audit's `llm` scorings, which `cascade` leaves unfinished. So each method
reuses the other's verdicts, and a new version of `hybrid` repeats no request.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from typing import NamedTuple

import pandas as pd

from db import verdicts
from judge.cascade_judge import CascadeJudge, merge_verdicts
from judge.methods import JudgeSettings, Method
from judge.types import Judge, Reason, Verdict
from leaderboard.audit.scoring_store import Batch, ScoringStore
from leaderboard.formatting import format_count
from leaderboard.progress import Progress, ProgressCallback

STORAGE_BATCH_SIZE = 4000


class Request(NamedTuple):
    """One distinct pair of question and output."""

    digest: str
    # The answers that share it, by the id of their `llm` scoring.
    answer_ids: Mapping[int, list[int]]


@dataclass(frozen=True)
class LlmScorer:
    """Each `queue` has one row per answer, with the columns `id` and `task_id`."""

    store: ScoringStore
    judge: Judge
    settings: JudgeSettings
    on_progress: ProgressCallback

    def score_all_answers(self, queue: pd.DataFrame) -> None:
        self.on_progress(Progress("Scoring with llm", 0, len(queue), method=Method.LLM))
        scoring_ids = self._start_llm_scorings(queue)
        requests = self._list_requests(queue, scoring_ids)
        self._send_requests(requests, Method.LLM, f"llm: sending {format_count(len(requests), 'request')}.")
        self.store.finish_method(Method.LLM, scoring_ids.values())
        self.on_progress(Progress("Scoring with llm", len(queue), len(queue), 0.0, Method.LLM))

    def score_cascade(self, queue: pd.DataFrame, hybrid: Judge, hybrid_ids: Mapping[int, int]) -> None:
        """`hybrid_ids` maps each task id to a scoring that has the verdict of `hybrid` on every answer."""
        version = CascadeJudge(hybrid, self.judge).version
        cascade_ids = self.store.start_scorings(Method.CASCADE, dict.fromkeys(hybrid_ids, version))
        llm_ids = self._start_llm_scorings(queue)
        uncertain = self._load_uncertain_verdicts(hybrid_ids.values())
        candidates = self._list_requests(queue[queue["id"].isin(uncertain["answer_id"])], llm_ids)
        # The cap selects the same answers in every run, so that resuming an audit does not spend it again.
        selected_digests = rank_by_uncertainty(uncertain)[: self.settings.llm_max_requests]
        request_by_digest = {request.digest: request for request in candidates}
        requests = [request_by_digest[digest] for digest in selected_digests if digest in request_by_digest]
        omitted_count = len(candidates) - len(requests)
        plan = (
            f"cascade: hybrid is uncertain about {len(uncertain):,} of {format_count(len(queue), 'answer')}. "
            f"Sending {format_count(len(requests), 'request')} to the LLM."
        )
        if omitted_count:
            plan += f" The request cap leaves out {omitted_count:,} more."
        undecided_count = self._send_requests(requests, Method.CASCADE, plan)
        for task_id, task_answers in queue.groupby("task_id"):
            source_ids = hybrid_ids[task_id], llm_ids[task_id]
            for answer_ids in batched(task_answers["id"].tolist(), STORAGE_BATCH_SIZE):
                self.store.store_derived_verdicts(
                    cascade_ids[task_id], answer_ids, source_ids, merge_verdicts
                )
        self.store.finish_method(Method.CASCADE, cascade_ids.values())
        remaining_count = len(self._load_uncertain_verdicts(cascade_ids.values()))
        note = self._describe_remainder(remaining_count, undecided_count, omitted_count, uncertain)
        self.on_progress(Progress("Scoring with cascade", len(queue), len(queue), 0.0, Method.CASCADE, note))

    def _start_llm_scorings(self, queue: pd.DataFrame) -> dict[int, int]:
        versions = dict.fromkeys(queue["task_id"].unique().tolist(), self.judge.version)
        return self.store.start_scorings(Method.LLM, versions)

    def _load_uncertain_verdicts(self, scoring_ids: Collection[int]) -> pd.DataFrame:
        with self.store.database.read() as connection:
            return pd.DataFrame(verdicts.load_uncertain_columns(connection, scoring_ids))

    def _list_requests(self, queue: pd.DataFrame, scoring_ids: Mapping[int, int]) -> list[Request]:
        """Store the reusable verdicts on the answers in `queue`, and return the requests for the others."""
        pending = queue[~queue["id"].isin(self.store.get_decided_answer_ids(scoring_ids.values()))]
        reusable_ids = self.store.find_reusable_scorings(Method.LLM, self.judge.version)
        ids_by_digest: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for task_id, task_answers in pending.groupby("task_id"):
            for answer_ids in batched(task_answers["id"].tolist(), STORAGE_BATCH_SIZE):
                outputs, reused_verdicts, _ = self.store.load_batch(answer_ids, reusable_ids)
                reused_outputs = [record for record in outputs if record.digest in reused_verdicts]
                self.store.store_verdicts({scoring_ids[task_id]: reused_outputs}, reused_verdicts)
                for record in outputs:
                    if record.digest not in reused_verdicts:
                        ids_by_digest[record.digest][scoring_ids[task_id]].append(record.answer_id)
        return [Request(*entry) for entry in ids_by_digest.items()]

    def _send_requests(self, requests: Sequence[Request], method: Method, plan: str) -> int:
        """Report `plan`, then commit each verdict as it arrives. Return the number of undecided verdicts."""
        from judge.llm.concurrency import iter_concurrent_results

        def report_progress(done: int, seconds_left: float | None) -> None:
            self.on_progress(
                Progress(f"Scoring with {method}", done, len(requests), seconds_left, method, plan)
            )

        def iter_batches() -> Iterator[tuple[Request, Batch]]:
            for request in requests:
                answer_ids = [answer_id for ids in request.answer_ids.values() for answer_id in ids]
                yield request, self.store.load_batch(answer_ids, reusable_ids=())

        def judge_batch(entry: tuple[Request, Batch]) -> Verdict:
            request, batch = entry
            return self.judge([batch.new_inputs[request.digest]])[0]

        report_progress(0, None)
        start_time, undecided_count = time.monotonic(), 0
        concurrency = self.settings.llm_concurrency if self.settings.llm_url else 1
        results = iter_concurrent_results(judge_batch, iter_batches(), concurrency)
        for done, ((request, batch), verdict) in enumerate(results, 1):
            for scoring_id, answer_ids in request.answer_ids.items():
                outputs = [record for record in batch.outputs if record.answer_id in answer_ids]
                self.store.store_verdicts({scoring_id: outputs}, {request.digest: verdict})
            undecided_count += verdict.reason is Reason.UNDECIDED
            report_progress(done, (time.monotonic() - start_time) / done * (len(requests) - done))
        return undecided_count

    @staticmethod
    def _describe_remainder(
        answer_count: int, undecided_count: int, omitted_count: int, uncertain: pd.DataFrame
    ) -> str:
        if not answer_count:
            return ""
        note = f"cascade: hybrid's uncertain verdict remains on {format_count(answer_count, 'answer')}."
        if undecided_count:
            note += (
                f" The LLM did not decide {format_count(undecided_count, 'request')}: the prompt exceeded "
                "its context length or was filtered, or the reply had no verdict."
            )
        if omitted_count:
            note += f" To send the rest, raise the request cap to {uncertain['digest'].nunique():,}."
        return note


def rank_by_uncertainty(uncertain: pd.DataFrame) -> list[str]:
    """Return the distinct digests of `uncertain`: undecided first, then by the distance from probability 0.5.

    Of two equally uncertain outputs, the one that more answers share comes first.
    """
    margins = (uncertain["probability"] - 0.5).abs().mask(uncertain["reason"] == Reason.UNDECIDED.value, -1)
    groups = margins.groupby(uncertain["digest"]).agg(["min", "size"])
    return groups.sort_values(["min", "size", "digest"], ascending=[True, False, True]).index.tolist()
