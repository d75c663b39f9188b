import os
import subprocess
import sys
import threading

import pytest

from db import open_database
from judge import concurrency
from judge.errors import JudgeUnavailableError
from judge.types import JudgeInput, Question
from leaderboard.audit import Workspace
from leaderboard.example import ANSWERS_PATH
from tests.factories import HashJudge, list_results
from tests.paths import REPOSITORY_ROOT

HAS_SEVERAL_CORES = hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) > 1
AUDIT_SCRIPT = """
import os, sys
core_count, path, database_path = sys.argv[1:]
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(core_count)])
from leaderboard import run_audit
run_audit(path, ["regex", "hybrid"], db=database_path)
"""


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(concurrency, "get_core_count", lambda: 2)


def make_inputs(question_count, output_count):
    return [
        JudgeInput(Question(f"Question {question}", ("1",)), f"Output {output}")
        for question in range(question_count)
        for output in range(output_count)
    ]


@pytest.mark.usefixtures("two_cores")
@pytest.mark.parametrize(("question_count", "output_count"), [(0, 0), (65, 1), (30, 43), (1, 1000)])
def test_verdicts_keep_input_order(question_count, output_count):
    judge, judge_inputs = HashJudge("any"), make_inputs(question_count, output_count)
    assert concurrency.judge_concurrently(judge, judge_inputs) == judge(judge_inputs)


@pytest.mark.usefixtures("two_cores")
def test_chunks_of_whole_questions_run_at_the_same_time():
    barrier, chunk_sizes = threading.Barrier(2, timeout=60), []

    def judge(judge_inputs):
        barrier.wait()
        chunk_sizes.append(len(judge_inputs))
        return HashJudge("any")(judge_inputs)

    concurrency.judge_concurrently(judge, make_inputs(4, 43))
    assert chunk_sizes == [86, 86]


@pytest.mark.usefixtures("two_cores")
def test_error_in_chunk_reaches_caller():
    def judge(_judge_inputs):
        raise JudgeUnavailableError("No such checkpoint.")

    with pytest.raises(JudgeUnavailableError, match="No such checkpoint"):
        concurrency.judge_concurrently(judge, make_inputs(200, 1))


@pytest.mark.slow
@pytest.mark.skipif(not HAS_SEVERAL_CORES, reason="Requires CPU affinity and at least two cores.")
def test_verdicts_are_identical_with_one_core_and_several(tmp_path):
    def run_audit_on_cores(core_count):
        database_path = str(tmp_path / f"{core_count}.db")
        command = [sys.executable, "-c", AUDIT_SCRIPT, str(core_count), str(ANSWERS_PATH), database_path]
        subprocess.run(command, cwd=REPOSITORY_ROOT, check=True, timeout=900)
        workspace = Workspace(open_database(database_path))
        [info] = workspace.list_audits()
        return list_results(workspace.open(info.id))

    results = run_audit_on_cores(1)
    assert len(results) > 2 * concurrency.MAX_CHUNK_SIZE
    assert any(verdicts["hybrid"].reason == "judged" for _, verdicts in results)
    assert run_audit_on_cores(concurrency.MAX_CORE_COUNT) == results


@pytest.mark.parametrize(
    ("is_space", "cores", "expected"), [(True, "2", 2), (True, "0", 12), (True, "many", 12), (False, "2", 12)]
)
def test_cpu_cores_applies_only_on_space(monkeypatch, is_space, cores, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(12), raising=False)
    monkeypatch.setattr(os, "environ", {"CPU_CORES": cores} | ({"SPACE_ID": "a/b"} if is_space else {}))
    assert concurrency.get_core_count() == expected
