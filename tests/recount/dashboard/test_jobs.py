import atexit
import os
import sys
import time
from functools import partial

import pytest

from judge.errors import OptionHint, RecountError
from leaderboard.progress import Progress
from recount.dashboard.jobs import JobManager

pytestmark = pytest.mark.slow


def sleep_forever(on_progress):
    on_progress(Progress("Working"))
    time.sleep(3600)


def raise_error(error, _on_progress):
    raise error


def register_slow_exit_hook(stderr_path, _on_progress):
    os.dup2(os.open(stderr_path, os.O_WRONLY | os.O_CREAT), sys.stderr.fileno())
    atexit.register(time.sleep, 1)


def run_job(worker, timeout_seconds=None):
    job = JobManager().start_job("ann", "job", worker, timeout_seconds)
    assert job.finished.wait(60)
    return job


def test_job_stops_at_timeout():
    assert "timed out after 1 s" in run_job(sleep_forever, timeout_seconds=1).error.reason


def test_user_error_is_returned_with_hints():
    error = RecountError("No references.", location="a.csv", hints=[OptionHint("To join them", "references")])
    assert vars(run_job(partial(raise_error, error)).error) == vars(error)


def test_unexpected_error_message_is_hidden():
    message = str(run_job(partial(raise_error, ValueError("secret key"))).error)
    assert "stopped unexpectedly" in message
    assert "secret" not in message


def test_sigterm_after_result_logs_no_traceback(tmp_path):
    run_job(partial(register_slow_exit_hook, tmp_path / "stderr.txt"))
    assert (tmp_path / "stderr.txt").read_text() == ""


def test_jobs_are_limited_and_isolated_per_owner():
    manager = JobManager()
    start_job = partial(manager.start_job, worker=sleep_forever, timeout_seconds=600)
    for key in ("first", "second"):
        start_job("ann", key)
    with pytest.raises(RecountError, match="2 jobs running"):
        start_job("ann", "third")
    assert manager.get_job("bob", "first") is None
    assert start_job("bob", "first").is_running
    manager.cancel_all_jobs()
    assert not manager.get_job("ann", "first").is_running
