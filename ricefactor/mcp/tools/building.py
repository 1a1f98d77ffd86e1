"""The tools that start and follow a recipe build. Their docstrings are what a model reads."""

from pydantic import Field

from ricefactor.builds import actions, tasking
from ricefactor.builds.models import Build
from ricefactor.lib.dicts import present
from ricefactor.lib.errors import Invalid
from ricefactor.mcp.caller import Caller
from ricefactor.mcp.replies import Reply
from ricefactor.mcp.summaries import log_tail, summarize
from ricefactor.mcp.tool import MAX_WAIT, Arguments, Id, RepoName, Wait
from ricefactor.runs.models import Run


class StartArguments(Arguments):
    path: str = Field("", description="A recipe's folder, or a folder of recipes, inside the repository.")
    task: str = Field("", description="Instead of path: what another agent is to do, in words.")
    agent: str = Field("", description="The name of an agent that an admin has added.")
    repo: RepoName = ""
    force: bool = Field(False, description="Also build recipes that have not changed.")


class StatusArguments(Arguments):
    id: Id
    wait: Wait = MAX_WAIT


def build_start(caller: Caller, arguments: StartArguments) -> Reply:
    """Ask for a build of recipes: folders with requirements.md, design.md and components.json.

    Other agents write the tests and then the code, in a separate checkout, until its checks pass. The build
    waits for a person's approval, and ends as one Diff that needs an approval of its own.
    """
    repository = caller.repository(arguments.repo)
    if bool(arguments.path) == bool(arguments.task):
        raise Invalid("INVALID_REQUEST", "Give either path or task.")
    if arguments.task:
        return _progress(tasking.request_task(caller.user, repository, arguments.task, arguments.agent))
    return _progress(
        actions.request_build(
            caller.user, repository, arguments.path, force=arguments.force, agent=arguments.agent
        )
    )


def build_status(caller: Caller, arguments: StatusArguments) -> Reply:
    """Follow a build, waiting while it is queued or running.

    Returns each recipe's status, the end of the log and, once there is one, the id of the Diff as `artifact`.
    """
    return _progress(actions.await_build(actions.find_build(caller.user, arguments.id), arguments.wait))


def _progress(build: Build) -> Reply:
    failure = build.failure
    details = present(
        error=failure and {"code": failure[0], "message": failure[1]},
        recipes=[present(name=item.name, status=item.status, error=item.error) for item in build.reports],
        artifact=build.result_id,
        cost_usd=build.cost_usd or None,
        waiting_reason=build.waiting_reason or None,
        log_tail=build.run and log_tail(build.run),
    )
    return Reply({**summarize(build), **details}, failed=build.state == Run.Status.FAILURE)
