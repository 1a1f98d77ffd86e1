"""What the challenger is told that a change should do: the task, the issue or the description."""

from collections.abc import Callable

from django.conf import settings

from ricefactor.approvals.models import Decision
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.models import Artifact
from ricefactor.builds.models import Build
from ricefactor.lib.errors import Refusal


def request_of_task(build: Build) -> str:
    """Return a task with its issues, and what people have added. Nothing in it is its agent's."""
    said = [*build.comments.exclude(author__role="agent").values_list("created_at", "body")]
    if build.result:  # A reviewer may have asked for something other than the task's first words.
        sent_back = build.result.decisions.filter(
            verdict=Decision.Verdict.REQUEST_CHANGES, is_dismissed=False
        )
        said += sent_back.exclude(reason="").values_list("created_at", "reason")
    later = [f"Added later: {text}" for _, text in sorted(said)]
    return "\n\n".join(filter(None, [build.task, build.issue_text, *later]))


def request_of(artifact: Artifact, warn: Callable[[str], None]) -> str:
    """Return the request behind a proposal. Call it on a worker, since it may read issues on the forge."""
    build = artifact.builds.order_by("created_at").last()
    if build and build.task:
        return request_of_task(build)
    if settings.RICEFACTOR_PROVEN_CHECKOUT:  # A proof's title only names the checkout.
        return artifact.description
    words = f"{artifact.title}\n\n{artifact.description}".strip()
    recipes = [text for files in (build.documents if build else {}).values() for text in files.values()]
    return "\n\n".join(filter(None, [words, *recipes, _named_issues(artifact, words, warn)]))


def _named_issues(artifact: Artifact, words: str, warn: Callable[[str], None]) -> str:
    """Read the issues that a description names, in the same way as those that a task names."""
    as_task = Build(repository=artifact.repo, task=words, created_at=artifact.revision.created_at)
    try:
        return rules().read_issues(as_task, warn)
    except Refusal:
        warn("The forge could not be reached, so the challenger does not get the issues that are named.")
        return ""
