"""An app in the sandbox is reached through a Unix socket, whatever port it listens on."""

import sys

import httpx
import pytest

from executor import sandbox
from executor.checks.serve import AppNotServedError, serve
from tests.support.sandbox import needs_sandbox

SERVER = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1"]


def fetch(folder, command, **options):
    (folder / "page").write_text("served")
    with (
        serve(sandbox.Sandbox(writable=[folder], **options), command, cwd=folder, port=8000) as entrance,
        httpx.Client(transport=httpx.HTTPTransport(uds=str(entrance))) as client,
    ):
        return client.get("http://localhost/page").text


@needs_sandbox
@pytest.mark.parametrize("port", ["{port}", "5173"])
def test_the_app_is_found(tmp_path, port):
    assert fetch(tmp_path, [*SERVER, port]) == "served"


@needs_sandbox
def test_an_app_that_exits_says_why(tmp_path):
    with pytest.raises(AppNotServedError, match="no settings"):
        fetch(tmp_path, ["sh", "-c", "echo no settings; exit 1"])


def test_without_a_sandbox_the_app_gets_a_free_port(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert fetch(tmp_path, [*SERVER, "{port}"], allow_unsandboxed=True) == "served"
