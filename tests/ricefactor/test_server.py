"""The real server, its worker and its sockets."""

import json
import socket

import httpx
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.repos import PATCH, git, make_repository, new_file_patch


def read_log(url, **options):
    with connect(url, proxy=None, **options) as feed:
        messages = [json.loads(message) for message in feed]
    return [line for message in messages for line in message["lines"]], messages[-1]["status"]


def test_the_main_job_over_http_and_websockets(installation, tmp_path):
    root = make_repository(tmp_path / "greeter")
    server = installation.up("--repo", root)
    token = installation.token("bot", "agent")
    agent, reviewer = installation.client(token), installation.client(installation.token("lead", "reviewer"))

    def land(patch):
        sent = agent.post("/artifacts", json={"repo": "greeter", "title": "Change", "patch": patch}).json()
        path = f"/artifacts/{sent['id']}"
        reviewer.post(f"{path}/approve", json={"digest": agent.get(f"{path}?wait=60").json()["digest"]})
        return agent.post(f"{path}/runs", json={"mode": "apply", "commit": True}).json()["id"]

    runs = [land(PATCH), land(new_file_patch("big.txt", "a line of text\n" * 20_000))]
    runs += [land(new_file_patch(f"{number}.txt")) for number in range(4)]

    assert {agent.get(f"/runs/{run}?wait=60").json()["status"] for run in runs} == {"success"}
    assert (git(root, "rev-list", "--count", "HEAD"), git(root, "status", "--porcelain")) == ("7\n", "")
    assert installation.json("audit", "verify", cwd=root)["ok"]

    address = f"{installation.url.replace('http', 'ws')}/ws/runs/{runs[0]}"
    bearer = {"Authorization": f"Bearer {token}"}
    lines, status = read_log(address, additional_headers=bearer)
    assert (status, lines[-1]["text"]) == ("success", "Applied.")
    assert read_log(f"{address}?after=1", additional_headers=bearer)[0] == lines[1:]
    for options in ({}, {"additional_headers": bearer, "origin": "http://elsewhere.invalid"}):
        with pytest.raises(InvalidStatus):
            read_log(address, **options)
    assert "Traceback" not in installation.output()

    # A request that still waits does not keep the server from stopping.
    unapproved = agent.post("/sessions", json={"hosts": ["app.example.com"]}).json()["sessionId"]
    with pytest.raises(httpx.ReadTimeout):
        agent.get(f"/sessions/{unapproved}?wait=60", timeout=0.5)
    server.terminate()
    assert server.wait(40) == 0


def test_a_fresh_server_is_closed_to_strangers(installation):
    installation.env["RICEFACTOR_MAX_REQUEST_BYTES"] = "1000"
    server = installation.up()
    web = httpx.Client(base_url=installation.url, trust_env=False)

    assert installation.url.startswith("http://127.0.0.1:")
    assert web.get("/healthz").status_code == 200
    assert web.get("/").headers["Location"].startswith("/sign-in/")
    assert web.get("/api/v1/repos").json()["error"]["code"] == "UNAUTHENTICATED"
    assert web.get("/api/v1/nothing").json()["error"]["code"] == "NOT_FOUND"
    assert web.post("/api/v1/artifacts", content=b"x" * 1001).status_code == 413
    assert web.post("/api/v1/artifacts", content=iter([b"x" * 600] * 2)).status_code == 413
    assert "https://" not in web.get("/api/v1/docs").text
    assert web.get("/static/ninja/swagger-ui-bundle.js").status_code == 200
    assert web.get(installation.sign_in_link, follow_redirects=True).url.path == "/"

    server.terminate()
    assert server.wait(30) == 0


def test_a_port_in_use_is_explained(installation):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = installation.run("up", "--port", taken.getsockname()[1])

    assert result.returncode == 1
    assert "--port" in result.stderr
