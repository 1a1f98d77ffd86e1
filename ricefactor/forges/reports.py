"""What a pull request should show on the forge now: our two statuses and our comment."""

from dataclasses import dataclass, replace
from functools import cached_property

from executor.code import ConflictError, LimitExceededError
from executor.forges import APPROVAL_STATUS, PROOF_STATUS, CommitStatus
from executor.text import name_some
from ricefactor.approvals.models import REVIEWABLE, Status
from ricefactor.artifacts.commits import Stacks
from ricefactor.artifacts.models import Artifact
from ricefactor.checks import detecting, rechecks
from ricefactor.checks.finding import Finding
from ricefactor.checks.models import CheckResult, Comparison, Trial
from ricefactor.checks.summary import Summary, summary_of
from ricefactor.forges.comment import comment_body
from ricefactor.forges.models import Request
from ricefactor.forges.statuses import State, approval_status, deciding, proof_status, status
from ricefactor.forges.vouching import needs_vouching, vouching_comment
from ricefactor.lib.home import site_url

#: The latest merge of each change, by its id: what the merge depended on, its tree, and any problem.
_merges: dict[object, tuple[object, str, str]] = {}
_MOST_MERGES = 10_000
TARGET_MOVED = "The target branch has moved, so the checks run again"
_FOREIGN_COMMIT = "someone else pushed this commit to Rice Factor's branch."


@dataclass(frozen=True)
class Report:
    """Our word on one pull request's head."""

    request: Request
    proof: CommitStatus
    approval: CommitStatus
    summary: Summary
    #: The merge with the target branch that the proof must be about, if there is one.
    tree: str = ""
    #: The head has not been read yet, so the report does not depend on where the target branch is.
    is_unread: bool = False

    @cached_property
    def comment(self) -> str:
        """The text of the comment."""
        return comment_body(self.summary, self.request.head, self.proof.url)

    def request_rechecks(self) -> None:
        """Have the checks run again that have not seen the merge."""
        if self.tree and self.request.artifact:
            rechecks.request_rechecks(self.request.artifact, deciding(self.summary.results), self.tree)


def report_on(request: Request, branches: dict[str, str]) -> Report | None:
    """Work out the report from our rows and each branch's commit. None if the change has landed."""
    artifact = request.artifact
    if artifact and artifact.status == Status.APPLIED:
        return None
    if artifact is None or not (request.is_ours or _has_read(request, artifact)):
        return unread(request)
    if artifact.status in (Status.REJECTED, Status.WITHDRAWN):
        return _without_results(request, "failure", f"It was {artifact.status} in Rice Factor")
    if request.is_ours and not request.is_current:
        if request.revision_of(request.head) is None:
            return _without_results(request, "failure", "Not checked", _FOREIGN_COMMIT)
        return _without_results(request, "pending", "The proposal has changed since this commit was pushed")
    if artifact.status == Status.PREPARING:
        return unread(request)
    if artifact.status not in REVIEWABLE:
        reason = artifact.stale_reason if artifact.status == Status.STALE else artifact.revision.error_message
        return _without_results(request, "failure", "Not checked", reason)
    tree, problem = _merge(artifact, branches.get(request.target, ""), _stack(artifact))
    if problem:
        return _without_results(request, "failure", "Not checked", problem)
    return _with_results(request, artifact, tree)


def unread(request: Request) -> Report:
    """Return the report on a request whose latest change we have yet to read."""
    report = _without_results(request, "pending", "Reading this commit", request.unreadable)
    return replace(report, is_unread=True)


def _has_read(request: Request, artifact: Artifact) -> bool:
    """Whether the current revision is for a followed request as it is now. It may hold only a refusal."""
    is_open = (artifact.pull_request or {}).get("state") == "open"
    return is_open and (artifact.revision.pushed, artifact.branch) == (request.head, request.target)


def _url(request: Request) -> str:
    return site_url(request.artifact.get_absolute_url()) if request.artifact else ""


def _without_results(request: Request, state: State, headline: str, reason: str = "") -> Report:
    """Return a report in which both statuses say the same. `headline` is our own text."""
    words, url = f"{headline}: {reason}" if reason else headline, _url(request)
    findings = [Finding("failed", "Why", reason)] if reason else []
    summary = Summary("running" if state == "pending" else "failed", headline, findings, [])
    return Report(
        request, status(PROOF_STATUS, state, words, url), status(APPROVAL_STATUS, state, words, url), summary
    )


def _with_results(request: Request, artifact: Artifact, tree: str) -> Report:
    summary, url = summary_of(artifact), _url(request)
    proof = proof_status(summary, url)
    if not deciding(summary.results) and artifact.repo.runs.active().filter(kind=detecting.KIND).exists():
        proof = status(PROOF_STATUS, "pending", "Looking for this repository's checks", url)
        summary = replace(summary, outcome="running", headline=proof.description)
    elif not deciding(summary.results):
        advice = Finding("warning", "No checks", "Add a check on the repository's page in Rice Factor.")
        summary = replace(summary, findings=[*summary.findings, advice])
    elif old := rechecks.outdated(deciding(summary.results), tree):
        summary = _awaiting_rechecks(summary, old, tree)
        if summary.outcome == "running":
            proof = status(PROOF_STATUS, "pending", summary.headline, url)
        else:
            proof = status(PROOF_STATUS, "failure", f"{summary.headline}: {summary.findings[0].detail}", url)
    elif proof.state == "success" and (paths := _not_installed(deciding(summary.results))):
        headline = "Checked only with the old dependencies"
        summary = replace(summary, outcome="not_run", headline=headline)
        why = f"{summary.headline}. A reviewer must let it install {name_some(paths)}"
        proof = status(PROOF_STATUS, "failure", why, url)
    if needs_vouching(request):
        how = "To let its set-up run, someone with write access approves this commit, or comments"
        advice = Finding("warning", how, vouching_comment(request.head))
        summary = replace(summary, findings=[*summary.findings, advice])
        if proof.state == "failure":
            proof = status(PROOF_STATUS, "failure", f"Nobody has vouched for it. {proof.description}", url)
    return Report(request, proof, approval_status(artifact, url), summary, tree)


def _not_installed(results: list[Trial]) -> list[str]:
    """Return the changed files, such as manifests, that the set-up of these results did not see."""
    paths = [path for each in results if isinstance(each, CheckResult) for path in each.outdated]
    paths += [path for each in results if isinstance(each, Comparison) for path in each.findings.outdated]
    return list(dict.fromkeys(paths))


def _awaiting_rechecks(summary: Summary, old: list[Trial], tree: str) -> Summary:
    """Rewrite the summary of results that are about an earlier merge, so that it shows no pass."""
    kept = [each for each in summary.findings if each.status != "passed"]
    attempts = filter(None, map(rechecks.recheck_of, old))
    if stopped := [each for each in attempts if each.tree == tree and each.why_not_run]:
        why = f"{stopped[0].label} did not run again, as {stopped[0].why_not_run}"
        findings = [Finding("failed", "Run the checks again on the review page", why), *kept]
        return replace(summary, outcome="failed", headline="The merge was not checked", findings=findings)
    label = "The results below are from before it moved. Still to run:"
    findings = [Finding("running", label, name_some([each.label for each in old])), *kept]
    return replace(summary, outcome="running", headline=TARGET_MOVED, findings=findings)


def _stack(artifact: Artifact) -> tuple[object, ...]:
    """Return all that the change's merge depends on, apart from the branch."""
    parent = artifact.parent
    below = (parent.status, *_stack(parent)) if parent else ()
    return (artifact.revision.pk, artifact.revision.head, *below)


def _merge(artifact: Artifact, tip: str, stack: tuple[object, ...]) -> tuple[str, str]:
    """Return the tree of the change's merge with `tip`, or else why there is none."""
    if not tip:
        return "", f"The remote no longer has the branch {artifact.branch}."
    known = _merges.get(artifact.pk)
    if known is None or known[0] != (tip, stack):
        if len(_merges) >= _MOST_MERGES:
            _merges.clear()
        known = _merges[artifact.pk] = ((tip, stack), *_merge_now(artifact, tip))
    return known[1:]


def _merge_now(artifact: Artifact, tip: str) -> tuple[str, str]:
    try:
        with artifact.repo.remote().discarding_objects() as remote:
            merged = Stacks(remote, tip).merge(artifact)
    except (ConflictError, LimitExceededError) as error:
        return "", str(error)
    if artifact.revision.files and not (merged.change.files or merged.parents):
        return "", f"{artifact.branch} already holds this change."
    return merged.tree, ""
