"""Requests that are sent at the same moment, of which only one may win."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial


def race(stage, rounds):
    project = stage.projects[0]
    for _ in range(rounds):
        _race_applies(stage, project)
        _race_apply_and_rejection(stage, project)
        _race_decisions(stage, project)


def _together(stage, **entrants):
    """The names of the requests that were granted; three of each start at once."""
    field = [entrant for entrant in entrants.items() for _ in range(3)]
    stage.random.shuffle(field)
    gate = threading.Barrier(len(field))

    def run(entrant):
        name, request = entrant
        gate.wait()
        response = request()
        assert response.status_code in (200, 409), response.text
        return name if response.status_code == 200 else None

    with ThreadPoolExecutor(len(field)) as pool:
        granted = [name for name in pool.map(run, field) if name]
    stage.await_pick_up(stage.is_idle)
    stage.tally["races"] += 1
    return granted


def _decision(stage, project, verb):
    path = f"/artifacts/{project.change.id}/{verb}"
    body = {"digest": project.change.digest} if verb == "approve" else {"reason": "Raced."}
    return partial(stage.attempt, "POST", path, **body)


def _audited(stage, project):
    """The granted actions, oldest first."""
    entries = stage.call("GET", f"/audit?subject_id={project.change.id}")["items"]
    return [entry["action"] for entry in reversed(entries) if entry["status"] == "success"]


def _race_applies(stage, project):
    project.propose(approve=False)
    assert _together(stage, approve=_decision(stage, project, "approve"))
    assert _audited(stage, project).count("proposal.approved") == 1
    assert _together(stage, apply=project.request_apply) == ["apply"]
    assert project.verify()


def _race_apply_and_rejection(stage, project):
    project.propose()
    [winner] = _together(stage, apply=project.request_apply, reject=_decision(stage, project, "reject"))
    assert project.verify() == (winner == "apply")
    stage.tally[f"races of apply and reject won by {winner}"] += 1


def _race_decisions(stage, project):
    """A rejection may follow an approval that has not been acted on, but nothing follows a rejection."""
    project.propose(approve=False)
    decisions = {verb: _decision(stage, project, verb) for verb in ("approve", "reject")}
    assert _together(stage, **decisions).count("reject") == 1
    actions = _audited(stage, project)
    assert actions[-1] == "proposal.rejected" and actions.count("proposal.approved") <= 1
    assert project.request_apply().json()["error"]["code"] == "REJECTED"
    assert not project.verify()
