"""Which hosts a session may reach: the patterns people write, and the addresses they never cover."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

DEFAULT_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
NO_HOSTS = 'it was opened with no hosts. Name those that it may reach, as in hosts=["example.com"]'
_PATTERN = re.compile(
    r"(?:(?P<scheme>https?|wss?)://)?(?P<name>\[[0-9a-f:.]+\]|(?:\*\.)?[\w.-]+)(?::(?P<port>[0-9]{1,5}|\*))?/?"
)


@dataclass(frozen=True)
class HostPattern:
    """`name:port`, where the name may start with `*.`, and the port may be `*` or absent (80 and 443)."""

    name: str
    port: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a pattern or an origin. Raise ValueError for anything else."""
        match = _PATTERN.fullmatch(text.strip().lower())
        if not match or not match["name"].strip("*."):
            raise ValueError(f"{text!r} is not a host: write example.com, localhost:8000 or *.example.com")
        port = match["port"] or str(DEFAULT_PORTS.get(match["scheme"], ""))
        if port.isdigit() and not 0 < int(port) < 65536:
            raise ValueError(f"{text!r} has no valid port: use 1 to 65535")
        return cls(canonical_name(match["name"]), port.lstrip("0"))

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return f"{name}:{self.port}" if self.port else name

    def matches(self, name: str, port: int) -> bool:
        """Say whether a connection to `name` and `port` falls under this pattern."""
        return self.covers(HostPattern(name, str(port)))

    def covers(self, other: "HostPattern") -> bool:
        """Say whether everything that `other` allows, this pattern allows too."""
        below = self.name.startswith("*.") and other.name.endswith(self.name[1:])
        ports = self.port in ("*", other.port) or (not self.port and other.port in ("80", "443"))
        return ports and (below or self.name == other.name)


def canonical_name(name: str) -> str:
    """Spell a host name as a browser sends it: lower case, ASCII, without brackets or a final dot."""
    name = name.lower().strip("[]").rstrip(".")
    if ":" in name:
        return ipaddress.IPv6Address(name).compressed
    return name if name.isascii() else name.encode("idna").decode()


def endpoint(url: str) -> tuple[str, int] | None:
    """Return the host name and port of a web or WebSocket URL, and None for any other."""
    try:
        parts = urlsplit(url.replace("\\", "/"))
        if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
            return None
        return canonical_name(parts.hostname), parts.port or DEFAULT_PORTS[parts.scheme]
    except ValueError:
        return None


def uncovered(hosts: Iterable[str], allowed: Iterable[str]) -> list[str]:
    """Return the patterns in `hosts` that reach beyond those in `allowed`."""
    limits = [HostPattern.parse(host) for host in allowed]
    return [host for host in hosts if not any(limit.covers(HostPattern.parse(host)) for limit in limits)]


class HostPolicy:
    """Allows what `hosts` names, except what `forbidden` names."""

    def __init__(self, hosts: Iterable[str] = (), forbidden: Iterable[str] = ()) -> None:
        self._allowed = [HostPattern.parse(host) for host in hosts]
        self._forbidden = [HostPattern.parse(host) for host in forbidden]

    def allows(self, name: str, port: int) -> bool:
        """Judge a connection by its name, before any look-up."""
        return any(host.matches(name, port) for host in self._allowed) and not self._forbids(name, port)

    def allows_url(self, url: str) -> bool:
        """Judge a URL. Local files and the browser's own pages are never allowed."""
        target = endpoint(url)
        return target is not None and self.allows(*target)

    def allows_address(self, name: str, address: str, port: int) -> bool:
        """Judge the address that an allowed name resolved to.

        A forbidden `localhost:port` stands for every address of this machine. A link-local address,
        where clouds keep their credentials, must be named as such and is not reached through DNS.
        """
        ip = ipaddress.ip_address(address)
        ip = getattr(ip, "ipv4_mapped", None) or ip
        if self._forbids(str(ip), port) or (ip.is_link_local and name != str(ip)):
            return False
        return not (self._forbids("localhost", port) and _is_this_machine(ip))

    def _forbids(self, name: str, port: int) -> bool:
        return any(host.matches(name, port) for host in self._forbidden)


def _is_this_machine(ip: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    if ip.is_loopback or ip.is_unspecified:
        return True
    try:
        with socket.socket(socket.AF_INET if ip.version == 4 else socket.AF_INET6) as probe:
            probe.bind((str(ip), 0))
    except OSError:
        return False
    return True
