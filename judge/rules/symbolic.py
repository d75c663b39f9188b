"""Symbolic comparison in a child process, limited by CPU time so that machine load changes no verdict."""

import atexit
import json
import logging
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Semaphore, Thread

import psutil

from judge.concurrency import get_core_count
from judge.errors import JudgeUnavailableError
from judge.rules import ComparisonResult

# One limit per attempt. A retry runs in a new process, whose parser caches are cold.
CPU_LIMITS_SECONDS = (4.0, 12.0)
POLL_INTERVAL_SECONDS = 0.05
# A worker takes seconds to start, and the rules need one core.
MAX_WORKER_COUNT = max(get_core_count() - 1, 1)
WORKER_COMMAND = (sys.executable, "-m", "judge.rules.symbolic_worker")

logger = logging.getLogger(__name__)


class _WorkerCrashError(Exception):
    """The worker exited without a reply."""


class _Worker:
    """A `symbolic_worker` process. The parent enforces the limit, as SymPy can hold the GIL for hours."""

    def __init__(self) -> None:
        with ExitStack() as resources:
            self._stderr = resources.enter_context(TemporaryFile())
            # Not multiprocessing, which would run the caller's script again in the child.
            self._process = subprocess.Popen(
                WORKER_COMMAND,
                cwd=Path(__file__).parents[2],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._stderr,
                text=True,
            )
            resources.callback(self._kill)
            self._replies: SimpleQueue[str] = SimpleQueue()
            Thread(target=self._read_replies, daemon=True).start()
            if not (pid := self._replies.get()):
                raise JudgeUnavailableError(f"Math-Verify could not be started: {self._describe_exit()}")
            # In a Windows virtual environment, `_process` is a launcher and the interpreter is its child.
            self._interpreter = psutil.Process(int(pid))
            self.close = resources.pop_all().close

    def compare(self, request: tuple[str, str, str], cpu_limit_seconds: float) -> ComparisonResult:
        """Return the worker's reply to `request`. Raises `TimeoutError` or `_WorkerCrashError`."""
        assert self._process.stdin
        try:
            cpu_deadline = self._get_cpu_seconds() + cpu_limit_seconds
            print(json.dumps(request), file=self._process.stdin, flush=True)
            reply = self._wait_for_reply(cpu_deadline)
        except (OSError, psutil.NoSuchProcess):
            reply = ""
        if reply is None:
            raise TimeoutError
        if not reply:
            raise _WorkerCrashError(self._describe_exit())
        return ComparisonResult(reply)

    def _kill(self) -> None:
        # Closing stdin flushes it, which fails if the worker has exited.
        with suppress(OSError), self._process:
            self._process.kill()

    def _wait_for_reply(self, cpu_deadline: float) -> str | None:
        while True:
            with suppress(Empty):
                return self._replies.get(timeout=POLL_INTERVAL_SECONDS)
            if self._get_cpu_seconds() >= cpu_deadline:
                return None

    def _read_replies(self) -> None:
        """Queue each line of the worker's stdout, then an empty string at EOF."""
        assert self._process.stdout
        # `close` may close the pipe between two reads.
        with suppress(ValueError, OSError):
            for line in self._process.stdout:
                self._replies.put(line.strip())
        self._replies.put("")

    def _get_cpu_seconds(self) -> float:
        times = self._interpreter.cpu_times()
        return times.user + times.system

    def _describe_exit(self) -> str:
        exit_code = self._process.wait()
        self._stderr.seek(0)
        last_lines = self._stderr.read().decode(errors="replace").splitlines()[-1:]
        return f"exit code {exit_code}" + "".join(f", {line[:200]!r}" for line in last_lines)


_idle_workers: SimpleQueue[_Worker] = SimpleQueue()
_worker_semaphore = Semaphore(MAX_WORKER_COUNT)
# Never collected: closing a worker's stdout would wait for a reader thread that the fork did not copy.
_inherited_queues: list[SimpleQueue[_Worker]] = []


def _detach_inherited_workers() -> None:
    """The parent would receive the replies to a forked child's requests, and take them for its own."""
    global _idle_workers, _worker_semaphore
    _inherited_queues.append(_idle_workers)
    _idle_workers, _worker_semaphore = SimpleQueue(), Semaphore(MAX_WORKER_COUNT)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_detach_inherited_workers)


def compare_with_math_verify(reference: str, answer: str) -> ComparisonResult:
    """Compare with Math-Verify, including its own extraction, as a leaderboard does."""
    return _request_comparison("math_verify", reference, answer)


def compare_formulas(reference: str, answer: str) -> ComparisonResult:
    """Run `formulas.compare_formulas`, which is stricter than Math-Verify and supports more notation."""
    return _request_comparison("compare_formulas", reference, answer)


def _request_comparison(comparison: str, reference: str, answer: str) -> ComparisonResult:
    try:
        return _compare_with_retry((comparison, reference, answer))
    except TimeoutError:
        return ComparisonResult.TIMED_OUT
    except _WorkerCrashError as error:
        logger.warning("The symbolic comparison crashed (%s), so an answer is undecided.", error)
        return ComparisonResult.CRASHED


@lru_cache(maxsize=2**14)
def _compare_with_retry(request: tuple[str, str, str]) -> ComparisonResult:
    """Failures are raised, not returned, so that `lru_cache` does not store them."""
    first_limit, retry_limit = CPU_LIMITS_SECONDS
    with _worker_semaphore:
        try:
            return _run_request(_acquire_worker(), request, first_limit)
        except (TimeoutError, _WorkerCrashError):
            return _run_request(_Worker(), request, retry_limit)


def _acquire_worker() -> _Worker:
    with suppress(Empty):
        return _idle_workers.get_nowait()
    return _Worker()


def _run_request(
    worker: _Worker, request: tuple[str, str, str], cpu_limit_seconds: float
) -> ComparisonResult:
    try:
        result = worker.compare(request, cpu_limit_seconds)
    except BaseException:
        worker.close()
        raise
    _idle_workers.put(worker)
    return result


@atexit.register
def _stop_workers() -> None:
    while not _idle_workers.empty():
        _idle_workers.get().close()
