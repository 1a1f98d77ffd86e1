from ricefactor.approvals.actions import approve
from ricefactor.artifacts.actions import prepare_again
from ricefactor.landing.follow import sweep_for_stale
from tests.support.refusals import refused
from tests.support.repos import APP


def edit(repo, text=APP + "# edited\n"):
    (repo.root / "app.py").write_text(text)


def test_an_edit_to_a_touched_file_stops_approval(pending, teammate, repo):
    edit(repo)

    with refused("STALE"):
        approve(teammate, pending, pending.digest)


def test_an_edit_after_approval_stops_the_run_even_once_it_is_undone(approved, run, repo):
    edit(repo)
    with refused("STALE"):
        run(approved)
    edit(repo, APP)

    with refused("STALE"):
        run(approved)


def test_other_files_may_change(approved, run, repo):
    (repo.root / "README.md").write_text("new\n")

    assert run(approved).status == "success"


def test_reading_or_sweeping_notices(api, agent, propose, repo):
    read, swept = propose(), propose()
    edit(repo)

    assert api(agent).get(f"/artifacts/{read.id}").json()["status"] == "stale"
    sweep_for_stale()
    swept.refresh_from_db()
    assert swept.status == "stale"


def test_preparing_again_needs_a_new_approval_and_keeps_the_edit(approved, agent, teammate, run, repo):
    old_digest = approved.digest
    edit(repo)

    prepare_again(agent, approved)

    assert (approved.status, approved.revision.number) == ("pending", 2)
    with refused("DIGEST_MISMATCH"):
        approve(teammate, approved, old_digest)
    approve(teammate, approved, approved.digest)
    run(approved)
    assert (repo.root / "app.py").read_text() == APP.replace("Hello", "Welcome") + "# edited\n"


def test_preparing_again_can_find_that_it_no_longer_fits(pending, agent, repo):
    with refused("NOT_STALE"):
        prepare_again(agent, pending)
    edit(repo, "something else\n")

    prepare_again(agent, pending)

    assert (pending.status, pending.revision.error_code) == ("invalid", "CONTEXT_NOT_FOUND")
