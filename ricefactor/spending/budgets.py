"""What has been spent this month, and whether a budget makes new agent work wait."""

from datetime import UTC, datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from ricefactor.accounts.models import User
from ricefactor.repos.models import Repository
from ricefactor.spending.models import Budget, Charge, ChargeQuerySet

#: The `queue` of a run that waits for a budget. No worker serves it, and `Run.waiting_reason` says why.
BUDGET_QUEUE = "budget"


def month_start() -> datetime:
    """Return when this calendar month began, in UTC."""
    return timezone.now().astimezone(UTC).replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def next_month() -> datetime:
    """Return when every budget starts afresh."""
    return (month_start() + timedelta(days=31)).replace(day=1)


def this_month() -> ChargeQuerySet:
    """Return the charges that count against the budgets."""
    return Charge.objects.filter(created_at__gte=month_start())


def spent_by(holder: Repository | User) -> float:
    """Return the dollars of this month that count against the budget of a repository or a person."""
    whose = Q(repository=holder) if isinstance(holder, Repository) else Q(person=holder)
    return round(this_month().filter(whose).total(), 6)  # Ten charges of $0.10 must use up $1.


def why_wait(repository: Repository, person: User | None) -> str:
    """Say why new agent work for this person in this repository has to wait, or return ""."""
    holders = Q(repository=repository) | Q(person=person) if person else Q(repository=repository)
    budgets = Budget.objects.filter(holders).select_related("repository", "person")
    used_up = [each for each in budgets if spent_by(each.holder) >= each.monthly_usd]
    if not used_up:
        return ""
    names = " and of ".join(f"{each.holder} (${each.monthly_usd:,.2f})" for each in used_up)
    # A budget of nothing is still used up in the next month.
    renewal = f", or on 1 {next_month():%B}" if all(each.monthly_usd for each in used_up) else ""
    return f"The monthly budget of {names} is used up. This goes on when an admin raises it{renewal}."
