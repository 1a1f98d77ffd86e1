"""API routes for the challenger. `GET /artifacts/{id}/checks` lists its findings."""

from typing import Any

from ninja import Router

from ricefactor.artifacts.actions import find_artifact
from ricefactor.challenges import actions
from ricefactor.challenges.schemas import DigestIn, DismissalIn
from ricefactor.checks.api import Proof
from ricefactor.checks.results import proof_of
from ricefactor.web.api import ApiRequest

router = Router(tags=["Challenger"])


@router.post("/artifacts/{id}/challenge", response=Proof)
def ask_challenger(request: ApiRequest, id: str, body: DigestIn) -> dict[str, Any]:
    """Have the challenger try this digest, again or on a stranger's pull request. Not for agents."""
    artifact = find_artifact(request.auth, id)
    actions.ask(request.auth, artifact, body.digest)
    return proof_of(artifact)


@router.post("/artifacts/{id}/findings/{int:finding}/dismiss", response=Proof)
def dismiss_finding(request: ApiRequest, id: str, finding: int, body: DismissalIn) -> dict[str, Any]:
    """Close a finding that does not matter. Not for agents; the reason is audited."""
    artifact = find_artifact(request.auth, id)
    actions.dismiss(request.auth, artifact, body.digest, finding, body.reason)
    return proof_of(artifact)


@router.post("/artifacts/{id}/findings/{int:finding}/add-test", response=Proof)
def add_test_of_finding(request: ApiRequest, id: str, finding: int, body: DigestIn) -> dict[str, Any]:
    """Add a finding's test to the change, as a new revision. Not for agents."""
    artifact = find_artifact(request.auth, id)
    actions.add_test(request.auth, artifact, body.digest, finding)
    return proof_of(artifact)
