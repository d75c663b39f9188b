"""The functions that run in job processes. Their arguments and results are pickled."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from db import open_database
from judge.errors import RecountError
from leaderboard.audit import Workspace
from leaderboard.progress import Progress, ProgressCallback
from leaderboard.readers import Limits, ReadError, ReadOptions, read_answers
from leaderboard.readers.errors import TablePreview
from recount.bias.columns import ColumnOverrides
from recount.bias.config import StudyConfig
from recount.bias.dataset import read_items
from recount.bias.preview import StudyPreview, build_preview
from recount.bias.runner import run_study
from recount.bias.store import StudyStore
from recount.dashboard.errors import to_picklable_error

READ_PROGRESS = Progress("Reading the answers")
# Matches the names that `_get_display_paths` assigns. The preview asks the user to replace them.
PLACEHOLDER_PATTERN = re.compile(r"\bunnamed upload \d+")


@dataclass(frozen=True)
class Draft:
    audit_id: str
    # The values that the files support for `ReadOptions.metric` and `ReadOptions.filter`.
    metrics: Sequence[str]
    filters: Sequence[str]
    tables: Mapping[str, TablePreview]


@dataclass(frozen=True)
class ReadFailure:
    error: RecountError
    tables: Mapping[str, TablePreview]


type ReadResult = Draft | ReadFailure


def call_with_store(
    worker: Callable[..., Any], store_type: type, database_url: str, owner: str, quota: Any, *arguments: Any
) -> Any:
    """Reopen a `Workspace` or `StudyStore` for `worker`, since a database connection cannot be pickled."""
    return worker(store_type(open_database(database_url), owner, quota), *arguments)


def read_draft(
    workspace: Workspace, paths: Sequence[Path], options: ReadOptions, on_progress: ProgressCallback
) -> ReadResult:
    on_progress(READ_PROGRESS)
    reader = read_answers(paths, replace(options, display_paths=_get_display_paths(paths)))
    try:
        audit = workspace.create_draft(reader)
    except ReadError as error:
        return ReadFailure(to_picklable_error(error), reader.table_previews)
    return Draft(audit.id, reader.metrics, reader.filters, reader.table_previews)


def _get_display_paths(paths: Sequence[Path]) -> dict[Path, str]:
    """Return placeholders if `paths` share a name, which the reader would prefix with hash directories."""
    name_counts = Counter(path.name for path in paths)
    if len(name_counts) == len(paths):
        return {}
    return {
        path: f"unnamed upload {number}/{path.name}" if name_counts[path.name] > 1 else path.name
        for number, path in enumerate(paths, 1)
    }


def score_audit(workspace: Workspace, audit_id: str, on_progress: ProgressCallback) -> None:
    workspace.open(audit_id).score(on_progress)


def preview_study(
    _store: StudyStore,
    path: Path,
    limits: Limits,
    aspects: Sequence[str],
    columns: ColumnOverrides,
    _on_progress: ProgressCallback,
) -> StudyPreview:
    return build_preview(path, aspects, limits, columns)


def estimate_study(
    store: StudyStore,
    location: Path | str,
    limits: Limits,
    config: StudyConfig,
    columns: ColumnOverrides,
    on_progress: ProgressCallback,
) -> str:
    """Store a study, time its first batch, and return its id. An error keeps the upload for a retry."""
    on_progress(Progress("Reading the texts"))
    items = read_items(location, [aspect.name for aspect in config.aspects], limits, columns)
    study = store.get_or_create_study(Path(location).name, config, items)
    run_study(study, on_progress, estimate_only=True)
    if isinstance(location, Path):
        location.unlink(missing_ok=True)
    return study.info.id


def complete_study(store: StudyStore, study_id: str, on_progress: ProgressCallback) -> None:
    run_study(store.open_study(study_id), on_progress)
