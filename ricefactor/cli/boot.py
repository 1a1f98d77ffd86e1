"""Getting Django and the database ready for a command. Importing this module loads neither."""

import atexit
import fcntl
import gc
import os
import sys
from contextlib import closing
from importlib.util import find_spec
from pkgutil import iter_modules

import click

from ricefactor.lib.errors import DatabaseUnavailable, Refusal
from ricefactor.lib.home import ensure_home, home_path

# The programs that a command starts inherit it.
_UTF8_MODE = {"PYTHONUTF8": "1"}
# The PostgreSQL advisory lock that lets only one machine migrate at a time.
_MIGRATION_LOCK = 0x52696365
# A table that our first migration creates. Django's own tables, below, are created before it.
_OUR_TABLE = "accounts_signinlink"
_MADE_FIRST = {
    "django_migrations",
    "django_content_type",
    "auth_permission",
    "auth_group",
    "auth_group_permissions",
}


def use_utf8() -> None:
    """In an ASCII locale, start again in Python's UTF-8 mode, or arguments, paths and files are misread."""
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-Xutf8", *sys.orig_argv[1:]], os.environ | _UTF8_MODE)


def setup_django(settings: str = "ricefactor.settings") -> None:
    """Load the settings and apps."""
    import django
    from django.apps import apps
    from django.core.exceptions import ImproperlyConfigured

    # Override any value, because the command is often run inside another Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = settings
    if apps.ready:
        return
    # What is loaded here stays in use, so searching it for garbage would only slow each start and exit.
    gc.disable()
    try:
        django.setup()
    except OSError as error:
        raise click.ClickException(f"RICEFACTOR_HOME ({home_path()}) cannot be used: {error}") from None
    except (ImproperlyConfigured, ValueError) as error:
        raise click.ClickException(f"A setting in the environment is wrong: {error}") from None
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(_leave)


def _leave() -> None:
    """Close the database, and spare Python its last search for garbage before the process ends."""
    from django.db import connections

    connections.close_all()
    gc.freeze()


def check_configuration() -> None:
    """Refuse to serve with a setting that cannot work, and warn of doubtful ones."""
    from django.core import checks

    for problem in checks.run_checks(tags=["ricefactor"]):
        if problem.is_serious():
            raise Refusal("MISCONFIGURED", f"{problem.msg} {problem.hint}")
        click.echo(f"Warning: {problem.msg} {problem.hint}", err=True)


def require_own_database(*, unattended: bool = False) -> None:
    """Refuse another program's database, before anything is written to it.

    With `unattended`, also refuse an empty database if only the generic DATABASE_URL names it.
    """
    from django.conf import settings
    from django.db import DatabaseError

    variable = settings.RICEFACTOR_DATABASE_VARIABLE
    if not os.environ.get(variable, "").strip():
        return
    try:
        tables = _tables()
    except DatabaseError as error:
        raise DatabaseUnavailable(error) from None
    advice = f"Name ours in RICEFACTOR_DATABASE_URL, or unset {variable} to use the one in {home_path()}."
    if _OUR_TABLE not in tables and (foreign := sorted(tables - _MADE_FIRST)):
        raise Refusal(
            "DATABASE_NOT_OURS",
            f"{variable} names another program's database, with tables such as "
            f"{foreign[0]}. Nothing was written. {advice}",
        )
    if _OUR_TABLE not in tables and unattended and variable == "DATABASE_URL":
        raise Refusal(
            "DATABASE_NOT_OURS",
            f"DATABASE_URL names a database that Rice Factor has not set up, and may be "
            f"another program's. {advice} `rice-factor mcp-setup` prints a set-up that does.",
        )


def _tables() -> set[str]:
    from django.db import connection

    if connection.vendor != "sqlite":
        return set(connection.introspection.table_names())
    if not os.path.exists(connection.settings_dict["NAME"]):
        return set()
    plain = connection.copy()
    plain.settings_dict["OPTIONS"] = {}  # Our options would change the file's journal mode.
    with closing(plain):
        return set(plain.introspection.table_names())


def migrate(*, unattended: bool = False) -> None:
    """Bring the database up to date, one process at a time. Refuses one that a later release has written."""
    from django.db import OperationalError, connection
    from django.db.migrations.recorder import MigrationRecorder

    require_own_database(unattended=unattended)
    try:
        connection.ensure_connection()
    except OperationalError as error:
        raise DatabaseUnavailable(error) from None
    with (ensure_home() / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        known, applied = _known_migrations(), MigrationRecorder(connection).applied_migrations().keys()
        known_apps = {app for app, _ in known}
        for app, name in applied - known:
            if app in known_apps:
                message = (
                    f"The database has migration {app}.{name} from a later release; upgrade Rice Factor."
                )
                raise Refusal("DATABASE_TOO_NEW", message)
        if known - applied:
            _apply_migrations()


def _known_migrations() -> set[tuple[str, str]]:
    """List the app and name of each migration on disk, without the slow imports that Django would do."""
    from django.apps import apps

    known = set()
    for app in apps.get_app_configs():
        package = find_spec(f"{app.name}.migrations")
        folders = package.submodule_search_locations if package else None
        known |= {(app.label, module.name) for module in iter_modules(folders or [])}
    return known


def _apply_migrations() -> None:
    from django.core.management import call_command
    from django.db import connection

    def advise(function: str) -> None:
        if connection.vendor == "postgresql":
            connection.cursor().execute(f"SELECT {function}({_MIGRATION_LOCK})")

    advise("pg_advisory_lock")
    call_command("migrate", verbosity=0, interactive=False)
    advise("pg_advisory_unlock")
