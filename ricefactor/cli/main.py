"""The `rice-factor` command. A subcommand is imported only when it is used, so `--help` is instant."""

from importlib import import_module
from pathlib import Path

import click

from ricefactor.cli.boot import setup_django, use_utf8

# Each command's module and summary. The module defines it as `<name>_command`.
COMMANDS = {
    "init": ("init", "Write this checkout's project file, and try it."),
    "prove": ("prove", "Prove this checkout's work, with no server."),
    "up": ("serve", "Start the dashboard and API, and print a sign-in link."),
    "worker": ("serve", "Run a separate worker (needs REDIS_URL)."),
    "doctor": ("doctor", "Say what is missing, and how to get it."),
    "mcp": ("mcp", "Serve the agent tools over standard input and output."),
    "mcp-setup": ("mcp", "Print how to connect each MCP client to this installation."),
    "submit": ("proposals", "Propose a patch, an artifact file or a checkout's changes."),
    "task": ("agents", "Have an agent do something, and get a proposal."),
    "agent": ("agents", "Add, list and remove named agents."),
    "key": ("spending", "Keep a person's own key or sign-in for an agent."),
    "budget": ("spending", "Limit what agents may cost in a month."),
    "list": ("proposals", "List proposals."),
    "show": ("proposals", "Show a proposal and its diff."),
    "approve": ("reviewing", "Approve a proposal."),
    "reject": ("reviewing", "Reject a proposal."),
    "request-changes": ("reviewing", "Send a proposal back to its author."),
    "comment": ("reviewing", "Comment on a proposal or its lines, reply, or resolve."),
    "assign": ("reviewing", "Ask one person to see to a proposal."),
    "dismiss": ("reviewing", "Cancel a reviewer's request for changes."),
    "describe": ("proposals", "Change a proposal's title or description."),
    "withdraw": ("proposals", "Take a proposal back."),
    "prepare": ("proposals", "Prepare a stale proposal again."),
    "undo": ("proposals", "Propose the reverse of a change that has landed."),
    "apply": ("execute", "Land an approved change."),
    "scaffold": ("execute", "Create the files of an approved ScaffoldPlan."),
    "refactor": ("execute", "Dry-run or apply an approved RefactorPlan."),
    "browse": ("browse", "Run an approved BrowserPlan."),
    "screenshots": ("screenshots", "Clean up old screenshots."),
    "impl": ("impl", "Turn a file's approved ImplementationPlan into a diff."),
    "import": ("importing", "Bring in an existing rice-factor project."),
    "lock": ("repos", "Lock the repository's tests."),
    "unlock": ("repos", "Unlock the repository's tests."),
    "check": ("check", "Manage the checks that run on every proposal."),
    "challenge": ("challenge", "Read and settle the challenger's findings."),
    "repo": ("repos", "Register, move and remove repositories, and set their policy."),
    "audit": ("audit", "Verify or rebuild the audit log."),
    "user": ("accounts", "Invite people, and link their forge accounts."),
    "login-link": ("accounts", "Print a one-time sign-in link."),
    "token": ("accounts", "Create, list and revoke API tokens."),
    "backup": ("backup", "Write the whole installation to one file."),
    "restore": ("backup", "Load a backup into an empty installation."),
}
#: Modules that set Django up themselves, if and when they need it.
_STANDALONE = {"serve", "doctor", "mcp", "prove", "init"}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = COMMANDS[cmd_name][0]
        if module not in _STANDALONE:
            setup_django()
        attribute = f"{cmd_name.replace('-', '_')}_command"
        command: click.Command = getattr(import_module(f"{__package__}.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ricefactor")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document, shaped as in the API.")
@click.option(
    "--repo",
    type=click.Path(path_type=Path),
    help="The repository, or its name; by default the enclosing one.",
)
def main(as_json: bool, repo: Path | None) -> None:
    """See what an agent wants to do, say yes or no, and know that exactly that happened.

    Commands work on RICEFACTOR_HOME as its administrator, with or without a running server.
    Exit status: 0 done, 1 refused or failed, 2 wrong usage.
    """
    use_utf8()
