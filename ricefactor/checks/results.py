"""Reading a proposal's evidence, and what it means for approval. Nothing here changes anything."""

import math
from collections.abc import Iterator
from typing import Any

from executor.checks import SetupFailedError
from ricefactor.approvals.models import REVIEWABLE, Proposal, Status
from ricefactor.approvals.standing import Blocks, CheckSummary, Standing, Unmet
from ricefactor.artifacts.models import Artifact
from ricefactor.checks.evidence import Evidence, kind_for, kinds
from ricefactor.checks.models import (
    NEEDS_CONSENT,
    NO_SANDBOX,
    CheckResult,
    Comparison,
    Consent,
    Environment,
    Trial,
    not_run_reason,
)
from ricefactor.messaging import wakeups
from ricefactor.spending.holding import is_held


def gather(artifact: Artifact) -> dict[Evidence[Any], list[Any]]:
    """Return the results of the change's current revision, by kind of evidence."""
    return {kind: kind.results(artifact) for kind in kinds()}


def gating_results(proposal: Proposal) -> list[Trial]:
    """Return the results that the gate reads. Only a change has any."""
    if not isinstance(proposal, Artifact):
        return []
    return [result for kind in kinds() for result in kind.gating(proposal)]


def summarize(proposal: Proposal) -> list[CheckSummary]:
    """Return the gating results in the form that the gate and the API use."""
    return [result.summary() for result in gating_results(proposal)]


def proof_of(artifact: Artifact, wait: float = 0) -> dict[str, Any]:
    """Return all results as the API gives them, waiting up to `wait` seconds for those still to come.

    A wait with no time limit leaves out what waits for a budget, which can take weeks.
    """

    def has_ended(result: Trial) -> bool:
        return result.is_complete or (wait == math.inf and is_held(result.run))

    def is_complete() -> bool:
        artifact.refresh_from_db()
        done = all(has_ended(each) for results in gather(artifact).values() for each in results)
        return done if artifact.status in REVIEWABLE else artifact.status != Status.PREPARING

    if wait:
        wakeups.wait_until(artifact.pk, is_complete, wait)
    artifact.refresh_from_db()
    gathered = gather(artifact)
    lists = {kind.key: list(map(kind.schema.model_validate, rows)) for kind, rows in gathered.items()}
    for kind, rows in gathered.items():
        kind.complete(rows, lists)
    return {"digest": artifact.review_digest, **lists}


def results_of(artifact: Artifact) -> list[CheckResult]:
    """Return the results of the repository's checks on a change."""
    return kind_for(CheckResult).results(artifact)


def comparisons_of(artifact: Artifact) -> list[Comparison]:
    """Return the results of the repository's walkthroughs on a change."""
    return kind_for(Comparison).results(artifact)


def consents_of(artifact: Artifact) -> set[str]:
    """The kinds of `Consent` that the current digest has. A stranger's new commit inherits no network."""
    given = Consent.objects.filter(artifact=artifact, digest__in=artifact.tried_digests())
    withheld = {Consent.Kind.SETUP.value} if artifact.revision.is_untrusted else set()
    return set(given.values_list("kind", flat=True)) - withheld


def _manifests(artifact: Artifact) -> list[str]:
    setup = Environment.of(artifact.repo, artifact.branch).setup
    return setup.inputs_among(artifact.touched_paths()) if setup else []


def manifests_were_allowed(artifact: Artifact) -> bool:
    """Whether a reviewer let an earlier revision install, and its manifests have not changed since."""
    if artifact.revision.is_untrusted:
        return False
    allowed = artifact.consents.filter(kind=Consent.Kind.SETUP).values("digest")
    read = [each.change for each in artifact.revisions.filter(digest__in=allowed)]
    manifests, now = _manifests(artifact) if read else [], artifact.revision.change
    return bool(manifests and now) and any(
        then
        and now
        and all(path in then.after and then.after[path] == now.after.get(path) for path in manifests)
        for then in read
    )


def stale_dependencies(artifact: Artifact) -> list[str]:
    """Return the changed files that the set-up depends on, unless they were installed for this change."""
    manifests = _manifests(artifact)
    fresh = manifests and (Consent.Kind.SETUP in consents_of(artifact) or manifests_were_allowed(artifact))
    results, comparisons = kind_for(CheckResult).stored(artifact), comparisons_of(artifact)
    may_install = manifests and not fresh and not artifact.revision.is_untrusted
    if may_install and Environment.of(artifact.repo, artifact.branch).registries:
        fresh = all(each.error_code != SetupFailedError.code for each in (*results, *comparisons))
    outdated = [path for result in results for path in result.outdated]
    outdated += [path for comparison in comparisons for path in comparison.findings.outdated]
    return list(dict.fromkeys([*([] if fresh else manifests), *outdated]))


def awaits_vouching(artifact: Artifact) -> bool:
    """Return whether the change's evidence does without something that consent to its set-up would give."""
    if Consent.Kind.SETUP in consents_of(artifact):
        return False
    codes = {each.error_code for results in gather(artifact).values() for each in results}
    return NEEDS_CONSENT in codes or bool(stale_dependencies(artifact))


def checks_must_pass(standing: Standing) -> Iterator[Unmet]:
    """A required result holds up approval until it passes. Any other only rules out auto-approval."""
    for check in standing.checks:
        name = f"“{check.name}”"
        if check.status in Trial.ACTIVE:
            level = Blocks.COMPLETION if check.required else Blocks.AUTO_APPROVAL
            yield Unmet("CHECK_PENDING", f"The check {name} has not finished. {check.output}".strip(), level)
        elif check.status == Trial.Status.PASSED:
            if check.caution:
                yield Unmet("CHECK_NOT_CLEAN", f"The check {name} {check.caution}.", Blocks.AUTO_APPROVAL)
        elif check.overridden or not check.required:
            ended = {"overridden": "was overridden", "not_run": "did not run"}.get(check.outcome, "failed")
            message = f"The check {name} {ended}, so a person must approve."
            yield Unmet("CHECK_FAILED", message, Blocks.AUTO_APPROVAL)
        elif check.error_code == NO_SANDBOX:
            message = f"The required check {name} has no sandbox to run in."
            yield Unmet("CHECK_FAILED", f"{message} A reviewer can let it run without one.", Blocks.APPROVAL)
        elif check.outcome == "not_run":
            message = f"The required check {name} did not run: {not_run_reason(check.error_code)}."
            advice = "Run it again, or have an admin override it."
            yield Unmet("CHECK_FAILED", f"{message} {advice}", Blocks.APPROVAL)
        else:
            also = ", as it does without this change" if check.fails_on_base else ""
            advice = "Revise the change, or have an admin override it."
            yield Unmet("CHECK_FAILED", f"The required check {name} failed{also}. {advice}", Blocks.APPROVAL)
