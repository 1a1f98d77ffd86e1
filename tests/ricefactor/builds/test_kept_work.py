"""An agent's work reaches review, goes back to it, or is named as left out."""

import pytest

from executor.checks.clone import Clone
from executor.code import limits
from ricefactor.approvals.actions import approve, reject, request_changes, withdraw
from ricefactor.approvals.comments import comment
from ricefactor.artifacts.actions import Submission, submit
from ricefactor.artifacts.models import Artifact
from ricefactor.builds import running
from ricefactor.builds.actions import LocalOptions, request_build, request_implementation, resume_build
from ricefactor.builds.agents import add_agent
from ricefactor.builds.models import Build
from ricefactor.builds.tasking import tell
from ricefactor.lib.errors import Refusal
from ricefactor.repos.testlock import lock_tests
from ricefactor.runs.dispatch import run_inline
from ricefactor.runs.execution import execute
from tests.ricefactor.builds.test_tasks import made, script, task
from tests.support.installation import eventually
from tests.support.recipes import CODE, HELD_OUT, code, suite, write_recipe
from tests.support.repos import make_repository
from tests.support.sandbox import needs_sandbox

__all__ = ["script", "task"]
pytestmark = needs_sandbox
NO_FIXES = {"max_test_fix_iterations": 0}
STUB = CODE + "\n\ndef triple(number):\n    raise NotImplementedError\n"
KEPT = "The work so far is kept"


def left_out(build):
    notes = build.reports[0].notes
    assert all(any(note in each for each in build.result.revision.notes) for note in notes)
    return sorted(note.removeprefix("Left out of the proposal: ").partition(" (")[0] for note in notes)


def test_each_kind_of_refusal_goes_back_with_the_work_kept(task, owner, repo, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILES", 20)
    lock_tests(owner, repo)
    build = task("""case "$prompt" in
        *'junk/ (it has 30 new files'*'bytes in huge'*) rm -r junk huge ;;
        *'audit/diffs/x is part of'*) rm -r audit ;;
        *'Tests are locked'*) rm tests/test_new.py ;;
        *'program is a binary'*) rm program ;;
        *) echo good > edit.txt; printf 'a\\0b' > program; truncate -s 40M huge
           mkdir -p junk tests audit/diffs
           touch audit/diffs/x tests/test_new.py; cd junk; touch $(seq 30) ;;
    esac""")

    assert (made(build, "edit.txt"), build.result.revision.files) == ("good\n", ["edit.txt"])
    assert (build.rounds.count(), Artifact.objects.count(), left_out(build)) == (5, 1, [])


@pytest.mark.parametrize("at_delivery", [False, True])
def test_work_that_stays_refused_is_kept_and_the_page_says_so(
    task, owner, signed_in, monkeypatch, at_delivery
):
    if at_delivery:  # As when the policy changes after the last check.
        monkeypatch.setattr(running, "check_change", lambda files, change: None)
    body = """case "$prompt" in *Remove*) rm program ;;
        *) echo good > edit.txt; printf 'a\\0b' > program ;; esac"""
    build = task(body, overrides=NO_FIXES)
    assert "program is a binary file" in build.failure[1]
    assert KEPT in signed_in.get(build.get_absolute_url()).text

    tell(owner, build, "Remove the program")

    assert (made(build, "edit.txt"), build.result.revision.files) == ("good\n", ["edit.txt"])


def test_git_works_in_the_clone_and_forgotten_work_is_asked_for(task):
    build = task("""set -e; case "$prompt" in
        *'side has other edits to side.txt'*'nested/ is a git repository'*)
            git merge -q side; git stash pop -q; rm -rf nested/.git ;;
        *) git checkout -qb side; echo side > side.txt; git add .; git commit -qm Side; git checkout -q -
           echo stashed > stashed.txt; git stash -qu; git init -q nested; touch nested/file ;;
    esac""")

    assert made(build, "side.txt") == "side\n"
    assert (build.result.revision.files, left_out(build)) == (["nested/file", "side.txt", "stashed.txt"], [])


def test_whatever_is_left_out_is_named_except_caches(task, owner, api):
    build = task("""set -e; case "$prompt" in *'Bring this work'*) exit ;; *Again*) touch again; exit ;; esac
        git checkout -q --detach; echo lost > lost.txt; git add .; git commit -qm Lost; git checkout -q -
        echo stashed-line >> app.py; git stash -q
        printf '*.log\\nbuild/\\n.tox\\n' > .gitignore; git init -q nested
        mkdir -p build/deep src/venv env node_modules/x __pycache__ .tox empty
        touch a.log forced.log build/deep/x src/venv/__init__.py env/pyvenv.cfg node_modules/x/y nested/file
        touch __pycache__/x .tox/x; git add -f forced.log""")
    tell(owner, build, "Again")

    assert made(build, "again") == ""
    assert build.result.revision.files == [".gitignore", "again", "forced.log", "src/venv/__init__.py"]
    *named, commit = left_out(build)
    assert named == ["a.log", "build/", "env/", "nested/", "node_modules/", "stash@{0}"]
    assert commit.startswith("the commit ")
    assert "+stashed-line" in api(owner).get(f"/runs/{build.runs.earliest('created_at').pk}/logs").text


def test_a_persons_edit_meanwhile_costs_neither_side_its_work(task, owner, repo, monkeypatch):
    def change(self, original=Clone.change):
        monkeypatch.setattr(Clone, "change", original)
        (repo.root / "app.py").write_text("# Theirs\n")
        return original(self)

    monkeypatch.setattr(Clone, "change", change)
    build = task("""case "$prompt" in
        *'+# Mine'*) echo '# Mine' >> app.py ;; *) echo '# Mine' >> app.py; echo good > edit.txt ;; esac""")
    assert "app.py was changed in the working tree" in build.failure[1]

    resume_build(owner, build)

    assert (made(build, "app.py"), made(build, "edit.txt")) == ("# Theirs\n# Mine\n", "good\n")


@pytest.mark.parametrize("end", [lambda *args: reject(*args, "No"), withdraw], ids=["reject", "withdraw"])
def test_ending_a_tasks_proposal_stops_its_agent_for_good(task, owner, signed_in, end):
    build = task("touch new")
    run_inline(False)
    tell(owner, build, "More")

    end(owner, build.result)

    build = Build.objects.get()
    assert (build.was_stopped, execute(build.run), build.rounds.count()) == (True, False, 1)
    assert "Resume" not in signed_in.get(build.get_absolute_url()).text
    with pytest.raises(Refusal, match="Start a new task"):
        resume_build(owner, build)


def test_a_recipes_stub_and_binary_go_back_and_resume_has_new_rounds(
    owner, repo, recipes, scripted, signed_in
):
    program = "Path(task['source_dir'], 'program')"
    scripted.play(
        implementer=code(STUB, run=f"{program}.write_bytes(bytes(3))"),
        test_solver=[{"run": f"{program}.unlink()"}, code()],
    )
    local = LocalOptions(overrides={"max_test_fix_iterations": 1})
    build = request_build(owner, repo, "recipes", local=local)
    assert "Stubs detected" in build.reports[0].error
    assert KEPT in signed_in.get(build.get_absolute_url()).text

    resume_build(owner, build)

    assert made(build, "src/twice/__init__.py") == CODE
    assert scripted.roles()[:4] == ["test_generator", "implementer", "test_solver", "test_solver"]
    binary, stub = (call["prompt"] for call in scripted.calls("test_solver"))
    assert ("is a binary file" in binary, "Stubs detected" in stub) == (True, True)


def test_a_request_for_changes_revises_a_recipes_proposal(owner, teammate, repo, recipes, scripted):
    added, other = CODE.replace("* 2", "+ number"), CODE.replace("* 2", "<< 1")
    scripted.play(test_generator=suite(held_out=HELD_OUT), implementer=[code(), code(added), code(other)])
    build = request_build(owner, repo, "recipes")
    artifact = build.result
    comment(teammate, artifact, "Why 7919?", path="tests/test_twice/holdout/test_hidden.py", line=5)

    request_changes(teammate, artifact, artifact.review_digest, "Use addition")

    assert made(build, "src/twice/__init__.py") == added
    prompt = scripted.calls("implementer")[1]["prompt"]
    assert ("Use addition" in prompt, "7919" in prompt) == (True, False)
    assert request_build(owner, repo, "recipes").result == artifact

    write_recipe(recipes, "twice", requirements="- **FR-1**: MUST double by shifting\n")
    artifact.refresh_from_db()
    request_changes(teammate, artifact, artifact.review_digest, "See the new recipe")
    assert made(request_build(owner, repo, "recipes"), "src/twice/__init__.py") == other
    assert [(each.status, each.revision.number) for each in Artifact.objects.all()] == [("pending", 3)]


def test_a_revision_never_drops_a_changed_recipe_that_did_not_build(owner, teammate, repo, recipes, scripted):
    write_recipe(recipes, "zero")
    scripted.play(test_generator=suite() | {"run": "assert 'hard' not in str(task['requirements'])"})
    local = LocalOptions(overrides={"agent_retries": 0})
    artifact = request_build(owner, repo, "recipes", local=local).result
    write_recipe(recipes, "zero", requirements="- **FR-1**: MUST do something hard\n")
    request_changes(teammate, artifact, artifact.review_digest, "See the new recipe")

    build = request_build(owner, repo, "recipes", local=local)

    assert build.failure[1] == "Did not build: zero. The proposal is as it was."
    assert [(each.status, each.revision.number) for each in Artifact.objects.all()] == [
        ("changes_requested", 1)
    ]


@pytest.fixture
def plan(owner, teammate, repo):
    payload = {"target": "maths.py", "steps": ["Double"]}
    envelope = {"artifact_type": "ImplementationPlan", "artifact_version": "1.0", "payload": payload}
    plan = submit(owner, repo, Submission(envelope=envelope))
    approve(teammate, plan, plan.review_digest)
    return plan


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ({"run": "os.symlink('app.py', 'maths.py')"}, "'maths.py' is a symbolic link"),
        ({"write": {"$target": f"# ruff: noqa\n{CODE}"}}, "did not write maths.py"),
    ],
    ids=["link", "cheat"],
)
def test_resuming_impl_proposes_neither_a_link_nor_a_cheat(owner, plan, scripted, step, cause):
    scripted.play(implementer=[step, {}])
    build = request_implementation(owner, plan, LocalOptions(overrides=NO_FIXES))

    resume_build(owner, build)

    assert (build.result, cause in build.reports[0].error) == (None, True)


def test_impl_keeps_refused_work_and_revises_its_proposal(owner, teammate, plan, scripted):
    edit = "file = Path('maths.py'); file.write_text(file.read_text().replace({!r}, {!r}))".format
    steps = [
        {"run": edit("raise NotImplementedError", "return number * 3")},
        {"run": edit("triple", "thrice")},
    ]
    scripted.play(implementer=[{"write": {"$target": STUB}}, *steps])
    build = request_implementation(owner, plan, LocalOptions(overrides=NO_FIXES))
    assert build.has_kept_work

    resume_build(owner, build)
    request_changes(teammate, build.result, build.result.review_digest, "Call it thrice")

    assert made(build, "maths.py") == CODE + "\n\ndef thrice(number):\n    return number * 3\n"
    assert build.result.revision.number == 2


def test_the_usual_agent_is_the_same_for_a_build_and_a_task(owner, repo, recipes, script, signed_in):
    add_agent(owner, "only", "", command=script("""echo '{"give_up": "Called"}'"""))

    signed_in.post("/builds/", {"repository": repo.name, "path": "recipes", "agent": ""})

    assert Build.objects.get().reports[0].error == "The test generator gave up: Called"


def test_options_that_a_message_cannot_change_are_refused(installation):
    options = ["--allow-host=example.test", "--set=parallel=1", "--agent=a", "--agent-command=b"]

    result = installation.run("task", "Go on", "--to", "1234abcd", *options, "--allow-unsandboxed")

    assert result.returncode == 2
    assert all(name.partition("=")[0] in result.stderr for name in (*options, "--allow-unsandboxed"))


def test_rejecting_stops_an_agent_that_is_at_work(installation, tmp_path, script):
    installation.json("repo", "add", str(make_repository(tmp_path / "project")))
    body = 'touch new; case "$prompt" in *Slower*) echo at work >&2; sleep 300 ;; esac'
    installation.json("agent", "add", "slow", "--command", script(body))
    installation.up()
    client = installation.client(installation.token("boss", "admin"))
    url = f"/builds/{client.post('/builds', json={'repo': 'project', 'task': 'Do'}).json()['id']}"
    artifact = eventually(lambda: client.get(f"{url}?wait=10").json()["artifact"])
    run = client.post(f"{url}/messages", json={"text": "Slower"}).json()["run"]
    eventually(lambda: "at work" in client.get(f"/runs/{run}/logs").text)

    client.post(f"/artifacts/{artifact}/reject", json={"reason": "No"})

    assert "Its proposal was rejected" in eventually(lambda: client.get(url).json()["error"])["message"]
    assert client.post(f"{url}/resume").json()["error"]["code"] == "TASK_OVER"
