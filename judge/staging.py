"""Staging directories for unfinished files. Those of a killed process are removed by the next one."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from judge.file_locks import hold_file_lock, is_file_locked

STAGING_PREFIX = ".recount-staging-"


@contextmanager
def create_staging_directory(parent: Path) -> Iterator[Path]:
    """Yield a new directory in `parent`, and remove it with its contents when the block ends."""
    parent.mkdir(parents=True, exist_ok=True)
    remove_abandoned_staging(parent)
    directory = parent / f"{STAGING_PREFIX}{secrets.token_hex(8)}"
    with hold_file_lock(directory.with_suffix(".lock")):
        directory.mkdir()
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def remove_abandoned_staging(parent: Path) -> None:
    """Remove the staging directories in `parent` whose lock no process holds."""
    for directory in parent.glob(f"{STAGING_PREFIX}*/"):
        with suppress(OSError):
            if not is_file_locked(directory.with_suffix(".lock")):
                shutil.rmtree(directory)
