"""Which processes use this Redis, and whether they belong to the same installation."""

import json
import time
from dataclasses import asdict, dataclass
from typing import Any

from django.db import connection
from django.utils.crypto import salted_hmac

from ricefactor.messaging import broker

_LIFETIME_SECONDS = 15


@dataclass(frozen=True)
class Peer:
    """A server or a worker, as it describes itself."""

    name: str
    role: str
    database: str
    expires: float


def own_key() -> str:
    """Stands for this process's secret key, and gives nothing of it away."""
    return salted_hmac("peer", "").hexdigest()[:8]


def report(name: str, role: str) -> None:
    """Say that this process is alive. It counts as gone unless it does so again soon."""
    peer = Peer(name, role, connection.display_name, time.time() + _LIFETIME_SECONDS)
    with broker.reaching() as redis:
        redis.hset(broker.key("peers"), name, json.dumps(asdict(peer)))


def leave(name: str) -> None:
    """Say that this process has gone."""
    with broker.reaching() as redis:
        redis.hdel(broker.key("peers"), name)


def peers() -> list[Peer]:
    """The processes that have reported lately."""
    with broker.reaching() as redis:
        stored: Any = redis.hvals(broker.key("peers"))
    found = [Peer(**json.loads(each)) for each in stored]
    for peer in found:
        if peer.expires < time.time() - 3600:
            leave(peer.name)
    return [peer for peer in found if peer.expires > time.time()]
