"""Recording what a person does in a preview as walkthrough steps. Passwords are stored encrypted."""

from collections.abc import Iterable
from typing import Any

from executor.browser import escape, literal, password_name
from executor.text import storable_json
from ricefactor.lib.sealing import seal
from ricefactor.messaging import wakeups
from ricefactor.sessions.models import Session

MAX_GESTURES = 200


class GestureLog:
    """Writes a preview's `gestures` and `sealed_passwords`, merging consecutive typing and scrolling."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._passwords: dict[str, str] = {}

    def add(self, command: dict[str, Any], entered: Iterable[str]) -> None:
        """Note a command. `entered` are the values of the password fields, which a replay has to hide.

        They differ from what the steps type when a password was corrected.
        """
        steps, action, given = self._session.gestures, command["action"], storable_json(command["parameters"])
        last = steps[-1]["parameters"] if steps and steps[-1]["action"] == action else None
        is_secret = bool(command.get("secret"))
        if not (last and self._join(last, action, given, is_secret)) and len(steps) <= MAX_GESTURES:
            if is_secret:
                name = password_name(self._passwords)
                self._passwords[name], given["text"] = literal(given["text"]) or "", f"${{{name}}}"
            steps.append({"action": action, "parameters": given})
        passwords = dict(self._passwords)
        for value in sorted(set(entered) - set(passwords.values())):
            passwords[password_name(passwords)] = value
        sealed = seal(passwords) if passwords else ""
        Session.objects.filter(pk=self._session.pk).update(gestures=steps, sealed_passwords=sealed)
        wakeups.announce(wakeups.CHANGES)

    def _join(self, last: dict[str, Any], action: str, given: dict[str, Any], is_secret: bool) -> bool:
        """Merge a command into the previous step, which has the same action. Return whether that worked."""
        if "dialog" in last or "dialog" in given:
            return False
        if action == "TYPE_TEXT":
            earlier, text = literal(last["text"]), literal(given["text"]) or ""
            if is_secret != (earlier is None):
                return False
            if earlier is None:
                self._passwords[next(reversed(self._passwords))] += text
            else:
                last["text"] = escape(earlier + text)
        elif action == "SCROLL":
            last |= {axis: last[axis] + given[axis] for axis in ("x", "y")}
        elif given.get("clickCount"):
            last["clickCount"] = given["clickCount"]
        else:
            return False
        return True
