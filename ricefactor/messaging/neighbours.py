"""Carrying wake-ups between the processes of one RICEFACTOR_HOME, for an installation without Redis.

Each process that listens has a UDP port on loopback, and holds the lock on a file that is named after it.
Named pipes or sockets in the home would trip up whoever copies or archives that folder.
"""

import fcntl
import os
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from django.conf import settings

_socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
_own_port = ""


def listen(deliver: Callable[[list[str]], None]) -> None:
    """From now on, hand the topics that other processes send to `deliver`."""
    global _own_port
    inbox = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    inbox.bind(("127.0.0.1", 0))
    _own_port = str(inbox.getsockname()[1])
    draft = _folder() / f".{_own_port}"
    fcntl.flock(os.open(draft, os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX)
    draft.rename(_folder() / _own_port)

    def read() -> None:
        while True:
            deliver(inbox.recv(65536).decode(errors="replace").split())

    threading.Thread(target=read, name="wake-ups", daemon=True).start()


def send(topics: Iterable[str]) -> None:
    """Pass topics to every other listener, without waiting."""
    message = " ".join(topics).encode()
    for mark in _folder().glob("[0-9]*"):
        if mark.name != _own_port:
            with suppress(OSError), mark.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    _socket.sendto(message, socket.MSG_DONTWAIT, ("127.0.0.1", int(mark.name)))
                else:  # Its process has ended.
                    mark.unlink()


def _folder() -> Path:
    folder: Path = settings.RICEFACTOR_HOME / "cache" / "wake-ups"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
