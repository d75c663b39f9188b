import itertools
import multiprocessing
import signal
import time

import pytest

from db import open_database
from db.uploads import LEASE_SECONDS, delete_orphaned_rows, start_upload
from leaderboard.audit import AuditStatus, Workspace, ingestion
from leaderboard.readers import AnswerReader, ReadOptions, read_answers
from tests.factories import count_rows, list_results, make_rows, review_next_answer, score_audit, write_jsonl
from tests.leaderboard.audit import crash_workers

pytestmark = pytest.mark.slow
PROCESS_TIMEOUT_SECONDS = 120


@pytest.fixture
def start_process():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([crash_workers.__name__, "alembic.command", "psycopg", "pytest"])

    def start_worker(target, *arguments):
        process = context.Process(target=target, args=arguments)
        process.start()
        return process

    return start_worker


def wait_for_exit(process):
    process.join(PROCESS_TIMEOUT_SECONDS)
    if process.is_alive():
        process.kill()
        pytest.fail(f"The worker did not exit within {PROCESS_TIMEOUT_SECONDS} s.")
    return process.exitcode


@pytest.fixture
def input_path(tmp_path):
    return write_jsonl(tmp_path / "answers.jsonl", make_rows(question_count=50))


@pytest.fixture
def expected_results(tmp_path, input_path):
    audit = Workspace(open_database(str(tmp_path / "expected.db"))).create_draft(read_answers([input_path]))
    score_audit(audit, ["bert"])
    return list_results(audit)


def recover_audit(url, label_log, expected_results):
    """Verify, finish and delete the crashed worker's audit. Return its status, or None if absent."""
    database = open_database(url)
    status = None
    for info in Workspace(database).list_audits():
        audit = Workspace(database).open(info.id)
        table, status = audit.table(), info.status
        assert ("bert" in table) == (info.status == AuditStatus.FINISHED)
        labels = label_log.read_text().split() if label_log.exists() else []
        assert set(table["answer_id"][table["label"] == 1]) == set(map(int, labels))
        score_audit(audit, ["bert"])
        assert list_results(audit) == expected_results
        audit.delete()
    database.close()
    return status


def test_kill_before_any_commit_loses_no_committed_data(
    start_process, database_url, input_path, expected_results, tmp_path
):
    process = start_process(crash_workers.kill_before_commit, 1, database_url, input_path, tmp_path / "0")
    assert wait_for_exit(process) == -signal.SIGKILL
    assert recover_audit(database_url, tmp_path / "0", expected_results) is None
    statuses = set()
    for commit_number in itertools.count(1):
        label_log = tmp_path / f"labels-{commit_number}"
        process = start_process(
            crash_workers.kill_before_commit, commit_number, database_url, input_path, label_log
        )
        exit_code = wait_for_exit(process)
        statuses.add(recover_audit(database_url, label_log, expected_results))
        if exit_code != -signal.SIGKILL:
            break
    assert (exit_code, statuses) == (0, {None, *AuditStatus})


def test_killed_upload_is_garbage_collected(start_process, database, input_path, tmp_path):
    wait_for_exit(
        start_process(crash_workers.kill_before_commit, 3, database.url, input_path, tmp_path / "labels")
    )
    assert count_rows(database, "answers") == 50
    delete_orphaned_rows(database)
    assert count_rows(database) == 0


def test_running_upload_is_deleted_only_after_lease_expires(database, monkeypatch):
    with start_upload(database, "local"):
        delete_orphaned_rows(database)
        assert count_rows(database, "uploads") == 1
        expiry_time = time.time() + LEASE_SECONDS + 1
        monkeypatch.setattr(time, "time", lambda: expiry_time)
        delete_orphaned_rows(database)
        assert count_rows(database) == 0


def test_full_disk_loses_no_committed_data(start_process, input_path, expected_results, tmp_path):
    statuses = set()
    empty_path = tmp_path / "empty_path.db"
    open_database(str(empty_path))
    for size in itertools.chain([0, 50_000], itertools.count(empty_path.stat().st_size, 4096)):
        url, label_log = str(tmp_path / f"{size}.db"), tmp_path / f"labels-{size}"
        process = start_process(crash_workers.run_with_file_size_limit, size, url, input_path, label_log)
        exit_code = wait_for_exit(process)
        statuses.add(recover_audit(url, label_log, expected_results))
        if exit_code != crash_workers.STORAGE_ERROR_EXIT_CODE:
            break
    assert exit_code == 0
    assert statuses >= {None, AuditStatus.UNFINISHED, AuditStatus.FINISHED}


def test_ten_processes_write_concurrently(
    start_process, database_url, input_path, expected_results, tmp_path
):
    processes = [
        start_process(crash_workers.run_full_audit, database_url, input_path, tmp_path / f"writer-{n}")
        for n in range(10)
    ]
    assert list(map(wait_for_exit, processes)) == [0] * 10
    workspace = Workspace(open_database(database_url))
    audits = [workspace.open(info.id) for info in workspace.list_audits()]
    assert [(list_results(audit), audit.count_labels()) for audit in audits] == [
        (expected_results, (2, 0))
    ] * 10


def test_upload_does_not_block_other_writers(workspace, input_path, monkeypatch):
    monkeypatch.setattr(ingestion, "MAX_BATCH_ANSWERS", 8)
    existing_audit = workspace.create_draft(read_answers([input_path]))

    class InterleavingReader(AnswerReader):
        def __iter__(self):
            for index, answer in enumerate(super().__iter__()):
                if index % 10 == 0:
                    review_next_answer(existing_audit, True)
                    assert len(workspace.list_audits()) == 1
                yield answer

    assert workspace.create_draft(InterleavingReader([input_path], ReadOptions())).info().answer_count == 100
    assert existing_audit.count_labels() == (10, 0)
