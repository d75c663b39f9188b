"""Alembic migrations. They are in versions/, named NNNN_subject.py with revision NNNN."""

from pathlib import Path
from threading import Lock

from sqlalchemy import Connection, func, select

SCRIPT_DIRECTORY = Path(__file__).parent
POSTGRES_LOCK_KEY = int.from_bytes(b"recount")
# Alembic keeps the running migration in a global.
_ALEMBIC_LOCK = Lock()


def list_revisions() -> list[str]:
    return sorted(path.name[:4] for path in SCRIPT_DIRECTORY.glob("versions/[0-9]*.py"))


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Migrate to `revision` in the caller's transaction, so that a crash leaves the old schema intact."""
    from alembic import command
    from alembic.config import Config

    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(POSTGRES_LOCK_KEY)))
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPT_DIRECTORY).replace("%", "%%"))
    with _ALEMBIC_LOCK:
        command.upgrade(config, revision)
