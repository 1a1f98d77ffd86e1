"""Pull requests on GitHub and GitLab, against stand-ins for their APIs."""

import pytest

from executor.repositories import Credentials, forges
from ricefactor.approvals.actions import withdraw
from ricefactor.repos.remotes import add_remote
from tests.support.forges import TOKEN, GitHub, GitLab
from tests.support.team import setting


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, origin, monkeypatch):
    monkeypatch.setattr(forges, "_paused", {})
    with request.param(origin) as server:
        # Git reaches the bare repository under the forge's address.
        rewrite = {"COUNT": "1", "KEY_0": f"url.{origin}.insteadOf", "VALUE_0": f"{server.url}/team/shop.git"}
        for name, value in rewrite.items():
            monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
        yield server


@pytest.fixture
def repo(owner, forge):
    return add_remote(owner, "shop", f"{forge.url}/team/shop.git", credentials=Credentials(password=TOKEN))


@pytest.fixture
def artifact(edit, policy):
    policy(landing="pull_request")
    return edit(setting(1), title="Turn on one")


def test_it_is_opened_and_followed_to_its_merge(forge, artifact, land, notice):
    [run] = land(artifact)
    [request] = forge.requests
    assert (request["title"], run.status) == ("Turn on one", "queued")
    assert "Approved by: teammate" in request["body"]
    forge.merge(request)
    notice(run, artifact)
    assert (run.status, artifact.status, artifact.commit) == ("success", "applied", request["merged"])


def test_our_request_is_found_on_a_later_page_behind_those_of_forks(forge, artifact, land, notice, colleague):
    for _ in range(5):
        forge.add(f"rice-factor/{artifact.pk}", fork=True)
    land(artifact)
    colleague.publish("By hand", **setting(5))
    notice(artifact)
    assert (len(forge.requests), artifact.pull_request["number"]) == (6, 6)
    assert colleague.git("rev-parse", "HEAD") in forge.requests[-1]["body"]


def test_withdrawing_closes_it(forge, artifact, land, notice, agent):
    land(artifact)
    withdraw(agent, artifact)
    notice()
    assert forge.requests[0]["state"] == "closed"


def test_a_rate_limit_is_waited_out(forge, artifact, land, notice, policy):
    policy(forge=type(forge).__name__.lower())
    forge.failures.append(forge.limited)
    [run] = land(artifact)
    notice(run)
    assert (run.result["state"], len(forge.asked)) == ("blocked", 1)
    forges._paused.clear()
    notice(run)
    assert run.result["state"] == "pull_request"


def test_an_outage_is_waited_out_and_a_refusal_is_named(forge, artifact, land, notice, policy):
    policy(forge=type(forge).__name__.lower())
    forge.failures += [(502, {}), (401, {})]
    [run] = land(artifact)
    assert run.is_active
    notice(run, artifact)
    assert (run.error_code, artifact.status) == ("FORGE_REFUSED", "approved")
    assert "401" in run.errors[0] and TOKEN not in run.errors[0]
