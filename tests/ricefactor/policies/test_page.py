"""Reading and editing a policy on its page."""

from datetime import timedelta
from html.parser import HTMLParser

import pytest
from django.test import Client

from ricefactor.approvals.models import Policy
from ricefactor.approvals.policy import save_policy
from ricefactor.approvals.schemas import PolicySettings
from ricefactor.audit.models import AuditEntry
from ricefactor.builds.models import Agent
from ricefactor.policies.fields import LifetimeField
from ricefactor.policies.forms import PolicyForm
from ricefactor.repos.models import Repository


class Page(HTMLParser):
    """The policy page, with the values that a browser would send from it."""

    def __init__(self, client, response):
        super().__init__()
        self.client, self.response, self.text = client, response, response.text
        self.values, self.names, self._open = {}, set(), None
        self.feed(self.text.partition('id="policy"')[2].partition("</form>")[0])

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if name := attrs.get("name"):
            self.names.add(name)
            self._open = name if tag != "input" else None
        if tag == "input" and (attrs.get("type") not in ("checkbox", "radio") or "checked" in attrs):
            default = "on" if attrs.get("type") == "checkbox" else ""
            self.values.setdefault(name, []).append(attrs.get("value", default))
        elif tag == "option" and "selected" in attrs:
            self.values[self._open] = [attrs["value"]]

    def handle_data(self, data):
        if self._open and self.lasttag == "textarea":
            self.values[self._open], self._open = [data.removeprefix("\n")], None

    def save(self, to="", **edits):
        """Send the form. An edit of None unticks a box."""
        values = {name: value for name, value in (self.values | edits).items() if value is not None}
        return Page(self.client, self.client.post(self.response.request["PATH_INFO"] + to, values))

    @property
    def is_saved(self):
        return self.response.status_code == 302


def open_page(user, repository):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return Page(client, client.get(f"/repositories/{repository.pk}/policy/"))


def stored(repository):
    return PolicySettings.of(Policy.of(repository)).model_dump(exclude_defaults=True)


def owners(repository):
    return {rule.pattern: rule.names for rule in Policy.of(repository).path_owners}


@pytest.fixture
def remote(owner):
    return Repository.objects.create(name="shop", url="https://git.example.invalid/shop.git", branch="main")


def test_every_setting_is_offered_where_it_applies(owner, repo, remote):
    folder, hosted = open_page(owner, repo), open_page(owner, remote)
    settings = set(PolicySettings.model_fields) - {"required_reviewers"}

    assert settings - hosted.names == {"commit_on_approval"}
    assert settings - folder.names == {"landing", "forge", "forge_url", "follow_pull_requests", "issue_agent"}
    assert "keep_approvals" in hosted.values and "keep_approvals" not in folder.values
    assert "Unknown" not in folder.text + hosted.text

    # Saving pins no default: a protected branch still gets pull requests.
    assert hosted.save().is_saved and not AuditEntry.objects.filter(action="policy.changed").exists()
    assert hosted.save(approvers=2).is_saved
    policy = Policy.of(remote)
    assert (policy.approvers, policy.landing_is_chosen, policy.keep_approvals) == (2, False, None)
    assert hosted.save(landing="push", keep_approvals=None).is_saved
    policy = Policy.of(remote)
    assert (policy.approvers, policy.landing_is_chosen, policy.keep_approvals) == (2, True, False)
    assert "Unknown" not in hosted.client.get(f"/admin/approvals/policy/{policy.pk}/change/").text


def test_saving_is_audited_and_takes_effect(owner, teammate, repo, approved):
    Agent.objects.create(name="critic", command="true")
    edits = {"approvers": 2, "expires_after": "1 day 12h", "binary_files": "*.png\r\n\r\n*.gif"}
    rows = {"owned_paths": ["*.sql", "my docs/**", ""], "owners": ["teammate, owner", "teammate", ""]}

    assert open_page(owner, repo).save(challenger="critic", **edits, **rows).is_saved

    approved.refresh_from_db()
    assert approved.status == "pending"
    assert AuditEntry.objects.get(action="policy.changed").details["policy"]["approvers"] == 2
    assert (stored(repo)["expires_after"], stored(repo)["binary_files"]) == (129_600, ["*.png", "*.gif"])
    assert owners(repo) == {"*.sql": ["owner", "teammate"], "my docs/**": ["teammate"]}

    # An owner who left, or an agent that was removed, does not stand in the way of other edits.
    Agent.objects.all().delete()
    repo.members.remove(teammate)
    before, page = stored(repo), open_page(owner, repo)
    assert page.values["expires_after"] == ["1 day 12 hours"] and "critic (removed)" in page.text
    assert page.save(approvers=3).is_saved and stored(repo) == before | {"approvers": 3}
    assert page.save(owned_paths=["*.sql"], owners=["owner"]).is_saved
    assert owners(repo) == {"*.sql": ["owner"]}


def test_a_refusal_names_its_cause_and_keeps_what_was_typed(owner, outsider, remote):
    page = open_page(owner, remote)
    typed = {
        "approvers": ["4"],
        "auto_approve_paths": ["<docs>/**"],
        "owned_paths": ["*.sql"],
        "owners": ["owner"],
    }
    for cause, fault in {
        "outsider cannot approve in shop": {"owners": ["outsider"]},
        "no user named nobody": {"owners": ["nobody"]},
        "a team cannot be named": {"owners": ["@org/team"]},
        "Name an owner of *.sql": {"owners": [""]},
        "Give the files of owner": {"owned_paths": [""]},
        "Give a time with its unit": {"expires_after": ["24"]},
        "up to 3650 days": {"expires_after": ["9999 days"]},
        "starts with https://": {"forge_url": ["example"]},
        "This page is out of date": {"seen": ["old"]},
    }.items():
        refused = page.save(**typed | fault)
        assert cause in refused.text and "Nothing was saved" in refused.text
        for name in (typed | fault).keys() - {"seen"}:
            assert refused.values[name][0] == (typed | fault)[name][0]
        assert not Policy.objects.exists()
    assert refused.save().is_saved and stored(remote)["approvers"] == 4


def test_two_admins_at_once_lose_nothing(owner, teammate, repo):
    save_policy(owner, repo, [("a/**", [owner]), ("b/**", [owner])])
    first, second, third = (open_page(owner, repo) for _ in range(3))

    assert first.save(approvers=2, owned_paths=["a/**", "c/**"], owners=["teammate", "owner"]).is_saved
    rows = {"owned_paths": ["a/**", "b/**", "d/**"], "owners": ["owner"] * 3}
    assert second.save(approvers=2, allow_self_approval=None, **rows).is_saved
    assert owners(repo) == {"a/**": ["teammate"], "c/**": ["owner"], "d/**": ["owner"]}

    before = stored(repo)
    clash = third.save(
        approvers=3, expires_after="2h", owned_paths=["a/**", "b/**"], owners=["owner teammate", "owner"]
    )
    assert stored(repo) == before
    assert '<dt>People who must approve</dt><dd class="prose">2<' in clash.text
    assert '<dt>Owners of a/**</dt><dd class="prose">teammate<' in clash.text

    assert clash.save().is_saved
    policy = Policy.of(repo)
    assert (policy.approvers, policy.allow_self_approval, policy.expires_after) == (
        3,
        False,
        timedelta(hours=2),
    )
    assert owners(repo) == {"a/**": ["owner", "teammate"], "c/**": ["owner"], "d/**": ["owner"]}


def test_members_read_it_and_only_admins_change_it(owner, teammate, outsider, repo):
    save_policy(owner, repo, [("*.sql", [owner])], approvers=2)
    page = open_page(teammate, repo)

    assert (page.values["approvers"], page.values["owners"]) == (["2"], ["owner"])
    assert ">Save<" not in page.text
    assert [page.save(to, approvers=1).response.status_code for to in ("", "preview/")] == [403, 403]
    assert open_page(outsider, repo).response.status_code == 404


def test_the_preview_uses_the_unsaved_settings(owner, repo, propose):
    propose(title="<Past>")
    page, rule = open_page(owner, repo), {"auto_approve_paths": "*.py", "auto_approve_needs_checks": None}

    shown = page.save("preview/", **rule).text
    assert "approved 1 of the last 1 proposal" in shown and "&lt;Past&gt;" in shown
    assert "approved none" in page.save("preview/", owned_paths="app.py", owners="owner", **rule).text
    assert "no user named nobody" in page.save("preview/", owned_paths="app.py", owners="nobody").text
    assert not Policy.objects.exists()


@pytest.mark.parametrize("seconds", [0.5, 10.0, 60.0, 3661.25, 86_400.0, 3650 * 86_400.0])
def test_a_lifetime_reads_back_as_it_is_shown(seconds):
    field = LifetimeField()
    assert field.clean(field.prepare_value(seconds)) == seconds


def test_every_field_is_a_setting_of_the_api():
    assert set(PolicyForm.base_fields) == set(PolicySettings.model_fields)
