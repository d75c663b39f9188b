"""`Session`: one client's access to its audits, studies and jobs. The page and the API both use it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from db import Database
from judge.errors import RecountError
from judge.methods import JudgeSettings
from judge.rating.types import NAMED_PAIRS
from leaderboard.audit import LOCAL_OWNER, Audit, StorageUsage, Workspace
from leaderboard.readers import Limits, ReadOptions
from leaderboard.readers.options import MB
from recount.bias.columns import ColumnOverrides
from recount.bias.config import StudyConfig
from recount.bias.store import Study, StudyQuota, StudyStore
from recount.dashboard import workers
from recount.dashboard.bundled import BUNDLED_NAMES, BundledAudits
from recount.dashboard.jobs import Job, JobManager
from recount.dashboard.settings import ServerSettings, UserLimits

# Used in place of the id of a study.
NEW_STUDY_KEY = "new"
# Small enough for several concurrent studies on a free Space.
DEFAULT_VISITOR_PAIR = "smollm2-small"


@dataclass(frozen=True)
class AppContext:
    """The state that all sessions of a server share."""

    settings: ServerSettings
    database: Database
    # Deleted when the server stops.
    temp_directory: Path
    bundled_audits: BundledAudits
    job_manager: JobManager = field(default_factory=JobManager)


@dataclass(frozen=True)
class Session:
    """The local session belongs to the server's owner. Any other is a visitor session, with limits."""

    owner: str
    context: AppContext
    # True if a visitor's request had no cookie, so that `owner` was generated for this request.
    is_new: bool = False

    @property
    def is_local(self) -> bool:
        """Only the local session may specify checkpoints, URLs, data sets and paths."""
        return self.owner == LOCAL_OWNER

    @property
    def limits(self) -> UserLimits | None:
        return None if self.is_local else self.context.settings.limits

    @property
    def read_limits(self) -> Limits:
        if self.limits is None:
            return Limits()
        upload_bytes, stored_bytes = self.limits.upload_mb * MB, self.limits.stored_mb * MB
        return Limits(upload_bytes=upload_bytes, unpacked_bytes=2 * stored_bytes, document_bytes=upload_bytes)

    @property
    def upload_directory(self) -> Path:
        return self.context.temp_directory / "uploads" / self.owner

    @property
    def workspace(self) -> Workspace:
        limits = self.limits
        quota = StorageUsage(limits.audits, limits.stored_answers, limits.stored_mb * MB) if limits else None
        return Workspace(self.context.database, self.owner, quota)

    @property
    def study_store(self) -> StudyStore:
        limits = self.limits
        quota = StudyQuota(limits.audits, limits.stored_mb * MB) if limits else None
        return StudyStore(self.context.database, self.owner, quota)

    def get_job(self, key: str) -> Job | None:
        return self.context.job_manager.get_job(self.owner, key)

    def cancel_job(self, key: str) -> None:
        if job := self.get_job(key):
            job.cancel()

    def _start_job(
        self, key: str, store: Workspace | StudyStore, worker: Callable, *arguments: object
    ) -> Job:
        store_arguments = type(store), store.database.url, store.owner, store.quota
        bound_worker = partial(workers.call_with_store, worker, *store_arguments, *arguments)
        timeout_seconds = self.limits.job_seconds if self.limits else None
        return self.context.job_manager.start_job(self.owner, key, bound_worker, timeout_seconds)

    def open_audit(self, audit_id: str) -> Audit:
        """Open an audit that this session may modify."""
        if audit_id in BUNDLED_NAMES:
            raise RecountError("A bundled audit is read-only. Review can make a copy of the example.")
        return self.workspace.open(str(audit_id))

    def open_readable_audit(self, key: str) -> Audit:
        """Open one of the session's audits or a bundled one."""
        return self.context.bundled_audits.open_audit(key) if key in BUNDLED_NAMES else self.open_audit(key)

    def delete_audit(self, audit_id: str) -> None:
        self.cancel_job(audit_id)
        self.open_audit(audit_id).delete(wait=False)

    def start_reading(self, job_key: str, paths: Sequence[Path], options: ReadOptions) -> Job:
        options = replace(options, limits=self.read_limits)
        return self._start_job(job_key, self.workspace, workers.read_draft, paths, options)

    def start_scoring(self, audit_id: str) -> Job:
        """Return the audit's running job, or start one. Its key is `audit_id`."""
        job = self.get_job(audit_id)
        if job and job.is_running:
            return job
        return self._start_job(audit_id, self.workspace, workers.score_audit, audit_id)

    def build_judge_settings(self, checkpoint: str) -> JudgeSettings:
        settings = self.context.settings
        if not self.is_local and checkpoint not in settings.checkpoint_labels:
            raise RecountError(
                f"This server allows only these judges: {', '.join(settings.checkpoint_labels)}."
            )
        return JudgeSettings(
            checkpoint,
            settings.trust_remote_code,
            settings.llm_model,
            settings.llm_url,
            settings.llm_max_requests,
            settings.llm_max_tokens,
            settings.llm_concurrency,
        )

    def open_study(self, study_id: str) -> Study:
        return self.study_store.open_study(str(study_id))

    def get_allowed_pairs(self) -> dict[str, tuple[str, str]]:
        """Return the main model and the assistant of each pair that this session may select, by name."""
        configured_pairs = {}
        for entry in self.context.settings.bias_pairs:
            main, _, assistant = entry.partition("+")
            configured_pairs[entry] = NAMED_PAIRS.get(entry, (main, assistant))
        if self.is_local:
            return configured_pairs | NAMED_PAIRS
        return configured_pairs or {DEFAULT_VISITOR_PAIR: NAMED_PAIRS[DEFAULT_VISITOR_PAIR]}

    def start_study_preview(self, path: Path, aspects: Sequence[str], columns: ColumnOverrides) -> Job:
        job_key, arguments = get_study_job_key("preview"), (path, self.read_limits, aspects, columns)
        self.cancel_job(job_key)
        return self._start_job(job_key, self.study_store, workers.preview_study, *arguments)

    def start_estimate(self, location: Path | str, config: StudyConfig, columns: ColumnOverrides) -> None:
        job_key, arguments = get_study_job_key(NEW_STUDY_KEY), (location, self.read_limits, config, columns)
        self._start_job(job_key, self.study_store, workers.estimate_study, *arguments)

    def start_study(self, study_id: str) -> None:
        study_id = self.open_study(study_id).info.id
        self._start_job(get_study_job_key(study_id), self.study_store, workers.complete_study, study_id)


def get_study_job_key(study_id: str) -> str:
    return f"study-{study_id}"
