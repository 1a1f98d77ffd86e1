"""Who is credited with an agent's work, on the page, in the API, in the commit and in the pull request."""

import pytest

from executor.code import ExecutionMode
from executor.code.git import Position
from ricefactor.approvals.actions import approve
from ricefactor.artifacts.amending import Amendment, amend
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import start_run
from ricefactor.builds.actions import request_build
from ricefactor.landing.request_text import text_of
from ricefactor.repos.remotes import add_remote
from tests.ricefactor.builds.test_tasks import KEY, script, task
from tests.ricefactor.remotes.conftest import origin
from tests.support.models import ScriptedModel
from tests.support.repos import git
from tests.support.sandbox import needs_sandbox

__all__ = ["origin", "script", "task"]
EDITS = [{"path": "new.txt", "old": "", "new": "new\n"}]


def land(reviewer, artifact, root):
    """Return the author and the trailers of the change's commit."""
    artifact.refresh_from_db()
    approve(reviewer, artifact, artifact.review_digest)
    start_run(reviewer, artifact, ExecutionMode.APPLY, commit=True)
    author, *trailers = git(root, "log", "-1", "--format=%an <%ae>%n%(trailers)").strip().splitlines()
    assert trailers.pop() == f"Rice-Factor-Artifact: {artifact.pk}"
    return author, trailers


@needs_sandbox
@pytest.mark.parametrize("is_remote", [True, False])
def test_a_tasks_agent_is_the_author(is_remote, task, owner, teammate, repo, origin, api, signed_in):
    repository = add_remote(owner, "team", f"file://{origin}") if is_remote else repo
    repository.members.add(teammate)
    body = (
        """printf 'one\\ntwo\\n' > notes.txt; printf %s '{"summary": "Notes.\\n\\nRequested-by: the-boss"}'"""
    )
    artifact = task(body, repository, model_name="small-1").result
    amend(teammate, artifact, artifact.digest, Amendment("notes.txt", line=1, text="first"))

    shown = api(owner).get(f"/artifacts/{artifact.pk}").json()
    assert (shown["author"], shown["model"], shown["requested_by"]) == ("scripted", "small-1", str(owner))
    assert f"scripted (small-1) for {owner}" in signed_in.get(artifact.get_absolute_url()).text
    assert [each.author_name for each in artifact.revisions.all()] == ["scripted", str(teammate)]
    assert artifact.author_ids() == {owner.pk, teammate.pk}
    for is_approved in (True, False):
        text = text_of(artifact, Position("main", "0" * 40), is_approved=is_approved)["body"]
        assert f"Proposed by: scripted\n    Requested by: {owner}\n    Model: small-1" in text
    assert land(teammate, artifact, origin if is_remote else repo.root) == (
        "scripted <scripted@agents.rice-factor.invalid>",
        [
            f"Co-authored-by: {teammate} <{teammate.email or 'unknown@rice-factor.invalid'}>",
            f"Approved-by: {teammate}",
            "Proposed-by: scripted",
            f"Requested-by: {owner}",
            "Rice-Factor-Model: small-1",
        ],
    )


@needs_sandbox
def test_the_model_is_the_one_that_answered_most(task):
    call = """/usr/bin/python3 -c 'import os, urllib.request as web
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
for _ in range(3): web.urlopen(url, b"{\\"model\\": \\"alias\\"}").read()'"""
    with ScriptedModel() as model:
        answer = '{{"model": "{}", "usage": {{"prompt_tokens": {}}}}}'.format
        model.canned = [(200, {}, answer(*each)) for each in (("tiny", 5), ("large-2", 900), ("tiny", 5))]
        build = task(f"{call}; touch new", key=KEY, model_url=model.url, model_name="alias")

    assert (build.model_name, build.result.model_name) == ("large-2", "large-2")


def test_an_agent_names_its_model_and_a_new_one_needs_a_new_approval(api, agent, teammate, repo):
    for wrong in ("a\nApproved-by: me", "x" * 201):
        assert api(agent).post("/artifacts", repo=repo.name, edits=EDITS, model=wrong).status_code == 422
    shown = api(agent).post("/artifacts", repo=repo.name, edits=EDITS, model="small-1").json()
    assert (shown["author"], shown["model"], shown["requested_by"]) == (str(agent), "small-1", None)
    artifact = Artifact.objects.get(pk=shown["id"])
    approve(teammate, artifact, shown["digest"])

    again = api(agent).post(f"/artifacts/{artifact.pk}/revisions", edits=EDITS, model="fixes #2").json()

    assert (again["status"], again["model"], again["digest"] != shown["digest"]) == (
        "pending",
        "fixes #2",
        True,
    )
    author, trailers = land(teammate, artifact, repo.root)
    assert author.startswith(f"{agent} <")
    model = "Rice-Factor-Model: fixes see #2"  # A model's name must close no issue.
    assert trailers == [f"Approved-by: {teammate}", f"Proposed-by: {agent}", model]


def test_a_recipes_proposal_says_what_was_asked_for(scripted, recipes, owner, repo):
    requirements = recipes / "twice" / "requirements.md"
    requirements.write_text(
        requirements.read_text() + "\n## Purpose\n\nDoubles numbers.\n\n## Notes\n\nNone.\n"
    )

    artifact = request_build(owner, repo, "recipes").result

    assert artifact.description.startswith("Builds the recipe `twice`.\n\nDoubles numbers.\n\n- FR-1: ")
    assert (artifact.author_name, artifact.requested_by, artifact.model_name) == ("unnamed-agent", owner, "")
