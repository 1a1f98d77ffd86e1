"""A stock Django admin to try browser plans on. It keeps nothing when it stops.

Usage: ADMIN_PASSWORD=... python examples/browser/admin_site.py [PORT]
"""

import os
import secrets
import sys
import tempfile
from pathlib import Path

import django
from django.conf import settings
from django.contrib import admin
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.urls import URLResolver, path

urlpatterns: list[URLResolver] = []


def configure(folder: Path) -> None:
    """Set Django up as `startproject` would, with its database in `folder`."""
    apps = ["admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"]
    processors = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    settings.configure(
        DEBUG=True,
        SECRET_KEY=secrets.token_hex(),
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        INSTALLED_APPS=[f"django.contrib.{app}" for app in apps],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": folder / "db.sqlite3"}},
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": processors},
            }
        ],
    )
    django.setup()
    urlpatterns.append(path("admin/", admin.site.urls))


if __name__ == "__main__":
    if not (password := os.environ.get("ADMIN_PASSWORD")):
        sys.exit("Set ADMIN_PASSWORD to the password that the user `admin` should have.")
    with tempfile.TemporaryDirectory() as scratch:
        configure(Path(scratch))
        call_command("migrate", verbosity=0)
        get_user_model().objects.create_superuser("admin", password=password)
        call_command("runserver", sys.argv[1] if len(sys.argv) > 1 else "8100", use_reloader=False)
