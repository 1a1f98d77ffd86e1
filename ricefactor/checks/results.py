"""What the checks have said about a proposal, and what that holds up. Nothing here changes anything."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from ricefactor.approvals.models import REVIEWABLE, Proposal
from ricefactor.approvals.standing import Blocks, CheckSummary, Standing, Unmet
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.checks.models import (
    NO_SANDBOX as NO_SANDBOX,
    Check,
    CheckResult,
    Comparison,
    Consent,
    Environment,
    not_run_reason,
)


def _stored(artifact: Artifact) -> list[CheckResult]:
    current = artifact.check_results.filter(digest__in=artifact.tried_digests(), current=True)
    results = list(current.select_related("run"))
    pool_coverage(results)
    return results


def pool_coverage(results: Sequence[CheckResult]) -> None:
    """Drop from each result, in memory, the lines that another check ran and the files that it measured."""
    ran: dict[str, set[int]] = {}
    for result in results:
        for path, numbers in (result.covered or {}).items():
            ran.setdefault(path, set()).update(numbers)
    # A result that was stored without `covered` tells only which lines it missed.
    for result, other in permutations(results, 2):
        for path, numbers in (result.uncovered or {}).items() if result.covered is None else ():
            ran.setdefault(path, set()).update(set((other.uncovered or {}).get(path, ())) - set(numbers))
    for result in results:
        if result.uncovered:
            left = {
                path: sorted(set(lines) - ran.get(path, set())) for path, lines in result.uncovered.items()
            }
            result.uncovered = {path: lines for path, lines in left.items() if lines}
        result.unmeasured = [path for path in result.unmeasured if path not in ran]


def results_of(artifact: Artifact) -> list[CheckResult]:
    """A result for each check on the current digest. While it is under review, one not yet run is queued."""
    if artifact.type not in CHANGE_TYPES:
        return []
    if artifact.status not in REVIEWABLE:
        return _stored(artifact)
    checks = list(artifact.repo.checks.all())
    known = {(result.name, result.command): result for result in _stored(artifact)} if checks else {}
    return [known.get((check.name, check.command)) or new_result(artifact, check) for check in checks]


def new_result(artifact: Artifact, check: Check) -> CheckResult:
    """An unsaved, queued result."""
    return CheckResult(
        artifact=artifact,
        digest=artifact.digest,
        name=check.name,
        command=check.command,
        required=check.required,
    )


def comparisons_of(artifact: Artifact) -> list[Comparison]:
    """The walkthroughs' outcomes on the current digest."""
    current = artifact.comparisons.filter(digest__in=artifact.tried_digests(), current=True)
    return list(current.order_by("name"))


def required_comparisons(artifact: Artifact) -> list[Comparison]:
    """The outcome of each required walkthrough. While it is under review, one not yet run is queued."""
    names = list(artifact.repo.walkthroughs.filter(required=True).values_list("name", flat=True))
    known = {each.name: each for each in comparisons_of(artifact)} if names else {}
    waits = artifact.type in CHANGE_TYPES and artifact.status in REVIEWABLE
    return [
        known.get(name) or Comparison(name=name, required=True) for name in names if waits or name in known
    ]


def consents_of(artifact: Artifact) -> set[str]:
    """The kinds of `Consent` that the current digest has."""
    return set(
        Consent.objects.filter(artifact=artifact, digest__in=artifact.tried_digests()).values_list(
            "kind", flat=True
        )
    )


def _manifests(artifact: Artifact) -> list[str]:
    setup = Environment.of(artifact.repo).setup
    return setup.inputs_among(artifact.touched_paths()) if setup else []


def manifests_were_allowed(artifact: Artifact) -> bool:
    """Whether a reviewer let an earlier revision install, and its manifests have not changed since."""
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
    """The changed files that its set-up depends on, while it is still tried with the set-up from before."""
    manifests = _manifests(artifact)
    fresh = manifests and (Consent.Kind.SETUP in consents_of(artifact) or manifests_were_allowed(artifact))
    outdated = [path for result in _stored(artifact) for path in result.outdated]
    outdated += [path for comparison in comparisons_of(artifact) for path in comparison.findings.outdated]
    return list(dict.fromkeys([*([] if fresh else manifests), *outdated]))


def summarize(proposal: Proposal) -> list[CheckSummary]:
    """The checks and required walkthroughs of any proposal, for the gate and the API."""
    if not isinstance(proposal, Artifact):
        return []
    return [
        *(_summary(each.name, each, each.fails_on_base) for each in results_of(proposal)),
        *(_summary(each.label, each, False) for each in required_comparisons(proposal)),
    ]


def _summary(name: str, trial: CheckResult | Comparison, fails_on_base: bool) -> CheckSummary:
    return CheckSummary(
        name,
        str(trial.status),
        trial.output or (trial.run.waiting_reason if trial.status == "queued" and trial.run else ""),
        trial.required,
        fails_on_base,
        trial.error_code,
        overridden=trial.overridden_by_id is not None,
        caution=trial.caution if trial.status == "passed" else "",
        is_proving=isinstance(trial, CheckResult) and trial.is_proving,
        outcome=trial.outcome,
    )


def checks_must_pass(standing: Standing) -> Iterator[Unmet]:
    """A required check holds up approval until it passes. Any other only rules out auto-approval."""
    for check in standing.checks:
        name = f"“{check.name}”"
        if check.status in CheckResult.ACTIVE:
            level = Blocks.COMPLETION if check.required else Blocks.AUTO_APPROVAL
            yield Unmet("CHECK_PENDING", f"The check {name} has not finished. {check.output}".strip(), level)
        elif check.status == CheckResult.Status.PASSED:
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
