"""API routes for checks and walkthroughs."""

from typing import Any

from django.http import FileResponse
from ninja import Router
from pydantic import ConfigDict, create_model

from executor.detection import Suggestion
from ricefactor.artifacts.actions import find_artifact
from ricefactor.artifacts.schemas import ArtifactOut, describe_artifact
from ricefactor.checks import actions, configuration, detecting, schemas, starting, walkthrough_tries
from ricefactor.checks.evidence import kinds
from ricefactor.checks.images import image_response, stored_image
from ricefactor.checks.project_files import fetch_and_follow
from ricefactor.checks.results import proof_of
from ricefactor.checks.schemas import RepositoryChecks
from ricefactor.lib.errors import NotFound
from ricefactor.repos.actions import find_repository
from ricefactor.runs.actions import await_run, find_run
from ricefactor.runs.schemas import RunOut
from ricefactor.web.api import MAX_WAIT, ApiRequest, Wait

router = Router(tags=["Checks"])
_lists: dict[str, Any] = {
    key: list[schema]  # type: ignore[valid-type]
    for kind in kinds()
    for key, schema in {kind.key: kind.schema, **kind.further_lists}.items()
}
Proof = create_model("Proof", __config__=ConfigDict(extra="allow"), digest=str, **_lists)


@router.get("/repos/{name}/checks", response=RepositoryChecks)
def list_checks(request: ApiRequest, name: str) -> RepositoryChecks:
    """The repository's checks, walkthroughs and environment."""
    fetch_and_follow(repository := find_repository(request.auth, name))
    return RepositoryChecks.of(repository)


@router.post("/repos/{name}/checks", response=RepositoryChecks)
def save_check(request: ApiRequest, name: str, body: schemas.CheckDefinition) -> RepositoryChecks:
    """Add a check, or change the one of that name. Admins only."""
    repository = find_repository(request.auth, name)
    # A program that knows nothing of reports does not switch them off.
    kept = {"junit", "coverage", "select", "fault_budget"} - body.model_fields_set
    values = {key: value for key, value in body if key not in kept}  # A dump would leave out empty ones.
    configuration.save_check(request.auth, repository, **values)
    return RepositoryChecks.of(repository)


@router.delete("/repos/{name}/checks/{check}", response=RepositoryChecks)
def remove_check(request: ApiRequest, name: str, check: str) -> RepositoryChecks:
    """Admins only."""
    repository = find_repository(request.auth, name)
    configuration.remove_check(request.auth, repository, check)
    return RepositoryChecks.of(repository)


@router.post("/repos/{name}/checks/{check}/try", response=RunOut)
def try_check(request: ApiRequest, name: str, check: str) -> RunOut:
    """Run a check, or else the walkthrough of that name, on the repository as it is. Admins only."""
    return RunOut.of(starting.request_try(request.auth, find_repository(request.auth, name), check))


@router.post("/repos/{name}/walkthroughs/{walkthrough}/try", response=RunOut)
def try_walkthrough(request: ApiRequest, name: str, walkthrough: str) -> RunOut:
    """Walk through the app as it is. The run's `result.steps` name the screenshots. Admins only."""
    repository = find_repository(request.auth, name)
    return RunOut.of(starting.request_try(request.auth, repository, walkthrough, walkthrough=True))


@router.get("/runs/{id}/images/{image}")
def get_tried_image(request: ApiRequest, id: str, image: str) -> FileResponse:
    """A screenshot that the try of a walkthrough names."""
    return stored_image(walkthrough_tries.image_path(find_run(request.auth, id), image), image)


@router.post("/repos/{name}/detection", response=RunOut)
def detect_checks(request: ApiRequest, name: str) -> RunOut:
    """Try the repository's project file, or else the guesses at how it is tested. Admins only."""
    return RunOut.of(detecting.request_detection(request.auth, find_repository(request.auth, name)))


@router.get("/repos/{name}/detection", response=RunOut)
def get_detection(request: ApiRequest, name: str, wait: Wait) -> RunOut:
    """The latest run that tried the repository's tests. Its `result` says what was seen."""
    if (run := detecting.latest_run(find_repository(request.auth, name))) is None:
        raise NotFound("The tests of this repository have not been tried.")
    return RunOut.of(await_run(run, min(wait, MAX_WAIT)))


@router.post("/repos/{name}/detection/adopt", response=RepositoryChecks)
def adopt_checks(request: ApiRequest, name: str, body: schemas.AdoptionIn) -> RepositoryChecks:
    """Make the checks that were seen to work the repository's own, with their set-up. Admins only."""
    repository = find_repository(request.auth, name)
    detecting.adopt(request.auth, repository, body.run, replace=body.replace)
    return RepositoryChecks.of(repository)


@router.post("/repos/{name}/detection/propose", response=ArtifactOut)
def propose_project_file(request: ApiRequest, name: str, body: schemas.DetectionIn) -> ArtifactOut:
    """Propose the checks that were seen to work as the project file. Admins only."""
    return describe_artifact(detecting.propose(request.auth, find_repository(request.auth, name), body.run))


@router.get("/repos/{name}/suggestions", response=list[Suggestion])
def suggest_checks(request: ApiRequest, name: str) -> list[Suggestion]:
    """Checks, and with no `name` a set-up command, that the repository's own files call for."""
    return starting.suggestions_for(find_repository(request.auth, name))


@router.post("/repos/{name}/environment", response=RepositoryChecks)
def save_environment(request: ApiRequest, name: str, body: schemas.EnvironmentSettings) -> RepositoryChecks:
    """Change how the repository's code is set up, served and confined. Admins only."""
    repository = find_repository(request.auth, name)
    configuration.save_environment(request.auth, repository, **body.model_dump(exclude_unset=True))
    return RepositoryChecks.of(repository)


@router.post("/repos/{name}/walkthroughs", response=RepositoryChecks)
def save_walkthrough(request: ApiRequest, name: str, body: schemas.WalkthroughDefinition) -> RepositoryChecks:
    """Add a BrowserPlan to run before and after each change, or change the one of that name. Admins only."""
    repository = find_repository(request.auth, name)
    configuration.save_walkthrough(request.auth, repository, **body.model_dump(exclude_unset=True))
    return RepositoryChecks.of(repository)


@router.delete("/repos/{name}/walkthroughs/{walkthrough}", response=RepositoryChecks)
def remove_walkthrough(request: ApiRequest, name: str, walkthrough: str) -> RepositoryChecks:
    """Admins only."""
    repository = find_repository(request.auth, name)
    configuration.remove_walkthrough(request.auth, repository, walkthrough)
    return RepositoryChecks.of(repository)


@router.get("/artifacts/{id}/checks", response=Proof)
def get_proof(request: ApiRequest, id: str, wait: Wait) -> dict[str, Any]:
    """What the checks and walkthroughs showed about the current digest. With `wait`, once all is in."""
    return proof_of(find_artifact(request.auth, id), min(wait, MAX_WAIT))


@router.post("/artifacts/{id}/checks/rerun", response=Proof)
def run_checks_again(request: ApiRequest, id: str) -> dict[str, Any]:
    """Try it again on the repository as it is now. For its author and for reviewers."""
    artifact = find_artifact(request.auth, id)
    actions.run_again(request.auth, artifact)
    return proof_of(artifact)


@router.post("/artifacts/{id}/checks/override", response=Proof)
def override_check(request: ApiRequest, id: str, body: schemas.OverrideIn) -> dict[str, Any]:
    """Let this digest be approved although a required check failed. Admins only; the reason is audited."""
    artifact = find_artifact(request.auth, id)
    actions.override(request.auth, artifact, body.digest, body.name, body.reason)
    return proof_of(artifact)


@router.post("/artifacts/{id}/checks/allow", response=Proof)
def allow_checks(request: ApiRequest, id: str, body: schemas.ConsentIn) -> dict[str, Any]:
    """Let this digest run with no sandbox, or run its own set-up with the network. Not for agents."""
    artifact = find_artifact(request.auth, id)
    actions.allow(request.auth, artifact, body.digest, body.kind)
    return proof_of(artifact)


@router.get("/artifacts/{id}/comparisons/{int:comparison}/{image}")
def get_comparison_image(request: ApiRequest, id: str, comparison: int, image: str) -> FileResponse:
    """A screenshot that a comparison's report names."""
    return image_response(find_artifact(request.auth, id), comparison, image)
