"""The types of the rules. `ricefactor.rules` holds the instance that the setting RICEFACTOR_RULES names."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from ricefactor.accounts.models import User
from ricefactor.approvals.ci import CiResult
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.standing import CheckSummary, ForgeFacts, Standing, Unmet
from ricefactor.runs.models import Run


def _nothing(*_: object) -> None:
    """The hook of a kind that has nothing to do at that moment."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    """The hooks that the gate calls for one kind of proposal. Each receives the subclass instance."""

    # Given the `Standing` too while it is under review. Returns the `Turn` that it waits for, or None.
    turn: Callable[[Any, Standing | None], Any]
    # Marks the proposal stale if what it was made for has changed. Called outside any transaction.
    refresh: Callable[[Any], None] = _nothing
    # Called in the transaction that approves the proposal. The user is None for an auto-approval.
    approved: Callable[[Any, User | None], None]
    # Called before a rejection, withdrawal, request for changes or revision. Refuses if it is too late.
    recall: Callable[[Any, User], None] = _nothing
    # Called in the transaction that rejects or withdraws the proposal.
    ended: Callable[[Any, User | None], None] = _nothing
    # Called in the transaction that returns it to its author, after a request for changes or a conflict.
    sent_back: Callable[[Any], None] = _nothing
    # Called before the user comments on the locked proposal. It may refuse.
    commenting: Callable[[Any, User], None] = _nothing
    # Returns the only person who can answer the proposal's agent, if there is just one.
    reserved_for: Callable[[Any], User | None] = _nothing


@dataclass(frozen=True)
class Rulebook:
    """Every requirement and hook between proposing something and running it. Each list runs in order."""

    #: Given an `Envelope` as it is submitted. Each may raise a `Refusal`.
    submission: Sequence[Callable[[Any], None]]
    #: Given the `Artifact` and the acting user, in the transaction that makes a revision ready for review.
    prepared: Sequence[Callable[[Any, User], None]]
    #: The kinds of evidence, each a `checks.evidence.Evidence`, in the order in which they run and are shown.
    evidence: Sequence[Any]
    #: Given the locked `Artifact` after its title or description is edited, before it is evaluated again.
    described: Sequence[Callable[[Any], None]]
    #: Returns the results of a proposal's evidence that the gate reads.
    checks: Callable[[Proposal], list[CheckSummary]]
    #: Returns what the gate must know about the people on the forge of a proposal's repository.
    forge_facts: Callable[[Proposal], ForgeFacts]
    #: Returns the results of the forge's own CI on a proposal's current revision.
    ci: Callable[[Proposal], list[CiResult]]
    # Each yields what a proposal still lacks for approval.
    approval: Sequence[Callable[[Standing], Iterable[Unmet]]]
    #: Given a locked proposal that was just evaluated, and who acted. Stores whose turn it is.
    keep_turn: Callable[[Proposal, Standing, User | None], None]
    #: Given the locked `Artifact` whose run is asked for. Each may raise a `Refusal`.
    start: Sequence[Callable[[Any], object]]
    #: Given the acting user, a locked change that meets `start`, and whether to commit. Returns its run.
    request_landing: Callable[[User | None, Any, bool], Run]
    #: Given a `Landing` whose turn has come, and the changes ahead of it in the batch. Each may refuse.
    before_merge: Sequence[Callable[[Any, Any], None]]
    #: Given the `Codebase`, and the change as it is `Merged` with what it would land on. Each may refuse.
    after_merge: Sequence[Callable[[Any, Any], None]]
    #: Given the `Attempt` to land approved changes, just before it does. Each may raise a `Refusal`.
    landing: Sequence[Callable[[Any], None]]
    #: Given a task's `Build` on a worker, its `Change`, where that was made, the log, and whether this is the
    #: last round. Returns the findings that its agent should hear before the change is proposed.
    challenge_work: Callable[[Any, Any, Any, Any, bool], str]
    #: Given a `Policy` that is about to be saved. Each may raise a `Refusal`.
    policy: Sequence[Callable[[Any], None]]
    #: Given a task's `Build` on a worker, and where to log warnings. Returns the issues that the task names.
    read_issues: Callable[[Any, Callable[[str], None]], str]
    #: Given an `Artifact` that has a pull request. Reads the forge's reviews and CI results afresh, and posts
    #: our statuses. Called before we ask for a merge, and before we record one. Raises if it cannot.
    sync_request: Callable[[Any], None]
    #: Given a `Repository`. Polls its forge now, for a command that has no worker to do that.
    poll_forge: Callable[[Any], None]
    #: What a poll of a forge does with each pull request's `Visit`, and then once for the repository.
    request_steps: Sequence[Callable[[Any], object]]
    repository_steps: Sequence[Callable[[Any, Any, Any], object]]
    kinds: Mapping[type[Proposal], Kind]


@cache
def rules() -> Rulebook:
    """Return the configured rules. They are loaded at start-up, so a missing part stops the process."""
    book: Rulebook = import_string(settings.RICEFACTOR_RULES)
    lacking = [part.name for part in fields(book) if not getattr(book, part.name)]
    lacking += [f"the kind {kind.__name__}" for kind in Proposal.__subclasses__() if kind not in book.kinds]
    if lacking:
        raise ImproperlyConfigured(f"{settings.RICEFACTOR_RULES} lacks {', '.join(lacking)}.")
    return book


def kind_of(proposal: Proposal) -> Kind:
    """Return the hooks for this kind of proposal."""
    return rules().kinds[type(proposal.specific)]
