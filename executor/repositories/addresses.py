"""Telling whether two addresses name one repository."""

import posixpath
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from executor import processes
from executor.code.errors import ExecutorError
from executor.code.git import common_dir, git_text, is_repository
from executor.repositories.network import ask_remote, is_url
from executor.repositories.remote import Remote

_DEFAULT_PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}
#: The other names under which the large forges serve the same repositories.
_FORGE_ALIASES = {
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "www.gitlab.com": "gitlab.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}
_SSH_CONFIG_SECONDS = 10


class Address(NamedTuple):
    """A repository's address, without what differs from one spelling to another.

    A repository on this machine has no host, and the path of its git directory. A default port is None.
    """

    host: str
    port: int | None
    path: str


def parse_address(place: str) -> Address:
    """Normalise a URL or a path. It asks no server."""
    parts = urlsplit(_with_scheme(place))
    if not is_url(place) or parts.scheme == "file":
        return Address("", None, str(_git_directory(unquote(parts.path) if is_url(place) else place)))
    host = (parts.hostname or "").rstrip(".")
    is_default = parts.port == _DEFAULT_PORTS.get(parts.scheme) or host in _FORGE_ALIASES
    return Address(_FORGE_ALIASES.get(host, host), None if is_default else parts.port, _bare(parts.path))


def is_on_disk(place: str) -> bool:
    """Return whether an address names a folder on this machine."""
    return not is_url(place) or place.lower().startswith("file:")


def is_same_remote(fetched: Remote, other: Remote) -> bool:
    """Whether two remotes whose addresses look different are one repository, as far as can be told.

    They are if they resolve to one address. They also are if they have one path on one machine and the
    same commits on their branches, as over two ports or under two host names.
    """
    first_commits = git_text(fetched.root, "rev-list", "--max-parents=0", "--branches").split()
    if other.is_cloned and not any(map(other.has, first_commits)):
        return False
    one, two = resolve_address(fetched), resolve_address(other)
    if one == two:
        return True
    on_disk = not (one.host or two.host)
    if on_disk or _bare(one.path) != _bare(two.path) or _machine(one).isdisjoint(_machine(two)):
        return False
    with suppress(ExecutorError):
        other.fetch()
    return other.is_cloned and other.branches() == fetched.branches()


def _with_scheme(place: str) -> str:
    """Write `user@host:path` as an ssh:// URL."""
    found = re.fullmatch(r"([^:]*\[.*?\]|[^:]+):(.*)", place) if "://" not in place else None
    if found and is_url(place):
        return f"ssh://{found[1]}/{found[2]}"
    return place if is_url(place) else ""


def _bare(path: str) -> str:
    """A path on a server. Forges ignore its case and a final `.git`."""
    normal = posixpath.normpath(f"/{unquote(path).lstrip('/')}").casefold()
    return normal.removesuffix(".git").strip("/").removeprefix("~/")


def _git_directory(path: str) -> Path:
    """The directory that git opens for this path. Linked worktrees share one."""
    for folder in (Path(path), Path(f"{path.rstrip('/')}.git")):
        with suppress(OSError, RuntimeError):
            if is_repository(folder):
                return common_dir(folder).resolve()
            if (folder / "HEAD").is_file():
                return folder.resolve()
    return Path(path)


def resolve_address(remote: Remote) -> Address:
    """The address that git ends up talking to, after its URL rewriting, SSH's aliases and redirects."""

    def ask(*args: str) -> processes.Result:
        known_hosts = remote.root.with_name("known_hosts")
        place = (remote.root.parent, remote.url, remote.credentials, known_hosts)
        return ask_remote(*place, "ls-remote", *args, brief=True)

    url = ask("--get-url", "--", remote.url).stdout.strip() or remote.url
    parts = urlsplit(_with_scheme(url))
    if parts.scheme.startswith("http"):
        redirect = re.search(r"(?m)^warning: redirecting to (\S+)", ask("--", remote.url, "HEAD").stderr)
        return parse_address(redirect[1] if redirect else url)
    if parts.scheme == "ssh":
        port = ["-p", str(parts.port)] if parts.port else []
        with suppress(OSError, ExecutorError):  # Git may be set up with another SSH client.
            shown = processes.run(
                ["ssh", "-G", *port, "--", parts.hostname or ""], timeout=_SSH_CONFIG_SECONDS
            )
            settings = dict(re.findall(r"(?m)^(hostname|port) (\S+)$", shown.stdout))
            if shown.ok:
                host = f"[{settings['hostname']}]" if ":" in settings["hostname"] else settings["hostname"]
                return parse_address(f"ssh://{host}:{settings['port']}{parts.path}")
    return parse_address(url)


def _machine(address: Address) -> set[str]:
    """The host's name and its IP addresses."""
    host = address.host or "localhost"
    with suppress(OSError, UnicodeError):
        return {host, *(str(found[4][0]) for found in socket.getaddrinfo(host, None))}
    return {host}
