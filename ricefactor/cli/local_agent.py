"""The agent that a local command acts as: `rice-factor mcp`, and `--agent` on other commands."""

from django.db import transaction

from ricefactor.accounts.actions import ensure_user, update_user, username_for
from ricefactor.accounts.models import Role, User
from ricefactor.lib.errors import Forbidden
from ricefactor.repos.actions import set_access
from ricefactor.repos.models import Repository


@transaction.atomic
def local_agent(actor: User, name: str, repository: Repository | None) -> User:
    """Return the agent `name`, able to reach only `repository`. It is added if new.

    Several commands may share one account, so the limit is kept on the returned object. An agent that has
    tokens keeps the access that an admin gave it: more access here would also be more for those tokens.
    """
    agent = ensure_user(actor, username_for(name, Role.AGENT), Role.AGENT, all_repositories=False)
    has_tokens = agent.tokens.filter(revoked_at=None).exists()
    if agent.all_repositories and not has_tokens:
        update_user(actor, agent, role=Role.AGENT, is_active=True, all_repositories=False)
    if repository and not repository.is_visible_to(agent):
        if has_tokens:
            raise Forbidden(
                f"The agent {agent} has no access to {repository}. Add it as a member on the repository's "
                "page, or choose another name with --agent."
            )
        set_access(actor, repository, agent, allowed=True)
    agent.started_for = [repository.pk] if repository else []
    return agent
