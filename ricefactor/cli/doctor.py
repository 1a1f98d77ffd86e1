"""`rice-factor doctor`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec

import click

from ricefactor.cli.boot import migrate, setup_django
from ricefactor.cli.output import inherited, json_option, print_json
from ricefactor.lib.errors import Refusal
from ricefactor.lib.findings import Finding
from ricefactor.lib.home import home_path


@click.command("doctor")
@json_option
def doctor_command(as_json: bool) -> None:
    """Say what is missing, and how to get it. Exits with 1 only if something essential is."""
    findings = list(_examine())
    healthy = all(finding.ok for finding in findings if finding.required)
    if as_json or inherited("as_json"):
        print_json({"ok": healthy, "findings": findings})
    else:
        width = max(len(finding.name) for finding in findings)
        for finding in findings:
            word, colour = (
                ("ok", "green") if finding.ok else ("missing", "red" if finding.required else "yellow")
            )
            click.echo(f"{click.style(word.ljust(8), fg=colour)} {finding.name:{width}}  {finding.detail}")
            if not finding.ok and finding.fix:
                click.echo(f"{'':{width + 11}}{finding.fix}")
    raise SystemExit(0 if healthy else 1)


def _examine() -> Iterator[Finding]:
    yield Finding("Python", True, sys.version.split()[0], required=True)
    yield _git()
    yield _git_lfs()
    try:
        setup_django()
    except click.ClickException as error:
        yield Finding("Settings", False, error.message, "Correct it in the environment.", required=True)
        return
    from django.conf import settings

    home = home_path()
    fix = "Set RICEFACTOR_HOME to a folder that you can write to."
    yield Finding("Data folder", os.access(home, os.W_OK), str(home), fix, required=True)
    yield (database := _database())
    for app in settings.RICEFACTOR_APPS if database.ok else ():
        if find_spec(f"{app}.doctor"):
            yield from import_module(f"{app}.doctor").findings()


def _git() -> Finding:
    if not shutil.which("git"):
        fix = "Install it: `apt-get install git`, or `brew install git`."
        return Finding("git", False, "Not on PATH; nothing can be committed or built.", fix, required=True)
    version = subprocess.run(["git", "--version"], capture_output=True, text=True, check=False)
    return Finding("git", version.returncode == 0, (version.stdout + version.stderr).strip(), required=True)


def _git_lfs() -> Finding:
    if not shutil.which("git-lfs"):
        detail = "Not on PATH; a remote's files in Git LFS cannot be cloned, checked or landed."
        return Finding("git-lfs", False, detail, "Install it: `apt-get install git-lfs`.")
    version = subprocess.run(["git-lfs", "version"], capture_output=True, text=True, check=False)
    return Finding("git-lfs", version.returncode == 0, (version.stdout + version.stderr).strip())


def _database() -> Finding:
    from django.db import Error, connection

    try:
        migrate()
    except (Error, Refusal) as error:
        fix = "Check DATABASE_URL, or unset it to use SQLite."
        return Finding("Database", False, " ".join(str(error).split()), fix, required=True)
    return Finding("Database", True, f"{connection.display_name}, up to date", required=True)
