"""The part of git's wire protocol that is needed to read a push and to answer it."""

from dataclasses import dataclass
from typing import IO

from ricefactor.lib.errors import Invalid
from ricefactor.lib.hidden import spell_out

FLUSH = b"0000"
_MESSAGE_BYTES = 60_000
_MOST_LINES = 1000


@dataclass(frozen=True)
class Push:
    """The commands of a push. `updates` maps each ref to its new commit."""

    updates: dict[str, str]
    capabilities: list[str]
    options: list[str]


def packet(data: bytes) -> bytes:
    """Encode one pkt-line: the length in hexadecimal, then the data."""
    return b"%04x%s" % (len(data) + 4, data)


def read_push(body: IO[bytes]) -> Push:
    """Read the commands and options of a push, which come before its objects."""
    try:
        lines = [line for line in _section(body) if not line.startswith("shallow ")]
        capabilities = lines[0].partition("\0")[2].split() if lines else []
        updates = {name: new for _, new, name in (line.partition("\0")[0].split(" ", 2) for line in lines)}
        return Push(updates, capabilities, _section(body) if "push-options" in capabilities else [])
    except ValueError:
        raise Invalid("INVALID_REQUEST", "This is not a git push.") from None


def answer(push: Push, message: str, *, proposal: str = "", refusal: str = "") -> bytes:
    """Encode a message for the user and the status of each ref. `proposal` is the ref that was created."""
    lines = ["unpack ok"]
    for name in push.updates:
        lines.append(f"ng {name} {refusal}" if refusal else f"ok {name}")
        lines += (
            [f"option refname {proposal}"] if proposal and "report-status-v2" in push.capabilities else []
        )
    report = b"".join(packet(f"{line}\n".encode(errors="replace")) for line in lines) + FLUSH
    if "side-band-64k" not in push.capabilities:
        return report
    said = f"\n{spell_out(message)}\n\n".encode()[:_MESSAGE_BYTES]
    chunks = (report[start : start + _MESSAGE_BYTES] for start in range(0, len(report), _MESSAGE_BYTES))
    return packet(b"\2" + said) + b"".join(packet(b"\1" + chunk) for chunk in chunks) + FLUSH


def _section(body: IO[bytes]) -> list[str]:
    lines: list[str] = []
    while length := int(body.read(4), 16):
        if length <= 4 or len(lines) == _MOST_LINES:
            raise ValueError(length)
        lines.append(body.read(length - 4).decode(errors="replace").removesuffix("\n"))
    return lines
