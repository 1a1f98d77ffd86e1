"""Page routes for decisions on any kind of proposal."""

from django.urls import include, path

from ricefactor.approvals.views import decisions, lines

_proposal = [
    path("", decisions.open_proposal, name="open"),
    path("approve/", decisions.approve, name="approve"),
    path("reject/", decisions.reject, name="reject"),
    path("request-changes/", decisions.request_changes, name="request_changes"),
    path("dismiss/", decisions.dismiss, name="dismiss"),
    path("assign/", decisions.assign, name="assign"),
    path("comment/", decisions.comment, name="comment"),
    path("comments/<int:comment>/resolve/", decisions.resolve, name="resolve"),
    path("follow-lines/", lines.follow, name="follow_lines"),
    path("viewed/", decisions.mark_viewed, name="viewed"),
]
urlpatterns = [
    path("proposals/<str:pk>/", include((_proposal, "approvals"))),
]
