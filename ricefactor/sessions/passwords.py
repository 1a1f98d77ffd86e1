"""A password that nobody declared a secret is stored as the name of one, and never as it was typed."""

import json
import re
from typing import Any

_NAME = "typed_password"


class TypedPasswords:
    """The texts that one session has typed into password fields."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def note(self, text: str | None, facts: dict[str, Any]) -> None:
        """Remember what a step typed, if its metadata says that it was a password."""
        if text and facts.get("passwordField") and "${" not in text.replace("$${", ""):
            self._names.setdefault(text, f"{_NAME}_{len(self._names) + 1}" if self._names else _NAME)

    def hidden(self, command: Any) -> Any:
        """A command's JSON, with `${name}` wherever it types one of them."""
        if isinstance(command, list):
            return [self.hidden(each) for each in command]
        if not isinstance(command, dict):
            return command
        name = self._names.get(command.get("text", ""))
        return {key: self.hidden(value) for key, value in command.items()} | (
            {"text": f"${{{name}}}"} if name else {}
        )


def names_in(steps: list[Any]) -> list[str]:
    """The secrets that stand for typed passwords in these commands."""
    return list(dict.fromkeys(re.findall(rf"\$\{{({_NAME}(?:_\d+)?)\}}", json.dumps(steps))))
