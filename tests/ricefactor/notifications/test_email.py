"""Who is emailed, and how."""

import base64
import ssl
import subprocess

import pytest
from django.core.checks import run_checks

from executor.code.port import ExecutionMode
from ricefactor.accounts.models import User
from ricefactor.approvals import gate, turns
from ricefactor.approvals.actions import approve, reject
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.running import start_run
from ricefactor.checks.configuration import save_check
from ricefactor.notifications import conf, transports
from ricefactor.notifications.models import Delivery, EmailPreference
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from ricefactor.runs.models import Run
from ricefactor.sessions.control import Control
from ricefactor.sessions.models import Session
from tests.support.repos import APP, new_file_patch


@pytest.fixture
def told(mail, settle, owner, teammate, agent, outsider, repo):
    """Gives everyone an address. Calling it says who has been mailed since the last call."""
    repo.members.create(username="bystander", role="reviewer")
    repo.members.create(username="departed", role="reviewer", is_active=False)
    for user in User.objects.all():
        User.objects.filter(pk=user.pk).update(email=f"{user}@example.invalid")

    def told():
        settle()
        names = sorted(message["To"].partition("@")[0] for message in mail.received)
        mail.received.clear()
        return names

    return told


@pytest.fixture
def reader(teammate):
    User.objects.filter(pk=teammate.pk).update(email="teammate@example.invalid")


def test_a_call_for_a_person_goes_to_the_reviewers(told, agent, repo):
    session = Session.objects.create(
        title="Sign in", owner=agent, repository=repo, options={"hosts": ["a.test"]}
    )

    Control(session, manager=None).ask_person("Enter the code")

    assert told() == ["bystander", "owner", "teammate"]


def test_each_event_goes_to_those_it_concerns(told, propose, teammate, owner, repo):
    (repo.root / "app.py").write_text(APP + "# uncommitted\n")
    artifact = propose()
    assert told() == ["bystander", "owner", "teammate"]
    approve(teammate, artifact, artifact.digest)
    assert told() == ["agent"]
    start_run(teammate, artifact, ExecutionMode.APPLY, commit=True)
    assert told() == ["agent", "teammate"]
    reject(owner, artifact, "No.")
    assert told() == ["agent", "teammate"]


def test_a_turn_is_told_once_and_only_to_those_it_needs(told, propose, teammate, owner, repo):
    Policy.objects.create(repository=repo, approvers=2)
    save_check(owner, repo, "unit", command="! grep -q Oops *.txt")
    run_inline(False)
    good, bad = propose(), propose(new_file_patch("a.txt", "Oops\n"))
    turns.assign(owner, good, teammate)
    assert told() == []
    for run in Run.objects.active().order_by("created_at"):
        execute(run)
    assert bad.waits.get(ended_at=None).code == "CHECK_FAILED"
    assert told() == ["agent", "teammate"]
    gate.reconsider(good)
    assert told() == []
    turns.assign(teammate, good, owner)
    assert told() == ["owner"]
    approve(owner, good, good.digest)
    assert told() == ["bystander"]


def test_nobody_hears_of_their_own_act_or_a_topic_they_declined(told, propose, teammate, owner):
    EmailPreference.objects.create(user=owner, on_waiting=False)
    propose(by=teammate)
    assert told() == ["bystander"]


def test_losing_access_stops_even_what_is_queued(told, mail, propose, teammate, repo, retry, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("RICEFACTOR_EMAIL_FROM")
        propose()
        assert told() == []
    repo.members.remove(teammate)
    retry()
    assert told() == ["bystander", "owner"]


def test_a_title_cannot_add_headers(mail, reader, propose, settle):
    artifact = propose(title="Grüße =?utf-8?q?x=0D=0ABcc:_spy@example.invalid?=")
    settle()
    (message,) = mail.received
    assert message["Subject"].startswith("[greeter] Diff waits for review: Grüße")
    assert message["Bcc"] is None and message.get_content_type() == "text/plain"
    assert artifact.get_absolute_url() in message.get_content()
    assert [line.lower() for line in mail.commands if line.upper().startswith("RCPT")] == [
        "rcpt to:<teammate@example.invalid>"
    ]


def test_one_bad_address_holds_up_no_other(told, owner, propose):
    User.objects.filter(pk=owner.pk).update(email="unknown@example.invalid")
    propose()
    assert told() == ["bystander", "teammate"]
    assert "no such mailbox" in Delivery.objects.get(status="pending").outcome


def test_a_command_without_the_setting_leaves_email_to_the_server(
    mail, reader, propose, retry, monkeypatch, settings, tmp_path
):
    settings.RICEFACTOR_HOME = tmp_path
    conf.advertise_email()
    with monkeypatch.context() as shell:
        shell.delenv("RICEFACTOR_EMAIL_URL")
        propose()
    assert Delivery.objects.get().attempts == 0
    retry()
    assert len(mail.received) == 1


def test_the_password_travels_only_inside_verified_tls(
    mail, reader, propose, retry, settle, monkeypatch, tmp_path
):
    pem = tmp_path / "server.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *request.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True
    )
    monkeypatch.setenv("RICEFACTOR_EMAIL_URL", f"smtp+tls://me:p%40ss@{mail.address}")
    propose()
    settle()
    assert "STARTTLS" in Delivery.objects.get().outcome

    mail.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    mail.tls.load_cert_chain(pem)
    retry()
    assert "CERTIFICATE_VERIFY_FAILED" in Delivery.objects.get().outcome
    assert not [line for line in mail.commands if line.startswith("AUTH")]

    monkeypatch.setattr(transports, "_tls", lambda: ssl.create_default_context(cafile=pem))
    retry()
    assert "AUTH PLAIN " + base64.b64encode(b"\0me\0p@ss").decode() in mail.commands
    assert len(mail.received) == 1


@pytest.mark.parametrize(
    "url", ["mail.invalid", "imap://u:hunter2@mail.invalid:1", "smtp://u:hunter2/x@h", "smtp://"]
)
def test_a_wrong_setting_fails_the_system_check_without_showing_the_password(monkeypatch, url):
    monkeypatch.setenv("RICEFACTOR_EMAIL_URL", url)
    (problem,) = [found for found in run_checks(tags=["ricefactor"]) if found.id == "notifications.E001"]
    assert "RICEFACTOR_EMAIL_URL must look like" in problem.msg and "hunter2" not in problem.msg
