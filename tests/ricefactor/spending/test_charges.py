"""Every call of a model is charged once, however its run ends."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from executor.agents import Model
from executor.agents.gateway import Gateway
from ricefactor.builds.actions import LocalOptions, cancel_build
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import request_task
from ricefactor.spending.actions import set_budget
from ricefactor.spending.models import Charge
from tests.ricefactor.spending.conftest import CALL_MODEL, ONE_CALL
from tests.support.installation import eventually
from tests.support.sandbox import needs_sandbox


@needs_sandbox
def test_calls_are_charged_while_the_step_runs_and_not_again_when_it_is_stopped(
    add_coder, owner, repo, client
):
    add_coder(f"{CALL_MODEL}; sleep 100")

    def stop_once_charged():
        try:
            eventually(lambda: Charge.objects.count() == 2)
            build = Build.objects.get()
            return build.rounds.count(), build.cost_usd
        finally:
            cancel_build(owner, Build.objects.get())
            connection.close()

    with ThreadPoolExecutor() as pool:
        meanwhile = pool.submit(stop_once_charged)
        build = request_task(owner, repo, "Make it")
    assert meanwhile.result() == (0, 2 * ONE_CALL)
    charged = Charge.objects.values_list("repository", "person", "agent", "model_name", "proposal", "purpose")
    assert (build.was_stopped, list(charged)) == (
        True,
        [(repo.pk, owner.pk, "coder", "m1", build.pk, "task")] * 2,
    )

    set_budget(owner, repo, 10)
    client.force_login(owner, "django.contrib.auth.backends.ModelBackend")
    labels = 'agent="coder",key="team",model="m1",purpose="task",repository="greeter"'
    assert {
        f"ricefactor_cost_usd_total{{{labels}}} 0.015",
        'ricefactor_budget_usd{kind="repository",name="greeter"} 10.0',
        'ricefactor_budget_spent_usd{kind="repository",name="greeter"} 0.015',
        "ricefactor_budget_waiting 0.0",
    } <= set(client.get("/metrics").text.splitlines())


@needs_sandbox
def test_a_command_that_fails_is_charged_what_it_reported(owner, repo):
    command = """/bin/sh -c 'echo "{\\"cost_usd\\": 0.25}"; exit 3'"""
    build = request_task(owner, repo, "Fail", local=LocalOptions(command, overrides={"agent_retries": 0}))
    assert "status 3" in build.failure[1]
    assert list(Charge.objects.values_list("agent", "cost_usd")) == [("unnamed-agent", 0.25)]


def test_a_call_that_is_cut_short_is_charged_for_the_tokens_seen(tmp_path_factory):
    start = (
        b'data: {"type": "message_start", "message": {"model": "m2", "usage": {"input_tokens": 2000}}}\n\n'
    )
    charges, path, logged = [], tmp_path_factory.mktemp("g") / "s", threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as provider, socket.socket(socket.AF_UNIX) as agent:
        model = Model(f"http://127.0.0.1:{provider.getsockname()[1]}", "")
        gateway = Gateway(
            model, 1, lambda _: logged.set(), print, print, lambda *charge: charges.append(charge)
        )
        with gateway.listening(path):
            agent.connect(str(path))
            agent.sendall(b"POST /v1/messages HTTP/1.0\r\nContent-Length: 2\r\n\r\n{}")
            call, _ = provider.accept()
            call.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + start)
            assert any(b"message_start" in line for line in agent.makefile("rb"))
        assert charges == [(pytest.approx(0.01), "m2")]
        call.close()
        assert logged.wait(30)  # The call's own thread has now ended too.
    assert (len(charges), gateway.spent) == (1, pytest.approx(0.01))
