"""Opens a database, and provides its connections, transactions and errors."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from platformdirs import user_data_path
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, inspect, make_url, text

from db import migrations
from judge.errors import OptionHint, RecountError
from judge.text import sanitize_text

BUSY_TIMEOUT_SECONDS = 60
# The journal mode stays at its default, the rollback journal. WAL needs shared memory, which network mounts
# lack, cannot be opened on a full disk, and retains deleted text in its log.
SQLITE_PRAGMAS = ("foreign_keys = ON", "secure_delete = ON", "cache_size = -32000")
MAX_CONCURRENT_READS = 3
IDENTIFYING_TABLES = {"audits", "scorings", "verdicts"}
_OTHER_DATABASE_HINT = OptionHint("To use another database", "db")


class StorageError(RecountError):
    """The database cannot be opened, read or written. Committed transactions are intact."""


class MissingDatabaseError(StorageError):
    """`open_database` found no Recount database, and `create` is false."""


class NotFoundError(RecountError):
    """A record does not exist or belongs to another owner. The two cases are indistinguishable."""


class Database:
    """Keep `read` and `write` blocks short: on SQLite, they can block all other connections."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    @property
    def url(self) -> str:
        """The argument for `open_database`. It includes the password, so do not display it."""
        return self._engine.url.render_as_string(hide_password=False)

    @cached_property
    def file(self) -> Path | None:
        """The SQLite file. None for PostgreSQL and for an in-memory database."""
        path = _get_sqlite_path(self._engine.url)
        return path and path.resolve()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with _translate_errors(), self._engine.connect() as connection:
            yield connection

    def read_concurrently[Result](self, queries: Sequence[Callable[[Connection], Result]]) -> list[Result]:
        """Return the result of each query. They run on separate connections, and share no snapshot."""

        def run_query(query: Callable[[Connection], Result]) -> Result:
            with self.read() as connection:
                return query(connection)

        # An in-memory database exists in only one thread.
        if self._engine.dialect.name == "sqlite" and not self.file:
            return list(map(run_query, queries))
        with ThreadPoolExecutor(MAX_CONCURRENT_READS) as pool:
            return list(pool.map(run_query, queries))

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Run the block in one transaction, which is durable when the block exits."""
        with _translate_errors(), self._engine.begin() as connection:
            if connection.dialect.name == "sqlite":
                # A second writer waits for this lock. Upgrading a read lock would fail immediately.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._engine.dispose()


def open_database(url: str | None = None, *, create: bool = True) -> Database:
    """Open `url`, a database URL or an SQLite path, and create or upgrade the schema.

    If `create` is false and no Recount database exists, raise MissingDatabaseError without writing.
    """
    try:
        database = Database(_create_engine(_resolve_url(url or os.environ.get("RECOUNT_DB"))))
        if database.file and create:
            database.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (exc.ArgumentError, ValueError) as error:
        raise StorageError("Invalid database URL. Expected a file path or postgresql://...") from error
    except OSError as error:
        raise StorageError(f"Cannot create the database directory: {error}") from error
    missing_error = MissingDatabaseError(f"There is no Recount database at {database.file or 'this URL'}.")
    if database.file and not (create or database.file.exists()):
        raise missing_error
    with database.read() as connection:
        revision = _get_schema_revision(connection)
        if revision == migrations.list_revisions()[-1]:
            return database
        if revision is None and not create:
            raise missing_error
        if connection.dialect.name == "sqlite":
            # Shrinks the file after deletions. It can be enabled only before the first table is created.
            connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
    with database.write() as connection:
        migrations.upgrade(connection)
    return database


def _get_schema_revision(connection: Connection) -> str | None:
    """Return None before the first migration. Raise StorageError for a newer or foreign schema.

    Does not write, and does not use Alembic, which is slow to import.
    """
    inspector, supported_revisions = inspect(connection), migrations.list_revisions()
    table_names = {*inspector.get_table_names(), *inspector.get_view_names()}
    revision = None
    if "alembic_version" in table_names:
        revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in supported_revisions:
        raise StorageError(
            f"The database has schema {revision}, and this version supports up to {supported_revisions[-1]}. "
            "A newer version of Recount or another program wrote it. It was not modified. Upgrade Recount.",
            hints=[_OTHER_DATABASE_HINT],
        )
    # A PostgreSQL schema may be shared with other programs. An SQLite file is not.
    is_in_use = revision is not None or (table_names and connection.dialect.name == "sqlite")
    if is_in_use and not (revision and table_names >= IDENTIFYING_TABLES):
        raise StorageError(
            "The database belongs to another program. It was not modified.", hints=[_OTHER_DATABASE_HINT]
        )
    return revision


def _resolve_url(url: str | None) -> URL:
    if url and "://" in url:
        return make_url(url.replace("postgres://", "postgresql://", 1))
    data_directory = Path(os.environ.get("RECOUNT_HOME") or user_data_path("recount", appauthor=False))
    return URL.create("sqlite", database=url or str(data_directory / "recount.db"))


def _create_engine(url: URL) -> Engine:
    options = {"json_serializer": _serialize_json, "hide_parameters": True}
    if url.get_backend_name() == "postgresql":
        return create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True, **options)
    if url.get_backend_name() != "sqlite":
        raise StorageError(
            f"Unsupported database backend {url.get_backend_name()!r}. Use SQLite or PostgreSQL."
        )
    if path := _get_sqlite_path(url):
        url = url.set(database=str(path))
    engine = create_engine(url, connect_args={"timeout": BUSY_TIMEOUT_SECONDS}, **options)
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _get_sqlite_path(url: URL) -> Path | None:
    if url.get_backend_name() != "sqlite" or not url.database or url.database == ":memory:":
        return None
    return Path(url.database).expanduser().absolute()


def _serialize_json(value: object) -> str:
    # Non-ASCII characters are not escaped, so that `sanitize_text` sees them.
    return sanitize_text(json.dumps(value, ensure_ascii=False))


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # `Database.write` begins transactions itself, so that a read holds no lock between statements.
    connection.isolation_level = None
    connection.create_function("casefold", 1, str.casefold, deterministic=True)
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except exc.IntegrityError as error:
        raise StorageError("The record was modified or deleted concurrently. Retry the operation.") from error
    except exc.ProgrammingError:
        raise
    except exc.DatabaseError as error:
        cause = str(error.orig).partition("\n")[0]
        raise StorageError(f"Database error: {cause}. Previously committed data is intact.") from error
