"""A push on top of the pusher's own proposal, which cannot land as it is."""

import pytest

from ricefactor.approvals.actions import request_changes
from ricefactor.artifacts.models import Artifact
from tests.ricefactor.remotes.conftest import hook, subjects
from tests.support.team import setting


@pytest.mark.parametrize("trouble", ["failed a required check", "sent back", "refused by the remote"])
def test_a_fix_revises_the_change(clone, check, land, origin, teammate, trouble):
    if trouble == "failed a required check":
        check("test ! -f junk")
    clone.commit("Turn on one\n\nWhy.", {"junk": "x\n"}, **setting(1))
    artifact = Artifact.objects.get(pk=clone.propose("title=Chosen"))
    if trouble == "sent back":
        request_changes(teammate, artifact, artifact.review_digest, "No junk")
    elif trouble == "refused by the remote":
        hook(origin, "pre-receive", "read old new ref; ! git cat-file -e $new:junk")
        land(artifact)
    clone.commit("Remove the junk", {"junk": None})
    pushed, said = clone.push("origin", "HEAD:refs/for/main")

    assert pushed and "This push revises" in said and trouble in said
    assert clone.propose() == str(artifact.pk)
    artifact = Artifact.objects.get()
    assert (artifact.revision.number, artifact.revision.files) == (2, ["settings.py"])
    assert artifact.description == "Why.\n\nRemove the junk"
    land(artifact)
    assert subjects(origin) == ["Chosen"]


@pytest.mark.parametrize("is_own", [True, False])
def test_a_push_is_stacked_on_request_or_on_the_change_of_another(clone, teammate, owner, is_own):
    clone.commit("Lower", **setting(1))
    lower = Artifact.objects.get(pk=clone.propose())
    request_changes(teammate, lower, lower.review_digest, "Not yet")
    if not is_own:
        Artifact.objects.update(author=owner)
    clone.commit("Upper", **setting(2))
    assert Artifact.objects.get(pk=clone.propose(*["stack"] * is_own)).parent == lower
