"""Bulk reads and writes that avoid SQLAlchemy's per-value overhead."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Connection,
    Select,
    Table,
    Text,
    any_,
    cast,
    func,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def match_any(
    connection: Connection, column: ColumnElement, values: Iterable[int | str]
) -> ColumnElement[bool]:
    """Return `column IN values` with one bind parameter, so that no parameter limit applies."""
    if _is_sqlite(connection):
        value_table = func.json_each(orjson.dumps(list(values)).decode()).table_valued("value")
        return column.in_(select(value_table.c.value))
    return column == any_(literal(list(values), ARRAY(column.type)))


def read_columns(connection: Connection, query: Select) -> dict[str, list[Any]]:
    """Return one list per selected column. The lists are aligned, and the row order is undefined."""
    aggregate = func.json_group_array if _is_sqlite(connection) else func.json_agg
    array_query = query.with_only_columns(
        *(cast(aggregate(column), Text) for column in query.selected_columns), maintain_column_froms=True
    )
    json_arrays = connection.execute(array_query).one()
    names = query.selected_columns.keys()
    return {name: orjson.loads(array or "[]") for name, array in zip(names, json_arrays, strict=True)}


def insert_tuples(connection: Connection, table: Table, keys: Sequence[str], rows: Sequence[tuple]) -> int:
    """Insert the new `rows` into the columns `keys` without type conversion, and return their count."""
    names = ", ".join(f'"{table.c[key].name}"' for key in keys)
    placeholders = ", ".join(["?" if _is_sqlite(connection) else "%s"] * len(keys))
    statement = f"INSERT INTO {table.name} ({names}) VALUES ({placeholders}) ON CONFLICT DO NOTHING"
    return connection.exec_driver_sql(statement, rows).rowcount if rows else 0


def insert_missing_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Like `insert_tuples`, for values that need type conversion, such as JSON."""
    dialect = sqlite if _is_sqlite(connection) else postgresql
    connection.execute(dialect.insert(table).on_conflict_do_nothing(), rows)
