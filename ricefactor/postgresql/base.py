"""Django's pooled PostgreSQL backend, quick to recover from an outage and clear about its cause."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolTimeout


class DatabaseWrapper(base.DatabaseWrapper):
    """Checks each connection as it leaves the pool."""

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pool: ConnectionPool[Any] | None = self.pool
        if pool is None:
            return super().get_new_connection(conn_params)
        # A pool reports every failure to connect as a timeout; connecting directly gives the cause.
        if pool.closed:
            psycopg.connect(**conn_params).close()
        try:
            return self._checked_connection(pool, conn_params)
        except PoolTimeout:
            psycopg.connect(**conn_params).close()
            raise

    def _checked_connection(self, pool: ConnectionPool[Any], conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        try:
            pool.check_connection(connection)
        except psycopg.OperationalError:
            # Connections die together. The pool's own check would wait longer after each dead one.
            pool.putconn(connection)
            pool.check()
            return super().get_new_connection(conn_params)
        return connection
