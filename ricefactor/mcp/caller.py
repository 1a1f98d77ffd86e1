"""Who is calling a tool."""

import copy

from ricefactor.accounts.models import Role, User
from ricefactor.lib.errors import Invalid, NotFound
from ricefactor.repos.actions import find_repository
from ricefactor.repos.models import Repository


class Caller:
    """A user as MCP sees them: with their own repositories, and an agent's rights whatever their role."""

    def __init__(self, user: User, default_repository: str = "") -> None:
        #: A copy that lives in memory only. Saving it would demote the person.
        self.user = copy.copy(user)
        self.user.all_repositories = user.all_repositories or user.role == Role.ADMIN
        self.user.role = Role.AGENT
        self._default_repository = default_repository

    def repository_names(self) -> list[str]:
        """The repositories that the caller can reach."""
        return list(Repository.objects.visible_to(self.user).values_list("name", flat=True))

    def implied_repository(self) -> str:
        """The one meant when none is named: the connection's, else the only one. Empty if there is none."""
        if self._default_repository:
            return self._default_repository
        names = self.repository_names()
        return names[0] if len(names) == 1 else ""

    def repository(self, name: str) -> Repository:
        """The repository that `name` means. A refusal lists those that would do."""
        name = name or self.implied_repository()
        if not name:
            raise Invalid("INVALID_REQUEST", f"repo: name a repository. {self._choices()}")
        try:
            return find_repository(self.user, name)
        except NotFound as missing:
            raise NotFound(f"{missing} {self._choices()}") from None

    def _choices(self) -> str:
        if names := self.repository_names():
            return f"Choose from: {', '.join(names)}."
        if self.user.started_for == []:
            return "You can reach none; start `rice-factor mcp` inside a repository, or with --repo."
        return "You can reach none; ask an admin to register one and give you access."
