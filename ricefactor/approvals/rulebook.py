"""The shape of the rules. `ricefactor.rules` fills it in, and the setting RICEFACTOR_RULES names that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from ricefactor.accounts.models import User
from ricefactor.approvals.models import Proposal
from ricefactor.approvals.standing import CheckSummary, Standing, Unmet


@dataclass(frozen=True)
class Kind:
    """What the gate has done for one kind of proposal. Each gets the proposal as that subclass."""

    #: Go stale if what it was made for has changed. It is called outside any transaction.
    refresh: Callable[[Any], None]
    #: It has become approved, by policy if the user is None. This runs inside that transaction.
    approved: Callable[[Any, User | None], None]
    #: Someone is about to reject, withdraw, hold or revise it. Raises a `Refusal` if it is too late.
    recall: Callable[[Any, User], None]
    #: It has been rejected or withdrawn. This runs inside that transaction.
    ended: Callable[[Any, User | None], None]
    #: It has gone back to its author, with a request for changes or a conflict. Inside that transaction.
    sent_back: Callable[[Any], None]


@dataclass(frozen=True)
class Rulebook:
    """All that stands between a proposal and its being carried out. Lists are followed in order."""

    #: Given an `Envelope` as it is submitted. Each may raise a `Refusal`.
    submission: Sequence[Callable[[Any], None]]
    #: Given the `Artifact` and the acting user, in the transaction that makes a revision ready for review.
    evidence: Sequence[Callable[[Any, User], None]]
    #: Given the locked `Artifact` after its title or description is edited, before it is weighed again.
    described: Sequence[Callable[[Any], None]]
    #: The checks on a proposal's current digest.
    checks: Callable[[Proposal], list[CheckSummary]]
    #: Each says what a proposal still lacks.
    approval: Sequence[Callable[[Standing], Iterable[Unmet]]]
    #: Given the locked `Artifact` whose run is asked for. Each may raise a `Refusal`.
    start: Sequence[Callable[[Any], object]]
    #: Given the `Attempt` to land approved changes, just before it does. Each may raise a `Refusal`.
    landing: Sequence[Callable[[Any], None]]
    kinds: Mapping[type[Proposal], Kind]


@cache
def rules() -> Rulebook:
    """The rules in force. They are loaded at start, so that a missing part stops the process there."""
    book: Rulebook = import_string(settings.RICEFACTOR_RULES)
    lacking = [part.name for part in fields(book) if not getattr(book, part.name)]
    lacking += [f"the kind {kind.__name__}" for kind in Proposal.__subclasses__() if kind not in book.kinds]
    if lacking:
        raise ImproperlyConfigured(f"{settings.RICEFACTOR_RULES} lacks {', '.join(lacking)}.")
    return book


def kind_of(proposal: Proposal) -> Kind:
    """The rules for this kind of proposal."""
    return rules().kinds[type(proposal.specific)]
