"""Rates a study's items with both models, storing each batch so that an interrupted run can resume."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import batched

from judge.errors import JudgeUnavailableError
from judge.rating.types import ModelSpec, Rater, RatingRequest, Scale
from leaderboard.progress import Progress, ProgressCallback, ignore_progress
from recount.bias.analysis import summarize_study
from recount.bias.config import Aspect, StudyConfig
from recount.bias.dataset import Item, shuffle_document_ids
from recount.bias.results import RatingKey
from recount.bias.store import Study

ITEM_BATCH_SIZE = 32
# The approximate length of the criterion and the range, which a prompt does not share with other prompts.
PROMPT_SUFFIX_LENGTH = 80


@dataclass(frozen=True)
class Batch:
    """Items of one document."""

    items: Sequence[Item]
    aspects: Sequence[Aspect]
    scales: Sequence[Scale]

    def build_requests(self) -> dict[RatingKey, RatingRequest]:
        return {
            (item.id, aspect.name, str(scale)): RatingRequest(
                aspect.rubric.build_prompt(item.source, item.text, scale), scale
            )
            for item in self.items
            for aspect in self.aspects
            for scale in self.scales
        }

    @property
    def cost(self) -> int:
        """The number of characters that a model processes, counting shared prefixes once."""
        source_length = sum(map(len, {item.source for item in self.items}))
        suffix_length = PROMPT_SUFFIX_LENGTH * len(self.aspects) * len(self.scales)
        return source_length + sum(len(item.text) + suffix_length for item in self.items)


def build_batches(config: StudyConfig, items: Sequence[Item]) -> list[Batch]:
    items_by_document = defaultdict(list)
    for item in items:
        items_by_document[item.document_id].append(item)
    batches = []
    for index, document_id in enumerate(shuffle_document_ids(items)):
        aspects = [aspect for aspect in config.aspects if index < (aspect.max_documents or len(items))]
        if aspects:
            chunks = batched(items_by_document[document_id], ITEM_BATCH_SIZE)
            batches += [Batch(chunk, aspects, config.scales) for chunk in chunks]
    return batches


def run_study(
    study: Study, on_progress: ProgressCallback = ignore_progress, estimate_only: bool = False
) -> None:
    """Rate the batches that are not yet stored, and store the summary.

    With `estimate_only`, rate and store only one batch, which measures `study.info.seconds_left`.
    """
    if study.info.is_finished:
        return
    config, items, stored_keys = study.info.config, study.load_items(), study.load_log_probs().keys()
    batches = build_batches(config, items)
    pending = [batch for batch in batches if not batch.build_requests().keys() <= stored_keys]
    if pending:
        _rate_batches(study, batches, pending, on_progress, 1 if estimate_only else len(pending))
    if not estimate_only or len(pending) <= 1:
        on_progress(Progress("Tuning lambda and resampling"))
        study.save_summary(summarize_study(config, items, study.load_log_probs()))


def _rate_batches(
    study: Study, batches: list[Batch], pending: list[Batch], on_progress: ProgressCallback, limit: int
) -> None:
    raters = _prepare_raters(study, pending, on_progress)
    total_cost, pending_cost = (sum(batch.cost for batch in group) for group in (batches, pending))
    item_count, remaining_count = (sum(len(batch.items) for batch in group) for group in (batches, pending))
    completed_cost, start_time = 0, time.monotonic()
    for batch in pending[:limit]:
        requests = batch.build_requests()
        pairs = zip(*(rater.compute_log_probs(list(requests.values())) for rater in raters), strict=True)
        completed_cost += batch.cost
        remaining_count -= len(batch.items)
        remaining_cost = pending_cost - completed_cost
        seconds_left = (time.monotonic() - start_time) / completed_cost * remaining_cost
        log_probs = dict(zip(requests, pairs, strict=True))
        study.add_log_probs(log_probs, 1 - remaining_cost / total_cost, seconds_left)
        on_progress(Progress("Rating", item_count - remaining_count, item_count, seconds_left))


def _prepare_raters(study: Study, batches: Sequence[Batch], on_progress: ProgressCallback) -> list[Rater]:
    """Load both models and run the longest prompt, so that a context overflow fails at the start."""
    config = study.info.config
    requests = (request for batch in batches for request in batch.build_requests().values())
    longest_request = max(requests, key=lambda request: len(request.prompt))
    try:
        on_progress(Progress("Loading the models"))
        raters = [_load_rater(config.main), _load_rater(config.assistant, config.main.url)]
        on_progress(Progress("Timing the first document"))
        for rater in raters:
            rater.compute_log_probs([longest_request])
    except JudgeUnavailableError:
        # Otherwise a misspelled model name would leave an empty study that can never run.
        if not study.load_log_probs():
            study.delete()
        raise
    return raters


def _load_rater(model: ModelSpec, main_url: str | None = None) -> Rater:
    """`main_url` is the main model's server, if `model` is its assistant."""
    if model.url:
        from judge.llm.endpoint import select_assistant_key_variable
        from judge.rating.remote import RemoteRater

        return RemoteRater(model.url, model.name, select_assistant_key_variable(model.url, main_url))
    from judge.rating.local import LocalRater

    return LocalRater(model.name, model.precision, model.commit)
