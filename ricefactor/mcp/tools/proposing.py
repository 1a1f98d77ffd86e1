"""The tools that take a change from proposal to repository. Their docstrings are what a model reads."""

from typing import Any

from pydantic import Field, ValidationError

from executor.code import ExecutionMode, describe_problems
from ricefactor.approvals import actions as review, comments
from ricefactor.approvals.models import Status
from ricefactor.artifacts import actions
from ricefactor.artifacts.models import Artifact
from ricefactor.artifacts.running import awaits_commit, start_run
from ricefactor.artifacts.schemas import RevisionIn
from ricefactor.checks.actions import run_again
from ricefactor.lib.dicts import present
from ricefactor.lib.errors import Invalid
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.replies import Reply
from ricefactor.mcp.summaries import heading, summarize, summarize_run
from ricefactor.mcp.tool import MAX_WAIT, Arguments, Id, RepoName, Wait
from ricefactor.runs.actions import await_run
from ricefactor.runs.models import Run


class Contents(Arguments):
    """What is proposed."""

    title: str = Field("", description="One line for the reviewer; also the commit's subject.")
    patch: str | None = Field(None, description="A unified diff, with paths from the repository's root.")
    description: str | None = Field(None, description="Why, for the reviewer; also the commit's body.")
    branch: str = Field("", description="Where it is to land; leave it out for the usual branch.")
    model: str = Field("", description="Your model's id.")
    edits: list[dict[str, str | None]] | None = Field(
        None,
        description="Or [{path, old, new}]: old must occur once; empty old creates, null new deletes.",
    )
    patch_base64: str | None = Field(None, description="Instead of patch, for one that is not UTF-8.")
    artifact: dict[str, Any] | None = Field(
        None, description='Instead of patch, a plan: {artifact_type, artifact_version: "1.0", payload}.'
    )
    files: list[str] | None = Field(
        None, description="Globs; the patch is refused if it touches other files."
    )

    def submission(self) -> actions.Submission:
        """Refuses unless exactly one of the four forms is given. Models send the others empty."""
        forms = self.model_dump(
            include={"patch", "patch_base64", "artifact", "edits", "files", "description", "branch", "model"}
        )
        try:
            return RevisionIn(**present(**forms)).submission()
        except ValidationError as error:
            raise Invalid("INVALID_REQUEST", describe_problems(error)) from None


class ProposeArguments(Contents):
    repo: RepoName = ""


class ReviseArguments(Contents):
    id: Id


class IdArguments(Arguments):
    id: Id


class CommentArguments(Arguments):
    id: Id
    body: str
    path: str = Field("", description="With line: the file that you comment on.")
    line: int | None = Field(None, description="A line number in the proposed version of that file.")
    reply_to: int | None = Field(None, description="The id of the comment that you answer.")


class ApplyArguments(Arguments):
    id: Id
    commit: bool = Field(False, description="Also commit the touched files, and only those.")
    dry_run: bool = Field(False, description="Only check that it would succeed.")
    wait: Wait = MAX_WAIT


def propose(caller: Caller, arguments: ProposeArguments) -> Reply:
    """Propose a patch or a plan for review. Nothing changes until it is approved and lands.

    Do not make the edits in the repository yourself: the patch must apply to its files as they are now.
    Wrong line numbers and hunk counts are repaired, but context lines must match one place in the file.
    Create a file with `--- /dev/null`, delete one with `+++ /dev/null`.

    Plans (artifact_type: payload):
    - ScaffoldPlan: {files: [{path, description, kind: source|test|config|doc}]}
    - RefactorPlan: {goal, operations: [{type: rename_symbol, from: defining file, symbol: name or
      Class.name, to: new name} or {type: move_file, from, to}]}; updates every reference and import
    - BrowserPlan: {hosts: ["host:port"], steps: [{action, parameters}]}; actions as in browser_command
    - TestPlan: {tests: [{id, target, assertions}]}; ImplementationPlan: {target, steps, related_tests}

    Returns its id, its status and the url of the review page.
    """
    repository = caller.repository(arguments.repo)
    return _prepared(actions.submit(caller.user, repository, arguments.submission(), arguments.title))


def revise(caller: Caller, arguments: ReviseArguments) -> Reply:
    """Replace your patch or plan with a new revision, after comments, a failed check or an error.

    Send the whole change against the repository's files as they are now, not a diff against your previous
    revision. Earlier approvals are void, and checks run again. With only a title or description, just those
    change, which also needs a new approval. With only the id, a stale proposal is prepared again as it was.
    """
    artifact = actions.find_artifact(caller.user, arguments.id)
    if arguments.patch or arguments.patch_base64 or arguments.artifact or arguments.edits:
        actions.revise(caller.user, artifact, arguments.submission(), arguments.title)
    elif arguments.title or arguments.description:
        actions.describe(caller.user, artifact, arguments.title, arguments.description)
    else:
        actions.prepare_again(caller.user, artifact)
    return _prepared(artifact)


def withdraw(caller: Caller, arguments: IdArguments) -> Reply:
    """Take your patch or plan back, for good, say because it is no longer needed."""
    artifact = actions.find_artifact(caller.user, arguments.id)
    review.withdraw(caller.user, artifact)
    return _prepared(artifact)


def recheck(caller: Caller, arguments: IdArguments) -> Reply:
    """Run your proposal's checks again, on the branch as it is now."""
    artifact = actions.find_artifact(caller.user, arguments.id)
    run_again(caller.user, artifact)
    return _prepared(artifact)


def comment(caller: Caller, arguments: CommentArguments) -> Reply:
    """Write to a proposal's reviewers: explain it, answer a question, or say why you disagree."""
    proposal = review.find_proposal(caller.user, arguments.id)
    comments.comment(caller.user, proposal, **arguments.model_dump(exclude={"id"}))
    return Reply(summarize(proposal))


def apply(caller: Caller, arguments: ApplyArguments) -> Reply:
    """Land an approved change, exactly as it was approved, or run an approved BrowserPlan.

    A change lands whole or not at all, and anything that is not approved is refused. It is safe to call
    again: a run that has begun or succeeded is reported, not repeated.
    """
    artifact = actions.find_artifact(caller.user, arguments.id)
    mode = ExecutionMode.DRY_RUN if arguments.dry_run else ExecutionMode.APPLY
    earlier = _earlier_run(artifact, mode)
    if earlier and not earlier.is_active and arguments.commit and awaits_commit(artifact):
        earlier = None
    run = earlier or start_run(caller.user, artifact, mode, commit=arguments.commit)
    await_run(run, arguments.wait)
    artifact.refresh_from_db()
    steps = {
        Run.Status.SUCCESS.value: "",
        Run.Status.FAILURE.value: "It failed; see run.error. wait_for_decision shows where it now stands.",
    }
    step = steps.get(run.status, "It is still running. Call apply again to wait for its end.")
    document = present(**heading(artifact), run=summarize_run(run), next=step)
    return Reply(document, failed=run.status == Run.Status.FAILURE)


def _earlier_run(artifact: Artifact, mode: ExecutionMode) -> Run | None:
    runs = artifact.runs.filter(params__mode=mode.value, params__digest__in=artifact.digests())
    runs = runs.exclude(status=Run.Status.FAILURE) if artifact.status == Status.APPLIED else runs.active()
    return runs.order_by("created_at").last()


def _prepared(artifact: Artifact) -> Reply:
    artifact.refresh_from_db()
    return Reply(summarize(artifact), failed=artifact.status == Status.INVALID)
