"""The CPU limit of symbolic comparison, and recovery from worker failures."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from judge.errors import JudgeUnavailableError
from judge.rules import ComparisonResult, symbolic

# Each request pops one statement from the script file, runs it, and replies "equal".
FAKE_WORKER = """
import os, pathlib, sys, time
script = pathlib.Path(sys.argv[1])
print(os.getpid(), flush=True)
for request in sys.stdin:
    statement, _, remainder = script.read_text().partition("\\n")
    script.write_text(remainder)
    exec(statement)
    print("equal", flush=True)
"""
BUSY_LOOP = "while True: pass"
CRASH = "raise OverflowError('too large')"


@pytest.fixture
def set_worker_script(monkeypatch, tmp_path):
    script = tmp_path / "script.txt"
    monkeypatch.setattr(symbolic, "WORKER_COMMAND", (sys.executable, "-c", FAKE_WORKER, str(script)))
    monkeypatch.setattr(symbolic, "CPU_LIMITS_SECONDS", (0.2, 0.2))
    reset_workers()
    yield lambda *statements: script.write_text("\n".join(statements))
    reset_workers()


def reset_workers():
    symbolic._stop_workers()
    symbolic._compare_with_retry.cache_clear()


def compare_in_thread(answer="x"):
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(symbolic.compare_formulas, "x", answer).result(timeout=120)


@pytest.mark.slow
def test_wall_time_does_not_count_against_limit(set_worker_script):
    set_worker_script("time.sleep(1)", CRASH)
    assert compare_in_thread() is ComparisonResult.EQUAL


@pytest.mark.parametrize("failure", [BUSY_LOOP, CRASH])
def test_single_failure_is_retried(set_worker_script, failure):
    set_worker_script(failure)
    assert compare_in_thread() is ComparisonResult.EQUAL


@pytest.mark.parametrize(
    ("failure", "expected"), [(BUSY_LOOP, ComparisonResult.TIMED_OUT), (CRASH, ComparisonResult.CRASHED)]
)
def test_repeated_failure_is_reported_and_not_cached(set_worker_script, caplog, failure, expected):
    set_worker_script(failure, failure)
    assert compare_in_thread() is expected
    assert ("OverflowError: too large" in caplog.text) == (expected is ComparisonResult.CRASHED)
    assert compare_in_thread() is ComparisonResult.EQUAL


def test_worker_that_exited_while_idle_is_replaced(set_worker_script):
    set_worker_script("print('equal', flush=True); os._exit(0)")
    assert [compare_in_thread(answer) for answer in "xy"] == [ComparisonResult.EQUAL] * 2


def test_startup_failure_reports_its_cause(set_worker_script, monkeypatch):
    monkeypatch.setattr(symbolic, "WORKER_COMMAND", (sys.executable, "-c", "import missing_module"))
    with pytest.raises(JudgeUnavailableError, match="missing_module"):
        compare_in_thread()


@pytest.mark.slow
def test_chained_equation_does_not_crash_worker():
    assert (
        symbolic.compare_formulas(r"x = y = \frac{\sqrt{2}}{2}", r"\sqrt{2}") is ComparisonResult.INCONCLUSIVE
    )
