"""The long-running commands: the server and the worker."""

import os
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import NoReturn

import click

from ricefactor.cli.boot import check_configuration, migrate, setup_django
from ricefactor.cli.output import inherited, json_option, print_json, reporting_refusals
from ricefactor.lib.errors import Refusal
from ricefactor.lib.home import remember_url

_EVERY_ADDRESS = ("0.0.0.0", "::")


@click.command("up")
@click.option(
    "--repo", type=click.Path(path_type=Path), help="Register this repository; by default the enclosing one."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", default=8000, show_default=True, type=click.IntRange(0, 65535), help="0 picks a free one."
)
@click.option("--demo", is_flag=True, help="Add a sample shop, with proposals and a merge queue.")
@json_option
def up_command(repo: Path | None, host: str, port: int, demo: bool, as_json: bool) -> None:
    """Migrate, start the dashboard and API, and print a one-time sign-in link.

    Without REDIS_URL the worker runs inside this process.
    """
    as_json = as_json or bool(inherited("as_json"))
    with reporting_refusals(as_json):
        listener = _listen(host, port)
        shown = socket.gethostname() if host in _EVERY_ADDRESS else f"[{host}]" if ":" in host else host
        answers_any = host in _EVERY_ADDRESS and "RICEFACTOR_URL" not in os.environ
        os.environ.setdefault("RICEFACTOR_ALLOWED_HOSTS", "*" if answers_any else shown)
        setup_django()
        from ricefactor.accounts.actions import create_sign_in_link
        from ricefactor.ops import deployment
        from ricefactor.server import serving

        remember_url(f"http://{shown}:{listener.getsockname()[1]}")
        migrate()
        check_configuration()
        outer = inherited("repo")
        administrator = serving.prepare(repo or (outer if isinstance(outer, Path) else None))
        if demo:
            from ricefactor.demo import create_demo

            click.echo("Setting up the demo. The first time, this takes about half a minute.", err=True)
            create_demo(administrator)
        link = create_sign_in_link(administrator, administrator)

    def greet() -> None:
        if as_json:
            print_json({"url": link})
        else:
            click.echo(
                f"Rice Factor is running. Sign in with this one-time link:\n\n  {link}\n\nCtrl+C stops it."
            )

    _on_stop_signal(threading.Event())
    deployment.keep_reporting("server")
    serving.serve(listener, greet)
    deployment.sign_off()
    _exit()


@click.command("worker")
@click.option(
    "--queues", default="", help="Worker queues, such as code,checks,browser,builds. By default all."
)
def worker_command(queues: str) -> None:
    """Execute runs for the servers that share this DATABASE_URL and REDIS_URL."""
    setup_django()
    from django.conf import settings

    from ricefactor.ops import deployment
    from ricefactor.runs.leases import process_name
    from ricefactor.runs.worker import start_worker, stop_worker

    known = list(settings.RICEFACTOR_CONCURRENCY)
    chosen = [queue.strip() for queue in queues.split(",") if queue.strip()] or known
    if unknown := set(chosen) - set(known):
        raise click.BadParameter(
            f"{', '.join(unknown)}: choose from {', '.join(known)}.", param_hint="--queues"
        )
    if "checks" in chosen:  # These run a project's tests too, so they need the same machine.
        chosen += [queue for queue in ("detect", "faults") if queue not in chosen]
    with reporting_refusals(as_json=False):
        if not settings.REDIS_URL:
            raise Refusal("NO_BROKER", "REDIS_URL is not set, so `rice-factor up` has its own worker inside.")
        migrate()
        check_configuration()
    stop = _on_stop_signal(threading.Event())
    consumer = start_worker(chosen)
    deployment.keep_reporting("worker")
    for finding in deployment.disagreements():
        click.echo(f"Warning: {finding.detail} {finding.fix}", err=True)
    click.echo(f"Worker {process_name()} is ready for {', '.join(chosen)}.")
    while consumer.is_alive() and not stop.wait(1):
        pass
    deployment.sign_off()
    stop_worker()
    _exit(0 if stop.is_set() else 1)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        message = f"Cannot listen on {host}:{port} ({error.strerror}). Choose another with --host or --port."
        raise Refusal("CANNOT_LISTEN", message) from None


def _on_stop_signal(stop: threading.Event) -> threading.Event:
    """Have SIGINT and SIGTERM set `stop` instead of ending the process, so that it can shut down in order."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _exit(status: int = 0) -> NoReturn:
    """Exit without waiting for unfinished runs. Their leases were released, so they will run again."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
