"""Copying every table out of one database and into another.

Rows are read and written through the models of the migrations that the backup names. So a later release
loads an older backup as it was, and then migrates it like any database.
"""

import base64
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from itertools import islice
from typing import IO, Any

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.utils.duration import duration_iso_string

from ricefactor.accounts.models import LOCAL_ADMINISTRATOR
from ricefactor.lib.errors import Refusal

Migration = tuple[str, str]
Table = type[models.Model]
Column = models.Field[Any, Any]

#: Rows can hold whole patches, so few are in memory at once.
_BATCH = 200
# Tables that have rows even in an installation that nobody has used.
_AUTOMATIC = ("contenttypes.ContentType", "auth.Permission", "runs.Worker", "ops.Process")


def applied_migrations() -> list[Migration]:
    return sorted(MigrationLoader(connection).applied_migrations)


def tables_of(migrations: Iterable[Migration]) -> dict[str, Table]:
    """The tables that these migrations make, by name. Refuses migrations from a later release."""
    loader = MigrationLoader(None)
    nodes = [(app, name) for app, name in migrations]
    for app, name in set(nodes) - loader.graph.nodes.keys():
        raise Refusal(
            "DATABASE_TOO_NEW", f"Migration {app}.{name} is from a later release; upgrade Rice Factor."
        )
    found = loader.project_state(nodes).apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if model._meta.managed and not model._meta.proxy}


@contextmanager
def snapshot() -> Iterator[None]:
    """Read the database as it was at one moment, without holding up its writers."""
    is_sqlite = connection.vendor == "sqlite"
    with connection.cursor() as cursor:
        # Not `atomic` on SQLite, where that takes the write lock.
        if is_sqlite:
            cursor.execute("BEGIN DEFERRED")
            try:
                yield
            finally:
                cursor.execute("ROLLBACK")
        else:
            with transaction.atomic():
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                yield


def dump(table: Table, out: IO[bytes]) -> int:
    """Write the table's rows; returns how many."""
    names = [column.attname for column in table._meta.local_concrete_fields]
    out.write(_line(names))
    rows = table._base_manager.order_by().values_list(*names).iterator(_BATCH)
    return sum(bool(out.write(_line(row))) for row in rows)


def tables_in_use() -> list[str]:
    """The tables that someone has put rows in."""
    return [name for name, table in tables_of(applied_migrations()).items() if _is_in_use(table)]


def create_empty(migrations: Iterable[Migration]) -> None:
    """Give an unused database exactly the tables of these migrations."""
    wanted, applied = {(app, name) for app, name in migrations}, set(applied_migrations())
    if applied - wanted:
        _drop_tables(tables_of(applied))
    executor = MigrationExecutor(connection)
    plan = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate([], [step for step in plan if (step[0].app_label, step[0].name) in wanted])


@contextmanager
def loading(tables: Iterable[Table]) -> Iterator[None]:
    """One transaction that empties the tables, and afterwards moves their sequences past the loaded ids."""
    with transaction.atomic(), connection.cursor() as cursor:
        for table in tables:
            cursor.execute(f"DELETE FROM {_quote(table._meta.db_table)}")
        yield
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables)):
            cursor.execute(statement)


def load(table: Table, lines: IO[bytes]) -> int:
    """Insert what `dump` wrote, and return the row count. Plain SQL keeps `auto_now` fields unchanged."""
    by_name = {column.attname: column for column in table._meta.local_concrete_fields}
    columns = [by_name[name] for name in json.loads(lines.readline())]
    names = ", ".join(_quote(str(column.column)) for column in columns)
    insert = (
        f"INSERT INTO {_quote(table._meta.db_table)} ({names}) VALUES ({', '.join(['%s'] * len(columns))})"
    )
    count = 0
    with connection.cursor() as cursor:
        while batch := list(islice(lines, _BATCH)):
            cursor.executemany(insert, [list(map(_parameter, columns, json.loads(row))) for row in batch])
            count += len(batch)
    return count


def _is_in_use(table: Table) -> bool:
    rows = table._base_manager.all()
    if table._meta.label == settings.AUTH_USER_MODEL:  # Any command makes the administrator.
        rows = rows.exclude(username=LOCAL_ADMINISTRATOR, password__startswith=UNUSABLE_PASSWORD_PREFIX)
    return table._meta.label not in _AUTOMATIC and rows.exists()


def _drop_tables(tables: Iterable[str]) -> None:
    cascade = " CASCADE" if connection.vendor == "postgresql" else ""
    with connection.schema_editor() as editor:
        for name in tables:
            editor.execute(f"DROP TABLE {_quote(name)}{cascade}")
        editor.execute("DELETE FROM django_migrations")


def _quote(name: str) -> str:
    return connection.ops.quote_name(name)


def _line(values: object) -> bytes:
    return json.dumps(values, default=_text).encode() + b"\n"


def _text(value: object) -> str:
    """A value as its field's `to_python` reads it. Django's own encoder would drop microseconds."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return duration_iso_string(value) if isinstance(value, timedelta) else str(value)


def _parameter(column: Column, value: object) -> Any:
    if value is None and not column.null:  # JSON's null
        return column.get_db_prep_value(None, connection)
    return column.get_db_prep_save(column.to_python(value), connection)
