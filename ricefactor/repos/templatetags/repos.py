"""Repositories on other apps' pages: `{% load repos %}`."""

from typing import Any

from django import template
from django.db.models import QuerySet
from django.template import Context

from ricefactor.accounts.models import User
from ricefactor.dashboard.templatetags.ui import select_filter
from ricefactor.repos.models import Repository

register = template.Library()


@register.simple_tag
def repositories_of(user: User) -> QuerySet[Repository]:
    """Those that the user has access to."""
    return Repository.objects.visible_to(user)


@register.inclusion_tag("components/select_filter.html", takes_context=True)
def repository_filter(context: Context) -> dict[str, Any]:
    """The drop-down that `narrow_to_repository` obeys."""
    names = repositories_of(context["request"].user).values_list("name", "name")
    return select_filter(context, "repo", "All repositories", names)
