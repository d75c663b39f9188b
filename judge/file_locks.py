"""Lock files that show whether a process is alive: the operating system releases them when it exits."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def hold_file_lock(path: Path, timeout: float = -1) -> Iterator[None]:
    """Create and lock `path` for the duration of the block. A negative `timeout` waits indefinitely."""
    lock = FileLock(path)
    lock.acquire(timeout)
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            path.unlink()


def is_file_locked(path: Path) -> bool:
    """Return whether any process holds the lock on `path`. A stale lock file is removed."""
    try:
        with hold_file_lock(path, timeout=0):
            return False
    except Timeout:
        return True
