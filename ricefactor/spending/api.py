"""API routes for monthly budgets."""

from ninja import Router

from ricefactor.accounts.actions import find_user
from ricefactor.repos.actions import find_repository
from ricefactor.spending import actions
from ricefactor.spending.schemas import BudgetIn, BudgetOut, BudgetsOut
from ricefactor.web.api import ApiRequest

router = Router(tags=["Budgets"])


@router.get("/budgets", response=BudgetsOut)
def list_budgets(request: ApiRequest) -> BudgetsOut:
    """The budgets of your repositories, and your own. An admin gets everyone's."""
    return BudgetsOut.seen_by(request.auth)


@router.post("/budgets", response=BudgetOut)
def set_budget(request: ApiRequest, body: BudgetIn) -> BudgetOut:
    """Set, change or remove the monthly budget of a repository or a person. Admins only."""
    request.auth.require_admin("set a budget")  # Before a name is looked up, which would show that it exists.
    holder = find_user(body.user or "") if body.repo is None else find_repository(request.auth, body.repo)
    return BudgetOut.of(holder, actions.set_budget(request.auth, holder, body.monthly_usd))
