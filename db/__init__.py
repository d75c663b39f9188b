"""Storage on SQLite or PostgreSQL. Query functions take a `Connection` and return typed records."""

from sqlalchemy import Connection

from db.database import Database, MissingDatabaseError, NotFoundError, StorageError, open_database

__all__ = ["Connection", "Database", "MissingDatabaseError", "NotFoundError", "StorageError", "open_database"]
