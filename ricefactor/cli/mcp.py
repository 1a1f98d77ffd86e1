"""`rice-factor mcp`. Standard output carries the protocol, so everything else goes to standard error."""

import asyncio
import os
import signal
import sys
from pathlib import Path

import click

from ricefactor.cli.boot import setup_django
from ricefactor.cli.output import inherited, reporting_refusals


@click.command("mcp")
@click.option("--url", help="Relay to the server at this address instead of using RICEFACTOR_HOME.")
@click.option("--token", envvar="RICEFACTOR_TOKEN", show_envvar=True, help="The token for that server.")
@click.option(
    "--repo",
    type=click.Path(path_type=Path),
    help="The repository meant when a call names none; by default the enclosing one. With --url, its name.",
)
@click.option("--agent", default="local-agent", show_default=True, help="Without --url: the agent to act as.")
def mcp_command(url: str | None, token: str | None, repo: Path | None, agent: str) -> None:
    """Serve the agent tools over standard input and output. They propose and apply, and never approve."""
    if token and not url:
        url = os.environ.get("RICEFACTOR_URL")
    if bool(url) != bool(token):
        raise click.UsageError("A remote server needs both --url and a token (--token or RICEFACTOR_TOKEN).")
    if url and token:
        _relay(url, token.strip(), str(repo or inherited("repo") or ""))
    else:
        _serve(repo, agent)


def _relay(url: str, token: str, repository: str) -> None:
    from ricefactor.mcp.relay import serve_remote

    signal.signal(signal.SIGINT, signal.SIG_DFL)  # There is nothing to tidy, and a read cannot be cancelled.
    with reporting_refusals(as_json=False):
        asyncio.run(serve_remote(url, token, repository))


def _serve(repo: Path | None, agent: str) -> None:
    setup_django()
    from ricefactor.cli.invocation import invoking
    from ricefactor.mcp.local import serve_local

    with invoking(False, repo) as call:
        serve_local(call, agent)
    sys.stderr.flush()
    os._exit(0)  # Threads may still be waiting on behalf of the client that has left.
