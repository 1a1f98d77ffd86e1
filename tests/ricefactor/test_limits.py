"""Past each limit comes a clear refusal, from a server that has little memory to spare."""

import json
import resource
import sys

import psutil
import pytest

from executor.code import limits
from ricefactor.web import bodies, throttle
from tests.support.refusals import refused
from tests.support.repos import PATCH, make_repository, new_file_patch

HEADROOM = 768 * 1024 * 1024
ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
PLAN = "artifact_type: ProjectPlan\nartifact_version: '1.0'\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Capping another process's memory needs Linux.")
def test_oversized_requests_are_refused_and_the_server_goes_on(installation, tmp_path):
    root = make_repository(tmp_path / "greeter")
    server = installation.up("--repo", root)
    api = installation.client(installation.token("bot", "agent"))
    for process in (server, *installation.workers):
        cap = psutil.Process(process.pid).memory_info().data + HEADROOM
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (cap, cap))

    def submit(content):
        answer = api.post("/artifacts", content=content).json()
        return api.get(f"/artifacts/{answer['id']}?wait=60").json() if "id" in answer else answer

    def patch(text):
        return json.dumps({"repo": "greeter", "title": "Big", "patch": text})

    def plan(depth):
        nested = "[" * depth + "]" * depth
        envelope = {"artifact_type": "ProjectPlan", "payload": {"a": "HERE"}}
        return json.dumps({"repo": "greeter", "artifact": envelope}).replace('"HERE"', nested)

    oversized = {
        "request": patch("x" * 40_000_000),
        "patch": patch(new_file_patch("big.txt", "x" * limits.MAX_PATCH_BYTES)),
        "files": patch("".join(new_file_patch(f"{n}.txt") for n in range(limits.MAX_FILES + 1))),
        "lines": patch(new_file_patch("long.txt", "\n" * (limits.MAX_LINES + 1))),
        "nesting": plan(limits.MAX_NESTING + 1),
        "nesting that cannot be parsed": plan(200_000),
        "values": '{"files": [' + "[]," * 10_000_000 + "[]]}",
    }
    assert {name: submit(body)["error"]["code"] for name, body in oversized.items()} == dict.fromkeys(
        oversized, "LIMIT_EXCEEDED"
    )
    bomb = installation.json(
        "submit", "-", cwd=root, input=PLAN + ALIAS_BOMB + "payload: {a: *a11}\n", status=1
    )
    assert bomb["error"]["code"] == "LIMIT_EXCEEDED"
    assert submit(patch(PATCH))["status"] == "pending"


@pytest.mark.parametrize("text", [",[{" * 50, '\\",' * 50, "\\", '"'])
def test_only_values_count_as_values_whatever_the_strings_hold(text, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_JSON_VALUES", 10)
    bodies.refuse_too_many_values(json.dumps({f"{text}{n}": text for n in range(10)}).encode())

    for crowded in ([text] * 11, [text] * 500, [text, *[0] * 11], {f"{text}{n}": text for n in range(11)}):
        for encoding in ("utf-8", "utf-16"):
            with refused("LIMIT_EXCEEDED"):
                bodies.refuse_too_many_values(json.dumps(crowded).encode(encoding))


def test_a_token_that_asks_too_often_is_told_to_wait_and_others_are_not(
    api, agent, teammate, settings, monkeypatch
):
    eager, calm = api(agent), api(teammate)
    settings.RICEFACTOR_REQUESTS_PER_SECOND = 1
    monkeypatch.setattr(throttle, "_buckets", {})

    refusals = [reply for _ in range(30) if (reply := eager.get("/repos")).status_code != 200]

    assert {(reply.status_code, reply.json()["error"]["code"]) for reply in refusals} == {
        (429, "RATE_LIMITED")
    }
    assert refusals[0]["Retry-After"] == "1"
    assert calm.get("/repos").status_code == 200
