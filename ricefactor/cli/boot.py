"""Getting Django and the database ready for a command. Importing this module loads neither."""

import fcntl
import os

import click

from ricefactor.errors import Refusal
from ricefactor.home import ensure_home, home_path


def setup_django() -> None:
    """Load the settings and apps."""
    import django
    from django.core.exceptions import ImproperlyConfigured

    # Set, not defaulted: the command is often run inside another Django project.
    os.environ["DJANGO_SETTINGS_MODULE"] = "ricefactor.settings"
    try:
        django.setup()
    except OSError as error:
        raise click.ClickException(f"RICEFACTOR_HOME ({home_path()}) cannot be used: {error}") from None
    except (ImproperlyConfigured, ValueError) as error:
        raise click.ClickException(f"A setting in the environment is wrong: {error}") from None


def migrate() -> None:
    """Bring the database up to date, one process at a time. Refuses one that a later release has written."""
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.executor import MigrationExecutor

    with (ensure_home() / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        executor = MigrationExecutor(connection)
        loader = executor.loader
        for app, name in loader.applied_migrations.keys() - loader.disk_migrations.keys():
            if app in loader.migrated_apps:
                message = (
                    f"The database has migration {app}.{name} from a later release; upgrade Rice Factor."
                )
                raise Refusal("DATABASE_TOO_NEW", message)
        if executor.migration_plan(loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False)
