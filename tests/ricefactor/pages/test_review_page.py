"""The review page shows what matters, and its buttons do what they say."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from ricefactor.approvals.comments import comment
from ricefactor.approvals.models import Policy
from ricefactor.artifacts.actions import Submission, revise
from ricefactor.artifacts.models import Artifact
from ricefactor.imports.actions import import_project
from tests.support.repos import APP, PATCH, new_file_patch


@pytest.fixture
def reviewer(as_user, teammate):
    return as_user(teammate)


def press(client, artifact, step, **data):
    shared = step in ("approve", "reject", "request-changes")
    url = f"/{'proposals' if shared else 'artifacts'}/{artifact.pk}/{step}/"
    page = client.post(url, {"digest": artifact.digest, **data}, follow=True).text
    artifact.refresh_from_db()
    return page


def test_text_from_agents_stays_text(reviewer, propose, agent):
    attack = "<img src=x onerror=go()>\u202e"
    artifact = propose(new_file_patch("<i>.html", attack), title=attack)
    plan = propose({"artifact_type": "ProjectPlan", "payload": {attack: [{"items": attack}]}})
    comment(agent, artifact, attack, path="<i>.html", line=1)

    for url in ("/", "/audit/", artifact.get_absolute_url(), plan.get_absolute_url()):
        page = reviewer.get(url).text
        assert "&lt;img src=x" in page
        assert not any(raw in page for raw in ("<img src=x", "<i>", "\u202e"))


def test_repairs_and_refusals_are_explained(reviewer, propose):
    repaired = propose(PATCH.replace("@@ -1,3 +1,3 @@", "@@"))
    refused = propose(PATCH.replace("Hello", "Howdy"))

    assert "The patch was repaired" in reviewer.get(repaired.get_absolute_url()).text
    page = reviewer.get(refused.get_absolute_url()).text
    assert "CONTEXT_NOT_FOUND" in page
    assert "Howdy" in page
    assert "/approve/" not in page


def test_a_plan_shows_every_field(reviewer, propose):
    files = [{"path": "shop/cart.py", "description": "The cart", "owner": "checkout-team"}]
    artifact = propose({"artifact_type": "ScaffoldPlan", "payload": {"files": files, "ticket": "SHOP-7"}})

    page = reviewer.get(artifact.get_absolute_url()).text

    assert all(text in page for text in ("The cart", "checkout-team", "SHOP-7", "1 file changed"))


def test_approve_dry_run_apply_and_undo(reviewer, pending, repo):
    assert "Approved by teammate" in press(reviewer, pending, "approve")
    assert "Nothing was written" in press(reviewer, pending, "run", dry_run="")
    assert (repo.root / "app.py").read_text() == APP
    assert "not committed" in press(reviewer, pending, "run")
    assert "Welcome" in (repo.root / "app.py").read_text()

    assert "Undo: Welcome people" in press(reviewer, pending, "undo")
    press(reviewer, pending.undos.get(), "approve-and-apply")
    assert (repo.root / "app.py").read_text() == APP


def test_a_stale_proposal_is_prepared_again_with_one_click(reviewer, pending, repo):
    (repo.root / "app.py").write_text(f"{APP}# edited\n")

    assert "Prepare again" in reviewer.get(pending.get_absolute_url()).text
    assert "stale" in press(reviewer, pending, "approve")
    press(reviewer, pending, "prepare")
    assert (pending.status, pending.revision.number) == ("pending", 2)


def test_reasons_are_required_and_shown(reviewer, pending):
    assert "write something" in press(reviewer, pending, "reject", reason=" ")
    assert "Shorter, please" in press(reviewer, pending, "request-changes", reason="Shorter, please")
    assert pending.status == "changes_requested"
    assert "Not wanted" in press(reviewer, pending, "reject", reason="Not wanted")
    assert pending.status == "rejected"


def test_the_page_says_what_is_still_missing(reviewer, pending, repo, owner):
    rule = Policy.objects.create(repository=repo, approvers=2).required_reviewers.create(pattern="*.py")
    rule.reviewers.add(owner)

    page = press(reviewer, pending, "approve-and-apply")

    assert "It needs 1 more approval" in page
    assert "need the approval of owner" in page
    assert "/approve/" not in page
    assert not pending.runs.exists()


def test_revisions_can_be_read_and_compared(reviewer, pending, agent):
    revise(agent, pending, Submission(patch=new_file_patch("notes.txt", "fresh").encode()))
    url = pending.get_absolute_url()

    earlier = reviewer.get(url, {"revision": 1}).text
    between = reviewer.get(f"{url}change.diff", {"since": 1}).text

    assert "superseded" in earlier
    assert "/approve/" not in earlier
    assert "-    return 'Welcome, ' + name\n+    return 'Hello, ' + name\n" in between
    assert "+fresh\n" in between


def test_the_rest_of_a_file_can_be_loaded(reviewer, pending):
    assert "Bye" not in reviewer.get(pending.get_absolute_url()).text
    assert "Bye" in reviewer.get(f"{pending.get_absolute_url()}lines/?file=0.0&whole=1").text


def test_addresses_that_name_nothing_are_not_found(reviewer, pending):
    for tail in ("?revision=9", "?since=x", f"?revision={'9' * 30}", "lines/", "lines/?file=0.0&part=7"):
        assert reviewer.get(pending.get_absolute_url() + tail).status_code == 404


def test_an_outsider_can_neither_see_nor_decide(as_user, outsider, pending):
    client = as_user(outsider)

    assert "Welcome people" not in client.get("/?tab=all").text + client.get("/audit/").text
    assert client.get(pending.get_absolute_url()).status_code == 404
    assert client.post(f"/proposals/{pending.pk}/approve/", {"digest": pending.digest}).status_code == 404


def test_pasted_and_uploaded_proposals_give_the_same_change(reviewer, pending):
    upload = SimpleUploadedFile("a.patch", PATCH.encode())

    for source in ({"text": PATCH.replace("\n", "\r\n")}, {"upload": upload}):
        reviewer.post("/artifacts/new/", {"repository": "greeter", **source})

    assert [(a.digest, a.revision.repairs) for a in Artifact.objects.all()] == [(pending.digest, [])] * 3


def test_a_refused_submission_keeps_what_was_typed(reviewer):
    typed = "artifact_type: ScaffoldPlan\npayload: {files: [{description: forgot-the-path}]}"

    page = reviewer.post("/artifacts/new/", {"repository": "greeter", "text": typed}).text

    assert "files[0].path" in page
    assert "forgot-the-path" in page


def test_a_browser_plan_shows_its_steps_and_can_run_once_approved(reviewer, propose):
    steps = [
        {"action": "navigate", "parameters": {"url": "http://shop.invalid/<b>cart"}},
        {"action": "navigate", "parameters": {"url": "http://elsewhere.invalid/"}},
    ]
    plan = propose(
        {"artifact_type": "BrowserPlan", "payload": {"hosts": ["shop.invalid:80"], "steps": steps}}
    )

    page = reviewer.get(plan.get_absolute_url()).text
    assert "shop.invalid:80" in page and "&lt;b&gt;cart" in page and "<b>cart" not in page
    assert page.count("is outside the plan's hosts") == 1
    assert f"/artifacts/{plan.pk}/run/" not in page
    assert f"/artifacts/{plan.pk}/run/" in press(reviewer, plan, "approve")


def test_imported_history_shows_its_patch_and_offers_no_step(reviewer, owner, repo):
    stored = {"id": "old", "target_file": "app.py", "content": PATCH, "status": "applied", "path": "a.diff"}
    (repo.root / "audit/diffs").mkdir()
    (repo.root / "audit/diffs/_index.json").write_text(json.dumps({"old": stored}))
    artifact = Artifact.objects.get(pk=import_project(owner, repo).imported[0].id)

    page = reviewer.get(artifact.get_absolute_url()).text

    assert "Imported as history" in page and "Welcome, " in page
    assert not any(f"{artifact.pk}/{step}/" in page for step in ("undo", "approve", "run"))
    assert "(imported)</strong>" in page and "<strong>Policy</strong>" not in page
    assert "no diff to reverse" in press(reviewer, artifact, "undo")


def test_a_long_note_is_folded_under_its_first_line(reviewer, pending):
    pending.revisions.update(notes=["Short", "Still mentioned:" + "\n- <a>.md" * 50])

    page = reviewer.get(pending.get_absolute_url()).text

    assert page.count('<details id="note-') == 1 and "<summary>Still mentioned:" in page
    assert page.count("- &lt;a&gt;.md") == 50
