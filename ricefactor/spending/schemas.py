"""Budgets as the API, the command line and their page show them."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ricefactor.accounts.models import User
from ricefactor.repos.models import Repository
from ricefactor.spending.actions import visible_budgets
from ricefactor.spending.budgets import next_month, spent_by
from ricefactor.spending.models import Budget


class BudgetIn(BaseModel):
    model_config = ConfigDict(extra="forbid")

    repo: str | None = Field(None, description="The name of the repository that it limits.")
    user: str | None = Field(None, description="In place of `repo`: the name of the person.")
    monthly_usd: float | None = Field(
        strict=True, description="Dollars for a month. Null removes the budget."
    )

    @model_validator(mode="after")
    def _one_holder(self) -> Self:
        if (self.repo is None) == (self.user is None):
            raise ValueError("give either repo or user")
        return self


class BudgetOut(BaseModel):
    repo: str | None
    user: str | None
    monthly_usd: float | None
    spent_usd: float = Field(description="What has been charged to it this month.")
    used_up: bool = Field(description="Whether new agent work waits for it.")

    @classmethod
    def of(cls, holder: Repository | User, budget: Budget | None) -> Self:
        spent = spent_by(holder)
        return cls(
            repo=holder.name if isinstance(holder, Repository) else None,
            user=holder.username if isinstance(holder, User) else None,
            monthly_usd=budget.monthly_usd if budget else None,
            spent_usd=spent,
            used_up=budget is not None and spent >= budget.monthly_usd,
        )


class BudgetsOut(BaseModel):
    items: list[BudgetOut]
    renews_at: datetime = Field(description="When the next month begins.")

    @classmethod
    def seen_by(cls, user: User) -> Self:
        items = [BudgetOut.of(each.holder, each) for each in visible_budgets(user)]
        return cls(items=items, renews_at=next_month())
