"""`${name}` in selectors, text and URLs.

A name may be built from variables (`${user_${n}}`), and a value that a person set may refer to others.
Secrets and text read from a page are literal: they are never expanded again. `$${` stands for `${`.
"""

import re
from collections.abc import Mapping

from executor.browser.errors import BrowserError, Code

MAX_LENGTH = 1_000_000
MAX_DEPTH = 32
MAX_VARIABLES = 1000
_NAME = re.compile(r"\w[\w.-]{0,99}")
_TOKEN = re.compile(r"(\$\$\{|\$\{|\})")


def check_name(name: str) -> str:
    """Return `name` if a variable may have it. Raise ValueError if not."""
    if not _NAME.fullmatch(name):
        raise ValueError("a variable's name is 1 to 100 letters, digits, _ . or -")
    return name


def escape(text: str) -> str:
    """Return the template that expands to exactly `text`."""
    return text.replace("${", "$${")


def literal(template: str) -> str | None:
    """Return the text that `template` stands for, or None if it refers to a variable."""
    return None if "${" in template.replace("$${", "") else template.replace("$${", "${")


class Variables:
    """The variables of one session."""

    def __init__(
        self, values: Mapping[str, str] | None = None, secrets: Mapping[str, str] | None = None
    ) -> None:
        self._templates = dict(values or {})
        self._secrets = dict(secrets or {})

    def set(self, name: str, template: str) -> None:
        """Store a value whose own references are expanded each time it is used."""
        if name in self._secrets:
            raise BrowserError(Code.INVALID_COMMAND, f"'{name}' is a secret and cannot be changed")
        if name not in self._templates and len(self._templates) >= MAX_VARIABLES:
            raise BrowserError(Code.INVALID_COMMAND, f"A session holds at most {MAX_VARIABLES} variables")
        self._templates[name] = template

    def set_literal(self, name: str, text: str) -> None:
        """Store text that is used exactly as it is."""
        self.set(name, escape(text))

    def expand(self, template: str) -> str:
        """Replace every reference in `template`. Raise BrowserError for a cycle or an unknown name."""
        return self._expand(template, (), dict(self._secrets))

    def _expand(self, template: str, path: tuple[str, ...], known: dict[str, str]) -> str:
        # One buffer for the result, and one more for each `${` that is still open.
        buffers: list[list[str]] = [[]]
        length = 0
        for token in _TOKEN.split(template):
            if token == "${":
                buffers.append([])
                continue
            if token == "}" and len(buffers) > 1:
                text = self._value("".join(buffers.pop()).strip(), path, known)
            else:
                text = "${" if token == "$${" else token
            buffers[-1].append(text)
            length += len(text)
            if length > MAX_LENGTH:
                raise BrowserError(Code.INVALID_COMMAND, f"The text grows past {MAX_LENGTH:,} characters")
        if len(buffers) > 1:
            raise BrowserError(Code.INVALID_COMMAND, "A ${ is never closed; write $${ for a literal ${")
        return "".join(buffers[0])

    def _value(self, name: str, path: tuple[str, ...], known: dict[str, str]) -> str:
        if name in known:
            return known[name]
        if name in path:
            cycle = [*path[path.index(name) :], name]
            message = f"Variables refer to each other in a cycle: {' -> '.join(cycle)}"
            raise BrowserError(Code.VARIABLE_CYCLE, message, cycle=cycle)
        if name not in self._templates:
            names = sorted([*self._templates, *self._secrets])
            raise BrowserError(
                Code.VARIABLE_NOT_FOUND, f"Variable '{name}' not found", name=name, known=names
            )
        if len(path) >= MAX_DEPTH:
            raise BrowserError(Code.INVALID_COMMAND, f"Variables nest more than {MAX_DEPTH} deep at '{name}'")
        known[name] = self._expand(self._templates[name], (*path, name), known)
        return known[name]
