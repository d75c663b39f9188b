"""Runs each long job in its own process, so that it can be cancelled at any point and blocks no handler."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any

from judge.errors import RecountError
from leaderboard.progress import Progress, ProgressCallback
from recount.dashboard.errors import to_picklable_error

MAX_CONCURRENT_JOBS = 8
MAX_JOBS_PER_VISITOR = 2
POLL_INTERVAL_SECONDS = 0.1
EXIT_TIMEOUT_SECONDS = 3
JOB_RETENTION_SECONDS = 3600

_PROCESS_CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")

# It is pickled, so it must be a module-level function or a `partial` of one.
type Worker = Callable[[ProgressCallback], Any]


@dataclass
class Job:
    progress: Progress = field(default_factory=lambda: Progress("Waiting for a free worker"))
    result: Any = None
    error: RecountError | None = None
    created_at: float = field(default_factory=time.monotonic)
    cancel_requested: threading.Event = field(default_factory=threading.Event)
    finished: threading.Event = field(default_factory=threading.Event)

    @property
    def is_running(self) -> bool:
        return not self.finished.is_set()

    def cancel(self) -> None:
        """Block until the job's process has stopped."""
        self.cancel_requested.set()
        self.finished.wait()


class JobManager:
    """Starts jobs, and stores them by owner and key."""

    def __init__(self) -> None:
        self._jobs: dict[tuple[str, str], Job] = {}
        self._lock = threading.Lock()
        self._process_slots = threading.Semaphore(MAX_CONCURRENT_JOBS)

    def get_job(self, owner: str, key: str) -> Job | None:
        return self._jobs.get((owner, key))

    def start_job(self, owner: str, key: str, worker: Worker, timeout_seconds: int | None) -> Job:
        """If `timeout_seconds` is None, neither the job's duration nor the owner's job count is limited."""
        with self._lock:
            self._remove_expired_jobs()
            running_jobs = [job_id for job_id, job in self._jobs.items() if job.is_running]
            if (owner, key) in running_jobs:
                raise RecountError("This job is already running.")
            running_count = sum(job_owner == owner for job_owner, _ in running_jobs)
            if timeout_seconds is not None and running_count >= MAX_JOBS_PER_VISITOR:
                raise RecountError(f"You have {running_count} jobs running. Wait for one, or cancel it.")
            job = self._jobs[owner, key] = Job()
        threading.Thread(target=self._supervise_job, args=(job, worker, timeout_seconds), daemon=True).start()
        return job

    def cancel_all_jobs(self) -> None:
        for job in list(self._jobs.values()):
            job.cancel()

    def _remove_expired_jobs(self) -> None:
        cutoff = time.monotonic() - JOB_RETENTION_SECONDS
        self._jobs = {
            key: job for key, job in self._jobs.items() if job.is_running or job.created_at > cutoff
        }

    def _supervise_job(self, job: Job, worker: Worker, timeout_seconds: int | None) -> None:
        try:
            while not job.cancel_requested.is_set():
                if self._process_slots.acquire(timeout=POLL_INTERVAL_SECONDS):
                    try:
                        return _run_process(job, worker, timeout_seconds)
                    finally:
                        self._process_slots.release()
        finally:
            job.finished.set()


def preload_module(module_name: str) -> None:
    """On Linux, import `module_name` once in the fork server instead of in each job process."""
    if _PROCESS_CONTEXT.get_start_method() == "forkserver":
        forkserver.set_forkserver_preload([module_name])
        forkserver.ensure_running()


def _run_process(job: Job, worker: Worker, timeout_seconds: int | None) -> None:
    job.progress = Progress("Starting")
    receiver, sender = _PROCESS_CONTEXT.Pipe(duplex=False)
    process = _PROCESS_CONTEXT.Process(target=_run_worker, args=(worker, sender))
    process.start()
    sender.close()
    try:
        _receive_messages(job, receiver, timeout_seconds)
    except (EOFError, OSError):
        job.error = RecountError(
            "The job stopped unexpectedly. Completed results are stored. The server's log has the cause."
        )
    finally:
        process.terminate()
        process.join(EXIT_TIMEOUT_SECONDS)
        process.kill()
        receiver.close()


def _receive_messages(job: Job, receiver: Connection, timeout_seconds: int | None) -> None:
    """Update `job` until its result or error arrives, it is cancelled, or it times out."""
    start_time = time.monotonic()
    while not job.cancel_requested.is_set():
        if timeout_seconds is not None and time.monotonic() - start_time > timeout_seconds:
            job.error = RecountError(
                f"The job timed out after {timeout_seconds:,} s. Completed results are stored."
            )
            return
        if receiver.poll(POLL_INTERVAL_SECONDS):
            match receiver.recv():
                case Progress() as progress:
                    job.progress = progress
                case (result, error):
                    job.result, job.error = result, error
                    return


def _run_worker(worker: Worker, sender: Connection) -> None:
    """The entry point of a job process. It sends `Progress` messages, and then `(result, error)`."""
    # SystemExit unwinds the stack, so the worker rolls back its transaction and stops its subprocesses.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=_terminate_after_parent_exit, daemon=True).start()
    if sys.platform != "win32":
        os.nice(5)
    result, error = None, None
    try:
        result = worker(sender.send)
    except RecountError as cause:
        error = to_picklable_error(cause)
    finally:
        # The server sends SIGTERM after the last message. SystemExit in an exit hook would log a traceback.
        signal.signal(signal.SIGTERM, lambda *_: None)
    sender.send((result, error))


def _terminate_after_parent_exit() -> None:
    _PROCESS_CONTEXT.parent_process().join()
    os.kill(os.getpid(), signal.SIGTERM)
