"""The interface for a kind of evidence, and the steps that all kinds share.

`ricefactor.rules` lists the kinds. The gate, pages, API, command line and MCP loop over that list.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from django.db import transaction
from django.db.models import OuterRef, QuerySet, Subquery
from pydantic import BaseModel

from ricefactor.accounts.models import User
from ricefactor.approvals import gate
from ricefactor.approvals.models import REVIEWABLE
from ricefactor.approvals.rulebook import rules
from ricefactor.artifacts.models import CHANGE_TYPES, Artifact
from ricefactor.artifacts.requirements import Attempt
from ricefactor.checks.finding import Finding, Section
from ricefactor.checks.models import NOT_NEEDED, RECHECK, Trial
from ricefactor.checks.schemas import TrialOut
from ricefactor.lib.errors import Refusal
from ricefactor.messaging import wakeups
from ricefactor.repos.clones import require_intact_clone
from ricefactor.runs.actions import enqueue
from ricefactor.runs.jobs import job
from ricefactor.runs.log import RunLog
from ricefactor.runs.models import GOES_LAST, Run

R = TypeVar("R", bound=Trial)


class Evidence(ABC, Generic[R]):
    """A kind of evidence. A subclass sets the attributes and writes the three abstract methods."""

    #: Names its list in the API, its anchor on the review page, and its template, `checks/<key>.html`.
    key: str
    #: What messages call one of them, such as "check".
    noun: str
    model: type[R]
    #: The kind of run that produces a result, and that run's title, with {} for the result's name.
    run_kind: str
    run_title: str
    schema: type[TrialOut] = TrialOut
    #: The schemas of the lists that the API gives beside its results, by key. `complete` fills them.
    further_lists: Mapping[str, type[BaseModel]] = {}
    #: Fields that `findings` does not read, and that the inbox therefore does not load.
    large_fields: Sequence[str] = ()
    shown_below_diff = False
    uses_serve_command = False
    #: How often it may run at one landing, in a folder whose files keep changing meanwhile.
    landing_rounds = 1
    worker_queue = "checks"
    #: Whether the checks queue it, as they start or end.
    follows_checks = False

    def __init__(self) -> None:
        job(self.run_kind, queue=self.worker_queue, on_failure=self.abandon)(self.execute)

    @abstractmethod
    def planned(self, artifact: Artifact) -> list[R]:
        """Return an unsaved result for each thing that should run on the change."""

    @abstractmethod
    def run(self, result: R, log: RunLog) -> None:
        """On a worker, fill in the result and pass it to `finish`."""

    @abstractmethod
    def findings(self, results: list[R]) -> Iterable[Finding]:
        """Return the lines that one change's results add to its verdict."""

    def findings_among(self, results: list[R], others: Sequence[Any]) -> Iterable[Finding]:
        """Return its lines, for a kind whose lines depend on the change's results of other kinds."""
        return self.findings(results)

    def run_before_landing(self, attempt: Attempt, tree: str) -> bool:
        """Run what has yet to pass on `tree`, and refuse if it fails. Return whether anything ran."""
        return False

    def sections(self, results: list[R]) -> Iterable[Section]:
        """Return its own lists behind the verdict, for `prove` and a pull request's comment."""
        return ()

    def tell_agent(self, results: list[R], reply: dict[str, Any]) -> None:
        """Add details to an MCP reply, whose `checks` already lists the results that the gate reads."""

    def complete(self, results: list[R], proof: dict[str, Any]) -> None:
        """Add details to the API's proof, which already has each kind's list."""

    def checks_were_replaced(self, artifact: Artifact) -> None:
        """React to a check that is to run again, or is gone. The caller holds the change's lock."""

    def check_has_ended(self, artifact: Artifact) -> None:
        """React to the end of a check's run. It may be called more than once for one run."""

    def arrange(self, results: list[R]) -> list[R]:
        """Prepare one change's stored results for showing."""
        return results

    def current(self, **filters: Any) -> QuerySet[R]:
        """Return the rows that no later run has replaced."""
        return self.model._default_manager.filter(current=True, **filters)

    def shown(self, **filters: Any) -> QuerySet[R]:
        """Return the current rows, each with its `recheck_status`. That takes no further query."""
        later = self.model._default_manager.filter(
            artifact=OuterRef("artifact"),
            artifact__status__in=REVIEWABLE,
            name=OuterRef("name"),
            pk__gt=OuterRef("pk"),
            current=False,
        )
        wanted = later.exclude(tree="").exclude(tree=OuterRef("tree")).order_by("-pk")
        rows = self.current(**filters).annotate(recheck_status=Subquery(wanted.values("status")[:1]))
        return cast("QuerySet[R]", rows)

    def stored(self, artifact: Artifact) -> list[R]:
        """Return the saved results of the change's current revision."""
        if artifact.replayed_at:
            return self.arrange(self._first_passes(artifact))
        rows = self.shown(artifact=artifact, digest__in=artifact.tried_digests())
        return self.arrange(list(rows.select_related("run")))

    def _first_passes(self, past: Artifact) -> list[R]:
        """Return a past revision's results: of each name, the first that passed, or else the last."""
        chosen: dict[str, R] = {}
        rows = self.model._default_manager.filter(artifact=past.pk, digest=past.digest)
        for row in rows.select_related("run").order_by("pk"):
            if row.name not in chosen or chosen[row.name].status != Trial.Status.PASSED:
                chosen[row.name] = row
        return list(chosen.values())

    def results(self, artifact: Artifact) -> list[R]:
        """Return the results to show. During review there is one for each planned item."""
        if artifact.status in REVIEWABLE:
            return self.match(artifact, self.planned(artifact))
        return self.stored(artifact)

    def gating(self, artifact: Artifact) -> list[R]:
        """Return the results that the gate reads."""
        return self.results(artifact)

    def match(self, artifact: Artifact, planned: list[R]) -> list[R]:
        """Replace each planned item by its stored result. During review, one that has none stays queued."""
        known = {each.identity: each for each in self.stored(artifact)} if planned else {}
        in_review = artifact.status in REVIEWABLE and artifact.type in CHANGE_TYPES
        return [known.get(each.identity, each) for each in planned if in_review or each.identity in known]

    def queue(self, actor: User | None, artifact: Artifact, name: str = "") -> None:
        """Queue all planned items, or the named one, in place of earlier results. Needs the change's lock."""
        for result in self.planned(artifact):
            if name in ("", result.name):
                self.retire(artifact, result.name)
                self.start(actor, result)
                wakeups.announce(artifact.pk)

    def start(self, actor: User | None, result: R) -> None:
        """Save a planned result, with the run that will fill it in. One that is not current is a recheck."""
        artifact, title = result.artifact, f"{self.run_title.format(result.name)}: {result.artifact}"
        reasons = {RECHECK: not result.current, GOES_LAST: artifact.revision.is_untrusted}
        result.run = enqueue(
            actor,
            self.run_kind,
            title,
            repository=artifact.repo,
            subject_id=artifact.pk,
            params={reason: True for reason, applies in reasons.items() if applies},
            is_background=result.is_advisory or any(reasons.values()),
        )
        result.save()

    def retire(self, artifact: Artifact, name: str) -> None:
        """Mark the results of this name as replaced, and cancel their runs and their rechecks."""
        rows = self.model._default_manager.filter(artifact=artifact, name=name)
        Run.objects.active().filter(kind=self.run_kind, pk__in=rows.values("run")).update(
            cancel_requested=True
        )
        rows.filter(current=True).update(current=False)

    def execute(self, run: Run, log: RunLog) -> None:
        """The job. It skips a result that an interrupted attempt completed, or that nobody needs any more."""
        rows = self.model._default_manager.filter(run=run)
        result = rows.select_related("artifact__repository", "artifact__current").get()
        if result.is_active and (not result.is_needed or (result.is_recheck and run.cancel_requested)):
            _finish_unneeded(result)
            log(result.output)
        elif not result.is_complete:
            rows.filter(status=Trial.Status.QUEUED).update(status=Trial.Status.RUNNING)
            wakeups.announce(result.artifact_id, wakeups.CHANGES)
            self.run(result, log)

    def abandon(self, run: Run) -> None:
        """Fail the result of a run that stopped without an outcome, so that nothing waits for it."""
        for result in self.model._default_manager.filter(run=run, status__in=Trial.ACTIVE):
            if run.error_code == "CANCELLED" and not result.is_needed:
                _finish_unneeded(result)
            else:
                result.status, result.error_code = Trial.Status.FAILED, run.error_code
                result.output = "\n".join(run.errors)
                finish(result)


@transaction.atomic
def finish(result: Trial, *fields: str) -> None:
    """Store a result's outcome and these further fields, and have the gate evaluate the change."""
    if result.status != Trial.Status.PASSED:
        require_intact_clone()
    result.artifact.lock()
    result.save(update_fields=["status", "output", "error_code", "tree", "sandboxed", *fields])
    if result.is_recheck and result.has_verdict and result.is_needed:
        _make_current(result)
    gate.reconsider(Artifact.objects.get(pk=result.artifact_id))  # Reloaded, as its flags may have changed.
    wakeups.announce(result.artifact_id, wakeups.CHANGES)


def _make_current(recheck: Trial) -> None:
    """Put a recheck in the place of the result that it repeats, unless a newer one has taken that place."""
    rows = kind_for(type(recheck)).current(artifact=recheck.artifact, name=recheck.name)
    earlier = rows.last()
    if earlier is None or earlier.pk > recheck.pk or earlier.identity != recheck.identity:
        return
    rows.update(current=False)
    recheck.current, recheck.required = True, earlier.required
    if recheck.status == Trial.Status.FAILED and recheck.fails_only_as(earlier):
        recheck.overridden_by, recheck.override_reason = earlier.overridden_by, earlier.override_reason
    recheck.save(update_fields=["current", "required", "overridden_by", "override_reason"])


def _finish_unneeded(result: Trial) -> None:
    status = result.artifact.status
    why = "a newer revision or run took its place" if status in REVIEWABLE else f"the proposal is {status}"
    result.status, result.error_code, result.output = Trial.Status.FAILED, NOT_NEEDED, f"Not run: {why}."
    finish(result)


def kinds() -> Sequence[Evidence[Any]]:
    """Return the kinds of evidence that `ricefactor.rules` lists."""
    return rules().evidence


def kind_for(model: type[R]) -> Evidence[R]:
    """Return the kind of evidence whose results are rows of this model."""
    return next(kind for kind in kinds() if kind.model is model)


def required_kinds(artifact: Artifact) -> list[Evidence[Any]]:
    """Return the kinds of evidence in which the change must pass something."""
    gating = (kind for kind in kinds() if not kind.model.is_advisory)
    return [kind for kind in gating if any(each.required for each in kind.planned(artifact))]


def queue_all(artifact: Artifact, actor: User | None) -> None:
    """Queue every kind of evidence for a change. The caller holds its lock, and asks the gate afterwards."""
    for kind in kinds() if artifact.type in CHANGE_TYPES else ():
        if not kind.follows_checks:
            kind.queue(actor, artifact)


def cancel_all(artifact: Artifact, actor: User | None) -> None:
    """Cancel the preparation and the evidence of a proposal that was rejected or withdrawn."""
    run_kinds = ["prepare", *(kind.run_kind for kind in kinds())]
    artifact.runs.active().filter(kind__in=run_kinds).update(cancel_requested=True)


def passes_on_what_lands(attempt: Attempt) -> None:
    """Refuse unless all required evidence passes on the very tree that would land."""
    top = attempt.changes[-1]
    for kind in required_kinds(top.artifact):
        for _ in range(kind.landing_rounds):
            tree = top.tree or attempt.codebase.fingerprint("")
            if not kind.run_before_landing(attempt, tree) or top.tree:
                break
            if attempt.codebase.fingerprint("") == tree:
                break
        else:
            raise Refusal("REPOSITORY_BUSY", f"The files changed while a {kind.noun} ran. Land it again.")
