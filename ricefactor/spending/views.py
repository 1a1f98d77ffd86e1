"""The budgets page."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from ricefactor.dashboard.views import PageRequest, posted, refusals_on
from ricefactor.spending import actions
from ricefactor.spending.budgets import next_month
from ricefactor.spending.forms import BudgetForm, key_of
from ricefactor.spending.holding import held_runs
from ricefactor.spending.schemas import BudgetOut

#: The page lists this many of the runs that wait.
_RUNS_SHOWN = 50


def budgets(request: PageRequest) -> HttpResponse:
    """Show the budgets that concern the user, and the work that waits for them. An admin sets them here."""
    if request.method == "POST":
        request.user.require_admin("set a budget")
    form = BudgetForm(posted(request)) if request.user.is_admin else None
    if form and form.is_valid():
        with refusals_on(form):
            holder, amount = form.chosen()
            actions.set_budget(request.user, holder, amount)
            now = "no budget" if amount is None else f"a budget of ${amount:,.2f} a month"
            messages.success(request, f"{holder} has {now}.")
            return redirect("spending:budgets")
    waiting = held_runs().visible_to(request.user).select_related("repository").order_by("created_at")
    context = {
        "form": form,
        "rows": [
            (key_of(each.holder), BudgetOut.of(each.holder, each))
            for each in actions.visible_budgets(request.user)
        ],
        "waiting": waiting[:_RUNS_SHOWN],
        "waiting_count": waiting.count(),
        "renewal": f"1 {next_month():%B}",
    }
    return render(request, "spending/budgets.html", context)
