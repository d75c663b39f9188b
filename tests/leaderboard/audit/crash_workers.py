"""Subprocess entry points for the crash tests."""

import itertools
import os
import resource
import signal
import sys

from sqlalchemy import Engine, event

from db import StorageError, open_database
from leaderboard.audit import Workspace, ingestion
from leaderboard.readers import read_answers
from tests.factories import review_next_answer, score_audit

STORAGE_ERROR_EXIT_CODE = 7


def run_full_audit(url, path, label_log):
    """Upload, score and label. Append the answer id of each committed label to `label_log`."""
    ingestion.MAX_BATCH_ANSWERS = 50
    audit = Workspace(open_database(url)).create_draft(read_answers([path]), label_log.name)
    score_audit(audit, ["bert"])
    for _ in range(2):
        answer_id = review_next_answer(audit).answer_id
        with label_log.open("a") as file:
            print(answer_id, file=file)


def kill_before_commit(commit_number, *arguments):
    commit_counter = itertools.count(1)

    @event.listens_for(Engine, "commit")
    def kill_process(_connection):
        if next(commit_counter) == commit_number:
            os.kill(os.getpid(), signal.SIGKILL)

    run_full_audit(*arguments)


def run_with_file_size_limit(max_bytes, *arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
    try:
        run_full_audit(*arguments)
    except StorageError:
        sys.exit(STORAGE_ERROR_EXIT_CODE)
