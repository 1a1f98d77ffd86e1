"""Reading settings from the environment, with errors that name the variable. Empty counts as unset."""

import os
import warnings
from collections.abc import Collection
from typing import Any
from urllib.parse import SplitResult, urlsplit
from zoneinfo import ZoneInfo

import environ
from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    """The variable's value."""
    return os.environ.get(name, "").strip() or default


def ours_or_generic(name: str) -> str:
    """Return RICEFACTOR_`name` if that variable is set, or else `name`, which other programs may also use."""
    return f"RICEFACTOR_{name}" if text(f"RICEFACTOR_{name}") else name


def items(name: str, default: str = "") -> list[str]:
    """The variable's comma-separated values."""
    return [item.strip() for item in text(name, default).split(",") if item.strip()]


def integer(name: str, default: int, minimum: int = 1) -> int:
    """The variable as a whole number."""
    value = text(name, str(default))
    if not (value.isascii() and value.isdigit() and int(value) >= minimum):
        raise ImproperlyConfigured(f"{name} must be a whole number from {minimum}, not {value!r}.")
    return int(value)


def choice(name: str, default: str, choices: Collection[str]) -> str:
    """Return the entry of `choices` that the variable names, ignoring case."""
    value = text(name, default)
    for known in choices:
        if known.lower() == value.lower():
            return known
    raise ImproperlyConfigured(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def time_zone(name: str, default: str) -> str:
    """The variable as the name of a time zone."""
    value = text(name, default)
    try:
        return value if value == default else ZoneInfo(value).key
    except (KeyError, ValueError, OSError):
        raise ImproperlyConfigured(f"{name} must be a zone such as Europe/Paris, not {value!r}.") from None


def url(name: str, *schemes: str) -> SplitResult:
    """Parse the variable as a URL, which is empty if unset. Errors omit the value, as it may be a secret."""
    try:
        parts = urlsplit(text(name))
        _ = parts.port
    except ValueError:
        problem = "has a bad host or port. Percent-encode special characters in a password."
        raise ImproperlyConfigured(f"{name} {problem}") from None
    if text(name) and parts.scheme not in schemes:
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(f'{s}://' for s in schemes)}.")
    return parts


def database(name: str) -> dict[str, Any]:
    """The variable as an entry of DATABASES; empty if it is unset."""
    if not url(name, "postgresql", "postgres", "sqlite").scheme:
        return {}
    with warnings.catch_warnings(action="ignore"):
        config: dict[str, Any] = environ.Env.db_url_config(text(name))
    if config.get("NAME", "") in ("", ":memory:"):
        raise ImproperlyConfigured(f"{name} must end in the database's name: postgresql://USER@HOST/NAME.")
    return config
