"""Recognises passwords that nobody declared a secret, and names them so that steps can be stored."""

import itertools
import json
import re
from collections.abc import Collection
from typing import Any

from executor.browser.variables import literal

_NAME = "typed_password"
_SECRET_WORDS = re.compile(
    r"passw|pass ?phrase|passcode|pwd|\b(pass|pw|secret|pin|t?otp|2 fa|mfa|cvc|cvv|csc)\b"
    r"|\b(one time|verification|security|recovery|backup) code|\b(api|access) (key|token)|\b(cc|card) number"
)
_USER_WORDS = re.compile(r"\b(user(name|id)?|uname|login|e?mail)\b")


def names_secret(label: str) -> bool:
    """Whether a field's names, or its selector, say that it takes a password, a PIN or the like."""
    return bool(_SECRET_WORDS.search(_words(label)))


def names_user(label: str) -> bool:
    """Whether a field's names, or its selector, say that it takes a user name or an email address."""
    words = _words(label)
    return bool(_USER_WORDS.search(words)) and not re.search(r"code|token|key|answer", words)


def _words(label: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", label)).lower()


def password_name(taken: Collection[str]) -> str:
    """Return the first of typed_password, typed_password_2 and so on that is not taken."""
    names = (_NAME if number == 1 else f"{_NAME}_{number}" for number in itertools.count(1))
    return next(name for name in names if name not in taken)


class TypedPasswords:
    """The texts that one session's commands have typed into password fields."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._names)

    def note(self, text: str | None) -> None:
        """Remember a command's text or value, unless it refers to a variable."""
        if text and literal(text) and text not in self._names:
            self._names[text] = password_name(self._names.values())

    def hidden(self, command: Any) -> Any:
        """Return a command's JSON, with `${name}` wherever it types or sets one of the passwords."""
        if isinstance(command, list):
            return [self.hidden(each) for each in command]
        if not isinstance(command, dict):
            return command
        hidden = {key: self.hidden(value) for key, value in command.items()}
        for key in ("text", "value") if "variableName" in command else ("text",):
            if name := self._names.get(command.get(key, "")):
                hidden[key] = f"${{{name}}}"
        return hidden


def names_in(steps: list[Any]) -> list[str]:
    """The secrets that stand for typed passwords in these commands."""
    return list(dict.fromkeys(re.findall(rf"\$\{{({_NAME}(?:_\d+)?)\}}", json.dumps(steps))))
