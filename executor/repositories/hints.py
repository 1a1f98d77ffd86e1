"""Guessing which address someone meant, when the one that they typed does not work."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from executor.repositories.network import InvalidRemoteError, RemoteError, is_url

_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:]+\])"
_DOMAIN = r"(?:localhost|\w[\w-]*(?:\.[\w-]+)+)"
#: Each common slip, with what was probably meant. A password is never repeated.
_SLIPS = (
    (rf"(https?|ssh)(?::/?|//|;//)(?:[^/@]*@)?({_HOST}(?::\d+)?/.+)", r"\1://\2"),
    (rf"(https?|ssh)://(?:[^/@]*@)?({_HOST}):(?!\d+/)/?(.+)", r"\1://\2/\3"),
    (rf"([\w.-]+@{_HOST}:\d+)[/:](.+)", r"ssh://\1/\2"),
    (rf"([\w.-]+@{_HOST})/(.+)", r"\1:\2"),
    (rf"(?://)?(?:[^/@]+@)?((?:{_HOST}:\d+|{_DOMAIN})/.+)", r"https://\1 or http://\1"),
    (rf"[^/@]+@({_HOST}/.+)", r"https://\1"),
)


def address_hint(typed: str) -> str:
    """Return a question that names the address that was probably meant, or "" if there is no guess."""
    for pattern, meant in _SLIPS:
        if found := re.fullmatch(pattern, typed.strip()):
            guess = found.expand(meant)
            user = re.match(r"ssh\W+([\w.-]+@)", typed.strip())
            return f"Did you mean {guess.replace('://', f'://{user[1]}', 1) if user else guess}?"
    return ""


@contextmanager
def hinting(typed: str) -> Iterator[None]:
    """Put the hint in front of an error about this address."""
    try:
        yield
    except (InvalidRemoteError, RemoteError) as error:
        if not (hint := address_hint(typed)):
            raise
        is_taken_for_ssh = isinstance(error, RemoteError) and "://" not in typed
        why = " Git takes an address with no scheme for one of SSH." if is_taken_for_ssh else ""
        raise type(error)(f"{hint}{why} {error}") from None


def refuse_mistyped_address(typed: str) -> None:
    """Refuse what git would take for a path, if nothing is there and it looks like an address."""
    if not is_url(typed) and (hint := address_hint(typed)) and not Path(typed).exists():
        raise InvalidRemoteError(f"There is no folder {typed}. {hint}")
