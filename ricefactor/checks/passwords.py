"""The passwords that a walkthrough types. Its plan holds them encrypted, under `passwords`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from executor.browser import BrowserError, literal, names_secret, parse_command, password_name
from ricefactor.lib.errors import Invalid, Refusal
from ricefactor.lib.sealing import seal, unseal

MAX_PASSWORDS = 500
MAX_LENGTH = 8192
_SEALED = "sealed:"
_EDITING_KEY = re.compile(r"(Shift\+|Control\+)*(Backspace|Delete|ArrowLeft|ArrowRight|Home|End|a|A)")
_LINK_OR_BUTTON = re.compile(r"(a|button|role=link|role=button)\b")


def sealed(plan: Any, earlier: Any = None) -> Any:
    """Return the plan with its `passwords` encrypted, and with those that its steps spell out among them.

    A password that the `earlier` plan has too keeps its encrypted form, so saving twice changes nothing.
    """
    if not isinstance(plan, dict):
        return plan  # The model's validation says what is wrong with it.
    plan = deepcopy(plan)
    passwords = plan.pop("passwords", None) or {}
    if not isinstance(passwords, dict) or not all(isinstance(value, str) for value in passwords.values()):
        raise Invalid("INVALID_REQUEST", "passwords: give each name its value as text, in quotes.")
    passwords = {name: _opened(value) for name, value in passwords.items()}
    variables = plan["variables"] if isinstance(plan.get("variables"), dict) else {}
    for name in [
        name for name, value in variables.items() if names_secret(str(name)) and literal(str(value))
    ]:
        passwords[name] = literal(str(variables.pop(name)))
    for parameters in _typing_passwords(plan.get("steps")):
        if value := literal(str(parameters["text"])):
            name = password_name({*passwords, *variables})
            passwords[name], parameters["text"] = value, f"${{{name}}}"
    if len(passwords) > MAX_PASSWORDS or any(len(value) > MAX_LENGTH for value in passwords.values()):
        message = f"passwords: at most {MAX_PASSWORDS}, of up to {MAX_LENGTH:,} characters each."
        raise Invalid("INVALID_REQUEST", message)
    tokens = {}
    for token in (earlier or {}).get("passwords", {}).values():
        with suppress(Refusal):  # After a change of the secret key, saving again is the remedy.
            tokens[_opened(token)] = token
    if passwords:
        plan["passwords"] = {
            name: tokens.get(value) or _SEALED + seal(value) for name, value in passwords.items()
        }
    return plan


def unsealed(plan: dict[str, Any]) -> dict[str, Any]:
    """Return a stored plan as it is run, with its `passwords` in clear."""
    return plan | {"passwords": {name: _opened(value) for name, value in plan.get("passwords", {}).items()}}


def _opened(value: str) -> str:
    token = re.fullmatch(rf"{_SEALED}([A-Za-z0-9_=-]+)", value)
    return str(unseal(token[1])) if token else value


def _typing_passwords(steps: Any) -> Iterator[dict[str, Any]]:
    """Yield the parameters of each step that types into a field whose selector names a password."""
    in_password = False
    for step in steps if isinstance(steps, list) else ():
        try:
            command = parse_command(step)
        except BrowserError:
            return
        given = command.parameters
        if given.selector:
            in_password = names_secret(given.selector) and not _LINK_OR_BUTTON.match(given.selector)
        if command.action in ("INPUT_TEXT", "TYPE_TEXT"):
            if in_password:
                yield step["parameters"]
        elif not (given.selector or _EDITING_KEY.fullmatch(given.key or "")):
            in_password = False
        for branch in ("steps", "then", "else", "otherwise"):
            yield from _typing_passwords((step.get("parameters") or {}).get(branch))
