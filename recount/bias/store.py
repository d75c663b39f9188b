"""Stores studies and their log-probabilities in the database, per owner."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from db import Database, studies
from judge.encoder.checkpoints import find_commit
from judge.errors import RecountError
from judge.llm.endpoint import redact_url
from judge.rating.types import ModelSpec, ScoreLogProbs
from leaderboard.audit.workspace import LOCAL_OWNER
from recount.bias.analysis import summarize_study
from recount.bias.config import StudyConfig
from recount.bias.dataset import Item
from recount.bias.results import (
    SUMMARY_VERSION,
    StudyLogProbs,
    StudySummary,
    parse_summary,
    serialize_log_probs,
    serialize_summary,
)

# The approximate database size of one score's log-probabilities, including keys.
BYTES_PER_SCORE = 60
_CONFIG_ADAPTER = TypeAdapter(StudyConfig)
_ITEMS_ADAPTER = TypeAdapter(list[Item])


@dataclass(frozen=True)
class StudyInfo:
    id: str
    name: str
    config: StudyConfig
    fraction_done: float
    seconds_left: float | None
    is_finished: bool


@dataclass(frozen=True)
class StudyQuota:
    max_studies: int
    max_bytes: int


@dataclass(frozen=True)
class Study:
    """Obtain instances from `StudyStore`, which checks ownership."""

    database: Database
    info: StudyInfo

    def load_items(self) -> list[Item]:
        with self.database.read() as connection:
            return _ITEMS_ADAPTER.validate_python(studies.load_items(connection, self.info.id))

    def load_document_ids(self) -> dict[str, str]:
        """Return the document id of each item id."""
        return {item.id: item.document_id for item in self.load_items()}

    def load_log_probs(self) -> StudyLogProbs:
        """The keys are in item order."""
        item_indices = {item.id: index for index, item in enumerate(self.load_items())}
        with self.database.read() as connection:
            rows = studies.load_log_probs(connection, self.info.id)
        rows = sorted(rows, key=lambda row: (item_indices[row.item], row.aspect, row.scale))
        parse = ScoreLogProbs.from_record
        return {(row.item, row.aspect, row.scale): (parse(row.main), parse(row.assistant)) for row in rows}

    def add_log_probs(self, log_probs: StudyLogProbs, fraction_done: float, seconds_left: float) -> None:
        rows = list(serialize_log_probs(log_probs, ("item", "aspect", "scale")))
        with self.database.write() as connection:
            studies.insert_log_probs(connection, self.info.id, rows)
            studies.update_study(
                connection, self.info.id, fraction_done=fraction_done, seconds_left=seconds_left
            )

    def save_summary(self, summary: StudySummary) -> None:
        """Storing the summary marks the study as finished."""
        content = serialize_summary(summary).decode()
        with self.database.write() as connection:
            studies.update_study(connection, self.info.id, summary=content)

    def load_summary(self) -> StudySummary:
        """A summary of an earlier version is first upgraded from the stored log-probabilities."""
        with self.database.read() as connection:
            content = studies.load_summary(connection, self.info.id)
        if content is None:
            raise RecountError("This study is not finished.")
        summary = parse_summary(content)
        if summary.version < SUMMARY_VERSION:
            items, log_probs = self.load_items(), self.load_log_probs()
            summary = summarize_study(self.info.config, items, log_probs, outdated_summary=summary)
            self.save_summary(summary)
        return summary

    def delete(self) -> None:
        with self.database.write() as connection:
            studies.delete_study(connection, self.info.id)


@dataclass(frozen=True)
class StudyStore:
    database: Database
    owner: str = LOCAL_OWNER
    quota: StudyQuota | None = None

    def get_or_create_study(self, name: str, config: StudyConfig, items: list[Item]) -> Study:
        """Reuse the study with the same items, prompts and models, whether or not it is finished."""
        config = config.map_models(_pin_commit)
        items_json = _ITEMS_ADAPTER.dump_json(items, by_alias=True)
        digest = hashlib.sha256(items_json + _build_digest_input(config).encode()).hexdigest()
        score_count = len(items) * len(config.aspects) * sum(len(scale.scores) for scale in config.scales)
        size = len(items_json) + score_count * BYTES_PER_SCORE
        # The column is unique per owner, and two studies can differ only in their commits.
        stored_digest = f"{digest}{config.main.commit or ''}{config.assistant.commit or ''}"
        config_record = _CONFIG_ADAPTER.dump_python(config.map_models(_remove_credentials), by_alias=True)
        values = {"name": name, "digest": stored_digest, "size": size, "plan": config_record}
        item_records = _ITEMS_ADAPTER.dump_python(items, by_alias=True)
        with self.database.write() as connection:
            rows = studies.list_studies(connection, self.owner)
            candidates = [_build_study_info(row) for row in rows if row.digest.startswith(digest)]
            study_id = next((info.id for info in candidates if _has_same_commits(info.config, config)), None)
            if study_id is None:
                self._check_quota(rows, size)
                study_id = studies.insert_study(connection, self.owner, item_records, **values)
        # Use the caller's config, because the stored one has no URL credentials.
        return Study(self.database, replace(self.open_study(study_id).info, config=config))

    def open_study(self, study_id: str) -> Study:
        with self.database.read() as connection:
            return Study(
                self.database, _build_study_info(studies.get_study(connection, self.owner, study_id))
            )

    def list_studies(self) -> list[StudyInfo]:
        """Return the owner's studies, newest first."""
        with self.database.read() as connection:
            return [_build_study_info(row) for row in studies.list_studies(connection, self.owner)]

    def _check_quota(self, rows: Sequence[studies.StudyRecord], added_bytes: int) -> None:
        total_bytes = added_bytes + sum(row.size for row in rows)
        if self.quota and (len(rows) >= self.quota.max_studies or total_bytes > self.quota.max_bytes):
            raise RecountError(
                f"The quota is {self.quota.max_studies} studies and {self.quota.max_bytes >> 20} MB of study "
                "data per user on this server. Delete a study, or use a smaller file."
            )


def _pin_commit(model: ModelSpec) -> ModelSpec:
    return replace(model, commit=None if model.url else find_commit(model.name))


def _has_same_commits(first: StudyConfig, second: StudyConfig) -> bool:
    """An unknown commit matches any commit, so a finished study is found without the model's files."""
    pairs = (first.main.commit, second.main.commit), (first.assistant.commit, second.assistant.commit)
    return all(None in pair or pair[0] == pair[1] for pair in pairs)


def _remove_credentials(model: ModelSpec) -> ModelSpec:
    return replace(model, url=model.url and redact_url(model.url))


def _build_digest_input(config: StudyConfig) -> str:
    """Return the text that identifies `config`. Any change to its format prevents reuse of stored studies."""

    def format_model(model: ModelSpec) -> str:
        return f"Model(name={model.name!r}, url={model.url!r}, precision={model.precision!r})"

    def format_tuple(elements: Sequence[str]) -> str:
        return f"({', '.join(elements)}{',' if len(elements) == 1 else ''})"

    aspects = [
        f"Aspect(rubric=Rubric(aspect={aspect.name!r}, criterion={aspect.rubric.criterion!r}, "
        f"subject={aspect.rubric.subject!r}), documents={aspect.max_documents})"
        for aspect in config.aspects
    ]
    scales = [f"Scale(low={scale.low}, high={scale.high})" for scale in config.scales]
    prompts = [aspect.rubric.build_prompt("source", "text", config.scales[0]) for aspect in config.aspects]
    return (
        f"(Plan(main={format_model(config.main)}, assistant={format_model(config.assistant)}, "
        f"aspects={format_tuple(aspects)}, scales={format_tuple(scales)}), "
        f"{prompts}, {config.main.list_file_stats()}, {config.assistant.list_file_stats()})"
    )


def _build_study_info(row: studies.StudyRecord) -> StudyInfo:
    config = _CONFIG_ADAPTER.validate_python(row.plan)
    return StudyInfo(row.id, row.name, config, row.fraction_done, row.seconds_left, row.finished)
