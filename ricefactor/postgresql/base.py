"""Django's pooled PostgreSQL backend, quick to recover from an outage and clear about its cause."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool, PoolTimeout


class DatabaseWrapper(base.DatabaseWrapper):
    """Checks each connection as it leaves the pool."""

    #: Whether the server refused this process the last time. The pool would make each caller wait for it.
    _is_down = False

    def _try_directly(self, conn_params: dict[str, Any]) -> None:
        """A pool reports every failure to connect as a timeout; connecting directly gives the cause."""
        try:
            psycopg.connect(**conn_params).close()
        except psycopg.OperationalError:
            DatabaseWrapper._is_down = True
            raise
        DatabaseWrapper._is_down = False

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pool: ConnectionPool[Any] | None = self.pool
        if pool is None:
            return super().get_new_connection(conn_params)
        if pool.closed or self._is_down:
            self._try_directly(conn_params)
        try:
            return self._checked_connection(pool, conn_params)
        except PoolTimeout:
            self._try_directly(conn_params)
            raise

    def _checked_connection(self, pool: ConnectionPool[Any], conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        try:
            pool.check_connection(connection)
        except psycopg.OperationalError:
            # Connections die together. The pool's own check would wait longer after each dead one.
            pool.putconn(connection)
            pool.check()
            self._try_directly(conn_params)
            return super().get_new_connection(conn_params)
        return connection
