"""What every command that works on the installation starts from."""

import functools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from django.db import OperationalError

from executor.code.errors import NotARepositoryError
from ricefactor.accounts.actions import local_administrator
from ricefactor.accounts.models import User
from ricefactor.artifacts.applying import recover_repositories
from ricefactor.audit.tasks import mirror_lagging_chains
from ricefactor.cli.boot import migrate
from ricefactor.cli.output import inherited, json_option, print_json, reporting_refusals, visible
from ricefactor.errors import DatabaseUnavailable
from ricefactor.repos.actions import repository_at
from ricefactor.repos.models import Repository
from ricefactor.runs.actions import await_run
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import requeue_abandoned
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import Run
from ricefactor.runs.schemas import RunOut
from ricefactor.text import storable


@dataclass(frozen=True)
class Invocation:
    """Who is acting, on which repository, and how they want the answer."""

    actor: User
    as_json: bool
    #: The value of `--repo`, if it was given.
    repo: Path | None

    def repository(self, path: Path | None = None) -> Repository:
        """The repository at `path`, `--repo` or the current folder, registered on first use.

        A path that does not exist may be a registered repository's name.
        """
        path = path or self.repo or Path.cwd()
        named = None if path.exists() else Repository.objects.filter(name=storable(str(path))).first()
        return named or repository_at(self.actor, path)

    def repository_if_any(self) -> Repository | None:
        """`repository()`, or None when run outside any without `--repo`."""
        try:
            return self.repository()
        except NotARepositoryError:
            if self.repo:
                raise
            return None

    def answer(self, document: object, text: str, *, ok: bool = True) -> None:
        """Print `document` with `--json` and `text` without; exit with status 1 unless `ok`."""
        if self.as_json:
            print_json(document)
        elif text:
            click.echo(visible(text))
        if not ok:
            raise SystemExit(1)

    def answer_with_run(self, run: Run) -> None:
        """Wait for a run, and answer with its outcome."""
        await_run(run, math.inf)
        succeeded = run.status == Run.Status.SUCCESS
        outcome = "done" if succeeded else f"failed. {' '.join(run.errors)} [{run.error_code}]"
        saved = "".join(f"\nDiff: {path}" for path in run.diffs)
        self.answer(RunOut.of(run), f"{run.title}: {outcome}{saved}", ok=succeeded)


@contextmanager
def invoking(as_json: bool, repo: Path | None) -> Iterator[Invocation]:
    """Open the installation. Runs started inside execute in this process, and log to standard error."""
    as_json = as_json or bool(inherited("as_json"))
    outer = inherited("repo")
    with reporting_refusals(as_json):
        try:
            migrate()
            run_inline()
            if not as_json:
                RunLog.echo = lambda line: click.echo(visible(line), err=True)
            recover_repositories()
            requeue_abandoned()
            with ExitStack() as leaving:
                leaving.callback(mirror_lagging_chains)
                yield Invocation(
                    local_administrator(), as_json, repo or (outer if isinstance(outer, Path) else None)
                )
        except OperationalError as error:
            raise DatabaseUnavailable(error) from None


def pass_invocation(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--json` and `--repo`, and an `Invocation` as its first argument."""

    @json_option
    @click.option(
        "--repo", type=click.Path(path_type=Path), help="The repository; by default the enclosing one."
    )
    @functools.wraps(function)
    def command(as_json: bool, repo: Path | None, **options: Any) -> None:
        with invoking(as_json, repo) as invocation:
            function(invocation, **options)

    return command
