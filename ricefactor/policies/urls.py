"""Page routes for a repository's policy."""

from django.urls import path

from ricefactor.policies import views

app_name = "policies"
urlpatterns = [
    path("repositories/<int:pk>/policy/", views.policy_page, name="page"),
    path("repositories/<int:pk>/policy/preview/", views.preview_policy, name="preview"),
]
