"""Gives a proof its challenger, and the request that the change is held against."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from executor.agents import ConfinedAgent
from executor.code.git import git
from executor.repositories import Base
from executor.text import storable
from ricefactor.accounts.models import User
from ricefactor.approvals.comments import MAX_REMARK
from ricefactor.approvals.policy import save_policy
from ricefactor.builds.agents import add_agent, checked_command, from_environment, profile_of
from ricefactor.lib.errors import Invalid
from ricefactor.repos.models import Repository


@dataclass(frozen=True)
class ChallengerOptions:
    """What the command line says about the challenger."""

    #: The arguments of `add_agent`. Without a `key`, a preset takes what it needs from the environment.
    agent: dict[str, Any]
    #: What the change should do. Empty stands for the messages of its commits.
    request: str = ""
    max_cost_usd: float | None = None


def set_up_challenger(
    actor: User, repository: Repository, options: ChallengerOptions, root: Path, base: Base
) -> str:
    """Make the agent the repository's challenger, and return the request. Refuses one that cannot start."""
    from ricefactor.builds.reading import as_refusals  # It loads the recipe parser, which is slow.

    if len(options.request) > MAX_REMARK:
        raise Invalid("LIMIT_EXCEEDED", f"--request: at most {MAX_REMARK:,} characters are allowed.")
    values = dict(options.agent)
    with as_refusals(root):
        if "key" not in values:
            values["command"] = checked_command(values.get("command", ""))
            values = from_environment(values)
        agent = add_agent(actor, **values)
        ConfinedAgent.of(profile_of(agent))
    limit = {} if options.max_cost_usd is None else {"challenger_max_cost_usd": options.max_cost_usd}
    save_policy(actor, repository, None, challenger=agent.name, **limit)
    return storable(options.request.strip() or _commit_messages(root, base), MAX_REMARK)


def _commit_messages(root: Path, base: Base) -> str:
    if not base.commit:
        return ""
    log = git(
        root, "log", "--reverse", "--no-merges", "--max-count=50", "--format=%B", f"{base.commit}..HEAD"
    )
    return log.decode(errors="replace").strip()
