"""`rice-factor mcp`. Standard output carries the protocol, so everything else goes to standard error."""

import asyncio
import json
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

import click

from ricefactor.cli.boot import setup_django
from ricefactor.cli.output import inherited, json_option, print_json, reporting_refusals
from ricefactor.lib.home import home_path

#: The variables that say which installation is meant, besides its home, its database and its Redis.
_INSTALLATION = ("RICEFACTOR_SECRET_KEY", "RICEFACTOR_URL", "RICEFACTOR_REDIS_PREFIX", "RICEFACTOR_S3_")


@click.command("mcp")
@click.option("--url", help="Relay to the server at this address instead of using RICEFACTOR_HOME.")
@click.option("--token", envvar="RICEFACTOR_TOKEN", show_envvar=True, help="The token for that server.")
@click.option(
    "--repo",
    type=click.Path(path_type=Path),
    help="The only repository to work on; by default the enclosing one. With --url, the default one's name.",
)
@click.option("--agent", default="local-agent", show_default=True, help="Without --url: the agent to act as.")
def mcp_command(url: str | None, token: str | None, repo: Path | None, agent: str) -> None:
    """Serve the agent tools over standard input and output. They propose and land, and never approve."""
    if token and not url:
        url = os.environ.get("RICEFACTOR_URL")
    if bool(url) != bool(token):
        raise click.UsageError("A remote server needs both --url and a token (--token or RICEFACTOR_TOKEN).")
    if url and token:
        _relay(url, token.strip(), str(repo or inherited("repo") or ""))
    else:
        _serve(repo, agent)


@click.command("mcp-setup")
@json_option
def mcp_setup_command(as_json: bool) -> None:
    """Print each client's set-up. Clients pass on few variables, so it names the installation itself."""
    setup_django()
    from django.conf import settings

    program = shutil.which("rice-factor", path=str(Path(sys.executable).parent)) or "rice-factor"
    env = {name: value for name, value in os.environ.items() if name.startswith(_INSTALLATION) and value}
    database = os.environ.get(settings.RICEFACTOR_DATABASE_VARIABLE) or f"sqlite:///{home_path()}/db.sqlite3"
    env |= {"RICEFACTOR_HOME": str(home_path()), "RICEFACTOR_DATABASE_URL": database}
    env |= {"RICEFACTOR_REDIS_URL": settings.REDIS_URL} if settings.REDIS_URL else {}
    server = {"command": program, "args": ["mcp"], "env": env}
    pairs = [f"{name}={value}" for name, value in env.items()]
    flags = [word for pair in pairs for word in ("--env", pair)]
    clients = {
        "Claude Code": shlex.join(["claude", "mcp", "add", "rice-factor", *flags, "--", program, "mcp"]),
        "Codex": shlex.join(["codex", "mcp", "add", "rice-factor", *flags, "--", program, "mcp"]),
        "Cursor, Gemini and others": json.dumps({"mcpServers": {"rice-factor": server}}, indent=2),
    }
    if as_json or inherited("as_json"):
        print_json({**server, "clients": clients})
    else:
        click.echo("\n\n".join(f"{name}:\n{text}" for name, text in clients.items()))


def _relay(url: str, token: str, repository: str) -> None:
    from ricefactor.mcp.remote import serve_remote

    # There is nothing to clean up, and a read cannot be cancelled.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with reporting_refusals(as_json=False):
        asyncio.run(serve_remote(url, token, repository))


def _serve(repo: Path | None, agent: str) -> None:
    setup_django()
    from ricefactor.cli.invocation import invoking
    from ricefactor.cli.local_agent import local_agent
    from ricefactor.mcp.local import serve_local

    with invoking(False, repo, unattended=True) as call:
        repository = call.repository_if_any()
        serve_local(local_agent(call.actor, agent, repository), repository)
    sys.stderr.flush()
    os._exit(0)  # Threads may still be waiting on behalf of the client that has left.
