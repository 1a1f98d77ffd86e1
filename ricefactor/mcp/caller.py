"""The user on whose behalf an MCP tool runs."""

import copy

from ricefactor.accounts.models import Role, User
from ricefactor.lib.errors import Invalid, NotFound
from ricefactor.repos.actions import find_repository
from ricefactor.repos.models import Repository


class Caller:
    """A user who keeps their access to repositories, but has only an agent's rights whatever their role."""

    def __init__(self, user: User, default_repository: str = "") -> None:
        # This copy must never be saved, since that would demote the person.
        self.user = copy.copy(user)
        self.user.all_repositories = user.all_repositories or user.role == Role.ADMIN
        self.user.role = Role.AGENT
        self._default_repository = default_repository

    def repository_names(self) -> list[str]:
        """The repositories that the caller can reach."""
        return list(Repository.objects.visible_to(self.user).values_list("name", flat=True))

    def implied_repository(self) -> str:
        """Return the default repository: the connection's, or else the caller's only one, or else ""."""
        if self._default_repository:
            return self._default_repository
        names = self.repository_names()
        return names[0] if len(names) == 1 else ""

    def repository(self, name: str) -> Repository:
        """Find the named repository, or the default one. A refusal lists the valid names."""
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
