"""The terms of a change: all that lands with it apart from its files. An approval covers these too."""

from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import Status
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact, Revision

#: Each term's value, under the words that name it to a reviewer.
Terms = dict[str, object]


def terms_of(artifact: Artifact, revision: Revision) -> Terms:
    """The terms that the artifact's author can change, as they are with this revision."""
    if artifact.is_followed:
        # The forge merges this commit, and its own reviews outlive an edit of the words.
        return {"the pull request's commit": revision.pushed, "the branch": artifact.branch}
    parent = revision.stacked_on.artifact if revision.stacked_on else None
    return {
        "the title": artifact.title,
        "the description": artifact.description,
        "the commit's authors": artifact.authors_of(revision),
        "the model": artifact.model_name,
        "the commits that it merges": revision.merge_parents,
        "the branch": artifact.branch,
        # Rebasing onto the branch after the parent has landed changes nothing.
        "what it is stacked on": parent.pk if parent and parent.status != Status.APPLIED else None,
    }


def end_approvals_if_changed(actor: User, artifact: Artifact, before: Terms, after: Terms) -> None:
    """End the locked artifact's approvals if a term differs. The words of a document land nowhere."""
    changed = [name for name in before if before[name] != after[name]]
    if changed and artifact.type in CHANGE_TYPES:
        gate.change_terms(artifact, actor, f"{actor} changed {' and '.join(changed)}.")
