"""Making agents' runs wait while a budget is used up, and letting them go on.

Such a run is queued in `BUDGET_QUEUE`, which no worker serves. A run that has started is never held.
"""

from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Q

from ricefactor.accounts.models import User
from ricefactor.approvals import turns
from ricefactor.approvals.models import FINAL, Proposal
from ricefactor.messaging import wakeups
from ricefactor.repos.models import Repository
from ricefactor.runs.actions import enqueue
from ricefactor.runs.dispatch import dispatch, has_worker, is_inline
from ricefactor.runs.jobs import job_for
from ricefactor.runs.models import Run, RunQuerySet
from ricefactor.spending.budgets import BUDGET_QUEUE, why_wait

#: A key of `Run.params`, which marks a run that calls a model: the id of the user whose budget it uses.
SPENDS_FOR = "spends_for"


def enqueue_within_budget(
    actor: User | None, kind: str, title: str, *, proposal: Proposal, person: User, **options: Any
) -> Run:
    """Queue a run that calls a model. It waits while the repository's or the person's budget is used up."""
    assert proposal.repository is not None
    if reason := why_wait(proposal.repository, person):
        options["held_in"] = BUDGET_QUEUE
    about: dict[str, Any] = {"repository": proposal.repository, "subject_id": proposal.pk}
    run = enqueue(actor, kind, title, params={SPENDS_FOR: person.pk}, **about, **options)
    if reason:
        run.result = {"waiting_reason": reason}
        run.save(update_fields=["result"])
    return run


def held_runs() -> RunQuerySet:
    """Return the runs that wait for a budget."""
    return Run.objects.filter(status=Run.Status.QUEUED, queue=BUDGET_QUEUE, cancel_requested=False)


def is_held(run: Run | None) -> bool:
    """Return whether the run waits for a budget."""
    return run is not None and run.status == Run.Status.QUEUED and run.queue == BUDGET_QUEUE


def hold_queued_runs(repository: Repository, person: User) -> None:
    """After a charge, hold the runs that were waiting for a worker, if it has used up their budget."""
    concerned = Q(repository=repository) | Q(**{f"params__{SPENDS_FOR}": person.pk})
    _review(_unstarted().filter(concerned).exclude(queue=BUDGET_QUEUE))


def review_holds() -> None:
    """Hold or release each run that has yet to start, as the budgets stand now."""
    _review(_unstarted())


def _unstarted() -> RunQuerySet:
    return Run.objects.filter(status=Run.Status.QUEUED, attempts=0, params__has_key=SPENDS_FOR)


def _review(runs: RunQuerySet) -> None:
    for run in runs.select_related("repository").order_by("created_at"):
        assert run.repository is not None
        if run.cancel_requested or _is_pointless(run):  # No worker would come to end it.
            if is_held(run):
                _move(run, "")
        elif (reason := why_wait(run.repository, User(pk=run.params[SPENDS_FOR]))) != _reason_of(run):
            _move(run, reason)


def _is_pointless(run: Run) -> bool:
    """Whether the change that it would challenge or revise has ended, so that it will call no model."""
    of_task = Q(artifact__builds=run.subject_id, artifact__builds__type="Task")
    ended = Proposal.objects.filter(kind="artifact", status__in=FINAL)
    return ended.filter(pk=str(run.subject_id)).exists() or ended.filter(of_task).exists()


def _reason_of(run: Run) -> str:
    return run.waiting_reason if is_held(run) else ""


@transaction.atomic
def _move(run: Run, reason: str) -> None:
    """Put a run in the budget's queue or, with no reason, back in its own. One that has started stays."""
    proposal = Proposal.objects.get(pk=str(run.subject_id)).specific
    proposal.lock()
    unmoved = _unstarted().filter(pk=run.pk, queue=run.queue)
    run.queue = BUDGET_QUEUE if reason else job_for(run.kind).queue
    run.result = {"waiting_reason": reason} if reason else {}
    if not unmoved.update(queue=run.queue, result=run.result):
        return
    turns.update(proposal)
    for change in Proposal.objects.filter(artifact__builds=proposal.pk):  # It is locked before its build.
        transaction.on_commit(partial(turns.update, change))
    wakeups.announce(run.pk, str(run.subject_id), wakeups.CHANGES)
    if not (reason or _is_left_to_a_worker(run)):
        transaction.on_commit(partial(dispatch, run))


def _is_left_to_a_worker(run: Run) -> bool:
    """A command that raises a budget does the work itself only if no worker is there to find it."""
    return is_inline() and has_worker(run.queue, run.repository_id)
