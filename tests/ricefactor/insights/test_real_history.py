"""The real actions leave the rows that the figures of Insights assume."""

import sys

from ricefactor.approvals.actions import reject, request_changes
from ricefactor.artifacts.actions import Submission, revise, undo
from ricefactor.artifacts.running import approve_and_apply
from ricefactor.builds.agents import add_agent
from ricefactor.builds.tasking import request_task
from ricefactor.checks.configuration import save_check
from tests.support.repos import PATCH, new_file_patch
from tests.support.sandbox import needs_sandbox

#: It fails if a file says Oops. With a file named shaky, its report says that a test needed a retry.
CHECK = """
mkdir -p out; retry=; test -e shaky && retry='<flakyFailure message="late"/>'
echo "<testsuite><testcase classname='app' name='greets'>$retry</testcase></testsuite>" > out/junit.xml
! grep -qs Oops *.txt
"""
#: It first writes something that fails the check. Each call costs a quarter of a dollar.
AGENT = """
import json, pathlib
notes = pathlib.Path("task.txt")
notes.write_text("Done\\n" if notes.exists() else "Oops\\n")
print(json.dumps({"title": "Task", "summary": "Done", "cost_usd": 0.25}))
"""


@needs_sandbox
def test_a_days_work(owner, teammate, agent, repo, propose, api, tmp_path):
    def land(change):
        change.refresh_from_db()
        approve_and_apply(teammate, change, change.review_digest, commit=True)
        change.refresh_from_db()
        assert change.status == "applied"
        return change

    save_check(owner, repo, "unit", command=CHECK, junit="out/junit.xml")
    mended = propose(new_file_patch("a.txt", "Oops\n"), title="Mended")
    revise(agent, mended, Submission(patch=new_file_patch("a.txt").encode()))
    land(undo(teammate, land(mended)))
    repeated = propose(title="Repeated")
    revise(agent, repeated, Submission(patch=PATCH.encode(), description="Warmer"))
    land(repeated)
    shaky = propose(new_file_patch("shaky"), title="Shaky")
    request_changes(teammate, shaky, shaky.review_digest, "Say more")
    revise(
        agent, shaky, Submission(patch=(new_file_patch("shaky") + new_file_patch("b.txt", "Oops\n")).encode())
    )
    empty_test = new_file_patch("tests/test_new.py", "def test_new():\n    assert True\n")
    reject(teammate, propose(empty_test, teammate, "Empty test"), "It cannot fail")
    (tmp_path / "agent.py").write_text(AGENT)
    add_agent(owner, "scripted", "", command=f"{sys.executable} {tmp_path / 'agent.py'}")
    build = request_task(owner, repo, "Write notes")
    build.refresh_from_db()
    land(build.result)

    client = api(teammate)
    found = client.get("/insights", repo="greeter").json()

    columns = ("name", "proposed", "landed", "landed_without_revision", "undone", "caught", "cost_usd")
    assert [tuple(each[name] for name in columns) for each in found["agents"]] == [
        ("agent", 3, 2, 1, 1, 1, 0),
        ("scripted", 1, 1, 1, 0, 1, 0.5),
    ]
    assert (found["people"]["proposed"], found["people"]["dropped"], found["people"]["undone"]) == (1, 1, 0)
    assert {name: count for name, count in found["caught"].items() if count} == {
        "failed_check": 1,
        "fixed_by_agent": 1,
        "weakened_tests": 1,
    }
    assert [(each["test"], each["changes"]) for each in found["flaky_tests"]] == [("app::greets", 1)]
    assert [(each["title"], each["cost_usd"]) for each in found["costliest_landed"]] == [("Task", 0.5)]
    waits = {each["party"]: each for each in found["waits"]}
    assert {each["person"]: each["proposals"] for each in waits["reviewer"]["people"]} == {
        "teammate": 6,
        "": 1,
    }
    [ended_by_its_agent] = client.get("/insights/waits", party="reviewer", person="").json()["items"]
    assert ended_by_its_agent["title"] == "Repeated"
    assert (waits["author"]["proposals"], found["without_waits"], found["unchecked"]) == (2, 0, 0)
