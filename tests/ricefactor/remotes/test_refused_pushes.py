"""A push that the remote refuses, or that a teammate's push overtakes."""

import pytest

from executor.repositories import refuses_every_push
from executor.repositories.remote import Remote
from ricefactor.mcp.summaries import summarize, summarize_run
from ricefactor.notifications.models import Delivery, Webhook
from tests.ricefactor.remotes.conftest import hook, process_queue, subjects
from tests.support.team import setting

NO_DUMPS = """read old new ref
if git diff --name-only $old $new | grep -q dump; then echo 'No dumps, please'; exit 1; fi"""


@pytest.fixture
def add(edit):
    return lambda *names: [edit({"path": name, "old": "", "new": "text\n"}, title=name) for name in names]


def test_only_the_refused_changes_fail(add, land, origin):
    hook(origin, "pre-receive", NO_DUMPS)
    changes = add("first", "dump1", "dump2", "last")
    runs = land(*changes)
    assert subjects(origin) == ["first", "last"]
    assert [run.error_code for run in runs] == ["", "PUSH_REFUSED", "PUSH_REFUSED", ""]
    assert (
        runs[1].errors[0].startswith("The remote did not take the push to main. It said: “No dumps, please”")
    )
    assert "protected" not in runs[1].errors[0]
    assert changes[1].status == "approved"


@pytest.mark.parametrize(("words", "most_pushes"), [("main is protected", 2), ("No", 12)])
def test_a_remote_that_refuses_everything_ends_the_queue(add, land, origin, words, most_pushes):
    hook(origin, "pre-receive", f"echo >> pushes; echo '{words}'; exit 1")
    for run in land(*add(*"abcd")):
        assert run.error_code == "PUSH_REFUSED"
        assert words in run.errors[0] and "pull_request" in run.errors[0]
    assert len((origin / "pushes").read_text()) <= most_pushes


@pytest.mark.parametrize(
    ("words", "is_about_the_branch"),
    [
        ("GH006: Protected branch update failed for refs/heads/main.", True),
        ("GH013: Repository rule violations. Changes must be made through a pull request.", True),
        ("GitLab: You are not allowed to push code to protected branches on this project.", True),
        ("Gitea: Not allowed to push to protected branch main", True),
        ("Gitea: branch main is protected from changing file go.mod", False),
        ("GH013: Repository rule violations. Push cannot contain secrets", False),
        ("GH013: Repository rule violations. - Changes must be made through the merge queue", True),
        ("GH013: Repository rule violations. - Cannot update this protected ref.", True),
        ('GH013: Repository rule violations. - Required status check "ci" is expected.', True),
        ("GitLab: You are not allowed to push code to this project.", True),
        ("Gitea: User permission denied for writing.", True),
        ("GitLab: Pushes to protected branches that contain changes to files that match patterns", False),
        ("GH006: Protected branch update failed. This branch must not contain merge commits.", False),
        ("The commit 'Explain protected branches' has no sign-off.", False),
        ("GH001: Large files detected.", False),
    ],
)
def test_words_that_mean_a_protected_branch(words, is_about_the_branch):
    assert refuses_every_push(words, "main") == is_about_the_branch


def test_a_starved_queue_says_why_and_notifies_once(
    edit, enqueue, colleague, origin, repo, signed_in, api, agent, monkeypatch
):
    monkeypatch.setattr("ricefactor.notifications.receivers.send_due", lambda: None)
    Webhook.objects.create(name="chat", on_waiting=False, on_decided=False)
    changes = [edit(setting(number), title=f"Ours {number}") for number in (1, 2)]
    runs, push, told = enqueue(*changes), Remote.push, []

    def push_second(*args, **options):
        run, change = runs[1], changes[1]
        run.refresh_from_db()
        change.refresh_from_db()
        places = [
            signed_in.get(path).text for path in ("/queue/", change.get_absolute_url(), f"/runs/{run.pk}/")
        ]
        places += [api(agent).get(path).text for path in (f"/runs/{run.pk}", f"/artifacts/{change.pk}")]
        places += [str(summarize(change)), str(summarize_run(run))]
        told.append({"someone had pushed to main" in text for text in places})
        if len(told) <= 4:
            colleague.publish("By hand", {"other": str(len(told))})
        push(*args, **options)

    monkeypatch.setattr(Remote, "push", push_second)
    process_queue(*runs)
    assert told == [{False}] * 3 + [{True}] * 2
    assert [each.event for each in Delivery.objects.all()] == ["landing.starved"]
    assert subjects(origin)[-2:] == ["Ours 1", "Ours 2"]
    assert [(run.status, run.waiting_reason) for run in runs] == [("success", "")] * 2
