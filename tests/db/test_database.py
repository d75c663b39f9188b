import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text

from db import StorageError, audits, migrations, open_database
from db.schema import metadata
from leaderboard.audit import Workspace
from tests.factories import list_results, make_rows, score_audit


def test_migrations_match_declared_schema(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_first_schema_is_upgraded_with_its_audits(database_url, make_reader, monkeypatch):
    upgrade = migrations.upgrade
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "upgrade", lambda connection: upgrade(connection, "0001"))
        old_database = open_database(database_url)
    with old_database.write() as connection:
        audit_id = audits.insert_audit(connection, "local", "Old")

    upgraded_database = open_database(database_url)

    audit = Workspace(upgraded_database).open(audit_id)
    audit.add_answers(make_reader(make_rows()))
    score_audit(audit)
    assert (audit.info().name, len(list_results(audit))) == ("Old", 24)
    with upgraded_database.read() as connection:
        assert inspect(connection).has_table("studies")


def test_newer_schema_is_rejected(database):
    with database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '0099'"))
    with pytest.raises(StorageError, match="newer version"):
        open_database(database.url)
    with database.read() as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) == "0099"


def test_newer_sqlite_file_is_not_modified(tmp_path):
    path = tmp_path / "newer" / "audits.db"
    with open_database(str(path)).write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '0099'"))
    original_bytes = path.read_bytes()
    with pytest.raises(StorageError, match="not modified"):
        open_database(str(path))
    assert [file.read_bytes() for file in path.parent.iterdir()] == [original_bytes]


def test_non_database_file_is_rejected_and_not_modified(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("my notes\n" * 100)
    with pytest.raises(StorageError, match="not a database"):
        open_database(str(path))
    assert path.read_text() == "my notes\n" * 100


@pytest.mark.parametrize(
    "url", ["mysql://me:secret@127.0.0.1/x", "postgresql://me:secret@127.0.0.1:port/x", "://secret"]
)
def test_invalid_url_error_omits_password(url):
    with pytest.raises(StorageError) as error_info:
        open_database(url)
    assert "secret" not in str(error_info.value)


@pytest.mark.slow
def test_connection_error_omits_password(postgres_url):
    with pytest.raises(StorageError, match="does not exist") as error_info:
        open_database(postgres_url.replace("recount@", "recount:secret@") + "/missing")
    assert "secret" not in str(error_info.value)


def test_default_url_uses_recount_db_then_recount_home(tmp_path, monkeypatch):
    open_database()
    monkeypatch.setenv("RECOUNT_DB", f"sqlite:///{tmp_path}/named.db")
    open_database()
    assert (tmp_path / "recount-home" / "recount.db").exists()
    assert (tmp_path / "named.db").exists()


def test_url_reopens_path_with_special_characters(tmp_path, make_reader):
    database = open_database(str(tmp_path / "50% sure? #1.db"))
    audit = Workspace(database).create_draft(make_reader(make_rows()))
    assert Workspace(open_database(database.url)).open(audit.id).info() == audit.info()


def test_empty_database_can_be_opened_concurrently(database_url):
    with ThreadPoolExecutor(4) as pool:
        databases = list(pool.map(open_database, [database_url] * 4))
    assert [Workspace(database).list_audits() for database in databases] == [[]] * 4


@pytest.mark.slow
def test_current_schema_opens_without_importing_alembic(tmp_path):
    url = open_database(str(tmp_path / "audits.db")).url
    script = "import sys, db; db.open_database(sys.argv[1]); sys.exit('alembic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, url], timeout=60).returncode == 0
