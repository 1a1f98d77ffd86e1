"""Reads the sign-in that an agent's own program keeps on this machine, for the gateway to use.

The file is only read. Renewing a sign-in spends its refresh token, so that is left to the program itself.
"""

import json
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from executor.agents.base import SetupError


@dataclass(frozen=True)
class Token:
    """An access token, the headers that go with it, and when it expires (in seconds since the epoch)."""

    value: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    expires_at: float | None = None


@dataclass(frozen=True)
class SignIn:
    """Where a program keeps its sign-in, and where the calls of a subscriber go."""

    program: str
    #: The variable that moves the program's folder away from ~/.PROGRAM.
    folder_variable: str
    file_name: str
    parse: Callable[[Any], Token]
    model_url: str
    #: The path that calls start with when the model's address is a bare host.
    path_prefix: str
    #: What to tell a person whose sign-in is missing or has expired.
    renewal: str

    @property
    def path(self) -> Path:
        """The file that holds the sign-in."""
        return Path(os.environ.get(self.folder_variable) or Path.home() / f".{self.program}") / self.file_name

    def token(self) -> Token:
        """Return the token that is in the file now. Raises SetupError if there is none, or it has expired."""
        try:
            token = self.parse(json.loads(self.path.read_bytes()))
            if not (token.value and token.value.isascii() and token.value.isprintable()):
                raise ValueError
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise SetupError(f"{self.path} holds no sign-in of a subscription. {self.renewal}") from None
        if token.expires_at and token.expires_at < time.time():
            raise SetupError(f"The sign-in in {self.path} has expired. {self.renewal}")
        return token


def _claude_token(saved: Any) -> Token:
    oauth = saved["claudeAiOauth"]
    return Token(oauth["accessToken"], expires_at=(oauth.get("expiresAt") or 0) / 1000)


def _codex_token(saved: Any) -> Token:
    account = saved["tokens"].get("account_id")
    return Token(saved["tokens"]["access_token"], {"chatgpt-account-id": account} if account else {})


CLAUDE = SignIn(
    "claude", "CLAUDE_CONFIG_DIR", ".credentials.json", _claude_token, "https://api.anthropic.com", "/v1",
    "Run `claude` to sign in or renew it. For a sign-in that lasts, run `claude setup-token`, and add the "
    "agent again with that token in CLAUDE_CODE_OAUTH_TOKEN.",
)  # fmt: skip
CODEX = SignIn(
    "codex", "CODEX_HOME", "auth.json", _codex_token, "https://chatgpt.com/backend-api/codex", "",
    "Run `codex` to sign in or renew it.",
)  # fmt: skip
