"""Attributes, trailers and merge commits give on a remote what they give with plain git."""

import shutil

import pytest

from ricefactor.approvals.actions import approve
from ricefactor.artifacts import actions
from ricefactor.artifacts.amending import Amendment, amend
from ricefactor.artifacts.models import Artifact
from tests.ricefactor.remotes.test_pushing import proposed
from tests.support.repos import git, new_file_patch
from tests.support.secrets import TOKEN
from tests.support.team import setting


def parents(origin):
    return git(origin, "log", "-1", "--format=%P", "main").split()


def test_two_lines_in_a_union_file_both_land(colleague, edit, land, origin):
    colleague.publish("News", {"docs/.gitattributes": "NEWS merge=union\n", "docs/NEWS": "first\n"})
    land(
        *(edit({"path": "docs/NEWS", "old": "first\n", "new": f"first\n{x}\n"}) for x in ("apples", "pears"))
    )
    assert git(origin, "show", "main:docs/NEWS") == "first\napples\npears\n"


def test_patches_and_edits_are_stored_as_git_add_would(colleague, edit, land, origin, agent, repo):
    colleague.publish("Old", {"old.txt": b"a\r\nb\r\n"})
    rules = "* text=auto\n*.raw -text\n*.c ident\n*.ps1 working-tree-encoding=UTF-16\n"
    colleague.publish("Attributes", {".gitattributes": rules})
    new = {"new.txt": "x\r\n", "new.raw": "x\r\n", "a.c": "$Id: 12 $\n", "a.ps1": "é\r\n", "sub/x": "x\r\n"}
    new["sub/.gitattributes"] = "x -text\n"
    edits = edit(
        {"path": "old.txt", "old": "b", "new": "c"},
        *({"path": path, "old": "", "new": text} for path, text in new.items()),
    )
    assert edits.revision.notes == [
        "Converted as .gitattributes asks, and as `git add` would: a.c, a.ps1, new.txt."
    ]
    patch = new_file_patch("patched.txt", "x\n").replace("+x\n", "+x\r\n").encode()
    land(edits, actions.submit(agent, repo, actions.Submission(patch=patch)))
    expected = {
        **new,
        "old.txt": "a\r\nc\r\n",
        "new.txt": "x\n",
        "a.c": "$Id$\n",
        "a.ps1": "é\n",
        "patched.txt": "x\n",
    }
    assert {path: git(origin, "show", f"main:{path}") for path in expected} == expected


def test_the_trailers_of_all_commits_land_in_one_block(clone, land, origin):
    first = "Signed-off-by: One <one@example.invalid>\nFixes: 1234 (a subject\n  that is folded)"
    clone.commit(f"One\n\nWhy.\n\n{first}\nApproved-by: owner", **setting(1))
    clone.git("commit", "--amend", "--no-edit", "--author=One <one@example.invalid>")
    clone.commit("Two\n\nChange-Id: I12\nCo-authored-by: One <one@example.invalid>", **setting(2))
    clone.commit("fix: a typo", **setting(3))
    artifact = proposed(clone)
    land(artifact)
    message = git(origin, "log", "-1", "--format=%B", "main")
    assert git(origin, "interpret-trailers", "--parse", input=message.encode()).splitlines() == [
        "Signed-off-by: One <one@example.invalid>",
        "Fixes: 1234 (a subject that is folded)",
        "Change-Id: I12",
        "Co-authored-by: One <one@example.invalid>",
        "Approved-by: teammate",
        "Proposed-by: agent",
        f"Rice-Factor-Artifact: {artifact.pk}",
    ]
    assert message.startswith(f"One\n\nWhy.\n\nTwo\n\n* fix: a typo\n\n> Approved-by: owner\n\n{first}\n")


class TestMerges:
    @pytest.fixture
    def release(self, colleague):
        """Add a commit to the remote's release branch."""

        def release(message, files):
            colleague.git("checkout", "-q", "release")
            commit = colleague.commit(message, files)
            colleague.git("push", "-q", "origin", "release")
            colleague.git("checkout", "-q", "main")
            return commit

        colleague.git("branch", "release")
        colleague.publish("Work on main", **setting(9))
        return release

    def merge(self, clone, *options):
        clone.catch_up()
        clone.git("merge", "-q", "--no-ff", "-m", "Take the fixes back", *options, "origin/release")

    def test_a_back_merge_keeps_its_ancestry(self, release, clone, colleague, land, origin, repo, teammate):
        release("Try a token", {"token.txt": f"{TOKEN}\n"})
        merged = release("Bump to 1.1", {"version.txt": "1.1\n", "token.txt": None, "extra.txt": "x\n"})
        self.merge(clone)
        artifact = proposed(clone)
        amend(teammate, artifact, artifact.digest, Amendment("extra.txt"))
        artifact = Artifact.objects.get(pk=artifact.pk)
        revision = artifact.revision
        assert (artifact.title, artifact.description) == ("Take the fixes back", "")
        assert (revision.files, revision.flags) == (["version.txt"], ["merge_commit", "secret"])
        assert "Bump to 1.1" in revision.notes[0] and "Try a token" in revision.notes[0]
        assert "holds a secret" in revision.notes[1] and TOKEN not in str(revision.notes)
        tip = colleague.publish("Meanwhile", **setting(3))
        shutil.rmtree(repo.root)
        land(artifact)
        assert parents(origin) == [tip, merged]
        assert git(origin, "diff", "--name-only", tip, "main") == "version.txt\n"
        release("Bump to 1.2", {"version.txt": "1.2\n"})
        git(origin, "merge-tree", "--write-tree", "main", "release")

    def test_an_approval_covers_the_parents(self, release, clone, teammate, land, origin):
        release("Only for the release", {"version.txt": "1.1\n"})
        self.merge(clone, "--strategy=ours")
        artifact, tip = proposed(clone), git(origin, "rev-parse", "main").strip()
        approve(teammate, artifact, artifact.review_digest)
        merged = release("More", {"version.txt": "1.2\n"})
        self.merge(clone, "--strategy=ours")
        revised = proposed(clone, f"revises={artifact.pk}")
        assert (revised.digest, revised.status, revised.revision.files) == (artifact.digest, "pending", [])
        land(revised)
        assert (parents(origin), git(origin, "diff", tip, "main")) == ([tip, merged], "")

    def test_commits_that_left_the_remote_do_not_come_back(self, release, clone, land, origin, agent):
        release("Regretted", {"version.txt": "1.1\n"})
        self.merge(clone)
        artifact = proposed(clone)
        git(origin, "branch", "-D", "release")
        [run] = land(artifact)
        assert (run.error_code, artifact.status, len(parents(origin))) == ("CONFLICT", "stale", 1)
        actions.prepare_again(agent, artifact)
        assert "no longer on a branch" in artifact.revision.error_message

    @pytest.mark.parametrize("is_pushed_again", [False, True])
    def test_a_commit_that_was_removed_after_the_approval_does_not_come_back(
        self, release, clone, colleague, land, origin, teammate, is_pushed_again
    ):
        tip = git(origin, "rev-parse", "main").strip()
        removed = colleague.publish("Regretted", {"leak.txt": "x\n"})
        colleague.git("branch", "--force", "release", removed)
        release("Only for the release", {"version.txt": "1.1\n"})
        self.merge(clone, "--strategy=ours")
        artifact = proposed(clone)
        approve(teammate, artifact, artifact.review_digest)
        git(origin, "update-ref", "refs/heads/main", tip)
        if is_pushed_again:
            self.merge(clone, "--strategy=ours")
            revised = proposed(clone, f"revises={artifact.pk}")
            assert revised.status == "pending" and "Regretted" in revised.revision.notes[0]
        else:
            [run] = land(artifact)
            assert (artifact.status, git(origin, "rev-parse", "main").strip()) == ("stale", tip)
            assert removed[:12] in run.errors[0]

    def test_a_merge_lands_in_one_batch_with_the_merge_below_it(self, release, clone, land, origin):
        release("Bump to 1.1", {"version.txt": "1.1\n"})
        self.merge(clone)
        lower, merged = proposed(clone), release("Bump to 1.2", {"version.txt": "1.2\n"})
        clone.git("fetch", "-q")
        clone.git("merge", "-q", "--no-ff", "-m", "Take more", "origin/release")
        assert [run.status for run in land(lower, proposed(clone))] == ["success"] * 2
        assert parents(origin)[1:] == [merged]

    def test_an_update_from_the_branch_is_like_a_rebase(self, clone, colleague, teammate, land, origin):
        clone.commit("Ours", **setting(1))
        artifact = proposed(clone)
        approve(teammate, artifact, artifact.review_digest)
        tip = colleague.publish("By hand", **setting(3))
        clone.git("pull", "-q", "--no-rebase", "--no-edit")
        revised = proposed(clone, f"revises={artifact.pk}")
        assert (revised.status, revised.description, revised.revision.notes) == ("approved", "", [])
        land(revised)
        assert parents(origin) == [tip]

    def test_commits_that_nobody_published_are_squashed_with_a_word(self, release, clone, land, origin):
        merged = release("Bump", {"version.txt": "1.1\n"})
        clone.catch_up()
        clone.git("checkout", "-qb", "topic", "origin/release")
        private = clone.commit("Private", {"topic.txt": "x\n"})
        assert "use `git merge --no-ff`" in clone.push("origin", "origin/release:refs/for/main")[1]
        Artifact.objects.update(status="withdrawn")
        clone.git("checkout", "-q", "main")
        clone.git("merge", "-q", "--no-edit", "topic")
        assert "Squashed: it merges 1 commit that" in clone.push("origin", "HEAD:refs/for/main")[1]
        land(Artifact.objects.get(status="pending"))
        assert parents(origin)[1:] == [merged] and private not in git(origin, "rev-list", "--all")
