"""A real SSH server on loopback, which lets the current user in with one key."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import suppress

from tests.support.services import Server, unavailable


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


class Sshd(Server):
    def __init__(self):
        self.program = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin") or unavailable(
            "sshd is not installed"
        )
        super().__init__()
        self.key = new_key(self.folder / "key").read_text()
        new_key(self.folder / "host")
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)

    def url(self, path):
        return f"ssh://{getpass.getuser()}@127.0.0.1:{self.port}{path}"

    def command(self):
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": self.folder / "host",
            "AuthorizedKeysFile": self.folder / "key.pub",
            "StrictModes": "no",
            "PasswordAuthentication": "no",
            "UsePAM": "yes" if os.geteuid() == 0 else "no",
            "PidFile": "none",
        }
        return [self.program, "-D", "-e", "-f", os.devnull, *(f"-o{k}={v}" for k, v in settings.items())]

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
