"""Setting monthly budgets, and listing them."""

from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet

from ricefactor.accounts.models import User
from ricefactor.audit.actions import record
from ricefactor.lib.db import advisory_lock
from ricefactor.lib.errors import Invalid
from ricefactor.repos.models import Repository
from ricefactor.spending.holding import review_holds
from ricefactor.spending.models import Budget

#: The largest monthly budget, in dollars.
MOST_USD = 1_000_000


def visible_budgets(user: User) -> QuerySet[Budget]:
    """Return the budgets of the user's repositories, and their own. An admin sees everyone's."""
    people = Q(person__isnull=False) if user.is_admin else Q(person=user)
    rows = Budget.objects.filter(people | Q(repository__in=Repository.objects.visible_to(user)))
    return rows.select_related("repository", "person")


@transaction.atomic
def set_budget(actor: User, holder: Repository | User, monthly_usd: float | None) -> Budget | None:
    """Set the budget of a repository or a person, or remove it with None. Work that waits may then go on."""
    actor.require_admin("set a budget")
    if monthly_usd is not None and not (
        0 <= monthly_usd <= MOST_USD and round(monthly_usd, 2) == monthly_usd
    ):
        raise Invalid("INVALID_REQUEST", f"monthly_usd: give whole cents, from 0 to {MOST_USD:,} dollars.")
    advisory_lock("budgets")
    whose: dict[str, Any] = {"repository" if isinstance(holder, Repository) else "person": holder}
    budget = Budget.objects.filter(**whose).first()
    before = budget.monthly_usd if budget else None
    if monthly_usd == before:
        return budget
    if monthly_usd is None:
        Budget.objects.filter(**whose).delete()
        budget, action, summary = None, "budget.removed", f"Removed the monthly budget of {holder}"
    else:
        budget, _ = Budget.objects.update_or_create(defaults={"monthly_usd": monthly_usd}, **whose)
        action, summary = "budget.set", f"Set {budget} to ${monthly_usd:,.2f}"
    record(action, actor, summary, subject=holder, before=before, monthly_usd=monthly_usd)
    transaction.on_commit(review_holds, robust=True)
    return budget
