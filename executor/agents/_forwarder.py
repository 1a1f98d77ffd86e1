"""Runs inside an agent's sandbox, which has no network: starts the agent, and leads its ports to our sockets.

It also writes the agent's settings. The agent can leave links in that folder, so the host never writes there.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress


def _connect(path: str) -> socket.socket:
    door = socket.socket(socket.AF_UNIX)
    door.connect(path)
    return door


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(client: socket.socket, path: str, tunnel: str) -> None:
    with client, suppress(OSError), _connect(path) as door:
        if tunnel:
            door.sendall(f"CONNECT {tunnel} HTTP/1.1\r\n\r\n".encode())
            head = b""
            while not head.endswith(b"\r\n\r\n") and (byte := door.recv(1)):
                head += byte
        threading.Thread(target=_copy, args=(client, door), daemon=True).start()
        _copy(door, client)


def _serve(listener: socket.socket, path: str, tunnel: str) -> None:
    while True:
        threading.Thread(target=_join, args=(listener.accept()[0], path, tunnel), daemon=True).start()


def main(*command: str) -> int:
    """The plan has `ports` as (port, socket, host to tunnel to), `remove`, `files`, and a `stdio` socket."""
    plan = json.loads(os.environ.pop("FORWARDER_PLAN"))
    for port, path, tunnel in plan["ports"]:
        with suppress(PermissionError):  # A port below 1024 is reached through the proxy instead.
            listener = socket.create_server(("127.0.0.1", port))
            threading.Thread(target=_serve, args=(listener, path, tunnel), daemon=True).start()
    for path in plan["remove"]:
        with suppress(FileNotFoundError):
            os.unlink(path)
    for path, text in plan["files"].items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w", encoding="utf-8") as file:
            file.write(text)
    line = _connect(plan["stdio"]).detach() if plan["stdio"] else None
    return subprocess.call(command, stdin=line, stdout=line)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
