"""Page routes for the audit trail."""

from django.urls import path

from ricefactor.history import views

app_name = "audit"
urlpatterns = [
    path("audit/", views.entry_list, name="list"),
    path("audit/verify/", views.verify, name="verify"),
    path("repositories/<int:pk>/remove/", views.remove_repository, name="remove_repository"),
]
