"""Every test that takes `database` or `database_url` runs on SQLite and on a real PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from db import open_database
from leaderboard.audit import Workspace
from leaderboard.readers import read_answers
from tests.factories import score_audit, write_jsonl


@pytest.fixture(scope="session")
def postgres_url():
    bin_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not bin_directories:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed.")
    # PostgreSQL does not run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as directory:
        if user:
            shutil.chown(directory, user)

        def run_program(program, *arguments):
            subprocess.run(
                [bin_directories[-1] / program, "-D", "data", *arguments],
                cwd=directory,
                user=user,
                check=True,
            )

        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        run_program("initdb", "--username=recount", "--auth=trust", "--locale=C.UTF-8", "--no-sync")
        options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
        run_program("pg_ctl", "--log=log", f"--options={options}", "start")
        yield f"postgresql://recount@127.0.0.1:{port}"
        run_program("pg_ctl", "--mode=immediate", "stop")


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "audits.db")
    import psycopg

    server_url, schema = request.getfixturevalue("postgres_url"), f"test_{uuid.uuid4().hex}"
    # A schema creates far fewer files than a database.
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
    return f"{server_url}/postgres?options=-csearch_path%3D{schema}"


@pytest.fixture
def database(database_url):
    database = open_database(database_url)
    yield database
    database.close()


@pytest.fixture
def workspace(database):
    return Workspace(database)


@pytest.fixture
def make_reader(tmp_path):
    return lambda rows: read_answers([write_jsonl(tmp_path / "answers.jsonl", rows)])


@pytest.fixture
def create_scored_audit(workspace, make_reader):
    def create_audit(rows, methods=("regex",)):
        audit = workspace.create_draft(make_reader(rows))
        score_audit(audit, methods)
        return audit

    return create_audit
