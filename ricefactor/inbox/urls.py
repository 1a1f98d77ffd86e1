"""Page routes for the inbox."""

from django.urls import include, path

from ricefactor.inbox import row_views, views
from ricefactor.inbox.bulk import Action

_actions = [
    path("next/", views.open_next, name="next"),
    *(path(f"{each.replace('_', '-')}/", row_views.decide, {"action": each}, name=each) for each in Action),
    path("<str:pk>/answer/", row_views.answer, name="answer"),
    path("<str:pk>/set-aside/", row_views.set_aside, name="set_aside"),
]
urlpatterns = [
    path("", views.inbox, name="inbox"),
    path("inbox/", include((_actions, "inbox"))),
]
