"""Charges and budgets in the Django admin. Budgets are set on their own page."""

from django.contrib import admin

from ricefactor.dashboard.admin import ReadOnlyAdmin
from ricefactor.spending.models import Budget, Charge


@admin.register(Charge)
class ChargeAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "cost_usd", "purpose", "agent", "model_name", "repository", "person"]
    list_filter = ["purpose", "is_own_key", "repository"]
    list_select_related = ["repository", "person"]
    ordering = ["-created_at"]


@admin.register(Budget)
class BudgetAdmin(ReadOnlyAdmin):
    list_display = ["id", "repository", "person", "monthly_usd"]
    list_select_related = ["repository", "person"]
