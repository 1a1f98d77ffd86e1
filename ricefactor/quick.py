"""Look-ups and updates by plain equality, whose SQL is built once.

The ORM spends several times longer building a simple query than the database spends answering it.
Submit, approve and apply make some fifty of them, which would be most of their time. Use the ORM
everywhere else.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model, QuerySet
from django.db.models.expressions import RawSQL

M = TypeVar("M", bound=Model)
#: A column's position in the row, the column, and what turns its stored value into a Python one.
_Converter = tuple[int, Any, Callable[..., Any]]


def select(model: type[M], *, for_update: bool = False, **equal: object) -> list[M]:
    """The rows whose fields have these values, none of them None, in the model's default order."""
    connection = connections[DEFAULT_DB_ALIAS]
    sql, names, converters = _select_plan(model, tuple(equal), for_update)
    with connection.cursor() as cursor:
        cursor.execute(sql, _prepared(model, {name: equal[name] for name in names}))
        rows = [list(row) for row in cursor.fetchall()]
    for row in rows:
        for index, column, convert in converters:
            row[index] = convert(row[index], column, connection)
    attributes = [field.attname for field in model._meta.concrete_fields]
    return [model.from_db(DEFAULT_DB_ALIAS, attributes, row) for row in rows]


def first(model: type[M], *, for_update: bool = False, **equal: object) -> M | None:
    """The first row of `select`, if there is one."""
    return next(iter(select(model, for_update=for_update, **equal)), None)


def load(row: M, *relations: str) -> M:
    """Fetch what the row's named foreign keys point to, as `select_related` would have."""
    for name in relations:
        field = _field(type(row), name)
        key = getattr(row, field.attname)
        if key is not None and not field.is_cached(row):
            field.set_cached_value(row, first(field.related_model, id=key))
    return row


def update(model: type[Model], where: Mapping[str, object], **values: object) -> int:
    """Set fields of the model's own table in the rows that match `where`; returns how many did."""
    with connections[DEFAULT_DB_ALIAS].cursor() as cursor:
        parameters = _prepared(model, values) + _prepared(model, where)
        cursor.execute(_update_sql(model, tuple(values), tuple(where)), parameters)
        return int(cursor.rowcount)


def _field(model: type[Model], name: str) -> Any:
    return model._meta.get_field(name)


def _prepared(model: type[Model], values: Mapping[str, object]) -> list[Any]:
    connection = connections[DEFAULT_DB_ALIAS]
    return [_field(model, name).get_db_prep_save(value, connection) for name, value in values.items()]


@cache
def _select_plan(
    model: type[Model], names: tuple[str, ...], for_update: bool
) -> tuple[str, tuple[Any, ...], list[_Converter]]:
    """The SQL, the field that each of its parameters stands for, and the converters of its columns."""
    rows: QuerySet[Model] = QuerySet(model).filter(**{name: RawSQL("%s", [name]) for name in names})
    sql, parameters = (rows.select_for_update(no_key=True) if for_update else rows).query.sql_with_params()
    connection = connections[DEFAULT_DB_ALIAS]
    columns = [field.get_col(model._meta.db_table) for field in model._meta.concrete_fields]
    converters = [
        (index, column, convert)
        for index, column in enumerate(columns)
        for convert in connection.ops.get_db_converters(column) + column.get_db_converters(connection)
    ]
    return sql, tuple(parameters), converters


@cache
def _update_sql(model: type[Model], values: tuple[str, ...], where: tuple[str, ...]) -> str:
    quote = connections[DEFAULT_DB_ALIAS].ops.quote_name
    assigned, matched = (
        [f"{quote(_field(model, n).column)} = %s" for n in names] for names in (values, where)
    )
    return f"UPDATE {quote(model._meta.db_table)} SET {', '.join(assigned)} WHERE {' AND '.join(matched)}"
