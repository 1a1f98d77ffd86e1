"""The cost of a turn, from the session totals that an agent reports over the Agent Client Protocol."""

import asyncio
import json
import socket

import pytest

from executor.agents.protocol import Turn
from executor.agents.transcript import Transcript


async def play_agent(connection, totals, can_load, replayed):
    """Answer the client's requests, reporting `replayed` while loading and `totals` during the prompt."""
    reader, writer = await asyncio.open_connection(sock=connection)

    def send(**message):
        writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    results = {
        "initialize": {"protocolVersion": 1, "agentCapabilities": {"loadSession": can_load}},
        "session/new": {"sessionId": "s"},
        "session/load": {},
        "session/prompt": {"stopReason": "end_turn"},
    }
    async for line in reader:
        request = json.loads(line)
        for total in {"session/load": replayed, "session/prompt": totals}.get(request["method"], ()):
            cost = {"amount": total, "currency": "USD"}
            update = {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost}
            send(method="session/update", params={"sessionId": "s", "update": update})
        send(id=request["id"], result=results[request["method"]])
        if request["method"] == "session/prompt":
            break
    return writer


async def cost_of_turn(folder, totals, can_load, replayed=()):
    ours, theirs = socket.socketpair()
    turn, streams = Turn(Transcript(lambda _: None)), await asyncio.open_connection(sock=ours)
    writer, _ = await asyncio.gather(
        play_agent(theirs, totals, can_load, replayed), turn.take(streams, folder, "Work", folder / "session")
    )
    for each in (writer, streams[1]):
        each.close()
    return turn.cost_usd


@pytest.mark.parametrize(
    ("reports", "can_load", "costs"),
    [
        pytest.param([[1, 2], [2.5, 3], [], [7]], True, [2, 1, 0, 4], id="totals-go-on"),
        pytest.param([[2], [0.5, 3]], True, [2, 3], id="each-process-counts-from-zero"),
        pytest.param([[2], [3]], False, [2, 3], id="new-session"),
    ],
)
def test_a_turn_is_charged_only_what_it_adds(tmp_path, reports, can_load, costs):
    assert [asyncio.run(cost_of_turn(tmp_path, totals, can_load)) for totals in reports] == costs


def test_totals_that_a_loaded_session_replays_are_not_charged_again(tmp_path):
    asyncio.run(cost_of_turn(tmp_path, [1, 2], True))

    assert asyncio.run(cost_of_turn(tmp_path, [5], True, replayed=[1, 2])) == 3
